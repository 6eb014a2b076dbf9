"""The identity of a sheet's row: what the row showed, in a form that a spreadsheet leaves alone.

A spreadsheet rewrites any cell that looks like a number, a date or a truth value. An identity is one cell of plain
ASCII that looks like none, as in `row/3.10/licence/MIT/review/4/4`.
"""

import math
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from sfvjax.data.spelling import normal_name

_PREFIX = "row"
_IDENTITY = re.compile(_PREFIX + r"/([^/]+)/([^/]+)/([^/]*)/(\w+)/([0-9]{1,9})/([0-9]{1,9})")
# As a spreadsheet saves them in the commonest languages.
_TRUTH_VALUES = {
    "true": ("1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина"),
    "false": ("0", "falsch", "faux", "falso", "onwaar", "ложь"),
}
_MISSING_VALUES = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")  # pandas saves these as empty cells.
# The letters that a number, a date or a time can have: a month, a half of the day, an exponent, ISO's T and Z.
_NUMERIC_LETTERS = re.compile(r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|[ap]m|(?<=[0-9])[etz]")
_DIGITS = re.compile("[0-9]+")
# A spreadsheet may save a number as it shows it, with ten digits, or with three beside an exponent.
_ROUNDING, _ROUNDING_WITH_EXPONENT = 1e-9, 1e-2


class Identity(NamedTuple):
    """A row as it was written.

    Attributes:
        answer: Its cell, which is empty for no answer.
        draw: The same in all the sheets of one random sample.
        number: Its place in the sheet, from 1.
        last: The place of the last row that was drawn together with it.
    """

    entity: str
    slot: str
    answer: str
    draw: str
    number: int
    last: int

    def as_cell(self) -> str:
        return "/".join([_PREFIX, *(quote(str(part), safe=" ") for part in self)])

    @classmethod
    def from_cell(cls, cell: str) -> "Identity | None":
        """None if it is not one."""
        if not (found := _IDENTITY.fullmatch(cell)):
            return None
        entity, slot, answer, draw, number, last = map(unquote, found.groups())
        return cls(entity, slot, answer, draw, int(number), int(last))


def may_be_saved_as(written: str, saved: str) -> bool:
    """Whether saving can have made one cell of the other. It changes a cell's form, where a person changes its content.

    >>> may_be_saved_as("3.10", "3.1"), may_be_saved_as("3.10", "10-Mar"), may_be_saved_as("3.10", "3.2")
    (True, True, False)
    """
    written, saved = _plain(written), _plain(saved)
    if written == saved:
        return True
    if not saved:
        return written in _MISSING_VALUES
    if written in _TRUTH_VALUES:
        return saved in _TRUTH_VALUES[written]
    if _is_numeric(written):
        return bool(_DIGITS.search(saved)) and _may_be_same_number(written, saved)
    return len(written) == len(saved) and all(_may_be_encoded_as(*pair) for pair in zip(written, saved, strict=True))


def _plain(cell: str) -> str:
    """Without the case, the spacing and the apostrophes that guard against formulas."""
    return " ".join(normal_name(cell).lower().replace("'", "").split())


def _is_numeric(cell: str) -> bool:
    return bool(_DIGITS.search(cell)) and not any(map(str.isalpha, _NUMERIC_LETTERS.sub("", cell)))


def _may_be_same_number(written: str, saved: str) -> bool:
    """A date in another form is taken on trust. In the same form it must have the same parts, but for the century."""
    try:
        return math.isclose(
            float(written), float(saved), rel_tol=_ROUNDING_WITH_EXPONENT if "e" in saved else _ROUNDING
        )
    except ValueError:
        has_same_form = _DIGITS.sub("0", written) == _DIGITS.sub("0", saved)
        return not has_same_form or _parts(written) == _parts(saved)


def _parts(cell: str) -> list[str]:
    return sorted(digits[-2:].lstrip("0") for digits in _DIGITS.findall(cell))


def _may_be_encoded_as(written: str, saved: str) -> bool:
    """An encoding that lacks a character saves a question mark."""
    return written == saved or (saved == "?" and not written.isascii())
