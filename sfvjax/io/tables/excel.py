"""Workbooks, read by calamine."""

import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from sfvjax._util.wording import counted, listed
from sfvjax.errors import InputError
from sfvjax.io.files import UNPACKING_ERRORS, ZIP_MARK, read_bytes
from sfvjax.io.tables.columns import ID_COLUMNS, ROWS_SEARCHED, Columns, column_names, header_score
from sfvjax.io.tables.table import Table, as_text, from_python, no_rows
from sfvjax.notes import Kind

LARGEST_SHEET = 100_000_000
_DIGITS_SHOWN = 15
_LARGEST_EXACT = 2**53  # From here on, a float stands for several whole numbers.
_LARGEST_ID = 2**64  # A larger number is taken for a measurement.
_ERROR = r"^#(?:N/A|NAME\?|GETTING_DATA|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN)!)$"


@dataclass(frozen=True)
class _Sheet:
    """A sheet's cells, and as text its first rows from the likeliest header on, which has `above` rows above it."""

    name: str
    cells: list[list[Any]]
    start: list[list[str]]
    above: int


def read_excel(path: Path, columns: Columns) -> Table:
    """The one visible sheet whose header has the required columns."""
    sheets = [_sheet(name, cells, columns) for name, cells in _visible_sheets(path).items() if cells]
    sheet = _chosen(path, sheets, columns)
    where = f"{path}, sheet {sheet.name!r}"
    header, has_header = column_names(where, sheet.start, columns)
    first, fields = sheet.above + has_header, columns.fields(where, header)
    written = {name: [row[field.position] for row in sheet.cells[first:]] for name, field in fields.items()}
    rows = [as_text(from_python(name, list(map(_as_shown, cells))), name) for name, cells in written.items()]
    table = Table(where, header, pl.DataFrame(rows), lambda row: f"row {first + row + 1}", path, sheet=sheet.name)
    if any(map(any, sheet.cells[: sheet.above])):
        table = table.noting(f"skipped {counted(sheet.above, 'row')} above the header.", Kind.SET_ASIDE)
    if others := [other.name for other in sheets if other is not sheet]:
        table = table.noting(f"ignored the sheet{'s' if len(others) > 1 else ''} {listed(others)}.", Kind.SET_ASIDE)
    if not any(map(table.has, columns.instead)):  # Our own review sheets are meant to survive a spreadsheet.
        remedy = "Format the column as text and enter its numbers again, or give the original as CSV."
        for name in (name for name in written if name not in columns.numeric):
            table.refuse(_have_lost_digits(name, written[name]), name, "has more digits than a workbook keeps", remedy)
    for cells in table.rows:
        is_error = cells.str.contains(_ERROR).fill_null(False)
        if cells.name in columns.numeric or not columns.of_claims:
            table.refuse(is_error, cells.name, "is a formula's error", "Mend the formula, or type the cell's content.")
        elif is_error.any():
            table = table.with_columns(cells.set(is_error, None))
            table = table.noting("took formulas' errors as empty.", Kind.ASSUMED)
    return table


def _visible_sheets(path: Path) -> dict[str, list[list[Any]]]:
    content = read_bytes(path)
    try:
        file = _repacked(content, path) if content.startswith(ZIP_MARK) else io.BytesIO(content)
        book = CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        return {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    except InputError:
        raise
    except BaseException as error:
        # A panic in the Rust parser is no Exception, and its class cannot be imported.
        if not isinstance(error, (CalamineError, *UNPACKING_ERRORS)) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{path}: cannot be read as a workbook ({error}). Save it again as .xlsx, without a password, or as CSV."
        ) from error


def _repacked(workbook: bytes, path: Path) -> io.BytesIO:
    """A workbook whose sheets are of a safe size, and whose errors are text, since calamine reads them as empty."""
    repacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(repacked, "w") as new:
        for name in set(old.namelist()):
            part = old.read(name)
            if b"sheetData" in part:
                _check_size(part, path)
                part = part.replace(b' t="e"', b' t="str"')
            new.writestr(name, part)
    repacked.seek(0)
    return repacked


def _check_size(sheet: bytes, path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in its far corner would exhaust the memory."""
    if not re.search(rb""" r=["'](?:[A-Z]{2}|[A-Z]?[0-9]{7})""", sheet):  # Under 27 columns and a million rows.
        return
    letters = max(re.findall(rb""" r=["']([A-Z]{2,})""", sheet), key=lambda found: (len(found), found), default=b"Z")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    height = max(map(int, re.findall(rb""" r=["'][A-Z]*([0-9]{4,10})""", sheet)), default=0)
    if width * height > LARGEST_SHEET:
        raise InputError(
            f"{path}: a sheet reaches to cell {letters.decode()}{height}, beyond the limit of {LARGEST_SHEET:,} "
            "cells. Delete the unused rows and columns, or save the table as CSV."
        )


def _sheet(name: str, cells: list[list[Any]], columns: Columns) -> _Sheet:
    rows = [[str(_as_shown(cell)) for cell in row] for row in cells[:ROWS_SEARCHED]]
    above = max(range(len(rows)), key=lambda index: (any(rows[index]), header_score(rows[index], columns)))
    return _Sheet(name, cells, rows[above:], above)


def _chosen(path: Path, sheets: list[_Sheet], columns: Columns) -> _Sheet:
    if not sheets:
        raise no_rows(str(path))
    possible = [sheet for sheet in sheets if columns.are_named_in(sheet.start[0])]
    if not possible and columns.numbered:
        possible = sheets
    if columns.of_claims:  # A sheet of gold beside the claims has no sources.
        possible = [sheet for sheet in possible if "source" in columns.named(sheet.start[0])] or possible
    if len(possible) > 1:
        raise InputError(
            f"{path}: the sheets {listed([sheet.name for sheet in possible])} could each be the table. "
            "Hide all but one, or save each as a file of its own."
        )
    return max(possible or sheets, key=lambda sheet: header_score(sheet.start[0], columns))


def _as_shown(cell: Any) -> Any:
    """A whole number with all its digits, and any other with those that a spreadsheet shows, so 0.1 + 0.2 is 0.3."""
    if type(cell) is not float:
        return cell
    shown = cell if cell.is_integer() and abs(cell) < _LARGEST_EXACT else _rounded(cell)
    return int(shown) if shown.is_integer() and abs(shown) < _LARGEST_EXACT else shown


def _rounded(number: float) -> float:
    return float(f"{number:.{_DIGITS_SHOWN}g}")


def _have_lost_digits(column: str, cells: list[Any]) -> pl.Series:
    """Which cells are long ids that a float has rounded, or that a spreadsheet has cut to 15 digits and zeros."""
    long = {row: abs(cell) for row, cell in enumerate(cells) if type(cell) is float and abs(cell) >= 10**_DIGITS_SHOWN}
    if column in ID_COLUMNS:
        are_cut = all(number == _rounded(number) for number in long.values())
        lost = {row for row, number in long.items() if are_cut or number >= _LARGEST_EXACT}
    else:
        lost = {row for row, n in long.items() if _LARGEST_EXACT <= n <= _LARGEST_ID and n != _rounded(n)}
    return pl.Series([row in lost for row in range(len(cells))], dtype=pl.Boolean)
