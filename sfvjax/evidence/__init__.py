"""Evidence: how claims become the terms of the objective."""

from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled import Learned, Pooled, PooledModel
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.protocol import (
    ByClaim,
    Evidence,
    EvidenceModel,
    LabelledClaims,
    RefittableEvidence,
    SupervisedEvidence,
    Terms,
    WeightedClaims,
)
from sfvjax.factors.recalibration import Recalibration

__all__ = [
    "ByClaim",
    "ClaimTable",
    "Evidence",
    "EvidenceModel",
    "LabelledClaims",
    "Learned",
    "Pooled",
    "PooledModel",
    "Priors",
    "Recalibration",
    "RefittableEvidence",
    "SupervisedEvidence",
    "Terms",
    "WeightedClaims",
]
