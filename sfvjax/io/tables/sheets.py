"""The sheets that people fill in: `review.csv` with corrections, and `audit.csv` with labels."""

import polars as pl

from sfvjax.io.tables.formulas import unguard_formulas
from sfvjax.io.tables.table import Table

CORRECTION, VERIFIED = "correction", "verified"
SHEETS = {"review": CORRECTION, "audit": VERIFIED}  # Each with its column to fill in.
SHOWN = ("answer", "doubt", "choices")
NO_ANSWER, CONFIRMED = "(none)", "(ok)"
_ONE_VALUE = r"(?:\\\||[^|])+"  # Up to the next bar that has no backslash before it.


def joined(values: pl.Expr) -> pl.Expr:
    """A list of values as one cell, which `filled_rows` reads back."""
    return values.list.eval(pl.element().str.replace_all("|", r"\|", literal=True)).list.join(" | ")


def filled_rows(table: Table, column: str) -> Table:
    """A row for each `value` that is written in a column, with null for no answer. Unfilled rows are left out."""
    if table.delimited:
        table = table.with_columns(*unguard_formulas(table.rows))
    table = table.without(table.rows[column].is_null())
    word = table.rows[column].str.to_lowercase()
    if not table.has("answer"):
        table.refuse(word == CONFIRMED, column, "confirms an answer, but there is no such column", "Write the value.")
        table = table.with_columns(answer=pl.lit(None, pl.String))
    cell = pl.when(word == CONFIRMED).then("answer").when(word != NO_ANSWER).then(column)
    value = pl.element().str.replace_all(r"\|", "|", literal=True).str.strip_chars()
    values = table.rows.select(cell.str.extract_all(_ONE_VALUE).list.eval(value.filter(value != ""))).to_series()
    table.refuse(values.list.len() == 0, column, "has no value", f"For no answer, write {NO_ANSWER}.")
    rows = values.to_frame("value").with_row_index().explode("value", empty_as_null=True)
    return table.taking(rows["index"]).with_columns(rows["value"])
