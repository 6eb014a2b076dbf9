"""Tables of known facts."""

from dataclasses import replace

import polars as pl

from sfvjax.io.tables.cells import booleans
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.reader import TableLike, read_tables, with_slots

_COLUMNS = Columns(required=("entity", "value"), optional=("slot", "truth"))


def read_facts(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read `entity, slot, value, truth`. Without `truth`, every row is true."""
    tables = with_slots(read_tables(source, replace(_COLUMNS, encoding=encoding)))
    for table in tables:
        table.require_filled("entity", "slot", "value")
    return pl.concat([t.rows.select("entity", "slot", "value", truth=booleans(t, "truth")) for t in tables])
