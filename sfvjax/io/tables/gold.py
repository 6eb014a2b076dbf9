"""Gold tables."""

import polars as pl

from sfvjax.io.records import Gold
from sfvjax.io.tables.reader import TableLike, notes_on, read_tables, with_slots
from sfvjax.io.tables.table import Columns

_COLUMNS = Columns(required=("entity", "value"), optional=("slot",))


def read_gold(source: TableLike) -> Gold:
    """Read true values from `entity, slot, value`, each once.

    A row with an empty value says that its slot is covered and has no answer. Without `slot`, each entity
    has one slot, named "value".
    """
    tables = with_slots(read_tables(source, _COLUMNS))
    for table in tables:
        table.require_filled("entity", "slot")
    rows = pl.concat([table.rows.select("entity", "slot", "value") for table in tables])
    return Gold(
        rows=rows.drop_nulls("value").unique(maintain_order=True),
        covered=rows.select("entity", "slot").unique(maintain_order=True),
        notes=notes_on(tables),
    )
