"""Find the header among the first rows of a file or a sheet."""

import re
from collections.abc import Sequence

from sfvjax._util.wording import setting
from sfvjax.errors import InputError
from sfvjax.io.tables.columns import Columns

ROWS_SEARCHED = 50
_WHOLE_NUMBER = re.compile(r"-?[0-9]+")
_FRACTION = re.compile(r"-?[0-9]*\.[0-9]+(e[+-]?[0-9]+)?|nan", re.IGNORECASE)


def merit(row: Sequence[str], columns: Columns) -> tuple[bool, int, bool]:
    """How well a row would do as the header. Of the rows with most merit, the first is taken."""
    if columns.header is not None or columns.fit(row):
        return True, 0, True
    return False, len(columns.named(row)), columns.numbered or sum(map(bool, row)) > 1


def column_names(table: str, rows: Sequence[Sequence[str]], columns: Columns) -> tuple[list[str], bool]:
    """The columns' names, and whether they are the first of these rows. If not, they are positions, from 0."""
    first, found = list(rows[0]), columns.named(rows[0])
    is_in_doubt = columns.header is None and columns.numbered and columns.of_claims and not found
    if columns.header is False or (is_in_doubt and not _is_header(table, rows)):
        return [str(position) for position in range(len(first))], False
    has_index = columns.numbered and "entity" not in found and not first[0].strip()  # As pandas and R write it.
    return ["entity", *first[1:]] if has_index else first, True


def _is_header(table: str, rows: Sequence[Sequence[str]]) -> bool:
    """The names of a matrix's sources are words that occur once. Its answers recur, or are numbers."""
    first = [cell.strip() for cell in rows[0] if cell.strip()]
    below = {cell.strip() for row in rows[1:] for cell in row}
    recurs = len(set(first)) < len(first) or not below.isdisjoint(first)
    may_be_positions = all(rows[0][1:]) and first == [str(position) for position in range(len(first))]
    if not may_be_positions:
        if recurs or any(map(_FRACTION.fullmatch, first)):
            return False
        if len(first) > 1 and not all(map(_WHOLE_NUMBER.fullmatch, first)):
            return True
    raise InputError(
        f"{table}: there is no 'entity' column, and the first row could be names or answers. "
        f"Remove any title, or set {setting('data.header', True)} or {setting('data.header', False)}."
    )
