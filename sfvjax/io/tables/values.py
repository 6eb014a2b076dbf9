"""Tables of answers: our own `answers.csv`, `values.csv` and `values.parquet`, or another system's."""

from dataclasses import replace

import polars as pl

from sfvjax.io.tables.cells import booleans, numbers
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.formulas import unguard_formulas
from sfvjax.io.tables.reader import TableLike, read_tables, with_slots
from sfvjax.io.tables.table import Table

_SCORES = ("probability", "confidence")
_OPTIONAL = ("slot", "accepted", "status", "kind", "spellings", *_SCORES)
# A KBP key compares values strictly, so it is for the scorer to normalise them.
_COLUMNS = Columns(required=("entity", "value"), optional=_OPTIONAL, numeric=_SCORES, verbatim=("value",))


def read_values(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read answers as `entity, slot, value, accepted, probability`, and `kind` and `spellings` if the input has them.

    Without `accepted` every row is accepted. The probability comes from `probability`, or else from
    `confidence`, and is null without either. A row with an empty value is no answer and is left out.

    >>> read_values(pl.DataFrame({"entity": ["Ada"], "slot": ["born_in"], "value": ["London"]})).rows()
    [('Ada', 'born_in', 'London', True, None)]
    """
    return pl.concat(
        [_values(table) for table in with_slots(read_tables(source, replace(_COLUMNS, encoding=encoding)))],
        how="diagonal",
    )


def _values(table: Table) -> pl.DataFrame:
    table.require_filled("entity", "slot")
    table = table.without(table.rows["value"].is_null())
    rows = table.rows.with_columns(accepted=booleans(table, "accepted"), probability=_probability(table))
    rows = rows.select("entity", "slot", "value", "accepted", "probability", *filter(table.has, ["kind", "spellings"]))
    is_from_a_run = table.has("accepted") or table.has("status")
    return unguard_formulas(rows) if table.delimited and is_from_a_run else rows


def _probability(table: Table) -> pl.Series | pl.Expr:
    if not (column := next(filter(table.has, _SCORES), None)):
        return pl.lit(None, pl.Float64)
    remedy = "Write a number from 0 to 1, or remove the column."
    probability = numbers(table, column, remedy, fractions=True)
    table.refuse(~probability.is_between(0, 1), column, "is outside [0, 1]", remedy)
    return probability
