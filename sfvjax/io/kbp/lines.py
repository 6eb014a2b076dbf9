"""Split KBP files into checked columns, keeping each row's file and line number for error messages."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.wording import counted, quoted
from sfvjax.errors import InputError
from sfvjax.io.formats import format_of
from sfvjax.io.kbp.layouts import BLANKS, QUERY_SLOT, Column, Layout
from sfvjax.io.text import read_text

_SAMPLED_LINES = 20


def is_kbp(path: Path) -> bool:
    """Whether a file starts like a KBP run or key."""
    return path.is_file() and format_of(path) == "kbp"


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


def detect_layout(lines: pl.DataFrame, layouts: Sequence[Layout], what: str) -> Layout:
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


def _best_layout(sample: pl.DataFrame, layouts: Sequence[Layout], what: str) -> Layout:
    rows = [[text.strip(BLANKS) for text in fields] for fields in sample["fields"].to_list()]

    def support(layout: Layout) -> tuple[int, int]:
        return sum(map(layout.fits, rows)), sum(len(row) == len(layout.columns) for row in rows)

    best = max(layouts, key=support)
    if support(best) == (0, 0):
        widths = ", ".join(f"{len(layout.columns)} ({layout.name})" for layout in layouts)
        raise InputError(
            f"{sample['file'][0]}, line {sample['number'][0]}: found {_columns(len(rows[0]))}, but a KBP "
            f"{what} has {widths}. Check that this file is a {what}, with tabs between columns and no header."
        )
    return best


def parse(lines: pl.DataFrame, layout: Layout, what: str) -> pl.DataFrame:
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
