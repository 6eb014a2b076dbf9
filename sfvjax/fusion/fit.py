"""Fit the parts of a method, in the order in which they depend on each other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax.constraints import ListBound
from sfvjax.constraints.coherence import Coherence, gather
from sfvjax.data.claims import Gold
from sfvjax.data.table import Table
from sfvjax.decide import Threshold, Top
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence.pooled import pool
from sfvjax.evidence.pooled.model import Learned, Pooled
from sfvjax.fusion.inference import Inference, infer
from sfvjax.method import Method
from sfvjax.weights import Fixed, Uniform, feedback

EVEN = Fixed(default=1.0)


@dataclass(frozen=True, eq=False)
class Training:
    """Claims, some of which the gold labels."""

    table: Table
    gold: Gold

    @cached_property
    def label(self) -> np.ndarray:
        """float[candidates]: 1, 0, or NaN where there is no label."""
        label = self.table.labels(self.gold)
        if np.isnan(label).all():
            raise InputError(
                "train.gold covers none of the claimed slots. Check that its entities and slots are spelt as "
                "in the claims, or name the claims that it belongs to with train.path."
            )
        return label

    def labelled(self, **columns: np.ndarray) -> pl.DataFrame:
        """The candidates that have a label, with it and with further float[candidates] columns."""
        return self.table.candidates.with_columns(label=self.label, **columns).filter(~np.isnan(self.label))


def fit(method: Method, table: Table, training: Training | None) -> tuple[Method, Inference, list[str]]:
    """The method with nothing left to fit, what it makes of the table, and notes on its fallbacks."""
    notes: list[str] = []
    if training:
        labelled = training.labelled()
        fitted = (c.fit(labelled) if hasattr(c, "fit") else c for c in method.constraints)
        method = replace(method, constraints=tuple(fitted))
    coherence = gather(method.constraints, table)
    unfitted = isinstance(method.evidence, Pooled) and method.evidence.fitted is None
    if unfitted and isinstance(method.evidence, Pooled):
        if isinstance(method.evidence, Learned) and training is None:
            raise SettingError("preset=learned needs labels. Add train.gold=FILE, or use preset=auto.")
        method = replace(method, evidence=pool.fit(method.evidence, _teaching(table, training)))
    method = replace(method, weights=_weights(method, table, coherence, training, notes))
    if unfitted and training and isinstance(method.evidence, Learned):
        method = replace(method, evidence=_learn(_lenient(method), training))
    elif unfitted and training and method.weights == EVEN:
        notes.append("Pooled evidence does not use train.gold. To fit it on the labels, use preset=learned.")
    inference = infer(method, table, coherence)
    decision = _decision(method, inference, training)
    if table.is_list.any():
        if any(c == ListBound() for c in method.constraints):
            notes.append("No list-valued slot has training labels: each is bounded by its mean list length.")
        if isinstance(method.decision, Top) and not decision.by_slot:
            notes.append("No list-valued slot has training labels: list values are accepted above 0.5.")
    return replace(method, decision=decision), inference, notes


def _teaching(table: Table, training: Training | None) -> Table:
    """The claims that sources are estimated from: the training claims, if they have any of these sources."""
    return training.table if training and training.table.sources.is_in(table.sources.implode()).any() else table


def _weights(method: Method, table: Table, coherence: Coherence, training: Training | None, notes: list[str]) -> Fixed:
    if isinstance(method.weights, Fixed):
        return method.weights
    if isinstance(method.weights, Uniform):
        return EVEN
    if training:
        tallies = feedback.tally(training.table, training.label)
        if tallies["source"].is_in(table.sources.implode()).any():
            return feedback.fit(method.weights, tallies)
    notes.append("The sources have no feedback, so their weights are bootstrapped from the unweighted result.")
    surrogate = infer(replace(method, weights=EVEN), table, coherence).decide(Threshold(single=None)).holds
    return feedback.fit(method.weights, feedback.tally(table, surrogate.astype(float)))


def _lenient(method: Method) -> Method:
    """Training claims may come from other sources, which a user's weights need not name."""
    assert isinstance(method.weights, Fixed)
    return replace(method, weights=replace(method.weights, default=1.0)) if method.weights.default is None else method


def _learn(method: Method, training: Training) -> Learned:
    from sfvjax.evidence.learned import learn  # Imports optax, which nothing else needs.

    assert isinstance(method.evidence, Learned)
    assert isinstance(method.weights, Fixed)
    labelled = np.bincount(training.table.slot, ~np.isnan(training.label)) > 0
    table = training.table.select(labelled).sample(pool.MAX_CLAIMS)
    bounds = [c for c in method.constraints if not getattr(c, "needs_spellings", True)]
    weight = feedback.claim_weights(method.weights, table)
    return learn(method.evidence, table, training.gold, weight, gather(bounds, table).bound)


def _decision(method: Method, inference: Inference, training: Training | None) -> Threshold:
    candidates = inference.table.candidates.with_columns(probability=inference.x, eligible=inference.eligible)
    if training is None:
        return method.decision.fit(candidates, candidates.clear().with_columns(label=pl.lit(None, pl.Float64)))
    if training.table is not inference.table:
        inference = infer(_lenient(method), training.table, gather(method.constraints, training.table))
    return method.decision.fit(candidates, training.labelled(probability=inference.x))
