"""Coherence in full: the probabilities are those of some distribution over the worlds in which formulas hold.

A formula is parsed into a tree, and never run as code. Its grammar runs from the loosest to the tightest:

    equivalence = implication [("==" | "<->" | "iff") implication]
    implication = disjunction [("->" | "implies") implication]
    disjunction = conjunction {"or" conjunction}
    conjunction = negation {"and" negation}
    negation    = "not" negation | "(" equivalence ")" | name | quoted name
"""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import ClassVar, NoReturn

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.graphs import edge_components
from sfvjax._util.segments import ranks
from sfvjax._util.wording import first_few
from sfvjax.constraints.hull import hull
from sfvjax.constraints.reach import DEPTH, refuse_separate_lists, with_outer
from sfvjax.constraints.rows import implies, in_slot, matching_values
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear
from sfvjax.types.readings import NO_TYPES, Types

# Coherence is NP-hard, and the facets grow faster than the worlds. Within these limits they take seconds at most.
MAX_EVENTS, MAX_CORNERS, MAX_FACETS = 16, 2**12, 2500
ABSENT = -1  # In a pattern, for what no claim on an entity bears on.
_CACHED_LOGICS, _CACHED_PATTERNS = 64, 4096
_EVENTS_NAMED = 5  # In an error.

_TOKEN = re.compile(r"""==|<->|->|"[^"]+"|'[^']+'|\w+(?:\.\w+)*|\S""")
_NAME = re.compile(r"""(["']).+\1|\w+(?:\.\w+)*""", re.DOTALL)
_IFF, _IMPLIES = ("==", "<->", "iff"), ("->", "implies")
_KEYWORDS = {*_IFF, *_IMPLIES, "or", "and", "not"}
_TRUTH: dict[str, Callable[..., np.ndarray]] = {
    "iff": np.equal,
    "implies": lambda premise, conclusion: ~premise | conclusion,
    "or": lambda *operands: reduce(np.logical_or, operands),
    "and": lambda *operands: reduce(np.logical_and, operands),
    "not": np.logical_not,
}


@dataclass(frozen=True)
class Logic:
    """Formulas hold of every entity. A slot's name stands for the event that the slot has `value`.

    The probabilities are held to exactly the mixtures of the worlds in which all the formulas are true, whichever of
    the slots an entity has. The accepted values form one such world. An item of a list also has the slots of the
    record or item that holds it, and the formulas bind it only if it is there.

    Attributes:
        formulas: With `not`, `and`, `or`, `->` and `==`, from the tightest to the loosest, and parentheses. At most 16
            events may be linked.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Monday", "slot": ["dry", "rain"], "confidence": [0.4, 0.8]})
    >>> claims = claims.with_columns(value=pl.lit("yes"))
    >>> result = sfvjax.aggregate(claims, preset="paper", constraints=[Logic(["dry == not rain"])])
    >>> result.values["probability"].round(6).to_list()
    [0.3, 0.7]
    """

    formulas: str | Sequence[str]
    value: str = "yes"
    within_entity: ClassVar[bool] = True
    reads_types: ClassVar[bool] = True

    def __post_init__(self) -> None:
        formulas = [self.formulas] if isinstance(self.formulas, str) else self.formulas
        if not (isinstance(formulas, Sequence) and formulas and all(isinstance(text, str) for text in formulas)):
            raise SettingError(f"Logic needs a list of formulas, such as ['dry == not rain'], not {formulas!r}.")
        object.__setattr__(self, "formulas", tuple(formulas))
        _linked_worlds(self.formulas)  # Bad formulas are refused at once.

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> list[Linear]:
        for text in self.formulas:
            refuse_separate_lists(candidates, _event_names(parse_formula(text)))
        linked = _linked_worlds(self.formulas)
        by_link = [self._event_terms(candidates, worlds.events, types) for worlds in linked]
        if any(map(len, by_link)) and not any(terms["is_event"].any() for terms in by_link):
            message = f"No slot in the formulas has a claim of {self.value!r}. Set `value` to what true is called."
            warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject=str(self.value)), stacklevel=2)
        return [rows for pair in zip(linked, by_link, strict=True) for rows in _rows(candidates, *pair)]

    def _event_terms(self, candidates: pl.DataFrame, events: Sequence[str], types: Types) -> pl.DataFrame:
        """The candidates that are each `event`, and those that exclude it where its being false does not cover them.

        That is in a slot with no such candidate, and in an optional item, which they show to be there.
        """
        own = pl.concat(in_slot(candidates, name).with_columns(event=number) for number, name in enumerate(events))
        repeated = own.filter(pl.col("slot_id").n_unique().over("entity", "event") > 1)
        if len(repeated):
            entity, name = repeated["entity"][0], events[repeated["event"][0]]
            raise SettingError(f"{name!r} in a formula stands for several slots of {entity!r}. Name just one of them.")
        own = own.with_columns(is_event=pl.col("id").is_in(matching_values(own, [self.value], types)["id"].implode()))
        is_opposed = pl.col("exclusive") & (~pl.col("is_event").any().over("slot_id") | (pl.col("optional_items") > 0))
        return own.filter(pl.col("is_event") | is_opposed)


@dataclass(frozen=True)
class Compound:
    """A connective, which is a key of `_TRUTH`, with its operands."""

    connective: str
    operands: tuple["Formula", ...]


Formula = str | Compound  # A text is the name of an event.


def parse_formula(text: str) -> Formula:
    """The tree of a formula, or a `SettingError` that says where it goes wrong."""
    try:
        return _Parser(text).formula()
    except RecursionError:
        raise SettingError(f"The formula that begins {text[:40]!r} is nested too deeply.") from None


@dataclass(frozen=True, eq=False)
class Worlds:
    """Events that formulas link, and `truth`, bool[worlds, events]: all the ways in which the formulas can hold."""

    events: tuple[str, ...]
    truth: np.ndarray


def _rows(candidates: pl.DataFrame, worlds: Worlds, terms: pl.DataFrame) -> Iterator[Linear]:
    """An event's probability is the sum over its candidates. Spellings that do not exclude each other are one event."""
    terms = terms.with_columns(first=pl.when("exclusive").then("id").otherwise(pl.col("id").min().over("slot_id")))
    spellings, terms = terms.filter(pl.col("id") != pl.col("first")), terms.filter(id=pl.col("first"))
    yield implies(candidates, spellings["id"], spellings["first"])
    yield implies(candidates, spellings["first"], spellings["id"])
    if terms.is_empty():
        return

    terms = _with_holders_terms(terms)
    entity, column = ranks(terms["entity"]), (2 * terms["event"] + ~terms["is_event"]).to_numpy()
    states = np.full((entity.max() + 1, 2 * len(worlds.events)), ABSENT, np.int8)
    states[entity, column] = terms["optional_items"].to_numpy()
    cell = np.arange(states.size).reshape(states.shape)
    sums = sp.csr_array((np.ones(len(terms)), (cell[entity, column], terms["id"])), (states.size, len(candidates)))
    patterns, entity_pattern = np.unique(states, axis=0, return_inverse=True)
    matrices, limits = [], []
    for number, pattern in enumerate(patterns):
        A, b = inequalities(worlds, tuple(pattern.tolist()))
        cells = cell[entity_pattern == number][:, pattern != ABSENT]
        matrices.append(sp.kron(sp.eye_array(len(cells)), sp.csr_array(A), format="csr") @ sums[cells.ravel()])
        limits.append(np.tile(b, len(cells)))
    matrix, limit = sp.vstack(matrices, format="csr"), np.concatenate(limits)
    is_violable = matrix.maximum(0).sum(axis=1) > limit
    yield Linear(matrix[is_violable], limit[is_violable])


def _with_holders_terms(terms: pl.DataFrame) -> pl.DataFrame:
    """Each entity's own terms, and for any other event those of its nearest holder that has it."""
    reached = with_outer(terms).join(terms.rename({"entity": "outer"}), on="outer")
    return reached.filter(DEPTH.max().over("entity", "event") == DEPTH)


@lru_cache(_CACHED_LOGICS)
def _linked_worlds(texts: tuple[str, ...]) -> list[Worlds]:
    """The worlds of each set of linked events. Sets that no formula links can be mixed independently."""
    formulas = [parse_formula(text) for text in texts]
    uses = [(number, event) for number, formula in enumerate(formulas) for event in _event_names(formula)]
    formula, event = (np.array(column) for column in zip(*uses, strict=True))
    link = edge_components(formula, np.unique(event, return_inverse=True)[1])
    return [_worlds([formulas[number] for number in np.unique(formula[link == own])]) for own in np.unique(link)]


def _worlds(formulas: list[Formula]) -> Worlds:
    names = sorted({event for formula in formulas for event in _event_names(formula)})
    if len(names) > MAX_EVENTS:
        raise _too_large(names, f"they are {len(names)}, and the most is {MAX_EVENTS}")
    truth = _bits(np.arange(2 ** len(names)), len(names))
    for formula in formulas:
        truth = truth[_evaluate(formula, dict(zip(names, truth.T, strict=True)))]
    if not len(truth):
        raise SettingError(f"The formulas on {first_few(names, _EVENTS_NAMED)} contradict each other.")
    return Worlds(tuple(names), truth)


@lru_cache(_CACHED_PATTERNS)
def inequalities(worlds: Worlds, pattern: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`A` and `b` such that `A @ p <= b` exactly if `p` is a mixture of the worlds.

    The pattern has two entries for each event: one for the event itself, and one for the values that oppose it, which
    may be true or not in a world where the event is false. `p` has the probability of each that is not `ABSENT`. Such
    an entry counts the optional items that its slot lies in. Where one of those is missing, nothing in it is true.
    """
    states = np.array(pattern)
    event, is_opposed = np.divmod(np.flatnonzero(states != ABSENT), 2)
    optional_items = states[states != ABSENT]
    bit = 2 ** np.arange(len(event))
    corners = np.unique((worlds.truth[:, event] ^ is_opposed) @ bit)
    missing = [bit[optional_items >= count].sum() for count in range(1, optional_items.max() + 1)]
    for false in (*bit[is_opposed == 1], *missing):
        corners = np.union1d(corners, corners & ~false)
        if len(corners) > 2**MAX_EVENTS:
            break
    if len(corners) == 2 ** len(bit):
        return np.zeros((0, len(bit))), np.zeros(0)
    if len(corners) > MAX_CORNERS:
        raise _too_large(list(worlds.events), f"an entity's slots can be true in over {MAX_CORNERS:,} combinations")
    rows = hull(_bits(corners, len(bit)), MAX_FACETS)
    if rows is None:
        raise _too_large(list(worlds.events), f"their coherence takes over {MAX_FACETS:,} inequalities")
    return rows


def _bits(numbers: np.ndarray, width: int) -> np.ndarray:
    """bool[numbers, width], with the lowest bit first."""
    return (numbers[:, None] >> np.arange(width)) & 1 == 1


def _too_large(names: list[str], cause: str) -> SettingError:
    return SettingError(
        f"The formulas link too many events ({first_few(names, _EVENTS_NAMED)}): {cause}. "
        "Divide the formulas among several Logic constraints. Each then holds exactly, though not all jointly."
    )


def _event_names(formula: Formula) -> Iterator[str]:
    if isinstance(formula, str):
        yield formula
    else:
        for operand in formula.operands:
            yield from _event_names(operand)


def _evaluate(formula: Formula, truth: Mapping[str, np.ndarray]) -> np.ndarray:
    """bool[worlds]: whether the formula is true, given a bool[worlds] for each event."""
    if isinstance(formula, str):
        return truth[formula]
    return _TRUTH[formula.connective](*[_evaluate(operand, truth) for operand in formula.operands])


class _Parser:
    """Recursive descent, with a method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.findall(text)[::-1]  # The next one is the last.

    def formula(self) -> Formula:
        formula = self._equivalence()
        if self._tokens:
            self._refuse("and, or, -> or ==")
        return formula

    def _equivalence(self) -> Formula:
        left = self._implication()
        if not self._take(*_IFF):
            return left
        right = self._implication()
        if self._take(*_IFF):
            raise SettingError(f"The formula {self._text!r} chains equivalences, which is ambiguous. Add parentheses.")
        return Compound("iff", (left, right))

    def _implication(self) -> Formula:
        premise = self._joined("or", self._conjunction)
        return Compound("implies", (premise, self._implication())) if self._take(*_IMPLIES) else premise

    def _conjunction(self) -> Formula:
        return self._joined("and", self._negation)

    def _joined(self, connective: str, operand: Callable[[], Formula]) -> Formula:
        operands = [operand()]
        while self._take(connective):
            operands.append(operand())
        return Compound(connective, tuple(operands)) if len(operands) > 1 else operands[0]

    def _negation(self) -> Formula:
        if self._take("not"):
            return Compound("not", (self._negation(),))
        if self._take("("):
            inner = self._equivalence()
            if not self._take(")"):
                self._refuse("a closing parenthesis")
            return inner
        name = _NAME.fullmatch(self._tokens[-1]) if self._tokens else None
        if name is None or name[0] in _KEYWORDS:
            self._refuse("the name of a slot")
        self._tokens.pop()
        return normal_name(name[0][1:-1] if name[1] else name[0])

    def _take(self, *options: str) -> bool:
        """Pass over the next token if it is one of these."""
        found = bool(self._tokens) and self._tokens[-1] in options
        if found:
            self._tokens.pop()
        return found

    def _refuse(self, wanted: str) -> NoReturn:
        found = f"has {self._tokens[-1]!r}" if self._tokens else "ends"
        raise SettingError(
            f"The formula {self._text!r} {found} where it needs {wanted}. "
            "A slot's name must be in quotes if it has other signs than letters, digits, _ and dots."
        )
