"""The sheets that people fill in: `review.csv` with corrections, and `audit.csv` with labels."""

from dataclasses import replace
from typing import get_type_hints

import polars as pl

from sfvjax.io.tables.formulas import unguard_formulas
from sfvjax.io.tables.identity import Identity, may_be_saved_as
from sfvjax.io.tables.table import Table

CORRECTION, VERIFIED, IDENTITY = "correction", "verified", "identity"
SHOWN = ("answer", "doubt", "choices", IDENTITY)
NO_ANSWER, CONFIRMED = "(none)", "(ok)"
_ONE_VALUE = r"(?:\\\||[^|])+"  # Up to the next bar that has no backslash before it.
_FIRST_CHOICE = r"(?s)^(.*?) \([01]\.[0-9]+: "  # As in "London (0.72: parser, llm)".
_IDENTITY_COLUMNS = get_type_hints(Identity)


def joined(values: pl.Expr) -> pl.Expr:
    """A list of values as one cell, which `filled_rows` reads back."""
    return values.list.eval(pl.element().str.replace_all("|", r"\|", literal=True)).list.join(" | ")


def with_own_answers(table: Table) -> Table:
    """Claims may call their values `answer`. A sheet's column of that name still holds what the run answered."""
    cells = [table.rows[column].str.to_lowercase() for column in (CORRECTION, VERIFIED) if table.has(column)]
    has_our_words = any(each.is_in([CONFIRMED, NO_ANSWER]).any() for each in cells)
    is_sheet = has_our_words or table.has("doubt") or table.has(IDENTITY)
    if is_sheet and table.value_names == {"answer"}:
        return replace(table, rows=table.rows.rename({"value": "answer"}))
    return table


def as_written(sheet: Table, column: str) -> Table:
    """The sheet with the columns of each row's `Identity`, in place of what a spreadsheet has made of them.

    A row that has no identity keeps its cells. `column` is the one to fill in.
    """
    sheet = sheet.with_columns(*unguard_formulas(sheet.rows))  # The guards survive saving in another format.
    is_filled = sheet.rows[column].is_not_null()
    is_confirmed = (sheet.rows[column].str.to_lowercase() == CONFIRMED).fill_null(False)
    if not sheet.has("answer"):
        sheet.refuse(is_confirmed, column, "confirms an answer, but there is no such column", "Write the value.")
    sheet = sheet.with_columns(*(pl.lit(None, pl.String).alias(name) for name in SHOWN if not sheet.has(name)))

    identities = _identities(sheet, is_filled)
    written = identities.with_columns(
        entity=identities["entity"].fill_null(sheet.rows["entity"]),
        slot=identities["slot"].fill_null(sheet.rows["slot"]),
        answer=identities["answer"].fill_null(_answers_among_choices(sheet.rows)).replace("", None),
    )
    remedy = f"Put it back. In a row that you added, leave {IDENTITY!r} empty."
    for name in ("entity", "slot"):
        is_changed = _is_changed(written[name], sheet.rows[name])
        sheet.refuse(is_filled & is_changed, name, f"is not the {name} that the row's {IDENTITY!r} names", remedy)
    sheet.refuse(
        is_confirmed & _is_changed(written["answer"], sheet.rows["answer"]),
        "answer",
        "is confirmed, but a person or a spreadsheet has changed it",
        f"Write the value itself in place of {CONFIRMED}.",
    )
    return sheet.with_columns(*written)


def filled_rows(sheet: Table, column: str) -> Table:
    """A row for each `value` that is written in a column, with null for no answer. Unfilled rows are left out."""
    sheet = sheet.without(sheet.rows[column].is_null())
    word = sheet.rows[column].str.to_lowercase()
    cell = pl.when(word == CONFIRMED).then("answer").when(word != NO_ANSWER).then(column)
    value = pl.element().str.replace_all(r"\|", "|", literal=True).str.strip_chars()
    values = sheet.rows.select(cell.str.extract_all(_ONE_VALUE).list.eval(value.filter(value != ""))).to_series()
    sheet.refuse(values.list.len() == 0, column, "has no value", f"For no answer, write {NO_ANSWER}.")
    rows = values.to_frame("value").with_row_index().explode("value", empty_as_null=True)
    return sheet.taking(rows["index"]).with_columns(rows["value"])


def refuse_rewritten_names(sheet: Table, claims: pl.DataFrame) -> None:
    """Refuse a row with no identity whose first choice was claimed only for an entity that is the same number."""
    number = pl.col("entity").cast(pl.String).cast(float, strict=False)
    rows = sheet.rows.with_row_index().filter(
        pl.col(IDENTITY).is_null(), pl.col("choices").is_not_null(), number.is_not_null()
    )
    if rows.is_empty():
        return
    rows = rows.select("index", "entity", "slot", number=number, value=pl.col("choices").str.extract(_FIRST_CHOICE))
    claimed = claims.select(pl.col("entity", "slot", "value").cast(pl.String), number=number)
    strays = rows.join(claimed, on=["entity", "slot", "value"], how="anti")
    strays = strays.join(claimed, on=["number", "slot", "value"], how="semi")
    sheet.refuse(
        pl.int_range(len(sheet.rows), eager=True).is_in(strays["index"].cast(pl.Int64).implode()),
        "entity",
        "stands beside the choices of another entity, so a spreadsheet has rewritten it",
        "Format the column as text, and write the name as the claims do.",
    )


def _identities(sheet: Table, is_filled: pl.Series) -> pl.DataFrame:
    """A row for each of the sheet's, which is all null where that has no identity."""
    cells, blank = sheet.rows[IDENTITY], (None,) * len(_IDENTITY_COLUMNS)
    rows = [tuple(Identity.from_cell(cell or "") or blank) for cell in cells]
    identities = pl.DataFrame(rows, _IDENTITY_COLUMNS, orient="row")
    is_damaged = cells.is_not_null() & identities["entity"].is_null()
    sheet.refuse(is_filled & is_damaged, IDENTITY, "is not as a run wrote it", "Copy it from a new sheet, or empty it.")
    return identities


def _answers_among_choices(rows: pl.DataFrame) -> pl.Series:
    """For rows with no identity. A spreadsheet leaves `choices` alone, which begins with a single answer."""
    answer, choices = pl.col("answer"), pl.col("choices")
    is_intact = answer.is_null() | answer.str.contains("|", literal=True) | choices.str.starts_with(answer + " (")
    first_choice = choices.str.extract(_FIRST_CHOICE).fill_null(answer)
    return rows.select(pl.when(is_intact).then(answer).otherwise(first_choice)).to_series()


def _is_changed(written: pl.Series, saved: pl.Series) -> pl.Series:
    pairs = zip(written.fill_null(""), saved.fill_null(""), strict=True)
    return pl.Series([not may_be_saved_as(*pair) for pair in pairs], dtype=pl.Boolean)
