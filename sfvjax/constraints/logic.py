"""Coherence in full: the probabilities are those of some distribution over the possible worlds."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.segments import ranks
from sfvjax.constraints.rows import implies
from sfvjax.constraints.select import NO_TYPES, Types, in_slot, named
from sfvjax.constraints.worlds import ABSENT, CLAIMED, OPPOSED, Worlds, inequalities, linked_worlds
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear


@dataclass(frozen=True)
class Logic:
    """Formulas hold of every entity. A slot's name stands for the event that the slot has `value`.

    The probabilities are held to exactly the mixtures of the worlds in which all the formulas are true, whichever of
    the slots an entity has. The accepted values form one such world.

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
        linked_worlds(self.formulas)  # Bad formulas are refused at once.

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> list[Linear]:
        linked = linked_worlds(self.formulas)
        by_link = [self._bearing(candidates, worlds.events, types) for worlds in linked]
        if any(map(len, by_link)) and not any(terms["is_event"].any() for terms in by_link):
            message = f"No slot in the formulas has a claim of {self.value!r}. Set `value` to what true is called."
            warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject=str(self.value)), stacklevel=2)
        return [rows for pair in zip(linked, by_link, strict=True) for rows in _rows(candidates, *pair)]

    def _bearing(self, candidates: pl.DataFrame, events: Sequence[str], types: Types) -> pl.DataFrame:
        """The candidates that are each `event`, and in a slot with no such candidate, those that exclude it."""
        own = pl.concat(in_slot(candidates, name).with_columns(event=number) for number, name in enumerate(events))
        repeated = own.filter(pl.col("slot_id").n_unique().over("entity", "event") > 1)
        if len(repeated):
            entity, name = repeated["entity"][0], events[repeated["event"][0]]
            raise SettingError(f"{name!r} in a formula stands for several slots of {entity!r}. Name just one of them.")
        own = own.with_columns(is_event=pl.col("id").is_in(named(own, [self.value], types)["id"].implode()))
        is_opposed = pl.col("exclusive") & ~pl.col("is_event").any().over("slot_id")
        return own.filter(pl.col("is_event") | is_opposed)


def _rows(candidates: pl.DataFrame, worlds: Worlds, terms: pl.DataFrame) -> Iterator[Linear]:
    """An event's probability is the sum over its candidates. Spellings that do not exclude each other are one event."""
    terms = terms.with_columns(first=pl.when("exclusive").then("id").otherwise(pl.col("id").min().over("slot_id")))
    spellings, terms = terms.filter(pl.col("id") != pl.col("first")), terms.filter(id=pl.col("first"))
    yield implies(candidates, spellings["id"], spellings["first"])
    yield implies(candidates, spellings["first"], spellings["id"])
    if terms.is_empty():
        return

    entity, event = ranks(terms["entity"]), terms["event"].to_numpy()
    states = np.full((entity.max() + 1, len(worlds.events)), ABSENT, np.int8)
    states[entity, event] = np.where(terms["is_event"].to_numpy(), CLAIMED, OPPOSED)
    cell = np.arange(states.size).reshape(states.shape)
    sums = sp.csr_array((np.ones(len(terms)), (cell[entity, event], terms["id"])), (states.size, len(candidates)))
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
