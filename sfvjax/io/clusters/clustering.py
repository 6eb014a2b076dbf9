"""One side of a comparison, and how Python or JSON values become its rows of text."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.clusters.documents import Document


@dataclass(frozen=True, eq=False)
class Clustering:
    """One side, before it is matched with the other.

    Attributes:
        rows: `document`, `item` and `cluster` as text, and perhaps `text` and `score`.
        documents: Their names, including those with no clusters.
        is_in_order: Whether those names only count the documents, since the input gave none.
        is_labelled: Whether the cluster ids are labels that the user gave to items.
        is_numbered: Whether the ids only count the clusters, since the input gave none.
        has_token_map: Whether its records say which token each of their offsets lies in.
        length: That of a sequence of labels, whose items are positions.
        index: The index of such a sequence, if it is a pandas Series.
        field: The field of each JSON record that held its clusters, or that column of a table.
        rival_fields: Others that seem to hold clusters, if `field` was only a guess.
        other_fields: Others that might.
        settings: The config keys of the user's names for columns and fields that it was read by.
        files: Those that it was read from, if it has a `field`.
        cells: If it came as a table, each `item` beside the columns that it was made of.
        texts: Its documents, if the side is CoNLL-2012.
    """

    rows: pl.DataFrame
    documents: list[str]
    is_in_order: bool = False
    is_labelled: bool = False
    is_numbered: bool = False
    has_token_map: bool = False
    length: int | None = None
    index: Any = None
    field: str | None = None
    rival_fields: Sequence[str] = ()
    other_fields: Sequence[str] = ()
    settings: Set[str] = frozenset()
    files: frozenset[Path] = frozenset()
    cells: pl.DataFrame | None = None
    texts: Mapping[str, Document] | None = None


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
        names = [name_of(item) for item in items]
        if "" in names:
            raise InputError(f"{where}: an item of the cluster {cluster!r} is empty. Name it, or remove it.")
        self._items += sorted(names) if isinstance(items, Set) else names
        self._documents += [name_of(document)] * len(names)
        self._clusters += [name_of(cluster)] * len(names)

    def frame(self) -> pl.DataFrame:
        columns = {"document": self._documents, "item": self._items, "cluster": self._clusters}
        try:
            return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
        except (UnicodeError, TypeError) as error:
            raise InputError("A name has a \\u escape that is half a character. Mend or remove it.") from error


def is_collection(value: object) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray | Set)


def name_of(value: Any) -> str:
    """A value as a table would give it: 3 and 3.0 are "3", the span (3, 5) is "[3, 5]", and NaN is empty."""
    if isinstance(value, str):
        return normal_name(value)
    if type(value) is int or (type(value) is list and set(map(type, value)) == {int}):
        return str(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_part, value))}]"
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufO":
        return name_of(value.tolist())
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{_part(key)}: {_part(part)}" for key, part in value.items())) + "}"
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(_part, value))) + "}"
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def _part(value: Any) -> str:
    return repr(name_of(str(value))) if isinstance(value, str) else name_of(value)
