"""Tables of a number for each source: weights, such as those of our own `sources.csv`, and costs."""

from dataclasses import replace

import polars as pl

from sfvjax.io.tables.cells import numbers
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.formulas import unguard_formulas
from sfvjax.io.tables.reader import TableLike, have_column, read_tables, refuse_conflicts
from sfvjax.io.tables.table import Table

_REMEDY = "Write a number that is 0 or more."


def read_weights(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read `source, weight`, and `slot` if the input has it, with one row for each source and slot.

    A null slot gives the source's weight in the slots that have no row of their own.

    >>> read_weights(pl.DataFrame({"source": ["parser"], "weight": ["80%"]})).rows()
    [('parser', 0.8)]
    """
    return read_by_source(source, "weight", ("slot",), encoding)


def read_by_source(
    source: TableLike, column: str, optional: tuple[str, ...] = (), encoding: str | None = None
) -> pl.DataFrame:
    """Read `source`, a column of numbers that are not negative, and those `optional` keys that the input has."""
    columns = Columns(required=("source", column), optional=optional, numeric=(column,), encoding=encoding)
    tables = [_with_numbers(table, column) for table in read_tables(source, columns)]
    keys = [key for key in optional if have_column(tables, key)]
    refuse_conflicts(tables, ["source", *keys], column)
    return pl.concat([table.rows.select("source", column, *keys) for table in tables]).unique(maintain_order=True)


def _with_numbers(table: Table, column: str) -> Table:
    table.require_filled("source", column)
    parsed = numbers(table, column, _REMEDY)
    table.refuse(parsed < 0, column, "is negative", _REMEDY)
    rows = table.rows.with_columns(parsed)
    return replace(table, rows=unguard_formulas(rows) if table.delimited else rows)
