"""Read spans, from tables of them or from tags for each token, in BIO form or one of its relatives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.wording import quoted, setting
from sfvjax.data.layout import SPAN_COLUMNS
from sfvjax.data.spans import MOST_DIGITS
from sfvjax.errors import InputError
from sfvjax.io.files import format_of, read_text
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.columns import Columns, missing_column
from sfvjax.io.tables.reader import have_column, notes_on, read_table, read_tables
from sfvjax.io.tables.sources import by_source, source_names, with_sources
from sfvjax.io.tables.table import Table, cleaned, numbers
from sfvjax.notes import add_note

_SCHEMA = {
    **dict.fromkeys(("source", "document", "label"), pl.String),
    **dict.fromkeys(("start", "end", "length"), pl.Int64),
    "confidence": pl.Float64,
}
_ONLY_LABEL = "span"  # Where the input has none.
OUTSIDE = "O"

_TAG = r"O|[BIESLU](?:[-_]\S+)?"
_OPENING, _CLOSING = ["B", "S", "U"], ["E", "L", "S", "U"]
_IN_A_CELL = r"""[^\s,\[\]"']+"""  # Tags have spaces between them, or are a list as JSON or Python writes it.
_TOKEN_LINE = re.compile(rf"(?:.*\s)?({_TAG})")
_READING = ["source", "document"]


@dataclass(frozen=True)
class SpanLayout:
    """The arguments of `aggregate_spans` that describe its input. `columns` are as `column_mapping` returns them."""

    columns: Mapping[str, str]
    where: Mapping[str, Any] | None
    inclusive: bool
    encoding: str | None


def read_spans(given: Any, layout: SpanLayout) -> tuple[pl.DataFrame, frozenset[Path]]:
    """Every source's spans, as `checked_spans` gives them, and the files read. `given` is as for `aggregate_spans`."""
    if isinstance(given, Mapping):
        tables = [
            table.with_columns(source=pl.lit(name))
            for name, own in by_source(given).items()
            for table in tables_of(own, layout, f"The source {quoted(name)}")
        ]
    else:
        tables = with_sources(tables_of(given, layout, "The table"), source_names(given))
    if not tables:
        raise InputError("There are no sources. Add some.")
    for ours, theirs in layout.columns.items():  # Rather than go on without it.
        if not any(table.has(ours) for table in tables):
            remedy = f"Correct {setting('data.columns.' + ours)}."
            raise missing_column(tables[0].name, tables[0].header, theirs, remedy)
    for note in notes_on(tables):
        add_note(note, note.kind)
    return checked_spans(tables), files_of(tables)


def read_true_spans(gold: Any, layout: SpanLayout, inputs: frozenset[Path]) -> pl.DataFrame | None:
    """The gold's spans, as `checked_spans` gives them, or None for a gold table. `inputs` are the sources' files."""
    tables = tables_of(gold, layout, "The gold")
    if all(table.has("entity") and not table.has("document") for table in tables):
        return None
    has_sources = any(table.has("source") and table.rows["source"].n_unique() > 1 for table in tables)
    if has_sources or files_of(tables) & inputs:
        raise InputError(f"{tables[0].name} holds the sources' spans, so it cannot be their gold. Give the true ones.")
    return checked_spans([table.with_columns(source=pl.lit("the gold")) for table in tables])


def files_of(tables: list[Table]) -> frozenset[Path]:
    """The files that the tables were read from, with links resolved."""
    return frozenset(table.path.resolve() for table in tables if table.path)


def tables_of(given: Any, layout: SpanLayout, name: str) -> list[Table]:
    """Files, a table, or tags: a dict of them by document, or a list with those of each. `name` is for messages."""
    columns, encoding = layout.columns, layout.encoding
    wanted = Columns(
        required=(),
        optional=(*SPAN_COLUMNS, "entity"),
        numeric=("start", "end", "position", "confidence"),
        renamed=columns,
        fallback={"tags": "tag"},
        listed=("tags", "label", "start"),
        encoding=encoding,
    )
    if is_paths(given):
        return [
            _read_column_file(file, encoding) if _is_column_file(file, encoding) else read_table(file, wanted)
            for file in expand(given)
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

    parts = [_spans(table) if table.has("start") else _spans_of_tags(table) for table in tables]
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
        table = table.with_columns(label=pl.when(start.is_not_null()).then(pl.lit(_ONLY_LABEL)))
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


def _is_column_file(path: Path, encoding: str | None) -> bool:
    """Whether a file has a line for each token that ends in its tag, as in CoNLL-2003. A table has a header."""
    if format_of(path) != "delimited":
        return False
    first = re.search(r"^(?!#|-DOCSTART-).*\S", read_text(path, encoding), re.MULTILINE)
    return bool(first and _TOKEN_LINE.fullmatch(first[0]))


def _read_column_file(path: Path, encoding: str | None) -> Table:
    """A row of `document` and `tags` for each token. A blank line ends a document, and documents count from 0."""
    rows, lines, document, has_begun = [], [], 0, False
    for number, line in enumerate(map(str.strip, read_text(path, encoding).split("\n")), 1):
        is_comment = line.startswith("#") and not _TOKEN_LINE.fullmatch(line)
        if not line or line.startswith("-DOCSTART-"):
            document, has_begun = document + has_begun, False
        elif not is_comment:
            rows.append((str(document), line.split()[-1]))
            lines.append(number)
            has_begun = True
    frame = pl.DataFrame(rows, ["document", "tags"], orient="row")
    frame = frame.with_columns(cleaned(frame["tags"]))
    return Table(
        str(path), frame.columns, frame, lambda row: f"line {lines[row]}", path, numbered_rows=document + has_begun
    )


def _spans_of_tags(table: Table) -> pl.DataFrame:
    """The spans in a table of `source`, `document`, `tags` and perhaps `position`, with each document's `length`.

    Each document also has a row with no span. As in CoNLL's scorer, an I that continues nothing begins a span.
    """
    tokens = _tokens(table).with_columns(position=pl.int_range(pl.len()).over(_READING))
    prefix, label = pl.col("tags").str.head(1), pl.col("tags").str.slice(2).replace("", _ONLY_LABEL)
    tokens = tokens.with_columns(prefix=prefix, label=pl.when(prefix != OUTSIDE).then(label))

    prefix, label = pl.col("prefix"), pl.col("label")
    is_continued = (label == label.shift()) & ~prefix.shift().is_in(_CLOSING) & (pl.col("position") > 0)
    begins = prefix.is_in(_OPENING) | ~is_continued.fill_null(False)
    by_span = tokens.with_columns(span=begins.cum_sum()).drop_nulls("label").group_by(*_READING, "label", "span")
    spans = by_span.agg(start=pl.min("position"), end=pl.max("position") + 1).drop("span")
    lengths = tokens.group_by(_READING).agg(length=pl.len().cast(pl.Int64))
    return pl.concat([lengths, spans], how="diagonal")


def _tokens(table: Table) -> pl.DataFrame:
    """A row for each tag, with each source's document in one run."""
    remedy = "Give each token a tag such as O, B-PER or I-PER."
    table.refuse(table.rows["tags"].is_null(), "tags", "is empty", remedy)
    if table.has("position"):
        table = _in_order(table)
    cells = table.rows.select(pl.col("tags").str.extract_all(_IN_A_CELL)).with_row_index()
    cells = cells.explode("tags", empty_as_null=True)
    table = table.taking(cells["index"]).with_columns(cells["tags"])
    is_tag = table.rows["tags"].str.contains(f"^(?:{_TAG})$").fill_null(False)
    table.refuse(~is_tag, "tags", "is not a tag", f"{remedy} Replace numbers by their names.")
    return table.rows.select(*_READING, "tags").sort(_READING, maintain_order=True)


def _in_order(table: Table) -> Table:
    table.require_filled("position")
    table = table.with_columns(position=numbers(table, "position", "Give the token's number in its document."))
    is_repeat = table.rows.select(~pl.struct(*_READING, "position").is_first_distinct()).to_series()
    table.refuse(is_repeat, "position", "is repeated", "Give each token of a document one row for each source.")
    return table.taking(table.rows["position"].arg_sort())
