"""A record in one form, whatever it came from: dicts, lists, trimmed text, numbers, booleans and None."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from sfvjax._util.wording import quoted
from sfvjax.data.spelling import normal_name

DEEPEST_NESTING = 32
LONGEST_LIST = 100_000
_LONGEST_EXACT_FLOAT = 2**53


class Row(dict[str, Any]):
    """A list within a list, such as a row of a table. Its positions are its fields."""


class Pairs(tuple[tuple[str, Any], ...]):
    """A JSON object as it was written, which may repeat a key."""


def cleaned(value: Any, depth: int = 0) -> Any:
    """A copy in that form. Raises `ValueError` with the cause if the value has no such form, or is beyond a limit."""
    if type(value) is str:
        return normal_name(value if value.isascii() else value.encode(errors="replace").decode())
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth >= DEEPEST_NESTING:
        raise ValueError(f"it is nested beyond {DEEPEST_NESTING} levels")
    if isinstance(value, Pairs | Mapping):
        return _fields(value if isinstance(value, Pairs) else value.items(), depth + 1)
    if isinstance(value, list | tuple):
        if len(value) > LONGEST_LIST:
            raise ValueError(f"it has a list of more than {LONGEST_LIST:,} items")
        items = (cleaned(item, depth + 1) for item in value)
        return [
            Row(zip(map(str, range(len(item))), item, strict=True)) if type(item) is list else item for item in items
        ]
    return cleaned(_built_in(value), depth)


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
            yield from leaves(field, joined(path, name))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif text := text_of(value):
        yield path, text


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _fields(pairs: Iterable[tuple[Any, Any]], depth: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if (name := cleaned(str(key))) in fields:
            raise ValueError(f"it has the key {quoted(name)} twice")
        fields[name] = cleaned(value, depth)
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
