"""CSV, TSV and their relatives."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from sfvjax._util.wording import counted
from sfvjax.errors import InputError
from sfvjax.io.tables.dialect import Dialect, QuoteError, dialect_of
from sfvjax.io.tables.header import Header, find_header
from sfvjax.io.tables.table import Columns, Table, no_rows
from sfvjax.io.text import read_utf8
from sfvjax.notes import Kind


def read_delimited(path: Path, columns: Columns) -> Table:
    """Regular text goes to Polars. Other text is cut record by record, which also finds its faults."""
    data = read_utf8(path)
    if not (header := find_header(data, columns)):
        raise no_rows(str(path))
    positions = columns.positions(str(path), header.cells)
    title, names, body = _parts(data, header)
    del data

    dialect = dialect_of(header.separator, names, body, len(header.cells))
    if dialect.is_regular(body, len(header.cells)):
        rows = _read_regular(body, dialect, positions)
    else:
        picked = ([fields[i] for i in positions.values()] for _, fields in _rows(path, body, header, dialect))
        rows = pl.DataFrame(picked, schema=dict.fromkeys(positions, pl.String), orient="row")

    table = Table(str(path), header.cells, rows, partial(_place, path, header, dialect), path, delimited=True)
    if title.strip(b" \n" + header.separator.encode()):
        table = table.noting(f"skipped {counted(header.first_line - 1, 'line')} above the header.", Kind.SET_ASIDE)
    if not dialect.quoting:
        table = table.noting("not every quote encloses a field, so all quotes were kept as text.", Kind.ASSUMED)
    return _without_repeated_headers(table, header, positions)


def _parts(data: bytes, header: Header) -> tuple[bytes, bytes, bytes]:
    """The text above the header, the header, and the body, which ends in a line break.

    Polars guesses width and compression from how a text begins, so the body opens with a line of our own
    in the header's place: the columns' positions.
    """
    starts = [0, *(match.end() for match in islice(re.finditer(b"\n", data), header.last_line)), len(data)]
    start, end = starts[header.first_line - 1], starts[header.last_line]
    opening = header.separator.join(map(str, range(len(header.cells)))).encode() + b"\n"
    closing = b"" if data.endswith(b"\n") else b"\n"
    return data[:start], data[start:end], b"".join([opening, memoryview(data)[end:], closing])


def _read_regular(body: bytes, dialect: Dialect, positions: dict[str, int]) -> pl.DataFrame:
    rows = pl.read_csv(
        body,
        separator=dialect.separator,
        quote_char='"' if dialect.quoting else None,
        columns=list(positions.values()),
        infer_schema=False,
        truncate_ragged_lines=True,  # Only blank rows can be too long.
    )
    return rows.select(pl.col(str(i)).alias(name) for name, i in positions.items())


def _rows(path: Path, body: bytes, header: Header, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """The line and the fields of each record, blank ones included."""
    width = len(header.cells)
    try:
        for line, _, fields in islice(dialect.records(body.decode(), header.last_line), 1, None):
            if len(fields) == width:
                yield line, fields
            elif not "".join(fields).strip():
                yield line, [""] * width
            else:
                raise _ragged(f"{path}, line {line}", len(fields), header)
    except QuoteError as error:
        raise InputError(
            f"{path}, line {error.line}: a field opens with a quote but does not end with the closing one. "
            'Enclose the whole field in quotes and double those inside it, as in "a ""b"" c".'
        ) from None


def _ragged(where: str, found: int, header: Header) -> InputError:
    remedy = (
        f"Put double quotes around any text or number that holds {header.separator!r}."
        if found > len(header.cells)
        else f"Give each row all its fields, even empty ones, with {header.separator!r} between them."
    )
    return InputError(f"{where}: {counted(found, 'field')}, but the header has {len(header.cells)}. {remedy}")


def _place(path: Path, header: Header, dialect: Dialect, row: int) -> str:
    body = _parts(read_utf8(path), header)[2]
    line, _ = next(islice(_rows(path, body, header, dialect), row, None))
    return f"line {line}"


def _without_repeated_headers(table: Table, header: Header, positions: dict[str, int]) -> Table:
    """Files that were joined end to end have the header again, and it is no row of data."""
    last, position = list(positions.items())[-1]
    if not (table.rows[last] == header.cells[position]).any():
        return table
    same = (pl.col(name).str.strip_prefix("\ufeff") == header.cells[i] for name, i in positions.items())
    repeats = table.rows.select(pl.all_horizontal(same).fill_null(False)).to_series()
    if not repeats.any():
        return table
    return table.without(repeats).noting(
        f"skipped {counted(int(repeats.sum()), 'repeat')} of the header.", Kind.SET_ASIDE
    )
