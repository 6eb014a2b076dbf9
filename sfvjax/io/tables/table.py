"""What every format returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.notes import Kind, Note

IN_MEMORY = "The table"  # The name of one that has no file.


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

    @property
    def identity(self) -> tuple[Path | None, str]:
        return self.path and self.path.resolve(), self.sheet

    def has(self, column: str) -> bool:
        return column in self.rows.columns

    def noting(self, text: str, kind: Kind) -> "Table":
        return replace(self, notes=(*self.notes, Note(text, kind)))

    def with_columns(self, *columns: pl.Expr | pl.Series, **named: pl.Expr | pl.Series) -> "Table":
        return replace(self, rows=self.rows.with_columns(*columns, **named)) if columns or named else self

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
            if self.rows[column].has_nulls():
                self.refuse(self.rows[column].is_null(), column, "is empty", "Fill it in, or remove the row.")


def no_rows(table: str) -> InputError:
    return InputError(f"{table}: there are no rows of data. Add some, or leave this table out.")
