"""The values in a JSON file, whether on lines or in an array, and the fields nested within them.

Tables and clusterings refuse a file that is not all JSON. Among a model's replies a broken one is to be expected, so
`read_replies` finds where it ends and goes on.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sfvjax.errors import InputError
from sfvjax.io.files import plain_name, read_text

DEEPEST_NESTING = 100  # Polars overflows its stack on much more.
EACH = "*"  # The step of a path that goes into every item of a list, or every entry of an object.
LISTS = (list, tuple, np.ndarray)
REPEATED = object()  # The value of a key that occurs twice, which is an error only if it is read.

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_START = re.compile(r"\S")
_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
# A reply begins at the start of a line, and goes on over lines that are indented or that close it.
_REPLY = re.compile(r"\S.*(?:\n(?:[ \t}\]].*|$))*", re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*(?:```+|~~~+)[ \t]*\w*\s*(?=[{\[])", re.MULTILINE)
# An object in Python's or JavaScript's form counts, as broken JSON. A citation [1] or a placeholder {name} is prose.
_JSON_IN_PROSE = re.compile(
    r"""\{\s*(?:["'/]|\w+\s*:)|\[[\s\[]{0,200}(?:(?:-?[0-9][0-9.]*|true|false|null)\s*,\s*){0,200}[{"]"""
)
_REASONING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)  # It may hold drafts.
_TOO_DEEP = f"it is nested beyond {DEEPEST_NESTING} levels"
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_DEPTH_CHANGES = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class _Value(NamedTuple):
    """A value at the top level of a text: the line on which it starts, its text, and its fault if it is no JSON."""

    content: Any
    line: int
    written: str = ""
    fault: str | None = None


def each_value(path: Path, encoding: str | None = None) -> Iterator[tuple[Any, int]]:
    """The values at the top level of a file, each with the line on which it starts."""
    for value in _values(read_text(path, encoding)):
        fault = _TOO_DEEP if _is_too_deep(value.written) else value.fault
        if fault:
            raise InputError(
                f"{path}, line {value.line}: this is not valid JSON ({fault}). "
                "Write an object on each line, or one array."
            )
        yield value.content, value.line


def read_entries(path: Path, encoding: str | None = None) -> tuple[list[Any], list[str]]:
    """The values in a file, or the objects in its one array; and where each is, as in "line 7"."""
    found = list(each_value(path, encoding))
    if len(found) == 1 and isinstance(array := found[0][0], list) and all(isinstance(item, dict) for item in array):
        return array, [f"item {number}" for number in range(1, len(array) + 1)]
    return [value for value, _ in found], [f"line {line}" for _, line in found]


def read_replies(path: Path, encoding: str | None = None) -> list[tuple[str, Any]]:
    """The place and the content of each reply in a file: its one value, that array's items, or a value to a line.

    If any reply is broken, each comes as its text, for the caller to parse or set aside. So does a file that is one
    wordy reply, as `json_in` takes them, unless its name says that it has a reply to a line.
    """
    text = read_text(path, encoding).rstrip()
    values = list(_values(text))
    match values:
        case [_Value(list() as array)]:
            return [(f"{path}, item {number}", item) for number, item in enumerate(array, 1)]
        case [_Value(content, fault=None)]:
            return [(str(path), content)]
        case [_] if _ARRAY_OF_OBJECTS.match(text):  # The pieces of a broken array are no replies.
            return [(str(path), text)]
    has_lines = plain_name(path).suffix.lower() in _LINE_SUFFIXES
    if not has_lines and any(value.fault for value in values) and (_FENCE.search(text) or entered(text) is not None):
        return [(str(path), text)]
    share_a_line = len({value.line for value in values}) < len(values)
    if share_a_line or any(value.fault for value in values):
        values = list(_split_by_indentation(text))
    return [(f"{path}, line {value.line}", value.content) for value in values]


def parse_json(text: str) -> Any:
    """The one value in a text, as a file would give it. Raises what `json.loads` does."""
    return _DECODER.decode(text)


def json_in(reply: str) -> Any:
    """The JSON in a model's reply: all of it, or else what is in its Markdown fence, or else what its prose surrounds.

    Raises `ValueError` if there is none, if there are several that differ, or if it is broken or cut short. The pieces
    of a broken value are never taken for the whole.

    >>> json_in('Here it is: {"total": 12.5}. Anything else?')
    {'total': 12.5}
    """
    try:
        return parse_json(reply)
    except json.JSONDecodeError as error:
        answer = _REASONING.sub("", reply)
        fenced = [_DECODER.raw_decode(answer, fence.end())[0] for fence in _FENCE.finditer(answer)]
        first, *others = fenced or list(_within_prose(answer)) or [error]
        if first is error:
            raise
    if any(other != first for other in others):
        raise ValueError("it holds several different values")
    return first


def follow(value: Any, steps: Sequence[str], broken: list[str] | None = None) -> Any:
    """What lies at the end of a path of keys and positions, or None. A text on the way is read by `json_in`.

    If that fails, the text is added to `broken`. Without such a list, the failure is raised.

    >>> shops = {"Elmford": {"open": 9}, "Oakdale": {"open": 8}}
    >>> follow(shops, ["*"]), follow(shops, ["*", "open"])
    (['Elmford', 'Oakdale'], [9, 8])
    """
    if not steps or value is REPEATED:
        return value
    step, *rest = steps
    if isinstance(value, str) and value.strip():
        try:
            value = json_in(value)
        except (ValueError, RecursionError):
            if broken is None:
                raise
            broken.append(value)
    if step == EACH and isinstance(value, dict):
        # Parquet and frames give each object all the keys that any of them has, with nulls.
        entries = {key: item for key, item in value.items() if item is not None}
        return [follow(item, rest, broken) for item in entries.values()] if rest else list(entries)
    if step == EACH and isinstance(value, LISTS):
        return [follow(item, rest, broken) for item in value]
    key = key_of(value, step)
    return None if key is None else follow(value[key], rest, broken)


def entered(value: Any) -> Any:
    """What a path goes on in: the JSON in a text, or None if that has none, and any other value as it is."""
    try:
        return json_in(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def key_of(value: Any, step: str) -> Any:
    """The key of an object or the position in a list that a step names, or None if the value has no such thing."""
    if isinstance(value, dict):
        return step if step in value else None
    is_position = isinstance(value, LISTS) and re.fullmatch("-?[0-9]+", step)
    return int(step) if is_position and -len(value) <= int(step) < len(value) else None


def _values(text: str) -> Iterator[_Value]:
    """The values in a text, up to and including the first that has a fault."""
    line, start, end = 1, 0, 0
    while found := _START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            content, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            yield _Value(None, line, fault=str(error) if isinstance(error, ValueError) else _TOO_DEEP)
            return
        yield _Value(content, line, text[start:end])


def _within_prose(text: str) -> Iterator[Any]:
    end = 0
    while found := _JSON_IN_PROSE.search(text, end):
        value, end = _DECODER.raw_decode(text, found.start())
        yield value


def _split_by_indentation(text: str) -> Iterator[_Value]:
    """The text of each reply. The parser cannot say where a broken one ends, and may read on into the next."""
    line, start = 1, 0
    for found in _REPLY.finditer(text):
        line += text.count("\n", start, found.start())
        start = found.start()
        lines = [_Value(each, number) for number, each in enumerate(found[0].split("\n"), line) if each.strip()]
        are_merely_indented = all(each.content.lstrip().startswith("{") for each in lines)
        yield from lines if are_merely_indented else [_Value(found[0], line)]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        fields = {}
        for key, value in pairs:
            fields[key] = REPEATED if key in fields else value
    return fields


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= DEEPEST_NESTING:
        return False
    without_strings = np.frombuffer(_STRING.sub("", text).encode(), np.uint8)
    return int(_DEPTH_CHANGES[without_strings].cumsum().max(initial=0)) > DEEPEST_NESTING


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
