"""CSV, TSV and their relatives.

Polars reads regular text, and the `csv` module the rest, finding its faults. In the CSV files that we write, a guard
that can be undone keeps a spreadsheet from running text as a formula.
"""

import csv
import io
import re
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.wording import counted
from sfvjax.errors import InputError
from sfvjax.io.files import read_text
from sfvjax.io.tables.columns import ID_COLUMNS, ROWS_SEARCHED, Columns, column_names, header_score
from sfvjax.io.tables.table import Table, no_rows
from sfvjax.notes import Kind

_SEPARATORS = ",\t;|"
_NUMBERS_AND_SPACES = re.compile(r"(?:[-+.0-9e]+|nan)(?: (?:[-+.0-9e]+|nan))+\n")  # As NumPy saves a matrix.
_SHORTENED = r"^[1-9](?:[.,][0-9]{1,5})?E\+[12][0-9]$"  # As a spreadsheet saves a number of 12 digits or more.
_BYTES_SEARCHED = 1 << 20
_LONGEST_CSV_FIELD = 2**31 - 1  # The most that `csv` takes on every platform. Our own limit comes later.
_QUOTE, _LINE_END = b'"\n'

# Spreadsheets for East Asian languages take the full-width signs for the plain ones.
_FORMULA_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# A spreadsheet may drop spaces and quotes before the sign. Apostrophes count too, or `'=1` could not be told from a
# guarded `=1`.
_PADDING = r"""['" ]*"""
_FORMULA_AT_START = rf"({_PADDING}[{_FORMULA_SIGNS}\t\r])"
# One that splits at semicolons or tabs does not see our quotes, so a cell can also begin within our text.
_CELL_BREAK, _FORMULA_AFTER_BREAK = r"([;\t\r\n])", rf"({_PADDING}[{_FORMULA_SIGNS}])"
_NUMBER_OR_SIGN = r"^[+-]([.,]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?%?)?$"
_TEXT = pl.col(pl.String)


class _Row(NamedTuple):
    """Cells, what separates them, and the lines that they are on: from `start` up to `end`, counted from 0."""

    cells: list[str]
    separator: str
    start: int
    end: int


class _Outline(NamedTuple):
    """Each record's number of fields, and the line on which it ends, if quotes do or do not enclose fields."""

    widths: np.ndarray
    last_lines: np.ndarray
    quoting: bool


def read_delimited(path: Path, columns: Columns) -> Table:
    csv.field_size_limit(_LONGEST_CSV_FIELD)
    data = read_text(path, columns.encoding).encode()
    header, has_header = _header(path, data, columns)
    names = header.cells
    positions = {name: field.position for name, field in columns.fields(str(path), names).items()}
    title, head, body = _parts(data, header)
    del data

    outline = _outline(body, header.separator, quoting=True)
    if header.separator == "\t" and b'"' not in head and b'"' in body:
        outline = _outline_of_tabs(outline, _outline(body, "\t", quoting=False))
    quoting = outline is None or outline.quoting
    regular = outline and _by_polars(body, outline, header, positions)
    rows, lines_of_rows = regular or _by_csv(path, body, header, positions, quoting)
    table = Table(str(path), names, rows, lambda row: f"line {header.end + lines_of_rows[row]}", path, delimited=True)
    if title.strip(b" \n" + header.separator.encode()):
        table = table.noting(f"skipped {counted(header.start, 'line')} above the header.", Kind.SET_ASIDE)
    if not quoting:
        table = table.noting("not every quote encloses a field, so all quotes were kept as text.", Kind.ASSUMED)
    if columns.of_claims and b"E+" in body:
        _refuse_shortened_ids(table)
    return _without_repeated_headers(table, positions) if has_header else table


def guard_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe wherever a cell could begin with `= + - @`, unless the whole text is a number or a sign.

    >>> guard_formulas(pl.DataFrame({"value": ["-5", "-5+A1", "x;=A1"]}))["value"].to_list()
    ['-5', "'-5+A1", "x;'=A1"]
    """
    guarded = _TEXT.str.replace_all(_CELL_BREAK + _FORMULA_AFTER_BREAK, "${1}'${2}")
    guarded = guarded.str.replace(f"^{_FORMULA_AT_START}", "'${1}")
    return frame.with_columns(pl.when(_TEXT.str.contains(_NUMBER_OR_SIGN)).then(_TEXT).otherwise(guarded))


def unguard_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """The inverse of `guard_formulas`."""
    text = _TEXT.str.replace(f"^'{_FORMULA_AT_START}", "${1}")
    return frame.with_columns(text.str.replace_all(f"{_CELL_BREAK}'{_FORMULA_AFTER_BREAK}", "${1}${2}"))


def _header(path: Path, data: bytes, columns: Columns) -> tuple[_Row, bool]:
    """The columns' names, and whether the file has them. If not, they take up no line."""
    lines = [line.decode(errors="ignore") for line in islice(io.BytesIO(data[:_BYTES_SEARCHED]), 2 * ROWS_SEARCHED)]
    first = _likeliest_header(path, lines, columns)
    below = [line.split(first.separator) for line in lines[first.end : ROWS_SEARCHED]]
    names, has_header = column_names(str(path), [first.cells, *below], columns)
    return first._replace(cells=names, end=first.end if has_header else first.start), has_header


def _parts(data: bytes, header: _Row) -> tuple[bytes, bytes, bytes]:
    """The text above the header, the header, and the body, which ends in a line break."""
    offsets = [0, *accumulate(map(len, islice(io.BytesIO(data), header.end)))]
    start, end = offsets[header.start], offsets[header.end]
    # Polars guesses width and compression from how a text begins, so the body begins with a line of our own.
    opening = header.separator.join(map(str, range(len(header.cells)))).encode() + b"\n"
    closing = b"" if data.endswith(b"\n") else b"\n"
    return data[:start], data[start:end], b"".join([opening, memoryview(data)[end:], closing])


def _likeliest_header(path: Path, lines: list[str], columns: Columns) -> _Row:
    """The likeliest header, under the separator that suits it best."""
    candidates = []
    for start, line in enumerate(lines[:ROWS_SEARCHED]):
        if line.strip(" \n" + ("" if columns.numbered else _SEPARATORS)):
            separators = " " if _NUMBERS_AND_SPACES.fullmatch(line) else _SEPARATORS
            readings = [_row(lines, start, separator) for separator in separators]
            candidates += sorted(readings, key=lambda row: -len(row.cells))
            if any(columns.are_named_in(row.cells) for row in readings):
                break
    if not candidates:
        raise no_rows(str(path))
    return max(candidates, key=lambda row: header_score(row.cells, columns))


def _row(lines: list[str], start: int, separator: str) -> _Row:
    with suppress(csv.Error):
        reader = _reader("".join(lines[start:]), separator, quoting=True)
        return _Row(next(reader), separator, start, start + reader.line_num)
    return _Row([lines[start].strip()], separator, start, start + 1)


def _reader(text: str, separator: str, quoting: bool) -> Any:
    if quoting and ('" ' in text or ' "' in text):  # `csv` allows no spaces around a quoted field.
        text = re.sub(rf'(?<![^{separator}\n]) *("(?:[^"]++|"")*+") *', r"\1", text)
    return csv.reader(io.StringIO(text), delimiter=separator, quotechar='"' if quoting else None, strict=True)


def _outline(body: bytes, separator: str, quoting: bool) -> _Outline | None:
    """Count what Polars mends without a word: it pads a short row, and drops a stray quote, which gives None here."""
    marks = f"{separator}\n".encode() + (b'"' if quoting else b"")
    if quoting and b'"' in body and _has_stray_quote(body, marks):
        return None
    only_marks = body.translate(None, bytes(set(range(256)) - set(marks)))
    found = np.frombuffer(only_marks.replace(b'""', b""), np.uint8)  # Such a pair encloses no other mark.
    is_quote, is_line_end = found == _QUOTE, found == _LINE_END
    is_outside = ~np.logical_xor.accumulate(is_quote) & ~is_quote
    widths = np.diff(np.flatnonzero(is_line_end[is_outside]), prepend=-1)
    return _Outline(widths, np.flatnonzero(is_outside[is_line_end]), quoting)


def _has_stray_quote(body: bytes, marks: bytes) -> bool:
    """Quotes open and close in turn. A mark must come before each that opens, and after each that closes."""
    text = np.frombuffer(body, np.uint8)
    before_quotes = np.flatnonzero(text[1:] == _QUOTE)
    neighbours = text[before_quotes[0::2]].tobytes() + text[2:][before_quotes[1::2]].tobytes()
    return len(before_quotes) % 2 == 1 or bool(neighbours.translate(None, marks))


def _outline_of_tabs(quoted: _Outline | None, literal: _Outline | None) -> _Outline | None:
    """Spreadsheets quote the fields between tabs, while scripts leave `"Weird Al" Yankovic` as it is."""
    # When every line is a whole row as it stands, two stray quotes must not swallow the rows between them.
    if quoted and literal and not np.array_equal(quoted.widths, literal.widths):
        return literal if np.isin(literal.widths, (1, literal.widths[0])).all() else quoted
    return quoted or literal


def _by_polars(
    body: bytes, outline: _Outline, header: _Row, positions: dict[str, int]
) -> tuple[pl.DataFrame, np.ndarray] | None:
    """The rows and their lines; or None unless all but the blank lines have one width that will do."""
    widths, lines = outline.widths[1:], outline.last_lines[:-1] + 1
    width = int(widths.max(initial=0))
    is_short = widths < width
    if not max(positions.values()) < width <= len(header.cells) or (widths[is_short] > 1).any():
        return None
    dialect: dict[str, Any] = {"separator": header.separator, "quote_char": '"' if outline.quoting else None}
    rows = pl.read_csv(body, columns=sorted({0, *positions.values()}), infer_schema=False, **dialect)
    if is_short.any():
        if len(rows) != len(widths) or rows["0"].filter(is_short).str.contains(r"\S").any():
            return None
        rows, lines = rows.filter(~is_short), lines[~is_short]
    return pl.DataFrame({name: rows[str(position)] for name, position in positions.items()}), lines


def _by_csv(
    path: Path, body: bytes, header: _Row, positions: dict[str, int], quoting: bool
) -> tuple[pl.DataFrame, list[int]]:
    """As `_by_polars`, for any text. Rows may omit the last columns if all do, and none of those is read."""
    reader, picked = _reader(body.decode(), header.separator, quoting), list(positions.values())
    rows, lines, first_of_width = [], [], dict[int, int]()
    line = 1
    try:
        for fields in islice(reader, 1, None):
            is_blank = not "".join(fields).strip()
            if not is_blank and fields != header.cells:
                first_of_width.setdefault(len(fields), line)
            if not is_blank or len(fields) > 1 or len(header.cells) == 1:  # An empty line is no row of a matrix.
                fields += [""] * (len(header.cells) - len(fields))
                rows.append(tuple([fields[position] for position in picked]))
                lines.append(line)
            line = reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, line {header.end + line}: a field opens with a quote but does not end with the closing "
            'one. Enclose the whole field in quotes and double those inside it, as in "a ""b"" c".'
        ) from None
    for width, line in first_of_width.items():
        if width != len(header.cells) and not (len(first_of_width) == 1 and max(picked) < width < len(header.cells)):
            raise _ragged(f"{path}, line {header.end + line}", width, header)
    frame = pl.DataFrame(rows, schema=dict.fromkeys(positions, pl.String), orient="row")
    return frame, lines


def _ragged(where: str, found: int, header: _Row) -> InputError:
    remedy = (
        f"Put double quotes around any text or number that holds {header.separator!r}."
        if found > len(header.cells)
        else f"Give each row all its fields, even empty ones, with {header.separator!r} between them."
    )
    return InputError(f"{where}: {counted(found, 'field')}, but the header has {len(header.cells)}. {remedy}")


def _refuse_shortened_ids(table: Table) -> None:
    remedy = "Give the original file, or format the column as text before a spreadsheet saves it."
    for name in filter(table.has, ID_COLUMNS):
        table.refuse(table.rows[name].str.contains(_SHORTENED), name, "is an id that has lost digits", remedy)


def _without_repeated_headers(table: Table, positions: dict[str, int]) -> Table:
    """Files that were joined end to end have the header again, and it is no row of data."""
    last = max(positions, key=positions.__getitem__)
    if not (table.rows[last] == table.header[positions[last]]).any():
        return table
    same = (pl.col(name).str.strip_prefix("\ufeff") == table.header[i] for name, i in positions.items())
    repeats = table.rows.select(pl.all_horizontal(same).fill_null(False)).to_series()
    return table.without(repeats)
