"""Read each source's records from its replies, into one form whatever they came from.

A reply that holds no record is set aside.
"""

import dataclasses
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sfvjax._util.wording import quoted, setting
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError, SettingError
from sfvjax.io.conditions import Selection
from sfvjax.io.json import REPEATED, follow, json_in, read_replies
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.sources import by_source, plain_stem
from sfvjax.notes import Kind, add_note
from sfvjax.shapes.records.nodes import text_of

DEEPEST_RECORD = 32
LONGEST_LIST = 100_000
_PLAIN_TYPES = frozenset([str, int, float, bool, type(None)])


class Reply(NamedTuple):
    """What a source gave for one record.

    Attributes:
        place: Where it is, for messages.
        content: An object, or a text that holds one in JSON.
        file_name: That of a file that holds only this reply, among others of its source. It serves for a missing id.
    """

    place: str
    content: Any
    file_name: str | None = None


class Record(NamedTuple):
    """A record without its id, and the id as it was given."""

    fields: dict[str, Any]
    id: Any


RecordsById = dict[str, list[Record]]


@dataclass(frozen=True)
class RecordLayout:
    """The arguments of `aggregate_records` that say how to read a reply.

    Attributes:
        is_request: Whether the replies go to a model, so that a path in `where` need not occur in them.
    """

    id: str | None = "id"
    record: str | None = None
    encoding: str | None = None
    where: Mapping[str, Any] | None = None
    is_request: bool = False

    def __post_init__(self) -> None:
        if self.record is not None and not (isinstance(self.record, str) and self.record):
            raise SettingError(f"{setting('data.record')} must be a dotted path, not {quoted(self.record)}.")

    @property
    def id_key(self) -> str | None:
        """That of the id in a fused record."""
        return self.id and normal_name(self.id).removeprefix(f"{self.record}.")


def read_sources(sources: Any, layout: RecordLayout) -> dict[str, RecordsById]:
    """The records of each source, in the order of their names."""
    given = sorted(by_source(sources).items())
    replies = {name: replies_of(own, quoted(name), layout.encoding) for name, own in given}
    if layout.id is None and len({len(own) for own in replies.values()}) > 1:
        counts = ", ".join(f"{quoted(name)} has {len(own):,}" for name, own in replies.items())
        raise InputError(
            f"Records with no id are matched by position, but the sources' numbers of them differ: {counts}. "
            f"Name the field that identifies a record in {setting('data.id')}."
        )
    records, first_fault, selection = {}, None, Selection.of(layout.where)
    for name, own in replies.items():
        records[name], faults = by_id(own, layout, selection)
        if faults:
            first_fault = first_fault or faults[0]
            text = f"Set aside {len(faults):,} of the {len(own):,} replies of {quoted(name)}. The first is {faults[0]}."
            add_note(text, Kind.SET_ASIDE)
        elif not own:
            add_note(f"{quoted(name)} has no records.", Kind.SET_ASIDE)
    selection.check(may_be_empty=layout.is_request)
    for note in selection.notes():
        add_note(note, note.kind)
    if not any(records.values()):
        raise InputError(
            f"No source has a record that can be used{f', as in {first_fault}' if first_fault else ''}. Give JSON "
            f"objects, and name the field that identifies them in {setting('data.id')}. If each lies within a larger "
            f"reply, give its path in {setting('data.record')}."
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


def by_id(replies: list[Reply], layout: RecordLayout, selection: Selection) -> tuple[RecordsById, list[str]]:
    """Each id's samples, and the place and the fault of each reply that is no record. With no id, it is a position."""
    records: RecordsById = defaultdict(list)
    faults = []
    for position, reply in enumerate(replies):
        try:
            if (envelope := selection.kept(_object(reply.content, "it is not a JSON object"))) is None:
                continue
            record = _record(reply._replace(content=envelope), layout)
        except InputError:
            raise
        except json.JSONDecodeError as error:
            faults.append(f"{reply.place}: it is not valid JSON ({error.msg})")
        except RecursionError:
            faults.append(f"{reply.place}: it is nested beyond {DEEPEST_RECORD} levels")
        except ValueError as error:
            faults.append(f"{reply.place}: {error}")
        else:
            records[str(position) if layout.id is None else text_of(record.id)].append(record)
    return {name: _samples(own) for name, own in records.items()}, faults


def as_json(value: Any, depth: int = 0) -> Any:
    """A copy made only of dicts, lists, texts, numbers, booleans and None.

    Raises `ValueError` with the cause if the value has no such form, or is beyond a limit.
    """
    if type(value) in _PLAIN_TYPES:
        return value
    if depth >= DEEPEST_RECORD:
        raise ValueError(f"it is nested beyond {DEEPEST_RECORD} levels")
    if isinstance(value, list | tuple):
        if len(value) > LONGEST_LIST:
            raise ValueError(f"it has a list of more than {LONGEST_LIST:,} items")
        return [as_json(item, depth + 1) for item in value]
    if not isinstance(value, dict | Mapping):
        return as_json(_built_in(value), depth)
    fields = {}
    for key, item in value.items():
        if item is REPEATED or str(key) in fields:
            raise ValueError(f"it has the key {quoted(key)} twice")
        fields[str(key)] = item if type(item) in _PLAIN_TYPES else as_json(item, depth + 1)
    return fields


def _replies_in(file: Path, encoding: str | None, is_one_of_several: bool) -> list[Reply]:
    replies = read_replies(file, encoding)
    file_name = plain_stem(file) if is_one_of_several and len(replies) == 1 else None
    return [Reply(place, content, file_name) for place, content in replies]


def _record(reply: Reply, layout: RecordLayout) -> Record:
    """From a reply whose content is an object. Raises `ValueError` with the reason why it has no record."""
    envelope = fields = reply.content
    if layout.record is not None:
        fields = _object(follow(envelope, layout.record.split(".")), f"it has no object at {quoted(layout.record)}")
    if layout.id is None:
        return Record(fields, None)
    own_key = next((key for key in fields if normal_name(key) == layout.id_key), None)
    own = reply.file_name if own_key is None else fields.pop(own_key)
    outer = envelope.get(layout.id) if layout.id in envelope else follow(envelope, layout.id.split("."))
    given = own if outer is None else outer
    is_nan = isinstance(given, float) and math.isnan(given)
    if isinstance(given, dict | list) or is_nan or not text_of(given):
        raise ValueError(f"it has no text or number in {quoted(layout.id)}")
    if own_key is not None and text_of(own) not in ("", text_of(given)):
        raise InputError(
            f"{reply.place} has the {quoted(layout.id)} {quoted(given)}, and the record in it has {quoted(own)}. To "
            f"match by the second, set {setting('data.id', f'{layout.record}.{layout.id}')}. Otherwise rename one."
        )
    return Record(fields, given)


def _object(content: Any, fault: str) -> dict[str, Any]:
    while isinstance(content, str):  # A line of a file may be a JSON string, which holds the reply.
        content = json_in(content)
    if not isinstance(fields := as_json(content), dict):
        raise ValueError(fault)
    return fields


def _samples(records: list[Record]) -> list[Record]:
    """In an order that does not depend on the input's. Copies of one record are one, as when a file is there twice."""
    if len(records) == 1:
        return records
    texts = [json.dumps(record) for record in records]
    ordered = [record for _, record in sorted(zip(texts, records, strict=True), key=lambda pair: pair[0])]
    return ordered[:1] if len(set(texts)) == 1 else ordered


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
