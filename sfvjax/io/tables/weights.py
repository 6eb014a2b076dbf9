"""Tables of source weights: a user's, or our own `sources.csv`."""

from dataclasses import replace

import polars as pl

from sfvjax.io.tables.cells import numbers
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.formulas import unguard_formulas
from sfvjax.io.tables.reader import TableLike, have_column, read_tables, refuse_conflicts
from sfvjax.io.tables.table import Table

_COLUMNS = Columns(required=("source", "weight"), optional=("slot",), numeric=("weight",))
_REMEDY = "Write a number that is 0 or more."


def read_weights(source: TableLike) -> pl.DataFrame:
    """Read `source, weight`, and `slot` if the input has it, with one row for each source and slot.

    A null slot gives the source's weight in the slots that have no row of their own.

    >>> read_weights(pl.DataFrame({"source": ["parser"], "weight": ["80%"]})).rows()
    [('parser', 0.8)]
    """
    tables = [_weights(table) for table in read_tables(source, _COLUMNS)]
    slot = ["slot"] if have_column(tables, "slot") else []
    refuse_conflicts(tables, ["source", *slot], "weight")
    return pl.concat([t.rows.select("source", "weight", *slot) for t in tables]).unique(maintain_order=True)


def _weights(table: Table) -> Table:
    table.require_filled("source", "weight")
    weight = numbers(table, "weight", _REMEDY)
    table.refuse(weight < 0, "weight", "is negative", _REMEDY)
    rows = table.rows.with_columns(weight)
    return replace(table, rows=unguard_formulas(rows) if table.delimited else rows)
