"""Read each source's records, by their ids. A reply that is no record is set aside."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sfvjax._util.wording import quoted, setting
from sfvjax.errors import InputError
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.sources import by_source, stem
from sfvjax.io.text import read_text
from sfvjax.notes import Kind, add_note
from sfvjax.shapes.records.content import DEEPEST_NESTING, Pairs, cleaned, text_of

Records = dict[str, dict[str, Any]]  # By the text of their ids.

_DECODER = json.JSONDecoder(object_pairs_hook=Pairs)
_ARRAY = re.compile(r"\s*\[\s*\{")
# A reply begins at the start of a line, and goes on over lines that are indented or that close it.
_REPLY = re.compile(r"\S.*(?:\n(?:[ \t}\]].*|$))*", re.MULTILINE)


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


def read_sources(sources: Any, id_field: str | None) -> dict[str, Records]:
    """The records of each source, in the order of their names."""
    replies = {name: replies_of(given, quoted(name)) for name, given in sorted(by_source(sources).items())}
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


def replies_of(given: Any, name: str) -> list[Reply]:
    """Those in files, in a list, or in one object. A list's strings are replies, and not paths."""
    are_texts = isinstance(given, list | tuple) and all(isinstance(item, str) for item in given)
    if not are_texts and is_paths(given):
        files = expand(given)
        return [reply for file in files for reply in _replies_in(file, is_one_of_several=len(files) > 1)]
    if isinstance(given, Mapping) or hasattr(given, "model_dump") or not isinstance(given, Iterable):
        given = [given]
    return [Reply(f"item {number} of {name}", content) for number, content in enumerate(given, 1)]


def by_id(replies: list[Reply], id_field: str | None) -> tuple[Records, list[str]]:
    """The records, and the place and the fault of each reply that is none. With no field, an id is a position."""
    records: Records = {}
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


def _replies_in(file: Path, is_one_of_several: bool) -> list[Reply]:
    """A file is one array, one object, or a run of objects that each begin a line."""
    text = read_text(file).rstrip()
    try:
        first, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
        is_one_value = end == len(text)
    except (ValueError, RecursionError):
        first, is_one_value = text, bool(_ARRAY.match(text))  # The pieces of a broken array are no replies.
    if not is_one_value:
        replies = list(_line_by_line(file, text))
    elif isinstance(first, list):
        replies = [Reply(f"{file}, item {number}", item) for number, item in enumerate(first, 1)]
    else:
        replies = [Reply(str(file), first)]
    return [replies[0]._replace(file_name=stem(file))] if is_one_of_several and len(replies) == 1 else replies


def _line_by_line(file: Path, text: str) -> Iterator[Reply]:
    line, start = 1, 0
    for found in _REPLY.finditer(text):
        line, start = line + text.count("\n", start, found.start()), found.start()
        lines = [(number, each) for number, each in enumerate(found[0].split("\n"), line) if each.strip()]
        if not all(each.lstrip().startswith("{") for _, each in lines):  # Else they are merely indented.
            lines = [(line, found[0])]
        yield from (Reply(f"{file}, line {number}", each) for number, each in lines)


def _record(reply: Reply, id_field: str | None) -> dict[str, Any]:
    """Raises `ValueError` with the reason why the reply is no record."""
    content = reply.content
    try:
        while isinstance(content, str):  # A line of a file may be a JSON string, which holds the reply.
            content = _DECODER.decode(content)
        record = cleaned(content)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise ValueError(f"it is nested beyond {DEEPEST_NESTING} levels") from None
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    if id_field is None:
        return record
    if reply.file_name and id_field not in record:
        record = {id_field: reply.file_name, **record}
    if isinstance(record.get(id_field), dict | list) or not text_of(record.get(id_field)):
        raise ValueError(f"it has no text or number in {quoted(id_field)}")
    return record
