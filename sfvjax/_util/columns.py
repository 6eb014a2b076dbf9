"""Steps on Polars columns that are as quick on one request as on a million rows.

Most methods of a series or a frame run a query, which costs about a tenth of a millisecond however few the rows. One
entity's claims pass through more than a hundred steps. These use calls that run no query, or Python for `FEW` rows.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import polars as pl

FEW = 256
_KEPT_SERIES = 1024  # Of at most 2 KiB each.
_KEPT_ENUMS = 32  # The sources and the slots recur from one request to the next.

Rows = TypeVar("Rows", pl.Series, pl.DataFrame)


def frame_of(**columns: pl.Series | np.ndarray) -> pl.DataFrame:
    return stacked([_named(name, column) for name, column in columns.items()])


def series_of(array: np.ndarray) -> pl.Series:
    return _named("", array)


def stacked(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """A frame of these columns, of which there is at least one."""
    return columns[0].to_frame().hstack(list(columns[1:]))


def with_columns(frame: pl.DataFrame, **columns: pl.Series | np.ndarray) -> pl.DataFrame:
    """As the frame's own method, for whole columns."""
    names, frame = frame.columns, frame.clone()
    for name in columns.keys() & names:
        frame.replace_column(names.index(name), _named(name, columns.pop(name)))
    return frame.hstack([_named(name, column) for name, column in columns.items()])


def take(rows: Rows, index: np.ndarray) -> Rows:
    """The rows at these positions, none of which is negative."""
    places = _from_array(index.astype(np.uint32))
    if isinstance(rows, pl.DataFrame) and len(places) <= FEW:  # A frame would wake its threads.
        return stacked([column[places] for column in rows.get_columns()])
    return rows[places]


def filled(value: Any, length: int, dtype: Any) -> pl.Series:
    """A column that has one value, or null, throughout."""
    return _single(value, dtype).new_from_index(0, length)


def sorted_distinct(texts: pl.Series) -> pl.Series:
    """The texts have no nulls."""
    return pl.Series(sorted(set(texts.to_list())), dtype=pl.String) if len(texts) <= FEW else texts.unique().sort()


def as_enum(texts: pl.Series) -> pl.Series:
    """The texts, which have no nulls, with their distinct values in order as the categories."""
    if len(texts) > FEW:
        return texts.cast(pl.Enum(sorted_distinct(texts)))
    return texts.cast(_enum_of(frozenset(texts.to_list())))


def categories(column: pl.Series) -> pl.Series:
    """The distinct names of an enum."""
    dtype = column.dtype
    assert isinstance(dtype, pl.Enum)
    return dtype.categories.alias(column.name)


def codes(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """The place of each element of an enum among its `categories`, and those."""
    names = categories(column)
    if max(len(column), len(names)) <= FEW:
        return positions(names.to_list(), column), names
    return column.to_physical().to_numpy(), names


def positions(names: Sequence[str], wanted: pl.Series) -> np.ndarray:
    """The first position of each wanted name among `names`, or -1."""
    first = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
    if len(wanted) <= FEW:
        return np.array([first.get(name, -1) for name in wanted.to_list()], np.intp)
    place = wanted.cast(pl.Enum(list(first)), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.array([*first.values(), -1])[place]


def is_in(texts: pl.Series, names: Collection[str]) -> np.ndarray:
    return positions(list(names), texts) >= 0 if names else np.zeros(len(texts), bool)


def _named(name: str, column: pl.Series | np.ndarray) -> pl.Series:
    return (_from_array(column) if isinstance(column, np.ndarray) else column).alias(name)


def _from_array(array: np.ndarray) -> pl.Series:
    """A series that may be shared, and so must not be changed. Short lists of indices and flags recur."""
    if len(array) <= FEW and array.dtype.kind in "biu":
        return _from_bytes(array.tobytes(), array.dtype)
    return pl.Series(array)


@lru_cache(_KEPT_SERIES)
def _single(value: Any, dtype: Any) -> pl.Series:
    return pl.Series([value], dtype=dtype)


@lru_cache(_KEPT_ENUMS)
def _enum_of(names: frozenset[str]) -> pl.Enum:
    return pl.Enum(pl.Series(sorted(names), dtype=pl.String))


@lru_cache(_KEPT_SERIES)
def _from_bytes(content: bytes, dtype: np.dtype) -> pl.Series:
    return pl.Series(np.frombuffer(content, dtype).copy())
