"""Find the header and the separator of delimited text."""

from collections.abc import Iterator
from dataclasses import dataclass

from sfvjax.io.tables.dialect import Dialect, QuoteError
from sfvjax.io.tables.table import Columns

_SEPARATORS = ",\t;|"
LINES_SEARCHED = 50
_BYTES_SEARCHED = 1 << 20


@dataclass(frozen=True)
class Header:
    """Column names, their separator, and the lines that they are on, counted from 1."""

    cells: list[str]
    separator: str
    first_line: int
    last_line: int


def find_header(data: bytes, columns: Columns) -> Header | None:
    """The first line that names the required columns, or else the likeliest one, for the error to quote."""

    def merit(header: Header) -> tuple[int, bool]:
        return len(columns.known(header.cells)), len(header.cells) > 1

    best = []
    for readings in _readings(data):
        best.append(max(readings, key=merit))
        if columns.fit(best[-1].cells):
            return best[-1]
    return max(best, key=merit, default=None)


def _readings(data: bytes) -> Iterator[list[Header]]:
    """For each of the first lines that hold something, the header that it would be under each separator."""
    text = data[:_BYTES_SEARCHED].decode(errors="ignore") + "\n"
    for line in range(1, LINES_SEARCHED + 1):
        if text[: text.index("\n")].strip(" " + _SEPARATORS):
            yield [_reading(text, line, separator) for separator in _SEPARATORS]
        if not (text := text.partition("\n")[2]):
            return


def _reading(text: str, line: int, separator: str) -> Header:
    try:
        first, last, cells = next(Dialect(separator).records(text, line))
    except QuoteError:
        first, last, cells = line, line, [text[: text.index("\n")]]
    return Header(cells, separator, first, last)
