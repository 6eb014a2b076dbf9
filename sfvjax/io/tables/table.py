"""What is asked of a table, and what every format returns."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from sfvjax._util.wording import listed, quoted
from sfvjax.errors import InputError
from sfvjax.notes import Kind, Note

SOURCE_PREFIX = "source: "


@dataclass(frozen=True)
class Columns:
    """The columns to read.

    Attributes:
        numeric: Those, among the others, that are not turned into text.
        renamed: The user's name for some of ours, used where a table has it.
        crowd: crowd-kit's names, each with ours, for a table that has `task` in place of `entity`.
        wide: Whether every other named column is read too, under `SOURCE_PREFIX` and its name.
        hint: Ends the message about a missing column.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    crowd: Mapping[str, str] = field(default_factory=dict)
    wide: bool = False
    hint: str = ""

    def names(self, header: Sequence[str]) -> list[str]:
        """Our name for each cell of a header, which is empty for a column that is not read."""
        written = [column_name(cell) for cell in header]
        ours = {column_name(theirs): name for name, theirs in self.renamed.items() if column_name(theirs) in written}
        for name in (*self.required, *self.optional):
            if name in written and name not in ours.values():
                ours.setdefault(name, name)
        if "task" in written and "entity" not in ours.values():
            for theirs, name in self.crowd.items():
                if theirs in written and name not in ours.values():
                    ours.setdefault(theirs, name)
        wide = self.wide and "entity" in ours.values()
        return [
            ours.get(name, SOURCE_PREFIX + cell.strip() if wide and name else "")
            for name, cell in zip(written, header, strict=True)
        ]

    def known(self, header: Iterable[str]) -> set[str]:
        """The names of those columns that a header has."""
        return set(self.names(list(header))) - {""}

    def fit(self, header: Iterable[str]) -> bool:
        """Whether a row names the required columns, and more than one, so that it is surely the header."""
        known = self.known(header)
        return len(known) > 1 and known.issuperset(self.required)

    def positions(self, table: str, header: Sequence[str]) -> dict[str, int]:
        """Where the known columns are in a header, which must have the required ones and none twice."""
        names = self.names(header)
        for name in self.required:
            if name not in names:
                raise missing_column(table, header, self.renamed.get(name, name), self.hint)
        for name, count in Counter(names).items():
            if name and count > 1:
                written = column_name(header[names.index(name)])
                raise InputError(f"{table}: more than one column is named {written!r}. Keep one of them.")
        return {name: position for position, name in enumerate(names) if name}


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
    notes: tuple[Note, ...] = ()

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
