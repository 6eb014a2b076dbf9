"""Read the sources' spans and the true ones into one frame, and check that their documents belong together."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.wording import quoted, setting
from sfvjax.data.layout import conditions_of
from sfvjax.errors import InputError, SettingError
from sfvjax.io.spans.brat import is_brat
from sfvjax.io.spans.forms import span_columns, tables_of_all, tables_of_one
from sfvjax.io.spans.lists import PAIRED_TEXT
from sfvjax.io.spans.offsets import spans_of_offsets, without_empty_lists, without_undone_tasks, without_unplaced_spans
from sfvjax.io.spans.pieces import with_pieces_joined
from sfvjax.io.spans.tags import spans_of_tags
from sfvjax.io.spans.trimming import trimmed_by_documents, trimmed_by_own_texts
from sfvjax.io.tables.columns import Columns, missing_column
from sfvjax.io.tables.reader import check_selection, have_column, notes_on
from sfvjax.io.tables.sources import by_source
from sfvjax.io.tables.table import Table
from sfvjax.notes import add_note

_SCHEMA = {
    **dict.fromkeys(("source", "document", "label"), pl.String),
    **dict.fromkeys(("start", "end", "length"), pl.Int64),
    "confidence": pl.Float64,
}
_WHILE_MENDED = {**_SCHEMA, "position": pl.Float64, "text": pl.String}


@dataclass(frozen=True)
class SpanLayout:
    """The arguments of `aggregate_spans` that describe its input. `columns` are as `column_mapping` returns them."""

    columns: Mapping[str, str]
    where: Mapping[str, Any] | None
    inclusive: bool
    encoding: str | None


def read_spans(given: Any, layout: SpanLayout) -> tuple[pl.DataFrame, frozenset[Path]]:
    """Every source's spans, as `_checked_spans` gives them, and the files read. `given` is as for `aggregate_spans`."""
    columns = span_columns(layout.columns, conditions_of(layout.where), layout.encoding, is_gold=False)
    tables, files = _tables_by_source(given, columns) if isinstance(given, Mapping) else tables_of_all(given, columns)
    if not tables:
        raise InputError("There are no sources. Add some.")
    notes = check_selection(tables)
    _check_settings_act(tables, layout)
    tables = without_unplaced_spans([_readings(table, layout) for table in tables])
    if all(table.rows.is_empty() for table in tables):
        raise InputError(f"{tables[0].name}: nobody has done any of the tasks. Add some annotations.")
    for note in (*notes, *notes_on(tables)):
        add_note(note, note.kind)
    return _checked_spans(tables, layout.inclusive), _resolved(files)


def read_true_spans(gold: Any, layout: SpanLayout, inputs: frozenset[Path]) -> pl.DataFrame | None:
    """The gold's spans, as `_checked_spans` gives them, or None for a gold table. `inputs` are the sources' files.

    A condition holds for the gold too if that has its path, unless it picks among the sources.
    """
    of_sources = layout.columns.get("source", "source").lower()
    where = {path: values for path, values in conditions_of(layout.where).items() if path.lower() != of_sources}
    columns = span_columns(layout.columns, where, layout.encoding, is_gold=True)
    tables, files = tables_of_one(gold, columns, "The gold")
    if all(table.has("entity") and not table.has("document") for table in tables):
        return None
    check_selection(tables, "the gold")
    tables = [_readings(table, layout) for table in tables]
    has_sources = any(table.has("source") and table.rows["source"].n_unique() > 1 for table in tables)
    if has_sources or _resolved(files) & inputs:
        raise InputError(f"{tables[0].name} holds the sources' spans, so it cannot be their gold. Give the true ones.")
    return _checked_spans([table.with_columns(source=pl.lit("the gold")) for table in tables], layout.inclusive)


def _tables_by_source(given: Mapping[Any, Any], columns: Columns) -> tuple[list[Table], list[Path]]:
    tables, files = [], []
    for name, data in by_source(given).items():
        own, own_files = tables_of_one(data, columns, f"The source {quoted(name)}")
        tables += [table.with_columns(source=pl.lit(name)) for table in own]
        files += own_files
    return tables, files


def _resolved(files: list[Path]) -> frozenset[Path]:
    return frozenset(file.resolve() for file in files)


def _readings(table: Table, layout: SpanLayout) -> Table:
    """The rows that have a span, or say that a document was read."""
    _check_columns(table)
    return without_undone_tasks(without_empty_lists(table), layout.columns)


def _checked_spans(tables: list[Table], inclusive: bool) -> pl.DataFrame:
    """Rows of `source`, `document`, `start`, `end`, `label` and `confidence`, from tables that have a source.

    A row with no span says that its source read the document. From tags, it has the document's `length`.
    """
    for table in tables:
        table.require_filled("source", "document")
    have_column([table for table in tables if table.has("start") and table.rows["start"].count()], "label")
    _check_numbering([table for table in tables if table.numbered_rows])

    parts = [pl.DataFrame(schema=_WHILE_MENDED)]
    for table in tables:
        is_inclusive = inclusive and _has_own_ends(table)
        own = spans_of_offsets(table, is_inclusive) if table.has("start") else spans_of_tags(table)
        parts.append(own.select(pl.col(name).cast(kind) for name, kind in _WHILE_MENDED.items() if name in own.columns))
    rows = pl.concat(parts, how="diagonal").with_columns(pl.col("confidence").fill_null(1.0))
    rows = trimmed_by_documents(with_pieces_joined(trimmed_by_own_texts(rows)))
    _check_lengths(rows)
    return rows.select(list(_SCHEMA)).with_columns(pl.col("confidence").fill_null(1.0))


def _has_own_ends(table: Table) -> bool:
    """Whether it is for the user to say what its ends mean. In brat they are always exclusive."""
    return table.has("start") and not is_brat(table.path)


def _check_settings_act(tables: list[Table], layout: SpanLayout) -> None:
    """Sources that mark nothing need not show the fields that their spans would have had."""
    if layout.inclusive and not any(map(_has_own_ends, tables)):
        raise SettingError(
            f"{setting('data.inclusive', True)} describes a column of ends, and the sources have only tags or brat "
            "files. Leave it out."
        )
    if all(table.numbered_rows and table.has("start") and not table.rows["start"].count() for table in tables):
        return
    for ours, theirs in layout.columns.items():
        if not any(table.has(ours) for table in tables):
            remedy = f"Correct {setting('data.columns.' + ours)}."
            raise missing_column(tables[0].name, tables[0].header, theirs, remedy)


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


def _check_numbering(tables: list[Table]) -> None:
    for table in tables:
        if table.numbered_rows != tables[0].numbered_rows:
            raise InputError(
                f"{tables[0].name} has {tables[0].numbered_rows:,} documents. {table.name} has "
                f"{table.numbered_rows:,}. With no names they are matched in order, so name them in a table."
            )
    pairs = [table.rows.with_columns(table=pl.lit(table.name)) for table in tables if table.has(PAIRED_TEXT)]
    if pairs:
        _check_texts(pl.concat(rows.select("document", "table", text=PAIRED_TEXT) for rows in pairs).drop_nulls())


def _check_texts(texts: pl.DataFrame) -> None:
    """Pairs that were shuffled, or of which one was left out, would be fused with those of other texts."""
    differing = texts.filter(pl.col("text").n_unique().over("document") > 1).sort("document", "table")
    if len(differing):
        first = differing.row(0, named=True)
        other = differing.filter(pl.col("text") != first["text"]).row(0, named=True)
        raise InputError(
            f"{first['table']} has {quoted(first['text'])} as document {first['document']}. {other['table']} has "
            f"{quoted(other['text'])}. With no names they are matched in order, so give the same texts in one order."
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
