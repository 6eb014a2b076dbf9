"""The claims that a method is fitted on and applied to, wherever they are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from sfvjax.constraints import Constraint
from sfvjax.constraints.coherence import Coherence, gather
from sfvjax.data.claims import Gold
from sfvjax.data.closed_sets import ClosedSet, ClosedSets
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.evidence import LabelledClaims
from sfvjax.fusion.corrections import Corrections
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.inference import infer
from sfvjax.method import Model
from sfvjax.weights.fixed import claim_weights
from sfvjax.weights.weightings import tally


class Dataset(Protocol):
    """What fitting asks of the claims. `InMemory` answers from one table, and Dask from many of those."""

    def teaching(self, training: "Training | None") -> "Training | None":
        """The labels that teach a model about the sources: the training labels, and any corrections."""

    def sample(self, claims: int) -> ClaimTable:
        """The slots that `ClaimTable.in_sample` chooses, and their sources."""

    def feedback(self, model: Model) -> pl.DataFrame:
        """The sources' tallies, with the model's own decisions taken as the truth."""

    def candidates(self, model: Model) -> pl.DataFrame:
        """The candidates of the uncorrected slots, with their `probability`, `eligible` and `is_list`."""


class InMemory:
    """One table. It keeps its last solution, so that trying another threshold does not solve again.

    Attributes:
        table: What the sources say, which is all that a method is fitted on.
        corrections: Those in the table that was given, if any.
    """

    def __init__(self, table: ClaimTable, corrections: Corrections | None = None) -> None:
        self.corrections = corrections
        self.table = table if self.corrections is None else self.corrections.claimed
        self._whole = table
        self._gathered: tuple[tuple[Constraint, ...], Coherence] | None = None
        self._last: Fused | None = None

    @cached_property
    def uncorrected(self) -> "InMemory":
        return self if self.corrections is None else InMemory(self.table)

    def coherence(self, model: Model) -> Coherence:
        if self._gathered is None or self._gathered[0] is not model.constraints:
            self._gathered = model.constraints, gather(model.constraints, self._whole, model.types)
        return self._gathered[1]

    def flat_bound(self, model: Model) -> np.ndarray:
        """`Coherence.flat_bound` for the slots of `table`."""
        bound, corrections = self.coherence(model).flat_bound, self.corrections
        return bound if corrections is None else bound[np.unique(self._whole.slot[corrections.is_claimed])]

    def apply(self, model: Model) -> Fused:
        if self._last is None or not _same_objective(self._last.model, model):
            self._last = None  # Frees its memory for the new solution.
            self._last = Fused(model, infer(model, self._whole, self.coherence(model), self.corrections))
        return Fused(model, self._last.inference)

    def teaching(self, training: "Training | None") -> "Training | None":
        if self.corrections is None or (training is not None and training.claims is not self):
            return training
        labels = self.corrections.as_labels(None if training is None else training.gold)
        if labels is None:
            return None
        return Training(claims=self, gold=labels, target=self) if training is None else replace(training, gold=labels)

    def sample(self, claims: int) -> ClaimTable:
        return self.table.restrict(self.table.in_sample(claims))

    def feedback(self, model: Model) -> pl.DataFrame:
        return tally(self.table, self.apply(model).holds_among_claimed.astype(float))

    def candidates(self, model: Model) -> pl.DataFrame:
        beliefs = self.apply(model).inference.beliefs
        candidates = beliefs.table.candidates.with_columns(probability=beliefs.x, eligible=beliefs.eligible)
        return candidates.filter(~beliefs.is_settled)


@dataclass(frozen=True, eq=False)
class Training:
    """Training labels.

    Attributes:
        claims: The claims that the labels belong to.
        gold: The labels, with every claimed spelling of their values.
        target: The claims to be fused, which are often the same ones.
        closed_sets: As in `LabelledClaims`. They are the same for every fold of the labels.
        as_read: The labels as the user gave them, or None if they are only corrections.
        numbers: `entity`, `slot`, `number` and `unit` of the true values that are numbers, if any slot has a type.
        right_replies: The rows of the gold with only the spellings that a score would credit, if any slot is free text.
    """

    claims: InMemory
    gold: Gold
    target: InMemory
    closed_sets: Mapping[str, ClosedSet] = field(default_factory=dict)
    as_read: Gold | None = None
    numbers: pl.DataFrame | None = None
    right_replies: pl.DataFrame | None = None

    @cached_property
    def label(self) -> np.ndarray:
        """float[candidates]: 1, 0, or NaN where there is no label."""
        return self.claims.table.labels(self.gold)

    def open_label(self, fused: Fused) -> np.ndarray:
        """As `label`, for the candidates of these claims when fused, in the slots that are not corrected.

        These labels back a threshold. So in free text a candidate is only as right as the reply that is given for it.
        """
        closed_sets = ClosedSets(getattr(fused.model.evidence, "closed_sets", {}))
        label = fused.table.labels(closed_sets.respelt(self.gold, fused.table))
        if self.right_replies is not None:
            free = fused.table.candidates.filter(pl.col("slot").is_in(list(fused.model.styles)))
            label[free.join(self.right_replies, on=[*SLOT, "value"], how="anti")["id"]] *= 0
        return label[~fused.inference.beliefs.is_settled]

    @property
    def _is_corrected(self) -> np.ndarray:
        """bool[candidates]: those that take their labels from the corrections."""
        corrections, table = self.claims.corrections, self.claims.table
        if corrections is None:
            return np.zeros(len(self.label), bool)
        return table.slots_among(corrections.settled_slots)[table.slot]

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.label).all())

    def without(self, entities: pl.Series) -> "Training | None":
        """The labels of the other entities, or None if that leaves none."""
        others = replace(self, gold=self.gold.without(entities))
        return None if others.is_empty else others

    def has_any_source(self, sources: pl.Series) -> bool:
        """Whether any of these sources is among those to be fused."""
        return sources.is_in(self.target.table.sources.implode()).any()

    def apply(self, model: Model) -> Fused:
        return self.claims.apply(self._covering(model))

    def labelled_candidates(self, model: Model | None = None) -> pl.DataFrame:
        """The candidates that have a `label`. With a model, the uncorrected ones, with its `probability` too."""
        if model is None:
            candidates = self.claims.table.candidates.with_columns(label=self.label)
        else:
            model = self._covering(model)
            candidates = self.claims.candidates(model).with_columns(label=self.open_label(self.claims.apply(model)))
        return candidates.filter(pl.col("label").is_not_nan())

    def labelled_claims(self, model: Model, claims: int) -> LabelledClaims:
        """The slots that have labels, or a sample of them with about so many claims."""
        whole = self.claims.table
        has_label = np.bincount(whole.slot, ~np.isnan(self.label)) > 0
        labelled = np.flatnonzero(has_label)[whole.select(has_label).in_sample(claims)]
        is_used = np.isin(np.arange(len(has_label)), labelled)
        table = whole.restrict(is_used)
        return LabelledClaims(
            table=table,
            weight=claim_weights(self._covering(model).weights, table),
            label=table.labels(self.gold),
            bound=self.claims.flat_bound(model)[is_used],
            gold=self.gold,
            loss=model.loss,
            context=whole.restrict(is_used | whole.in_sample(claims)),
            is_correction=self._is_corrected[is_used[whole.slot]],
            closed_sets=self.closed_sets,
        )

    def _covering(self, model: Model) -> Model:
        """Training claims may come from other sources, which a user's weights need not name."""
        if self.claims.table is self.target.table or model.weights.default is not None:
            return model
        return replace(model, weights=replace(model.weights, default=1.0))


def _same_objective(a: Model, b: Model) -> bool:
    return a.evidence is b.evidence and a.weights is b.weights and a.loss is b.loss and a.constraints is b.constraints
