"""The sheets that people fill in: `review.csv` with corrections, and `audit.csv` with labels."""

import polars as pl

from sfvjax.io.tables.formulas import unguard_formulas
from sfvjax.io.tables.table import Table

CORRECTION, VERIFIED = "correction", "verified"
SHOWN = ("answer", "doubt", "choices")
NO_ANSWER, CONFIRMED = "(none)", "(ok)"
_ONE_VALUE = r"(?:\\\||[^|])+"  # Up to the next bar that has no backslash before it.
_FIRST_CHOICE = r"(?s)^(.*?) \([01]\.[0-9]+: "  # As in "London (0.72: parser, llm)".


def joined(values: pl.Expr) -> pl.Expr:
    """A list of values as one cell, which `filled_rows` reads back."""
    return values.list.eval(pl.element().str.replace_all("|", r"\|", literal=True)).list.join(" | ")


def filled_rows(table: Table, column: str) -> Table:
    """A row for each `value` that is written in a column, with null for no answer. Unfilled rows are left out."""
    table = table.with_columns(*unguard_formulas(table.rows))  # The guards survive saving in another format.
    table = table.without(table.rows[column].is_null())
    word = table.rows[column].str.to_lowercase()
    if not table.has("answer"):
        table.refuse(word == CONFIRMED, column, "confirms an answer, but there is no such column", "Write the value.")
        table = table.with_columns(answer=pl.lit(None, pl.String))
    if table.has("choices"):
        table = _with_answers_as_written(table, is_confirmed=word == CONFIRMED)
    cell = pl.when(word == CONFIRMED).then("answer").when(word != NO_ANSWER).then(column)
    value = pl.element().str.replace_all(r"\|", "|", literal=True).str.strip_chars()
    values = table.rows.select(cell.str.extract_all(_ONE_VALUE).list.eval(value.filter(value != ""))).to_series()
    table.refuse(values.list.len() == 0, column, "has no value", f"For no answer, write {NO_ANSWER}.")
    rows = values.to_frame("value").with_row_index().explode("value", empty_as_null=True)
    return table.taking(rows["index"]).with_columns(rows["value"])


def _with_answers_as_written(table: Table, is_confirmed: pl.Series) -> Table:
    """Spreadsheets rewrite numbers, dates and truth values. They leave `choices`, which begins with the answer."""
    saved, written = table.rows["answer"], table.rows["choices"].str.extract(_FIRST_CHOICE)
    is_changed = ~saved.str.contains("|", literal=True) & (saved != written)
    is_same_number = (saved.cast(float, strict=False) == written.cast(float, strict=False)).fill_null(False)
    is_respelt = is_same_number | (saved.str.to_lowercase() == written.str.to_lowercase())
    table.refuse(
        (is_confirmed & is_changed & ~is_respelt).fill_null(False),
        "answer",
        "is confirmed, but a person or a spreadsheet has changed it",
        f"Write the value itself in place of {CONFIRMED}, or open the sheet with its columns as text.",
    )
    return table.with_columns(answer=written.zip_with(is_changed.fill_null(False), saved))
