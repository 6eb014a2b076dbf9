"""The `Table` that every format returns, and the turning of its cells into text, numbers and booleans."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.data.layout import FALSE, TRUE
from sfvjax.data.spelling import normal_texts
from sfvjax.errors import InputError
from sfvjax.io.conditions import Selection
from sfvjax.notes import Kind, Note

IN_MEMORY = "The table"  # The name of one that has no file.

_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True, eq=False)
class Table:
    """The known columns of one file or frame.

    Attributes:
        name: What messages call the table.
        header: All its column names, as they were written.
        rows: The known columns, under our names.
        place: Says where a row was in the input, such as "line 7". It may be slow: call it for errors only.
        path: The file, if there is one.
        delimited: Whether that is a CSV file or the like.
        sheet: The sheet, if it is a workbook.
        numbered_rows: How many rows it had, if their positions are its entities; or how many such documents.
        value_names: The columns or paths that its values came from, in lower case.
        notes: What was assumed or set aside, each a sentence to follow the table's name.
        selection: What `where` kept and dropped of it.
    """

    name: str
    header: Sequence[str]
    rows: pl.DataFrame
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    path: Path | None = None
    delimited: bool = False
    sheet: str = ""
    numbered_rows: int | None = None
    value_names: frozenset[str] = frozenset()
    notes: tuple[Note, ...] = ()
    selection: Selection = field(default_factory=Selection)

    @property
    def file_and_sheet(self) -> tuple[Path | None, str]:
        return self.path and self.path.resolve(), self.sheet

    def has(self, column: str) -> bool:
        return column in self.rows.columns

    def noting(self, text: str, kind: Kind) -> "Table":
        return replace(self, notes=(*self.notes, Note(text, kind)))

    def with_columns(self, *columns: pl.Expr | pl.Series, **named: pl.Expr | pl.Series) -> "Table":
        return replace(self, rows=self.rows.with_columns(*columns, **named))

    def without(self, unwanted: pl.Series) -> "Table":
        """The table less some rows. The others still know their place in the input."""
        if not unwanted.any():
            return self
        kept, place = ~unwanted, self.place
        return replace(self, rows=self.rows.filter(kept), place=lambda row: place(kept.arg_true()[row]))

    def taking(self, rows: pl.Series) -> "Table":
        """The rows at these positions, which may repeat."""
        place = self.place
        return replace(self, rows=self.rows[rows], place=lambda row: place(rows[row]))

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.place(row)}, column {column!r}: {problem}")

    def refuse(self, bad: pl.Series, column: str, cause: str, remedy: str) -> None:
        """Raise for the first of the `bad` rows, if any. `cause` continues a sentence about its cell."""
        if not bad.any():
            return
        rows = bad.arg_true()
        cell = self.rows[column][rows[0]]
        subject = "the cell" if cell is None else quoted(cell)
        others = f" (the first of {len(rows):,} such rows)" if len(rows) > 1 else ""
        raise self.error(rows[0], column, f"{subject} {cause}{others}. {remedy}")

    def require_filled(self, *columns: str) -> None:
        """Refuse an empty cell in any of these columns that the table has."""
        for column in filter(self.has, columns):
            self.refuse(self.rows[column].is_null(), column, "is empty", "Fill it in, or remove the row.")


def no_rows(table: str) -> InputError:
    return InputError(f"{table}: there are no rows of data. Add some, or leave this table out.")


def from_python(name: str, cells: Sequence[Any]) -> pl.Series:
    """Python values as a column: text if their types differ, and `Object` if any is not one text, number or date."""
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(one, np.generic) for one in types):
        return from_python(name, [cell.item() if isinstance(cell, np.generic) else cell for cell in cells])
    if any(issubclass(one, list | tuple | dict | np.ndarray) for one in types):
        return pl.Series(name, cells, pl.Object)
    try:
        if len(types) <= 1:
            return pl.Series(name, cells, None if types else pl.String)
        parts = (pl.Series(name, [cell if type(cell) is one else None for cell in cells]) for one in types)
        return pl.select(pl.coalesce(as_text(part, name) for part in parts)).to_series()
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return pl.Series(name, cells, pl.Object)


def as_text(cells: pl.Series, table: str) -> pl.Series:
    """A column as a person would write it: 3 and 3.0 both give "3", times are in ISO 8601, and NaN is empty."""
    if cells.dtype.is_float():
        whole = cells.cast(pl.Int64, strict=False)
        written = cells.fill_nan(None).cast(pl.String)
        return whole.cast(pl.String).zip_with((whole == cells).fill_null(False), written)
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).str.replace(r"\.0*$|(\.\d*[1-9])0+$", "${1}")
    if isinstance(cells.dtype, pl.Datetime):
        zone = "%:z" if cells.dtype.time_zone else ""
        return cells.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{zone}").str.strip_suffix("T00:00:00")
    if cells.dtype in (pl.Time, pl.Duration):
        return cells.dt.to_string("iso")
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{table}, column {cells.name!r}: its {cells.dtype} cells are not text. Convert them to text."
        ) from error


def cleaned(texts: pl.Series, verbatim: bool = False) -> pl.Series:
    """Texts in their normal form, without padding, and null where empty."""
    texts = texts if verbatim else normal_texts(texts)
    return texts.str.strip_chars().replace("", None)


def numbers(table: Table, column: str, remedy: str, *, fractions: bool = False) -> pl.Series:
    """A column as finite floats, with null for an empty cell. A decimal comma is read as a point, and 80% as 0.8.

    Args:
        remedy: What to tell the user about a cell that is no number.
        fractions: The caller takes nothing above 1, so "1,000" cannot mean a thousand.
    """
    cells = table.rows[column]
    parsed = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and parsed.null_count() > cells.null_count():
        parsed = cells.str.replace(",", ".", literal=True).str.replace(r"\s*%$", "e-2").cast(pl.Float64, strict=False)
        if not fractions:
            _refuse_thousands(table, column, parsed)
    finite = parsed.is_finite().fill_null(False)
    table.refuse(cells.is_not_null() & ~finite, column, "is not a finite number", remedy)
    return parsed


def booleans(table: Table, column: str) -> pl.Series | pl.Expr:
    """A column of true and false, which is all true if the table lacks it."""
    if not table.has(column):
        return pl.lit(True)
    words = table.rows[column].str.to_lowercase()
    understood = words.is_in(TRUE + FALSE).fill_null(False)
    table.refuse(~understood, column, "is neither true nor false", "Write one of those two.")
    return words.is_in(TRUE)


def _refuse_thousands(table: Table, column: str, parsed: pl.Series) -> None:
    """Refuse 1,250 unless another cell shows that commas are decimal, and 1.250 if one does."""
    cells = table.rows[column]
    doubtful, comma = cells.str.contains(_THOUSANDS), cells.str.contains(",", literal=True)
    decimal_commas = (comma & ~doubtful & parsed.is_not_null()).any()
    table.refuse(
        doubtful & (~comma if decimal_commas else comma),
        column,
        "could have a decimal mark or a thousands separator",
        "Write the column with decimal points, and without thousands separators.",
    )
