"""Evidence: how claims become the terms of the objective."""

from sfvjax.data.table import ClaimTable
from sfvjax.evidence.by_claim import ByClaim
from sfvjax.evidence.learned import Learned
from sfvjax.evidence.pooled.model import Pooled, PooledModel
from sfvjax.evidence.pooled.priors import Priors, Recalibration
from sfvjax.evidence.protocol import (
    Evidence,
    EvidenceModel,
    LabelledClaims,
    RefittableEvidence,
    SupervisedEvidence,
    Terms,
    WeightedClaims,
)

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
