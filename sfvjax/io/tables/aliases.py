"""Tables of aliases."""

from dataclasses import replace

import polars as pl

from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.reader import TableLike, read_tables, refuse_conflicts

_COLUMNS = Columns(required=("alias", "value"), optional=())


def read_aliases(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read `alias, value`, with one row for each alias."""
    tables = read_tables(source, replace(_COLUMNS, encoding=encoding))
    for table in tables:
        table.require_filled("alias", "value")
    refuse_conflicts(tables, ["alias"], "value")
    return pl.concat([table.rows.select("alias", "value") for table in tables]).unique(maintain_order=True)
