"""Excel workbooks."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from sfvjax._util.wording import counted, listed
from sfvjax.errors import InputError
from sfvjax.io.compressed import ZIP_MARK
from sfvjax.io.tables.cells import as_text
from sfvjax.io.tables.header import LINES_SEARCHED
from sfvjax.io.tables.limits import refuse_large_sheets
from sfvjax.io.tables.table import Columns, Table, no_rows
from sfvjax.io.text import read_bytes
from sfvjax.notes import Kind

if TYPE_CHECKING:
    from fastexcel import ExcelReader

WORKBOOK_MARKS = (ZIP_MARK, b"\xd0\xcf\x11\xe0")
_DIGITS_SHOWN = 15


@dataclass(frozen=True)
class _Sheet:
    """A sheet's cells as text, and its likeliest header, with the number of that row, from 1."""

    name: str
    cells: pl.DataFrame
    header: list[str]
    header_row: int


def read_excel(path: Path, columns: Columns) -> Table:
    """The one visible sheet whose header has the required columns."""
    import fastexcel

    content = read_bytes(path)
    refuse_large_sheets(content, path)
    try:
        book = fastexcel.read_excel(content)
        sheets = [sheet for name in book.sheet_names if (sheet := _sheet(book, name, columns))]
        sheet = _chosen(path, sheets, columns)
        where = f"{path}, sheet {sheet.name!r}"
        positions = columns.positions(where, sheet.header)
        numbers, dates = _typed(book, sheet.name, "float"), _typed(book, sheet.name, "datetime")
    except BaseException as error:
        # A panic in the Rust parser is no Exception, and its class cannot be imported.
        if not isinstance(error, fastexcel.FastExcelError) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path}: cannot be read as a workbook ({cause}). Save it again as .xlsx, without a password, or as CSV."
        ) from error

    rows = pl.DataFrame(
        [_as_shown(sheet.cells[:, i], numbers[:, i], dates[:, i]).alias(name) for name, i in positions.items()]
    )
    above = sheet.header_row
    table = Table(where, sheet.header, rows.slice(above), lambda row: f"row {above + row + 1}", path)
    if any(map(any, sheet.cells.head(above - 1).rows())):
        table = table.noting(f"skipped {counted(above - 1, 'row')} above the header.", Kind.SET_ASIDE)
    if others := [other.name for other in sheets if other is not sheet]:
        table = table.noting(f"ignored the sheet{'s' if len(others) > 1 else ''} {listed(others)}.", Kind.SET_ASIDE)
    return table


def _sheet(book: "ExcelReader", name: str, columns: Columns) -> _Sheet | None:
    loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if loaded.visible != "visible" or not loaded.width:
        return None
    cells = loaded.to_polars()
    rows = [[cell or "" for cell in row] for row in cells.head(LINES_SEARCHED).rows()]
    fitting = [row for row in rows if columns.fit(row)]
    header = fitting[0] if fitting else max(rows, key=lambda row: (len(columns.known(row)), sum(map(bool, row))))
    return _Sheet(name, cells, header, rows.index(header) + 1)


def _chosen(path: Path, sheets: list[_Sheet], columns: Columns) -> _Sheet:
    if not sheets:
        raise no_rows(str(path))
    fitting = [sheet for sheet in sheets if columns.fit(sheet.header)]
    if len(fitting) > 1 and "source" in columns.optional:  # A sheet of gold beside the claims has no sources.
        fitting = [sheet for sheet in fitting if "source" in columns.known(sheet.header)] or fitting
    if len(fitting) > 1:
        raise InputError(
            f"{path}: the sheets {listed([sheet.name for sheet in fitting])} could each be the table. "
            "Hide all but one, or save each as a file of its own."
        )
    return fitting[0] if fitting else max(sheets, key=lambda sheet: len(columns.known(sheet.header)))


def _typed(book: "ExcelReader", name: str, dtype: Literal["float", "datetime"]) -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _as_shown(text: pl.Series, number: pl.Series, date: pl.Series) -> pl.Series:
    """One column from three readings of it, which together tell each cell's type.

    Text never reads as a date, dates never read as numbers, and numbers read as both. The reading as text
    will not do for numbers, as it keeps only nine decimals.
    """
    is_date, is_number = date.is_not_null() & number.is_null(), date.is_not_null() & number.is_not_null()
    moment = as_text(date.dt.round("1s"), "").str.strip_prefix("1899-12-31T")  # A time alone falls on that day.
    figure = as_text(number.round_sig_figs(_DIGITS_SHOWN), "")
    return moment.zip_with(is_date, figure.zip_with(is_number, text))
