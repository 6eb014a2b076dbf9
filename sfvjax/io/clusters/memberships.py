"""Collect items and labels that are Python or JSON values as rows of text."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import polars as pl

from sfvjax.errors import InputError


class Memberships:
    """Rows of `document, item, cluster`, added a cluster at a time."""

    def __init__(self) -> None:
        self._documents: list[str] = []
        self._items: list[str] = []
        self._clusters: list[str] = []
        self._unnamed = 0

    def add(self, document: Any, cluster: Any, items: Iterable[Any], where: str) -> None:
        """A `cluster` of None gets an id of its own, so that it never joins one in another document or file."""
        if cluster is None:
            self._unnamed += 1
            cluster = f"#{self._unnamed}"
        names = [_name(item) for item in items]
        if "" in names:
            raise InputError(f"{where}: an item of the cluster {cluster!r} is empty. Name it, or remove it.")
        self._items += sorted(names) if isinstance(items, Set) else names
        self._documents += [_name(document)] * len(names)
        self._clusters += [_name(cluster)] * len(names)

    def frame(self) -> pl.DataFrame:
        columns = {"document": self._documents, "item": self._items, "cluster": self._clusters}
        try:
            return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
        except (UnicodeError, TypeError) as error:
            raise InputError("A name has a \\u escape that is half a character. Mend or remove it.") from error


def is_collection(value: object) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray | Set)


def is_missing(value: object) -> bool:
    """Whether this is None, NaN, pandas' NA or blank text."""
    return not _name(value)


def _name(value: Any) -> str:
    """A value as a table would give it: 3 and 3.0 are "3", and the span (3, 5) is "[3, 5]"."""
    if isinstance(value, str):
        return value.strip()
    if type(value) is int:
        return str(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_part, value))}]"
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufO":
        return _name(value.tolist())
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{_part(key)}: {_part(part)}" for key, part in value.items())) + "}"
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(_part, value))) + "}"
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def _part(value: Any) -> str:
    return repr(str(value)) if isinstance(value, str) else _name(value)
