"""A table that a part has read and keeps, so that a model does not depend on a file."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from sfvjax.io.tables.reader import TableLike


@dataclass(frozen=True, eq=False)
class StoredTable:
    """The checked rows, sorted. Their reader gives the same rows when it reads them again."""

    rows: pl.DataFrame


def stored(
    source: TableLike | StoredTable, read: Callable[[TableLike, str | None], pl.DataFrame], encoding: str | None = None
) -> StoredTable:
    if isinstance(source, StoredTable):
        return source
    return StoredTable(read(source, encoding).unique().sort(pl.all()))
