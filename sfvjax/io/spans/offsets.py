"""Spans from a table of their offsets: check the cells, and set aside what is no reading or no span."""

from collections.abc import Mapping, Sequence

import polars as pl

from sfvjax._util.wording import counted, setting
from sfvjax.data.spans import MOST_DIGITS
from sfvjax.errors import InputError
from sfvjax.io.json import EACH
from sfvjax.io.spans.tags import ONLY_LABEL
from sfvjax.io.tables.reshape import EMPTY_AT, POSITION
from sfvjax.io.tables.table import Table, numbers
from sfvjax.notes import Kind

_SPAN = ("start", "end", "label")
_NOT_FOUND = -1  # What an aligner writes for both offsets of a text that it could not find.


def without_empty_lists(table: Table) -> Table:
    """An empty list of spans leaves a row with no span, though the key that it lay under has given it a label."""
    if not table.has(EMPTY_AT) or not table.has("start") or not table.has("label"):
        return table
    is_empty_list = pl.col(EMPTY_AT).is_not_null() & pl.col("start").is_null()
    return table.with_columns(label=pl.when(~is_empty_list).then("label"))


def without_undone_tasks(table: Table, renamed: Mapping[str, str]) -> Table:
    """Set aside the rows that have no span and no annotator, since nobody has read their documents.

    Such a row has an empty source, or an empty list of annotations. That is a list around those that hold the spans.
    """
    marks = [name for name in (*_SPAN, "tags") if table.has(name)]
    if not marks:
        return table
    has_no_list = pl.col(EMPTY_AT).eq_missing(0) if table.has(EMPTY_AT) else pl.lit(False)
    is_nested = all(renamed.get(name, "").split(".").count(EACH) > 1 for name in marks)
    is_undone = has_no_list & is_nested
    if table.has("source"):
        is_undone |= pl.col("source").is_null() & (has_no_list | pl.col("source").is_not_null().any())
    undone = table.rows.select(is_undone & pl.all_horizontal(pl.col(marks).is_null())).to_series()
    if not undone.any():
        return table
    note = f"set aside {counted(int(undone.sum()), 'task')} that nobody did."
    return table.without(undone).noting(note, Kind.SET_ASIDE)


def without_unplaced_spans(tables: Sequence[Table]) -> list[Table]:
    """Turn each span that lacks an offset into a row with no span. Its source has still read the document."""
    placed = [_without_unplaced(table) if table.has("start") else table for table in tables]
    if any(not table.has("start") or table.rows["start"].count() for table in placed):
        return placed
    for table in tables:  # No span at all has offsets, so their names are wrong.
        for row in table.rows.select(_is_marked(table) | _is_item(table)).to_series().arg_true().head(1):
            raise InputError(
                f"{table.name}, {table.place(row)}: this span lacks its start or its end, and so do all the others. "
                f"Name their fields in {setting('data.columns.start')} and {setting('data.columns.end')}."
            )
    return placed


def spans_of_offsets(table: Table, inclusive: bool) -> pl.DataFrame:
    """The table's rows, with checked offsets, an exclusive `end`, a `label`, and numbers for any `confidence`."""
    table = table.with_columns(_offsets(table, "start"), _offsets(table, "end"))
    start, end = table.rows["start"], table.rows["end"] + int(inclusive)
    if not table.has("label"):
        table = table.with_columns(label=pl.when(start.is_not_null()).then(pl.lit(ONLY_LABEL)))
    is_span = start.is_not_null() | end.is_not_null() | table.rows["label"].is_not_null()
    for name in _SPAN:
        remedy = "Fill it in. If nothing is marked in the document, leave start, end and label empty."
        table.refuse(is_span & table.rows[name].is_null(), name, "is empty", remedy)
    if inclusive:
        table.refuse(end <= start, "end", "is before the start", "Mend the offsets, or remove the row.")
    remedy = f"An end is exclusive. If yours are inclusive, set {setting('data.inclusive', True)}."
    table.refuse(end <= start, "end", "is not after the start", remedy)

    if table.has("confidence"):
        remedy = "Write a number from 0 to 1, or leave the cell empty to count the span as 1."
        table = table.with_columns(numbers(table, "confidence", remedy, fractions=True))
        table.refuse(~table.rows["confidence"].is_between(0, 1), "confidence", "is outside [0, 1]", remedy)
    if table.has("position"):
        table = table.with_columns(pl.col("position").cast(pl.Float64, strict=False))
    return table.rows.with_columns(end)


def _without_unplaced(table: Table) -> Table:
    own = [name for name in (*_SPAN, "confidence") if table.has(name)]
    # A list may hold other things too, such as relations. Only a label tells those from spans.
    is_span = _is_marked(table) if table.has("label") else _is_marked(table) | _is_item(table)
    offsets = pl.col("start", "end")
    is_not_found = pl.all_horizontal(offsets.cast(pl.Float64, strict=False).eq_missing(_NOT_FOUND))
    unplaced = table.rows.select(is_span & (pl.any_horizontal(offsets.is_null()) | is_not_found)).to_series()
    if not unplaced.any():
        return table
    first = table.place(unplaced.arg_true()[0])
    note = f"set aside {counted(int(unplaced.sum()), 'span')} with no offsets. The first is at {first}."
    return table.with_columns(pl.when(~unplaced).then(pl.col(own))).noting(note, Kind.SET_ASIDE)


def _is_marked(table: Table) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).is_not_null() for name in _SPAN if table.has(name))


def _is_item(table: Table) -> pl.Expr:
    """Whether a row is an item of a list of spans."""
    return pl.col(POSITION).is_not_null() & pl.col(EMPTY_AT).is_null() if table.has(POSITION) else pl.lit(False)


def _offsets(table: Table, column: str) -> pl.Series:
    remedy = f"Count tokens or characters from 0, with at most {MOST_DIGITS} digits."
    offsets = numbers(table, column, remedy)
    is_valid = (offsets == offsets.round()) & offsets.is_between(0, 10**MOST_DIGITS, closed="left")
    table.refuse(~is_valid, column, "is not an offset", remedy)
    return offsets.cast(pl.Int64)
