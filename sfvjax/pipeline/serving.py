"""A quick way from one plain request to its claim table, for `FittedModel.apply`.

Reading and grouping run dozens of Polars queries, which on a few claims cost more than all the rest of the work. Here
Python does the common case, in which there is nothing to tidy and only case and spaces join spellings. Whatever needs
a note, an error or any other rule is left to the general code. tests/pipeline/test_serving.py compares the two.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of
from sfvjax.data.claims import Claims, Origin
from sfvjax.data.table import ClaimTable
from sfvjax.fusion.dataset import InMemory
from sfvjax.grouping import Exact, Spellings
from sfvjax.grouping.forms import HAS_SYMBOL, NAME_WORDS
from sfvjax.grouping.numerals import NUMBER_WORDS
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io.tables.reader import LONGEST_FIELD, ONLY_SLOT
from sfvjax.method import Method
from sfvjax.pipeline.loading import load
from sfvjax.pipeline.run import Job, Loaded

_MOST_ROWS = 256  # Beyond about so many, loops in Python gain little over the queries.
_COLUMNS = ("source", "entity", "slot", "value", "confidence")
_DEFAULTS = {"slot": ONLY_SLOT, "confidence": 1.0}
_EXACT = Exact()
_GROUPINGS = (Spellings(), Spellings(text=False), _EXACT)  # A model finds no more free text either way.
_WORDS = re.compile(r"[A-Za-z]+(?: [A-Za-z]+)*")
_SYMBOL = re.compile(HAS_SYMBOL)
_RULE_WORDS = NAME_WORDS | NUMBER_WORDS  # Every other rule of `Spellings` needs a digit, a mark or an accent.


class _Row(NamedTuple):
    source: str
    entity: str
    slot: str
    value: str
    confidence: float


def load_request(job: Job) -> Loaded[InMemory]:
    """As `load`, for a job with a model, the default shape and no labels."""
    has_settings = any(job.shape.settings().values())
    if has_settings or (table := request_table(job.data, job.method)) is None:
        return load(job)
    job = replace(job, method=replace(job.method, list_slots=job.method.list_slots or frozenset()))
    return Loaded(job, InMemory(table), Origin(value_columns=frozenset(["value"]), sources=frozenset(table.sources)))


def request_table(rows: Any, model: Method) -> ClaimTable | None:
    """The table that reading and grouping would make of a plain request, or None for any other.

    A plain request is a short list of dicts with the same keys. Its `source`, `entity`, `value` and any `slot` are
    trimmed ASCII text, any `confidence` is a number from 0 to 1, and it has no other key. The model must have no types,
    and a built-in grouping with its default settings.
    """
    if model.types or model.grouping not in _GROUPINGS or not _is_plain(rows):
        return None
    claims = [_Row(**(_DEFAULTS | row)) for row in rows]
    list_slots = model.list_slots or frozenset()
    keys = [row.value for row in claims] if model.grouping == _EXACT else _keys(claims)
    table = None if keys is None else _table(claims, keys, list_slots)
    return tabulate(Claims(_frame(claims), list_slots), model.grouping) if table is None else table


def _is_plain(rows: Any) -> bool:
    if not isinstance(rows, list) or not 0 < len(rows) <= _MOST_ROWS:
        return False
    if not all(type(row) is dict and row.keys() == rows[0].keys() for row in rows):
        return False
    if rows[0].keys() | _DEFAULTS.keys() != set(_COLUMNS):
        return False
    return all(_is_plain_cell(name, cell) for row in rows for name, cell in row.items())


def _is_plain_cell(name: str, cell: Any) -> bool:
    if name == "confidence":
        return type(cell) in (float, int) and 0 <= cell <= 1
    return type(cell) is str and 0 < len(cell) <= LONGEST_FIELD and cell.isascii() and cell == cell.strip()


def _keys(rows: list[_Row]) -> list[str] | None:
    """A key for each value that groups it as `Spellings` does, or None if that takes more than case and spaces."""
    texts = {row.value for row in rows}
    if len(texts) > 1 and not all(map(_needs_no_rule, texts)):
        return None
    return [row.value.lower().replace(" ", "") for row in rows]


def _needs_no_rule(text: str) -> bool:
    """Whether it is only digits, or only words that no rule looks for."""
    if not _WORDS.fullmatch(text):
        return text.isdigit()
    return _RULE_WORDS.isdisjoint(text.lower().split()) and not _SYMBOL.search(text)


def _table(rows: list[_Row], keys: list[str], list_slots: frozenset[str]) -> ClaimTable | None:
    """As `tabulate`, given each value's key. It is None if a source has several rows for one candidate."""
    groups = [(row.entity, row.slot, key) for row, key in zip(rows, keys, strict=True)]
    counts = Counter((group, row.value) for group, row in zip(groups, rows, strict=True))
    candidate_of: dict[tuple[str, str, str], tuple[str, str, str]] = {}
    for group, value in sorted(counts, key=lambda pair: (-counts[pair], -len(pair[1]), pair[1])):
        candidate_of.setdefault(group, (*group[:2], value))  # It is spelt in the commonest way, or else the longest.
    claims = {(candidate_of[group], row.source): row for group, row in zip(groups, rows, strict=True)}
    if len(claims) < len(rows):
        return None

    order = sorted(claims)
    frame = _frame([claims[claim] for claim in order])
    candidates, claim_candidate = _numbered([candidate for candidate, _ in order])
    sources, claim_source = _numbered([source for _, source in order])
    slots, candidate_slot = _numbered([(entity, slot) for entity, slot, _ in candidates])
    entities, names = (pl.Series(column, dtype=pl.String) for column in zip(*slots, strict=True))
    is_list = pl.Series([name in list_slots for _, name in slots], dtype=pl.Boolean)
    return ClaimTable(
        sources=pl.Series("source", sources, pl.String),
        slots=frame_of(entity=entities, slot=names, type=names, is_list=is_list),
        value=pl.Series("value", [value for _, _, value in candidates], pl.String),
        slot=candidate_slot,
        candidate=claim_candidate,
        source=claim_source,
        confidence=frame["confidence"].to_numpy(),
        rows=frame,
        claim=np.arange(len(rows)),
        layout=None,
    )


def _numbered(items: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct items in order, and each item's place among them."""
    places = {item: place for place, item in enumerate(sorted(set(items)))}
    return list(places), np.array([places[item] for item in items])


def _frame(rows: list[_Row]) -> pl.DataFrame:
    """The rows as `encoded` gives them."""
    *texts, confidence = zip(*rows, strict=True)
    source, entity, slot, value = map(_enum, texts)
    confidences = pl.Series(list(map(float, confidence)), dtype=pl.Float64)
    return frame_of(source=source, entity=entity, slot=slot, value=value, confidence=confidences)


def _enum(texts: Sequence[str]) -> pl.Series:
    names = pl.Series(sorted(set(texts)), dtype=pl.String)
    return pl.Series(texts, dtype=pl.String).cast(pl.Enum(names))
