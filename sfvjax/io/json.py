"""JSON as records, whether on lines or in an array, and the fields nested within them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sfvjax.errors import InputError
from sfvjax.io.text import read_text

DEEPEST_NESTING = 100
EACH = "*"  # The step of a path that goes into every item of a list.
REPEATED = object()  # The value of a key that occurs twice, which is an error only if it is read.

_START = re.compile(r"\S")
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def read_records(path: Path, encoding: str | None = None) -> tuple[list[Any], list[str]]:
    """The values in a file, or the objects in its one array; and where each is, as in "line 7"."""
    found = list(each_value(path, encoding))
    if len(found) == 1 and isinstance(array := found[0][0], list) and all(isinstance(item, dict) for item in array):
        return array, [f"item {number}" for number in range(1, len(array) + 1)]
    return [value for value, _ in found], [f"line {line}" for _, line in found]


def each_value(path: Path, encoding: str | None = None) -> Iterator[tuple[Any, int]]:
    """The values at the top level of a file, each with the line on which it starts."""
    text, decoder = read_text(path, encoding), json.JSONDecoder(object_pairs_hook=_object)
    line, start, end = 1, 0, 0
    while found := _START.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            record, end = decoder.raw_decode(text, start)
            if _is_too_deep(text[start:end]):
                raise RecursionError
        except (ValueError, RecursionError) as error:
            cause = error if isinstance(error, ValueError) else f"it is nested beyond {DEEPEST_NESTING} levels"
            raise InputError(
                f"{path}, line {line}: this is not valid JSON ({cause}). Write an object on each line, or one array."
            ) from None
        yield record, line


def follow(value: Any, steps: Sequence[str]) -> Any:
    """What lies at the end of a path of keys and positions, or None. Text on the way is parsed as JSON."""
    if not steps or value is REPEATED:
        return value
    step, *rest = steps
    if isinstance(value, str) and value.strip():
        value = json.loads(value, object_pairs_hook=_object)
    if isinstance(value, dict):
        return follow(value.get(step), rest)
    if isinstance(value, list | tuple | np.ndarray):
        if step == EACH:
            return [follow(item, rest) for item in value]
        if re.fullmatch("-?[0-9]+", step) and -len(value) <= int(step) < len(value):
            return follow(value[int(step)], rest)
    return None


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
    return int(_STEPS[without_strings].cumsum().max(initial=0)) > DEEPEST_NESTING
