"""The columns of each year's runs and keys, and what may stand in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

# What Java's String.trim removes, as NIST's scorer does. A no-break space is part of the text.
BLANKS = "".join(map(chr, range(33)))


@dataclass(frozen=True)
class Column:
    """One tab-separated column.

    Attributes:
        name: Its name in a frame.
        pattern: A regular expression for the whole trimmed field, valid in both Python and Polars.
        expected: The pattern in words, for error messages.
    """

    name: str
    pattern: str = ".*"
    expected: str = "any text"


@dataclass(frozen=True)
class Layout:
    """The columns of a run or of a key."""

    name: str
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def fits(self, fields: Sequence[str]) -> bool:
        """Whether a line's trimmed fields are what the columns ask for. Empty ones may follow."""
        width = len(self.columns)
        return (
            len(fields) >= width
            and not any(fields[width:])
            and all(re.fullmatch(c.pattern, field) for c, field in zip(self.columns, fields, strict=False))
        )


def _offset(name: str) -> Column:
    return Column(name, r"(-?[0-9]+)?", "a character offset")


def _spans(name: str) -> Column:
    return Column(name, r"([0-9]+-[0-9]+( *, *[0-9]+-[0-9]+)*)?", "spans such as 10-14,30-34")


_CITATION = r"[^\s,;|]+:[0-9]+-[0-9]+"
_CITATIONS = rf"{_CITATION}( *[,;] *{_CITATION})*"

SLOT_NAME = r"[A-Za-z]+:[^\s:]+"
QUERY_SLOT = rf"\S+:{SLOT_NAME}"

_FILLER = Column("value", ".+", "a filler")
_DOCUMENT = Column("document", r"[^\s|]+", "a document id")
_SPANS = (_spans("filler_spans"), _spans("entity_spans"), _spans("justification_spans"))
_RELATION_CITED = Column("relation_provenance", _CITATIONS, "provenance such as DOC1:10-40,DOC2:5-30")
_FILLER_CITED = Column("filler_provenance", f"({_CITATIONS}|NIL)?", "provenance such as DOC1:10-14")
_FILLER_TYPE = Column("filler_type", "[A-Za-z]+", "a filler type such as PER or STRING")
_CONFIDENCE = Column("confidence")

RUN_START = (
    Column("entity", r"\S+", "a query id"),
    Column("slot", SLOT_NAME, "a slot name such as per:title"),
    Column("run_id", ".+", "a run id or a candidate id"),
)
_OFFSETS = tuple(map(_offset, ("filler_start", "filler_end", "justification_start", "justification_end")))
_COLD_START = (*RUN_START, _RELATION_CITED, _FILLER, _FILLER_TYPE, _FILLER_CITED, _CONFIDENCE)

RUN_LAYOUTS = (
    Layout("2012", (*RUN_START, _DOCUMENT, _FILLER, *_OFFSETS, _CONFIDENCE)),
    Layout("2013", (*RUN_START, _DOCUMENT, _FILLER, *_SPANS, _CONFIDENCE)),
    Layout("2014", (*RUN_START, _RELATION_CITED, _FILLER, _FILLER_CITED, _CONFIDENCE)),
    Layout("coldstart2015", _COLD_START),
    Layout("coldstart2017", (*_COLD_START, Column("node"))),
)

_KEY_START = (Column("item"), Column("query_slot", QUERY_SLOT, "a query and slot such as Q1:per:title"))
_VERDICT = Column("verdict", "[CRXWI]", "a verdict: C, R, X, W or I")
_CLASS = Column("class", "[0-9]{1,15}", "a class number")
_CITED_VERDICT = (*_KEY_START, _RELATION_CITED, _FILLER, _FILLER_CITED, _VERDICT)

KEY_LAYOUTS = (
    Layout(
        "2012",
        (
            *_KEY_START,
            _DOCUMENT,
            Column("verdict", "-1|[123]", "a verdict: -1, 1, 2 or 3"),
            _CLASS,
            _FILLER,
            *map(Column, ("unused", "filler_span", "justification_verdict", "justification_span")),
        ),
    ),
    Layout(
        "2013",
        (
            *_KEY_START,
            _DOCUMENT,
            _FILLER,
            *_SPANS,
            *map(Column, ("filler_span_verdict", "entity_verdict", "justification_verdict")),
            _VERDICT,
            _CLASS,
        ),
    ),
    Layout("2014", (*_CITED_VERDICT, Column("provenance_verdict"), _CLASS)),
    Layout(
        "coldstart2016",
        (*_CITED_VERDICT, *map(Column, ("mention_type", "provenance_verdict", "class", "class_type"))),
    ),
)
