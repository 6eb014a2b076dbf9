"""The claims that a method is fitted on and applied to, wherever they are kept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from sfvjax._util.wording import setting
from sfvjax.constraints import Constraint
from sfvjax.constraints.coherence import Coherence, gather
from sfvjax.data.claims import Gold
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError
from sfvjax.evidence import LabelledClaims
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.inference import infer
from sfvjax.method import Model
from sfvjax.weights import Fixed
from sfvjax.weights.feedback import tally
from sfvjax.weights.fixed import claim_weights


class Dataset(Protocol):
    """What fitting asks of the claims. `InMemory` answers from one table, and Dask from many of those."""

    def sample(self, claims: int) -> ClaimTable:
        """The slots that `ClaimTable.in_sample` chooses, and their sources."""

    def feedback(self, model: Model) -> pl.DataFrame:
        """The sources' tallies, with the model's own decisions taken as the truth."""

    def candidates(self, model: Model) -> pl.DataFrame:
        """The candidates with their `probability`, `eligible` and `is_list`."""


class InMemory:
    """One table. It keeps its last solution, so that trying another threshold does not solve again."""

    def __init__(self, table: ClaimTable) -> None:
        self.table = table
        self._gathered: tuple[tuple[Constraint, ...], Coherence] | None = None
        self._last: Fused | None = None

    def coherence(self, constraints: tuple[Constraint, ...]) -> Coherence:
        if self._gathered is None or self._gathered[0] is not constraints:
            self._gathered = constraints, gather(constraints, self.table)
        return self._gathered[1]

    def apply(self, model: Model) -> Fused:
        if self._last is None or not _same_objective(self._last.model, model):
            self._last = None  # Frees its memory for the new solution.
            self._last = Fused(model, infer(model, self.table, self.coherence(model.constraints)))
        return Fused(model, self._last.inference)

    def sample(self, claims: int) -> ClaimTable:
        return self.table.restrict(self.table.in_sample(claims))

    def feedback(self, model: Model) -> pl.DataFrame:
        return tally(self.table, self.apply(model).verdicts.holds.astype(float))

    def candidates(self, model: Model) -> pl.DataFrame:
        beliefs = self.apply(model).inference.beliefs
        return self.table.candidates.with_columns(probability=beliefs.x, eligible=beliefs.eligible)


@dataclass(frozen=True, eq=False)
class Training:
    """Training labels.

    Attributes:
        claims: The claims that the labels belong to.
        gold: The labels.
        target: The claims to be fused, which are often the same ones.
    """

    claims: InMemory
    gold: Gold
    target: InMemory

    @cached_property
    def label(self) -> np.ndarray:
        """float[candidates]: 1, 0, or NaN where there is no label."""
        label = self.claims.table.labels(self.gold)
        if np.isnan(label).all():
            raise InputError(
                f"{setting('train.gold')} covers none of the claimed slots. Check that its entities and slots are "
                f"spelt as in the claims, or name the claims that it belongs to with {setting('train.path')}."
            )
        return label

    def has_any_source(self, sources: pl.Series) -> bool:
        """Whether any of these sources is among those to be fused."""
        return sources.is_in(self.target.table.sources.implode()).any()

    def labelled_candidates(self, model: Model | None = None) -> pl.DataFrame:
        """The candidates that have a `label`. With a model, they have its `probability` too."""
        candidates = self.claims.table.candidates.with_columns(label=self.label)
        if model is not None:
            fused = self.claims.apply(replace(model, weights=self._covering(model.weights)))
            candidates = candidates.with_columns(probability=fused.x)
        return candidates.filter(~np.isnan(self.label))

    def labelled_claims(self, model: Model, claims: int) -> LabelledClaims:
        """The slots that have labels, or a sample of them with about so many claims."""
        whole = self.claims.table
        has_label = np.bincount(whole.slot, ~np.isnan(self.label)) > 0
        labelled = np.flatnonzero(has_label)[whole.select(has_label).in_sample(claims)]
        is_used = np.isin(np.arange(len(has_label)), labelled)
        table = whole.restrict(is_used)
        return LabelledClaims(
            table=table,
            weight=claim_weights(self._covering(model.weights), table),
            label=table.labels(self.gold),
            bound=self.claims.coherence(model.constraints).flat_bound[is_used],
            gold=self.gold,
            loss=model.loss,
            context=whole.restrict(is_used | whole.in_sample(claims)),
        )

    def _covering(self, weights: Fixed) -> Fixed:
        """Training claims may come from other sources, which a user's weights need not name."""
        if self.claims is self.target or weights.default is not None:
            return weights
        return replace(weights, default=1.0)


def _same_objective(a: Model, b: Model) -> bool:
    return a.evidence is b.evidence and a.weights is b.weights and a.loss is b.loss and a.constraints is b.constraints
