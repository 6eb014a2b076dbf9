"""Read spans, from tables of them or from tags."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.wording import quoted, setting
from sfvjax.data.layout import SPAN_COLUMNS
from sfvjax.data.spans import MOST_DIGITS
from sfvjax.errors import InputError
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.cells import numbers
from sfvjax.io.tables.columns import Columns, missing_column
from sfvjax.io.tables.reader import have_column, notes_on, read_table, read_tables
from sfvjax.io.tables.sources import by_source, source_names, with_sources
from sfvjax.io.tables.table import Table
from sfvjax.notes import add_note
from sfvjax.shapes.spans import tags

_SCHEMA = {
    **dict.fromkeys(("source", "document", "label"), pl.String),
    **dict.fromkeys(("start", "end", "length"), pl.Int64),
    "confidence": pl.Float64,
}


def read_sources(given: Any, columns: Mapping[str, str]) -> pl.DataFrame:
    """Every source's spans, as `checked_spans` gives them. `given` is as for `aggregate_spans`."""
    if isinstance(given, Mapping):
        tables = [
            table.with_columns(source=pl.lit(name))
            for name, own in by_source(given).items()
            for table in tables_of(own, columns, f"The source {quoted(name)}")
        ]
    else:
        tables = with_sources(tables_of(given, columns, "The table"), source_names(given))
    if not tables:
        raise InputError("There are no sources. Add some.")
    for ours, theirs in columns.items():  # Rather than go on without it.
        if not any(table.has(ours) for table in tables):
            raise missing_column(
                tables[0].name, tables[0].header, theirs, f"Correct {setting('data.columns.' + ours)}."
            )
    for note in notes_on(tables):
        add_note(note, note.kind)
    return checked_spans(tables)


def tables_of(given: Any, columns: Mapping[str, str], name: str) -> list[Table]:
    """Files, a table, or tags: a dict of them by document, or a list with those of each. `name` is for messages."""
    wanted = Columns(
        required=(),
        optional=(*SPAN_COLUMNS, "entity"),
        numeric=("start", "end", "position", "confidence"),
        renamed=columns,
        fallback={"tags": "tag"},
        listed=("tags", "label", "start"),
    )
    if is_paths(given):
        files = expand(given)
        return [
            tags.read_column_file(file) if tags.is_column_file(file) else read_table(file, wanted) for file in files
        ]

    is_numbered = isinstance(given, list | tuple) and not any(isinstance(row, Mapping) for row in given)
    if is_numbered or isinstance(given, Mapping):
        documents = list(enumerate(given) if is_numbered else given.items())
        rows = [{"document": document, "tags": own} for document, own in documents]
        (table,) = read_tables(rows, replace(wanted, renamed={}))
        return [replace(table, name=name, numbered_rows=len(documents) if is_numbered else None)]
    return [replace(table, name=name) for table in read_tables(given, wanted)]


def checked_spans(tables: list[Table]) -> pl.DataFrame:
    """Rows of `source`, `document`, `start`, `end`, `label` and `confidence`, from tables that have a source.

    A row with no span says that its source read the document. From tags, it has the document's `length`.
    """
    for table in tables:
        _check_columns(table)
        table.require_filled("source", "document")
    have_column([table for table in tables if table.has("start")], "label")
    _check_numbering([table for table in tables if table.numbered_rows])

    parts = [_spans(table) if table.has("start") else tags.spans_of(table) for table in tables]
    rows = pl.concat([pl.DataFrame(schema=_SCHEMA), *parts], how="diagonal").select(list(_SCHEMA))
    _check_lengths(rows)
    return rows.with_columns(pl.col("confidence").fill_null(1.0))


def _check_columns(table: Table) -> None:
    needed = ["document", "tags"] if table.has("tags") and not table.has("start") else ["document", "start", "end"]
    if table.has("start") and (table.has("tags") or table.has("entity")):  # Either may hold the labels.
        needed.append("label")
    for name in (name for name in needed if not table.has(name)):
        remedy = (
            "Spans need document, start and end, and tags need document and tags. Give your names for them, as in "
            f"{setting('data.columns.' + name, 'yours')}."
        )
        raise missing_column(table.name, table.header, name, remedy)


def _spans(table: Table) -> pl.DataFrame:
    table = table.with_columns(_offsets(table, "start"), _offsets(table, "end"))
    start, end = table.rows["start"], table.rows["end"]
    if not table.has("label"):
        table = table.with_columns(label=pl.when(start.is_not_null()).then(pl.lit(tags.ONLY_LABEL)))
    is_span = start.is_not_null() | end.is_not_null() | table.rows["label"].is_not_null()
    for name in ("start", "end", "label"):
        remedy = "Fill it in. If the source marked nothing in the document, leave start, end and label empty."
        table.refuse(is_span & table.rows[name].is_null(), name, "is empty", remedy)
    table.refuse(end <= start, "end", "is not after the start", "The end is exclusive: add 1 to an inclusive one.")

    if table.has("confidence"):
        remedy = "Write a number from 0 to 1, or leave the cell empty to count the span as 1."
        table = table.with_columns(numbers(table, "confidence", remedy, fractions=True))
        table.refuse(~table.rows["confidence"].is_between(0, 1), "confidence", "is outside [0, 1]", remedy)
    return table.rows.select(name for name in _SCHEMA if table.has(name))


def _offsets(table: Table, column: str) -> pl.Series:
    remedy = f"Count tokens or characters from 0, with at most {MOST_DIGITS} digits."
    offsets = numbers(table, column, remedy)
    is_valid = (offsets == offsets.round()) & offsets.is_between(0, 10**MOST_DIGITS, closed="left")
    table.refuse(~is_valid, column, "is not an offset", remedy)
    return offsets.cast(pl.Int64)


def _check_numbering(tables: list[Table]) -> None:
    for table in tables:
        if table.numbered_rows != tables[0].numbered_rows:
            raise InputError(
                f"{tables[0].name} has {tables[0].numbered_rows:,} documents. {table.name} has "
                f"{table.numbered_rows:,}. With no names they are matched in order, so name them in a table."
            )


def _check_lengths(rows: pl.DataFrame) -> None:
    """Tags for other tokens would shift every later span."""
    extents = rows.select("source", "document", "length", reach=pl.coalesce("length", "end"))
    tagged = extents.drop_nulls("length").select("document", "length", tagger="source")
    beyond = extents.drop("length").join(tagged, on="document").filter(pl.col("reach") > pl.col("length"))
    for source, document, reach, length, tagger in beyond.sort("document", "source", "tagger").head(1).iter_rows():
        raise InputError(
            f"In the document {quoted(document)}, {quoted(tagger)} has tags for {length:,} tokens, but "
            f"{quoted(source)} reaches to {reach:,}. Give all the sources the same tokens."
        )
