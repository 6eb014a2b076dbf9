"""Parquet files, and tables, columns and arrays in memory. Neither pandas nor pyarrow is imported here."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError
from sfvjax.io.files import read_bytes
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.json import read_dicts
from sfvjax.io.tables.table import IN_MEMORY, Table, from_python


@runtime_checkable
class ArrowStream(Protocol):
    """A table with Arrow's stream interface, as those of pandas and pyarrow have."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def is_pandas(source: object, kind: str = "DataFrame") -> bool:
    return isinstance(source, getattr(sys.modules.get("pandas"), kind, ()))


def is_frame(source: object) -> bool:
    """Whether this is a table. A column has the same stream interface."""
    is_column = isinstance(source, pl.Series) or is_pandas(source, "Series") or hasattr(source, "num_chunks")
    return (isinstance(source, pl.LazyFrame | ArrowStream) or is_pandas(source)) and not is_column


def scan_parquet(path: Path) -> pl.LazyFrame:
    with path.open("rb") as file:
        is_plain = file.read(4) == b"PAR1"
    return pl.scan_parquet(path.resolve() if is_plain else read_bytes(path), glob=False, hive_partitioning=False)


def read_parquet(path: Path, columns: Columns, rows: slice = slice(None)) -> Table:
    """Only the known columns are loaded, and of those only the `rows`."""
    table = _collected(scan_parquet(path)[rows], columns, str(path), "cannot be read as Parquet")
    return replace(table, path=path, place=lambda row: f"row {(rows.start or 0) + row + 1}")


def read_in_memory(source: Any, columns: Columns) -> Table:
    """A table, a list of dicts or a matrix; or the values alone, as a Series, a dict by entity or a sequence."""
    if isinstance(source, Mapping) and not columns.of_claims:
        source = [{"entity": entity, "value": value} for entity, value in source.items()]
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        return read_dicts(source, columns, IN_MEMORY)
    if is_pandas(source, "Series") and source.index.nlevels <= len(SLOT):
        source = source.rename_axis(SLOT[: source.index.nlevels]).to_frame("value")
    if is_pandas(source):
        return _read_pandas(source, columns)
    if is_frame(source):
        return _collected(source, columns, IN_MEMORY)
    is_rows = isinstance(source, list | tuple) and not any(map(is_frame, source))
    array = np.array(source, object) if is_rows else np.asarray(source if hasattr(source, "__array__") else None)
    if array.ndim != 2 and (array.ndim != 1 or columns.of_claims):
        raise InputError(
            f"Cannot read a table from this {type(source).__name__}. Give a path, a list of paths, a list of dicts, "
            "a matrix with rows of one length, or one pandas, Polars or Arrow table."
        )
    cells = {"value": array} if array.ndim == 1 else dict(enumerate(array.T))
    frame = pl.DataFrame([_from_array(str(name), column) for name, column in cells.items()])
    return _collected(frame, columns, IN_MEMORY)


def _collected(frame: Any, columns: Columns, name: str, failure: str = "Polars cannot load it") -> Table:
    try:
        lazy = frame.lazy() if isinstance(frame, pl.DataFrame | pl.LazyFrame) else pl.DataFrame(frame).lazy()
        header = lazy.collect_schema().names()
        fields = columns.fields(name, header)
        return Table(name, header, lazy.select(pl.nth(f.position).alias(ours) for ours, f in fields.items()).collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: {failure} ({cause}). Mend that, and give it again.") from error


def _read_pandas(frame: Any, columns: Columns) -> Table:
    """Named levels of the index are columns. The index of a matrix has its entities, whatever its name."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    has_entity = "entity" in columns.named([str(name) for name in (*levels, *frame.columns)])
    if columns.numbered and not has_entity and frame.index.nlevels == 1:
        if not frame.index.is_unique:
            raise InputError(f"{IN_MEMORY}: its index repeats, so it cannot name the entities. Add an 'entity' column.")
        if levels or frame.index.tolist() != list(range(len(frame))):  # Else it only numbers the rows.
            frame, levels = frame.rename_axis("entity"), ["entity"]
    frame = frame.reset_index(levels) if levels else frame
    header = [str(name) for name in frame.columns]
    fields = columns.fields(IN_MEMORY, header)
    return Table(
        IN_MEMORY, header, pl.DataFrame([_from_pandas(n, frame.iloc[:, f.position]) for n, f in fields.items()])
    )


def _from_pandas(name: str, column: Any) -> pl.Series:
    """A pandas column, with null for all that pandas takes as missing, NaN included."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return _from_array(name, column.to_numpy())
    if column.dtype != object and sys.modules.get("pyarrow"):  # pandas imports it, if it is installed.
        with suppress(TypeError, ValueError, pl.exceptions.PolarsError):  # Such as categories of mixed types.
            return pl.Series(name, pl.from_pandas(column))
    missing = column.isna().tolist()
    return from_python(name, [None if absent else cell for cell, absent in zip(column.tolist(), missing, strict=True)])


def _from_array(name: str, array: np.ndarray) -> pl.Series:
    return pl.Series(name, array, nan_to_null=True) if array.dtype.kind in "biuf" else from_python(name, array.tolist())
