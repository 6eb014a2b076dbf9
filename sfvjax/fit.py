"""Fit the parts of a method, in the order in which they depend on each other."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sfvjax.constraints import ListBound
from sfvjax.constraints.gather import Coherence, gather
from sfvjax.decide import Threshold, Top
from sfvjax.errors import InputError
from sfvjax.evidence import feedback
from sfvjax.infer import infer
from sfvjax.method import Method
from sfvjax.values.table import Table
from sfvjax.weights import Fixed, Uniform

EVEN = Fixed(default=1.0)


@dataclass(frozen=True, eq=False)
class Training:
    """Labelled claims. `label` is float[candidates]: 1, 0, or NaN where there is no label."""

    table: Table
    label: np.ndarray

    def __post_init__(self) -> None:
        if np.isnan(self.label).all():
            raise InputError(
                "train.gold covers none of the claimed slots. Check that its entities and slots are spelt as "
                "in the claims, or name the claims that it belongs to with train.path."
            )

    def labelled(self, **columns: np.ndarray) -> pl.DataFrame:
        """The candidates that have a label, with it and with further float[candidates] columns."""
        return self.table.candidates.with_columns(label=self.label, **columns).filter(~np.isnan(self.label))


def fit(method: Method, table: Table, training: Training | None) -> tuple[Method, Coherence, list[str]]:
    """The method with nothing left to fit, what it requires of the table, and notes on its fallbacks."""
    notes: list[str] = []
    if training:
        labelled = training.labelled()
        fitted = (c.fit(labelled) if hasattr(c, "fit") else c for c in method.constraints)
        method = replace(method, constraints=tuple(fitted))
    coherence = gather(method.constraints, table)
    method = replace(method, weights=_weights(method, table, coherence, training, notes))
    decision = _decision(method, training, coherence if training and training.table is table else None)
    if table.is_list.any():
        if any(c == ListBound() for c in method.constraints):
            notes.append("No list-valued slot has training labels: each is bounded by its mean list length.")
        if isinstance(method.decision, Top) and not decision.by_slot:
            notes.append("No list-valued slot has training labels: list values are accepted above 0.5.")
    return replace(method, decision=decision), coherence, notes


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


def _decision(method: Method, training: Training | None, coherence: Coherence | None) -> Threshold:
    if training is None:
        schema = {"type": pl.String, "is_list": pl.Boolean, "probability": pl.Float64, "label": pl.Float64}
        return method.decision.fit(pl.DataFrame(schema=schema))
    assert isinstance(method.weights, Fixed)
    weights = method.weights if method.weights.default is not None else replace(method.weights, default=1.0)
    return method.decision.fit(
        training.labelled(
            probability=infer(
                replace(method, weights=weights),
                training.table,
                coherence or gather(method.constraints, training.table),
            ).x
        )
    )
