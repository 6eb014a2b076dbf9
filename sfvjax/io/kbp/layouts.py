"""The columns of each year's runs and keys, and the reading of lines into those columns.

Each row keeps its file and its line number, for error messages.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

import polars as pl

from sfvjax._util.wording import counted, quoted
from sfvjax.errors import InputError
from sfvjax.io.files import format_of, read_text
from sfvjax.io.paths import Paths, expand, is_paths

# What Java's String.trim removes, as NIST's scorer does. A no-break space is part of the text.
BLANKS = "".join(map(chr, range(33)))
_SAMPLED_LINES = 20  # Enough that a few malformed lines do not decide a file's layout.


@dataclass(frozen=True)
class Column:
    """One tab-separated column.

    Attributes:
        name: Its name in a frame.
        pattern: A regular expression for the whole trimmed field, valid in both Python and Polars.
        expected: The pattern in words, for error messages.
    """

    name: str
    pattern: str = ".*"
    expected: str = "any text"


@dataclass(frozen=True)
class LineLayout:
    """The columns of a run or of a key."""

    name: str
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def fits(self, fields: Sequence[str]) -> bool:
        """Whether a line's trimmed fields are what the columns ask for. Empty ones may follow."""
        width = len(self.columns)
        return (
            len(fields) >= width
            and not any(fields[width:])
            and all(re.fullmatch(c.pattern, field) for c, field in zip(self.columns, fields, strict=False))
        )


def _offset(name: str) -> Column:
    return Column(name, r"(-?[0-9]+)?", "a character offset")


def _spans(name: str) -> Column:
    return Column(name, r"([0-9]+-[0-9]+( *, *[0-9]+-[0-9]+)*)?", "spans such as 10-14,30-34")


_CITATION = r"[^\s,;|]+:[0-9]+-[0-9]+"
_CITATIONS = rf"{_CITATION}( *[,;] *{_CITATION})*"

SLOT_NAME = r"[A-Za-z]+:[^\s:]+"
QUERY_SLOT = rf"\S+:{SLOT_NAME}"

_FILLER = Column("value", ".+", "a filler")
_DOCUMENT = Column("document", r"[^\s|]+", "a document id")
_SPANS = (_spans("filler_spans"), _spans("entity_spans"), _spans("justification_spans"))
_RELATION_CITED = Column("relation_provenance", _CITATIONS, "provenance such as DOC1:10-40,DOC2:5-30")
_FILLER_CITED = Column("filler_provenance", f"({_CITATIONS}|NIL)?", "provenance such as DOC1:10-14")
_FILLER_TYPE = Column("filler_type", "[A-Za-z]+", "a filler type such as PER or STRING")
_CONFIDENCE = Column("confidence")

RUN_START = (
    Column("entity", r"\S+", "a query id"),
    Column("slot", SLOT_NAME, "a slot name such as per:title"),
    Column("run_id", ".+", "a run id or a candidate id"),
)
_OFFSETS = tuple(map(_offset, ("filler_start", "filler_end", "justification_start", "justification_end")))
_COLD_START = (*RUN_START, _RELATION_CITED, _FILLER, _FILLER_TYPE, _FILLER_CITED, _CONFIDENCE)

RUN_LAYOUTS = (
    LineLayout("2012", (*RUN_START, _DOCUMENT, _FILLER, *_OFFSETS, _CONFIDENCE)),
    LineLayout("2013", (*RUN_START, _DOCUMENT, _FILLER, *_SPANS, _CONFIDENCE)),
    LineLayout("2014", (*RUN_START, _RELATION_CITED, _FILLER, _FILLER_CITED, _CONFIDENCE)),
    LineLayout("coldstart2015", _COLD_START),
    LineLayout("coldstart2017", (*_COLD_START, Column("node"))),
)

_KEY_START = (Column("item"), Column("query_slot", QUERY_SLOT, "a query and slot such as Q1:per:title"))
_VERDICT = Column("verdict", "[CRXWI]", "a verdict: C, R, X, W or I")
_CLASS = Column("class", "[0-9]{1,15}", "a class number")
_CITED_VERDICT = (*_KEY_START, _RELATION_CITED, _FILLER, _FILLER_CITED, _VERDICT)

KEY_LAYOUTS = (
    LineLayout(
        "2012",
        (
            *_KEY_START,
            _DOCUMENT,
            Column("verdict", "-1|[123]", "a verdict: -1, 1, 2 or 3"),
            _CLASS,
            _FILLER,
            *map(Column, ("unused", "filler_span", "justification_verdict", "justification_span")),
        ),
    ),
    LineLayout(
        "2013",
        (
            *_KEY_START,
            _DOCUMENT,
            _FILLER,
            *_SPANS,
            *map(Column, ("filler_span_verdict", "entity_verdict", "justification_verdict")),
            _VERDICT,
            _CLASS,
        ),
    ),
    LineLayout("2014", (*_CITED_VERDICT, Column("provenance_verdict"), _CLASS)),
    LineLayout(
        "coldstart2016",
        (*_CITED_VERDICT, *map(Column, ("mention_type", "provenance_verdict", "class", "class_type"))),
    ),
)


def holds_kbp(source: Any) -> TypeGuard[Paths]:
    """Whether an argument names any file that starts like a KBP run or key."""
    files = expand(source) if is_paths(source) and source else []
    return any(file.is_file() and format_of(file) == "kbp" for file in files)


def read_lines(files: Sequence[Path], encoding: str | None) -> pl.DataFrame:
    """The lines that are not blank: `file`, `number` (from 1), `line` and its tab-separated `fields`."""
    texts = (read_text(file, encoding, stray_bytes=True) for file in files)  # NIST's own files have some.
    frames = [
        pl.DataFrame({"file": str(file), "line": text.split("\n")}).with_row_index("number", 1)
        for file, text in zip(files, texts, strict=True)
    ]
    return (
        pl.concat(frames, rechunk=True)
        .filter(pl.col("line").str.strip_chars() != "")
        .with_columns(fields=pl.col("line").str.split("\t"))
    )


def field(index: int) -> pl.Expr:
    """A line's trimmed field, counted from 0; empty where the line stops before it."""
    return pl.col("fields").list.get(index, null_on_oob=True).str.strip_chars(BLANKS).fill_null("")


def names_query_slot() -> pl.Expr:
    """Whether column 2 holds a query with its slot, as in a key, rather than a slot alone, as in a run."""
    return field(1).str.contains(f"^{QUERY_SLOT}$")


def split_query_slot(text: pl.Expr) -> list[pl.Expr]:
    """`entity` and `slot` from `QUERY:per:title`."""
    pattern = r"^(.+):([^:]+:[^:]+)$"
    return [text.str.extract(pattern, 1).alias("entity"), text.str.extract(pattern, 2).alias("slot")]


def reject(lines: pl.DataFrame, bad: pl.Expr, explain: Callable[[dict[str, Any]], str]) -> None:
    """Raise for the first line where `bad` holds. `explain` gives the cause and the remedy for its row."""
    found = lines.filter(bad)
    if found.is_empty():
        return
    row = found.row(0, named=True)
    others = f" ({found.height:,} lines have this fault.)" if found.height > 1 else ""
    raise InputError(f"{row['file']}, line {row['number']}: {explain(row)}{others}")


def detect_layout(lines: pl.DataFrame, layouts: Sequence[LineLayout], what: str) -> LineLayout:
    """The one layout of all the files, judged from the first lines of each. `what` is "run" or "key"."""
    samples = lines.filter(pl.int_range(pl.len()).over("file") < _SAMPLED_LINES).partition_by("file")
    found = [(_best_layout(sample, layouts, what), sample.row(0, named=True)) for sample in samples]
    first, first_row = found[0]
    for layout, row in found:
        if layout != first:
            raise InputError(
                f"{row['file']}, line {row['number']}: this {what} has the {layout.name} layout, but "
                f"{first_row['file']} has the {first.name} layout. Give {what}s of one layout at a time."
            )
    return first


def _best_layout(sample: pl.DataFrame, layouts: Sequence[LineLayout], what: str) -> LineLayout:
    rows = [[text.strip(BLANKS) for text in fields] for fields in sample["fields"].to_list()]

    def support(layout: LineLayout) -> tuple[int, int]:
        return sum(map(layout.fits, rows)), sum(len(row) == len(layout.columns) for row in rows)

    best = max(layouts, key=support)
    if support(best) == (0, 0):
        widths = ", ".join(f"{len(layout.columns)} ({layout.name})" for layout in layouts)
        raise InputError(
            f"{sample['file'][0]}, line {sample['number'][0]}: found {_columns(len(rows[0]))}, but a KBP "
            f"{what} has {widths}. Check that this file is a {what}, with tabs between columns and no header."
        )
    return best


def parse(lines: pl.DataFrame, layout: LineLayout, what: str) -> pl.DataFrame:
    """Add the layout's columns as trimmed text, after checking every line against it."""
    width = len(layout.columns)
    fields = pl.col("fields")
    surplus = fields.list.slice(width).list.join("").str.strip_chars(BLANKS)
    reject(
        lines,
        (fields.list.len() < width) | (surplus != ""),
        lambda row: (
            f"found {_columns(len(row['fields']))}, but a {what} in the {layout.name} layout has {width}. "
            "Keep to one layout, with one tab between columns and none inside a filler."
        ),
    )
    return take_columns(lines, layout.columns, f"a {what} in the {layout.name} layout")


def take_columns(lines: pl.DataFrame, columns: Sequence[Column], holder: str) -> pl.DataFrame:
    """Add the first fields as the given columns, each checked against its pattern."""
    lines = lines.with_columns(field(index).alias(column.name) for index, column in enumerate(columns))
    for position, column in enumerate(columns, start=1):
        _check_column(lines, column, position, holder)
    return lines


def _check_column(lines: pl.DataFrame, column: Column, position: int, holder: str) -> None:
    reject(
        lines,
        ~pl.col(column.name).str.contains(f"^(?:{column.pattern})$"),
        lambda row: (
            f"column {position} holds {quoted(row[column.name])}, where {holder} has {column.expected}. "
            "Correct the field, and check that no column is missing."
        ),
    )


def _columns(count: int) -> str:
    return counted(count, "tab-separated column")
