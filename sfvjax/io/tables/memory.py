"""Polars, pandas and Arrow tables. Neither pandas nor pyarrow is imported here."""

import sys
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.tables.cells import as_text
from sfvjax.io.tables.table import Columns, Table

_NAME = "The table"


@runtime_checkable
class ArrowStream(Protocol):
    """A table with Arrow's stream interface, as those of pandas and pyarrow have."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Frame = pl.DataFrame | pl.LazyFrame | ArrowStream


def is_frame(source: object) -> bool:
    return isinstance(source, pl.LazyFrame | ArrowStream) or _is_pandas(source)


def read_frame(frame: Any, columns: Columns) -> Table:
    if _is_pandas(frame):
        return _read_pandas(frame, columns)
    try:
        lazy = frame.lazy() if isinstance(frame, pl.DataFrame | pl.LazyFrame) else pl.DataFrame(frame).lazy()
        header = lazy.collect_schema().names()
        positions = columns.positions(_NAME, header)
        rows = lazy.select(pl.nth(i).alias(name) for name, i in positions.items()).collect()
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{_NAME}: Polars cannot load it ({cause}). Mend that, and pass it again.") from error
    return Table(_NAME, header, rows)


def _is_pandas(source: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


def _read_pandas(frame: Any, columns: Columns) -> Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    header = [str(name) for name in frame.columns]
    positions = columns.positions(_NAME, header)
    return Table(_NAME, header, pl.DataFrame([_series(name, frame.iloc[:, i]) for name, i in positions.items()]))


def _series(name: str, column: Any) -> pl.Series:
    """A pandas column, with null for all that pandas takes as missing, NaN included."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if column.dtype != object and sys.modules.get("pyarrow"):  # pandas imports it, if it is installed.
        with suppress(TypeError, ValueError, pl.exceptions.PolarsError):  # Such as categories of mixed types.
            return pl.Series(name, pl.from_pandas(column))
    cells = [
        None if missing else cell.item() if isinstance(cell, np.generic) else cell
        for cell, missing in zip(column.tolist(), column.isna().tolist(), strict=True)
    ]
    types = {type(cell) for cell in cells} - {type(None)}
    parts = [_of_type(name, cells, one) for one in types] or [pl.Series(name, cells, pl.String)]
    return parts[0] if len(parts) == 1 else pl.select(pl.coalesce(as_text(p, _NAME) for p in parts)).to_series()


def _of_type(name: str, cells: list[Any], wanted: type) -> pl.Series:
    try:
        return pl.Series(name, [cell if type(cell) is wanted else None for cell in cells])
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{_NAME}, column {name!r}: its {wanted.__name__} cells cannot be read. Convert them to text."
        ) from error
