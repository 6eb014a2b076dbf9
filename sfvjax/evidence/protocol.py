"""What an evidence model is given, and what it hands to the solver."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax.data.claims import Gold
from sfvjax.data.nesting import Nesting
from sfvjax.data.table import ClaimTable
from sfvjax.losses import Loss


@dataclass(frozen=True, eq=False)
class WeightedClaims:
    """What an evidence model is applied to.

    Attributes:
        table: The claims.
        weight: float[claims], from the method's source weights.
        nesting: The values of single-valued slots that lie within each other. It is empty without a hierarchy.
    """

    table: ClaimTable
    weight: np.ndarray
    nesting: Nesting


@dataclass(frozen=True, eq=False)
class LabelledClaims:
    """What supervised evidence is trained on: the slots that have labels.

    Attributes:
        table: Their claims.
        weight: float[claims], from the method's source weights.
        label: float[candidates], 1 for a true one and 0 for a false one.
        bound: float[slots], the constraints' bound on each slot's sum where no values nest, or `inf`.
        gold: The true values that the labels come from, which for KBP have their provenance.
        loss: The method's loss.
        context: The labelled slots among the others of their table, or among a sample of those.
    """

    table: ClaimTable
    weight: np.ndarray
    label: np.ndarray
    bound: np.ndarray
    gold: Gold
    loss: Loss
    context: ClaimTable


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of the objective, `sum of weight * loss(x[candidate], target)`, and what explains them.

    Attributes:
        target: float[terms], from 0 to 1.
        weight: float[terms], not negative.
        candidate: int[terms]. A candidate with no term gets the probability 0.
        contribution: float[claims], how much each claim counted, as explanations show it. Default: its weight.
        trust: float[rows]. A value takes its provenance from its most trusted row. Default: weight times confidence.
        sources: Further columns for `Result.sources`, with a row for each of the table's sources.
        base_rate: float[candidates], how common the value is as its slot type's truth, or NaN. Explanations show it.
    """

    target: np.ndarray
    weight: np.ndarray
    candidate: np.ndarray
    contribution: np.ndarray | None = None
    trust: np.ndarray | None = None
    sources: pl.DataFrame | None = None
    base_rate: np.ndarray | None = None


class EvidenceModel(Protocol):
    """A function from claims to terms, with nothing left to fit. It has no `fit` method.

    What it makes of an entity must depend only on that entity's claims, so that it gets the same answer alone, in a
    batch and on a cluster.

    Attributes:
        sources: Optional: the names of those that it has seen. A run that applies it to another says so in a note.
    """

    def __call__(self, claims: WeightedClaims, /) -> Terms: ...


@runtime_checkable
class Evidence(Protocol):
    """Evidence that first estimates something about the sources, without labels."""

    def fit(self, table: ClaimTable, /) -> EvidenceModel:
        """Fit on all the claims or, beyond about a million, on a sample of the entities."""


@runtime_checkable
class RefittableEvidence(EvidenceModel, Protocol):
    """An evidence model that a later fit can start from."""

    def as_prior(self) -> Evidence:
        """Evidence whose fit adds new claims, and any labels, to what this model knows."""


@runtime_checkable
class SupervisedEvidence(Evidence, Protocol):
    """Evidence that goes on to learn from training labels, if there are any."""

    @property
    def needs_labels(self) -> bool:
        """Whether a run without labels is an error."""

    def train(self, model: EvidenceModel, labelled: LabelledClaims, /) -> EvidenceModel:
        """Improve the model that `fit` returned."""
