"""Tags for each token, in BIO form or one of its relatives: read them as spans, and write spans as tags."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from sfvjax.io.formats import format_of
from sfvjax.io.tables.cells import cleaned, numbers
from sfvjax.io.tables.table import Table
from sfvjax.io.text import read_text

ONLY_LABEL = "span"  # Where the input has none.
OUTSIDE = "O"

_TAG = r"O|[BIESLU](?:[-_]\S+)?"
_OPENING, _CLOSING = ["B", "S", "U"], ["E", "L", "S", "U"]
_IN_A_CELL = r"""[^\s,\[\]"']+"""  # Tags have spaces between them, or are a list as JSON or Python writes it.
_TOKEN_LINE = re.compile(rf"(?:.*\s)?({_TAG})")
_READING = ["source", "document"]


def is_column_file(path: Path) -> bool:
    """Whether a file has a line for each token that ends in its tag, as in CoNLL-2003. A table has a header."""
    if format_of(path) != "delimited":
        return False
    first = re.search(r"^(?!#|-DOCSTART-).*\S", read_text(path), re.MULTILINE)
    return bool(first and _TOKEN_LINE.fullmatch(first[0]))


def read_column_file(path: Path) -> Table:
    """A row of `document` and `tags` for each token. A blank line ends a document, and documents count from 0."""
    rows, lines, document, has_begun = [], [], 0, False
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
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


def spans_of(table: Table) -> pl.DataFrame:
    """The spans in a table of `source`, `document`, `tags` and perhaps `position`, with each document's `length`.

    Each document also has a row with no span. As in CoNLL's scorer, an I that continues nothing begins a span.
    """
    tokens = _tokens(table).with_columns(position=pl.int_range(pl.len()).over(_READING))
    prefix, label = pl.col("tags").str.head(1), pl.col("tags").str.slice(2).replace("", ONLY_LABEL)
    tokens = tokens.with_columns(prefix=prefix, label=pl.when(prefix != OUTSIDE).then(label))

    prefix, label = pl.col("prefix"), pl.col("label")
    is_continued = (label == label.shift()) & ~prefix.shift().is_in(_CLOSING) & (pl.col("position") > 0)
    begins = prefix.is_in(_OPENING) | ~is_continued.fill_null(False)
    by_span = tokens.with_columns(span=begins.cum_sum()).drop_nulls("label").group_by(*_READING, "label", "span")
    spans = by_span.agg(start=pl.min("position"), end=pl.max("position") + 1).drop("span")
    lengths = tokens.group_by(_READING).agg(length=pl.len().cast(pl.Int64))
    return pl.concat([lengths, spans], how="diagonal")


def tags_of(spans: Iterable[tuple[int, int, str]], length: int) -> list[str]:
    """BIO tags for spans of `start`, `end` and `label`. Of those that overlap, the first and longest is written.

    >>> tags_of([(0, 2, "PER"), (2, 3, "PER")], length=4)
    ['B-PER', 'I-PER', 'B-PER', 'O']
    """
    tags: list[str] = []
    for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if start >= len(tags):
            tags += [OUTSIDE] * (start - len(tags)) + [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags + [OUTSIDE] * (length - len(tags))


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
