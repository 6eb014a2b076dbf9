"""Steps between Polars columns and NumPy arrays.

Most methods of a series or a frame run a query, which costs about a tenth of a millisecond however few the rows, and
one request to a model passes through dozens of these steps. So they run as few queries as they can.
"""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl

Rows = TypeVar("Rows", pl.Series, pl.DataFrame)


def frame_of(**columns: pl.Series | np.ndarray) -> pl.DataFrame:
    first, *others = (_named(name, column) for name, column in columns.items())
    return first.to_frame().hstack(others)


def with_columns(frame: pl.DataFrame, **columns: pl.Series | np.ndarray) -> pl.DataFrame:
    """As the frame's own method, for whole columns."""
    names, frame = frame.columns, frame.clone()
    for name in columns.keys() & names:
        frame.replace_column(names.index(name), _named(name, columns.pop(name)))
    return frame.hstack([_named(name, column) for name, column in columns.items()])


def take(rows: Rows, index: np.ndarray) -> Rows:
    """The rows at these positions, none of which is negative."""
    return rows[pl.Series(index.astype(np.uint32))]


def filled(value: Any, length: int, dtype: Any) -> pl.Series:
    """A column that has one value, or null, throughout."""
    return pl.Series([value], dtype=dtype).new_from_index(0, length)


def sorted_distinct(texts: pl.Series) -> pl.Series:
    return texts.unique().sort()


def as_enum(texts: pl.Series) -> pl.Series:
    """The texts, which have no nulls, with their distinct values in order as the categories."""
    return texts.cast(pl.Enum(sorted_distinct(texts)))


def categories(column: pl.Series) -> pl.Series:
    """The distinct names of an enum."""
    dtype = column.dtype
    assert isinstance(dtype, pl.Enum)
    return dtype.categories.alias(column.name)


def codes(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """The place of each element of an enum among its `categories`, and those."""
    return column.to_physical().to_numpy(), categories(column)


def positions(names: Sequence[str], wanted: pl.Series) -> np.ndarray:
    """The first position of each wanted name among `names`, or -1."""
    first = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
    found = wanted.cast(pl.Enum(pl.Series(list(first), dtype=pl.String)), strict=False)
    place = np.nan_to_num(found.to_physical().to_numpy(), nan=-1).astype(np.intp)
    return np.array([*first.values(), -1])[place]


def is_in(texts: pl.Series, names: Collection[str]) -> np.ndarray:
    """bool[texts]: whether each is one of the names."""
    return positions(list(names), texts) >= 0 if names else np.zeros(len(texts), bool)


def _named(name: str, column: pl.Series | np.ndarray) -> pl.Series:
    return pl.Series(name, column) if isinstance(column, np.ndarray) else column.alias(name)
