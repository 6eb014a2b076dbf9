"""Parquet files."""

from pathlib import Path

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.tables.table import Columns, Table
from sfvjax.io.text import is_compressed, read_bytes


def read_parquet(path: Path, columns: Columns) -> Table:
    """Only the known columns are loaded."""
    source = read_bytes(path) if is_compressed(path) else path.resolve()
    try:
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        header = scan.collect_schema().names()
        positions = columns.positions(str(path), header)
        rows = scan.select(pl.nth(i).alias(name) for name, i in positions.items()).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot be read as Parquet ({cause}). Write or copy it again.") from error
    return Table(str(path), header, rows, path=path)
