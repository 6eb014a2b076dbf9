"""Text files with no header: a line for each token, as in CoNLL-2003, or a table whose columns go by position."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from sfvjax.io.files import format_of, read_text
from sfvjax.io.spans.tags import TAG
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.reader import tidy
from sfvjax.io.tables.table import Table

_NOT_LINES = ("json", "parquet", "workbook", "inspect", "empty")
_LAST = -1
_POSITION = re.compile(r"-?[0-9]{1,4}")
_TAG = re.compile(TAG)
_DOCUMENT_START = "-DOCSTART-"
_FIRST_LINE = re.compile(rf"^(?!#|{_DOCUMENT_START}).*\S", re.MULTILINE)
_METADATA = re.compile(r"#\s*[\w.]+( \w+)? = ")  # As in "# text = vitamin B", which is no token with a tag.


def has_numbered_columns(path: Path, columns: Columns) -> bool:
    """Whether the user names a table's columns by their positions, and its first line does not name them."""
    if not columns.renamed.get("document", "").isdigit():
        return False
    cells = _words(_first_line(path, columns))
    return bool(cells) and not _is_header(cells) and cells != [str(place) for place in range(len(cells))]


def read_token_lines(path: Path, columns: Columns) -> Table | None:
    """A row of `document` and `tags` for each token, or None if the file is no such list.

    A blank line ends a document, and documents count from 0. The tag is last, unless the user gives its position.
    """
    first, named = _first_line(path, columns), _POSITION.fullmatch(columns.renamed.get("tags", ""))
    position = int(named[0]) if named else _LAST
    is_meant = named and first and "document" not in columns.renamed and not _is_header(_words(first))
    if not is_meant and not _TAG.fullmatch(_cell(first, position)):
        return None

    rows, lines, document, has_begun = [], [], 0, False
    for number, line in enumerate(read_text(path, columns.encoding).split("\n"), 1):
        tag = _cell(line, position)
        is_comment = line.startswith("#") and (not _TAG.fullmatch(tag) or _METADATA.match(line))
        if not line.strip() or line.startswith(_DOCUMENT_START):
            document, has_begun = document + has_begun, False
        elif not is_comment:
            rows.append((str(document), tag))
            lines.append(number)
            has_begun = True
    frame = pl.DataFrame(rows, ["document", "tags"], orient="row")
    table = Table(str(path), frame.columns, frame, lambda row: f"line {lines[row]}", path)
    return replace(tidy(table, replace(columns, renamed={})), numbered_rows=document + has_begun)


def _first_line(path: Path, columns: Columns) -> str:
    found = None if format_of(path) in _NOT_LINES else _FIRST_LINE.search(read_text(path, columns.encoding))
    return found[0] if found else ""


def _words(line: str) -> list[str]:
    return re.findall(r'[^\s,;|"]+', line.lower())


def _is_header(words: list[str]) -> bool:
    """A table of spans has the first of these, and a table of gold the second."""
    return "document" in words or "entity" in words


def _cell(line: str, position: int) -> str:
    """Between tabs, a token may be empty or hold a space, which must not shift the columns that follow it."""
    cells = line.split("\t") if position >= 0 and "\t" in line else line.split()
    return cells[position].strip() if -len(cells) <= position < len(cells) else ""
