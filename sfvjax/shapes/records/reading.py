"""Read each source's records by their ids, into one form whatever they came from.

A reply that is no record is set aside.
"""

import dataclasses
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sfvjax._util.wording import quoted, setting
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.json import REPEATED, parse_json, read_replies
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.sources import by_source, plain_stem
from sfvjax.notes import Kind, add_note

RecordsById = dict[str, dict[str, Any]]

DEEPEST_RECORD = 32
LONGEST_LIST = 100_000
_LONGEST_EXACT_FLOAT = 2**53


class Reply(NamedTuple):
    """What a source gave for one record.

    Attributes:
        where: Its place, for messages.
        content: An object, or the text of one in JSON.
        file_name: That of a file that holds only this reply, among others of its source. It serves for a missing id.
    """

    where: str
    content: Any
    file_name: str | None = None


class InnerList(dict[str, Any]):
    """A list within a list, such as a row of a table. Its positions are its fields."""


def read_sources(sources: Any, id_field: str | None, encoding: str | None) -> dict[str, RecordsById]:
    """The records of each source, in the order of their names."""
    replies = {name: replies_of(given, quoted(name), encoding) for name, given in sorted(by_source(sources).items())}
    if id_field is None and len({len(own) for own in replies.values()}) > 1:
        counts = ", ".join(f"{quoted(name)} has {len(own):,}" for name, own in replies.items())
        raise InputError(
            f"Records with no id are matched by position, but the sources' numbers of them differ: {counts}. "
            f"Name the field that identifies a record in {setting('data.id')}."
        )
    records, first_fault = {}, None
    for name, own in replies.items():
        records[name], faults = by_id(own, id_field)
        if faults:
            first_fault = first_fault or faults[0]
            text = f"Set aside {len(faults):,} of the {len(own):,} replies of {quoted(name)}. The first is {faults[0]}."
            add_note(text, Kind.SET_ASIDE)
        elif not own:
            add_note(f"{quoted(name)} has no records.", Kind.SET_ASIDE)
    if not any(records.values()):
        raise InputError(
            f"No source has a record that can be used{f', as in {first_fault}' if first_fault else ''}. "
            f"Give JSON objects, and name the field that identifies them in {setting('data.id')}."
        )
    return records


def files_of(given: Any) -> list[Path]:
    """The files that hold a source's replies, if any. A list's strings are replies, and not paths."""
    are_texts = isinstance(given, list | tuple) and all(isinstance(item, str) for item in given)
    return expand(given) if is_paths(given) and not are_texts else []


def replies_of(given: Any, name: str, encoding: str | None) -> list[Reply]:
    """The replies in files, in a list, or in one object."""
    if files := files_of(given):
        return [reply for file in files for reply in _replies_in(file, encoding, is_one_of_several=len(files) > 1)]
    if isinstance(given, Mapping) or hasattr(given, "model_dump") or not isinstance(given, Iterable):
        given = [given]
    return [Reply(f"item {number} of {name}", content) for number, content in enumerate(given, 1)]


def by_id(replies: list[Reply], id_field: str | None) -> tuple[RecordsById, list[str]]:
    """The records, and the place and the fault of each reply that is none. With no field, an id is a position."""
    records: RecordsById = {}
    places: dict[str, str] = {}
    faults = []
    for position, reply in enumerate(replies):
        try:
            record = _record(reply, id_field)
        except ValueError as error:
            faults.append(f"{reply.where}: {error}")
            continue
        name = str(position) if id_field is None else text_of(record[id_field])
        if records.setdefault(name, record) != record:
            raise InputError(
                f"{places[name]} and {reply.where} are different records with the id {quoted(name)}. "
                "Keep one, or make each a source of its own."
            )
        places[name] = reply.where
    return records, faults


def normal_content(value: Any, depth: int = 0) -> Any:
    """A copy made only of dicts, lists, trimmed text, numbers, booleans and None.

    Raises `ValueError` with the cause if the value has no such form, or is beyond a limit.
    """
    if type(value) is str:
        return normal_name(value if value.isascii() else value.encode(errors="replace").decode())
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth >= DEEPEST_RECORD:
        raise ValueError(f"it is nested beyond {DEEPEST_RECORD} levels")
    if isinstance(value, Mapping):
        return _normal_fields(value, depth + 1)
    if isinstance(value, list | tuple):
        if len(value) > LONGEST_LIST:
            raise ValueError(f"it has a list of more than {LONGEST_LIST:,} items")
        items = (normal_content(item, depth + 1) for item in value)
        return [
            InnerList(zip(map(str, range(len(item))), item, strict=True)) if type(item) is list else item
            for item in items
        ]
    return normal_content(_built_in(value), depth)


def text_of(scalar: Any) -> str:
    """The value of a claim. It is empty for None, and `5.0` is `5`."""
    if scalar is None:
        return ""
    if isinstance(scalar, bool):
        return str(scalar).lower()
    if isinstance(scalar, float) and scalar.is_integer() and abs(scalar) < _LONGEST_EXACT_FLOAT:
        return str(int(scalar))
    return str(scalar)


def json_type(scalar: Any) -> type:
    """JSON has one type for all numbers."""
    return float if type(scalar) is int else type(scalar)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The dotted path and the text of each filled field."""
    if isinstance(value, dict):
        for name, field in value.items():
            yield from leaves(field, dotted_path(path, name))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif text := text_of(value):
        yield path, text


def dotted_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _replies_in(file: Path, encoding: str | None, is_one_of_several: bool) -> list[Reply]:
    replies = read_replies(file, encoding)
    file_name = plain_stem(file) if is_one_of_several and len(replies) == 1 else None
    return [Reply(where, content, file_name) for where, content in replies]


def _record(reply: Reply, id_field: str | None) -> dict[str, Any]:
    """Raises `ValueError` with the reason why the reply is no record."""
    content = reply.content
    try:
        while isinstance(content, str):  # A line of a file may be a JSON string, which holds the reply.
            content = parse_json(content)
        record = normal_content(content)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise ValueError(f"it is nested beyond {DEEPEST_RECORD} levels") from None
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    if id_field is None:
        return record
    if reply.file_name and id_field not in record:
        record = {id_field: reply.file_name, **record}
    if isinstance(record.get(id_field), dict | list) or not text_of(record.get(id_field)):
        raise ValueError(f"it has no text or number in {quoted(id_field)}")
    return record


def _normal_fields(given: Mapping[Any, Any], depth: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in given.items():
        name = normal_content(str(key))
        if value is REPEATED or name in fields:
            raise ValueError(f"it has the key {quoted(name)} twice")
        fields[name] = normal_content(value, depth)
    return fields


def _built_in(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return dict(value.model_dump())
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    try:
        return msgspec.to_builtins(value)  # Dates, decimals, enums and the like.
    except TypeError:
        raise ValueError(f"JSON has no form for its {type(value).__name__}") from None
