"""What is asked of a table, and what every format returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError


@dataclass(frozen=True)
class Columns:
    """The columns to read. `numeric` names those, among the others, that are not turned into text."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    def known(self, header: Iterable[str]) -> set[str]:
        """The names of those columns that a header has."""
        return {column_name(cell) for cell in header} & {*self.required, *self.optional}

    def positions(self, table: str, header: Sequence[str]) -> dict[str, int]:
        """Where the known columns are in a header, which must have the required ones and none twice."""
        names, known = [column_name(cell) for cell in header], self.known(header)
        for name in self.required:
            if name not in known:
                raise missing_column(table, header, name)
        for name in sorted(known):
            if names.count(name) > 1:
                raise InputError(f"{table}: more than one column is named {name!r}. Keep one of them.")
        return {name: position for position, name in enumerate(names) if name in known}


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
        notes: What was assumed or set aside, each a sentence to follow the table's name.
    """

    name: str
    header: Sequence[str]
    rows: pl.DataFrame
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    path: Path | None = None
    delimited: bool = False
    notes: tuple[str, ...] = ()

    def has(self, column: str) -> bool:
        return column in self.rows.columns

    def noting(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, note))

    def with_columns(self, *columns: pl.Expr | pl.Series, **named: pl.Expr | pl.Series) -> "Table":
        return replace(self, rows=self.rows.with_columns(*columns, **named))

    def without(self, unwanted: pl.Series) -> "Table":
        """The table less some rows. The others still know their place in the input."""
        if not unwanted.any():
            return self
        kept, place = ~unwanted, self.place
        return replace(self, rows=self.rows.filter(kept), place=lambda row: place(kept.arg_true()[row]))

    def refuse(self, bad: pl.Series, column: str, cause: str, remedy: str) -> None:
        """Raise for the first of the `bad` rows, if any. `cause` continues a sentence about its cell."""
        if not bad.any():
            return
        rows = bad.arg_true()
        cell = self.rows[column][rows[0]]
        subject = "the cell" if cell is None else quoted(cell)
        others = f" (the first of {len(rows):,} such rows)" if len(rows) > 1 else ""
        raise InputError(f"{self.name}, {self.place(rows[0])}, column {column!r}: {subject} {cause}{others}. {remedy}")

    def require_filled(self, *columns: str) -> None:
        """Refuse an empty cell in any of these columns that the table has."""
        for column in filter(self.has, columns):
            self.refuse(self.rows[column].is_null(), column, "is empty", "Fill it in, or remove the row.")


def column_name(cell: str) -> str:
    return cell.strip().lower()


def missing_column(table: str, header: Sequence[str], name: str, remedy: str = "") -> InputError:
    return InputError(
        f"{table}: there is no {name!r} column; the columns found are {listed(header) or 'none'}. "
        + (remedy or f"Add it, or name the right column {name!r} in the header.")
    )


def no_rows(table: str) -> InputError:
    return InputError(f"{table}: there are no rows of data. Add some, or leave this table out.")


def quoted(cell: object, limit: int = 60) -> str:
    text = str(cell)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listed(names: Sequence[str], limit: int = 20) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(quoted(name) for name in names[:limit]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
