"""Limits far above real use, beyond which a table is refused."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from sfvjax.errors import InputError
from sfvjax.io.compressed import FAULTS
from sfvjax.io.tables.table import Table

LONGEST_FIELD = 10_000_000
DEEPEST_NESTING = 100
LARGEST_SHEET = 100_000_000

_JSON_TEXT = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"?')
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def refuse_long_fields(table: Table) -> None:
    for cells in table.rows:
        if not cells.dtype.is_numeric():
            cause, remedy = (
                f"is longer than the limit of {LONGEST_FIELD:,} bytes",
                "Shorten it, or look for a stray quote.",
            )
            table.refuse(cells.str.len_bytes() > LONGEST_FIELD, cells.name, cause, remedy)


def refuse_large_sheets(workbook: bytes, path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in its far corner would exhaust the memory."""
    for letters, digits in _last_cells(workbook):
        width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
        if width * int(digits) > LARGEST_SHEET:
            raise InputError(
                f"{path}: a sheet reaches to cell {(letters + digits).decode()}, beyond the limit of "
                f"{LARGEST_SHEET:,} cells. Delete the unused rows and columns, or save the table as CSV."
            )


def _last_cells(workbook: bytes) -> list[tuple[bytes, bytes]]:
    found = []
    with suppress(*FAULTS), zipfile.ZipFile(io.BytesIO(workbook)) as archive:  # The parser reports any damage.
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as sheet:
                    found += _LAST_CELL.findall(sheet.read(4096))
    return found


def refuse_deep_nesting(data: bytes, path: Path) -> None:
    """Check JSON Lines before a recursive parser sees them. Only lines with many brackets are parsed."""
    openings = data.translate(None, bytes(set(range(256)) - set(b"[{\n"))).replace(b"[", b"{")
    if b"{" * (DEEPEST_NESTING + 1) not in openings:
        return
    for number, line in enumerate(data.split(b"\n"), 1):
        if line.count(b"[") + line.count(b"{") > DEEPEST_NESTING:
            depths = _STEPS[np.frombuffer(_JSON_TEXT.sub(b"", line), np.uint8)].cumsum()
            if depths.max(initial=0) > DEEPEST_NESTING:
                raise InputError(
                    f"{path}, line {number}: lists and objects are nested beyond the limit of {DEEPEST_NESTING} "
                    "levels. Write one flat JSON object on each line."
                )
