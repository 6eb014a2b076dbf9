"""Turn a table's claims into the terms of the objective."""

import numpy as np
import polars as pl

from sfvjax.data.table import Table
from sfvjax.evidence.pooled import correction, pool
from sfvjax.evidence.pooled.model import ByClaim, Pooled
from sfvjax.evidence.protocol import Terms


def weigh(evidence: ByClaim | Pooled, table: Table, weight: np.ndarray, nesting: pl.DataFrame) -> Terms:
    """`evidence` is fitted, and `weight` is float[claims]."""
    if isinstance(evidence, ByClaim):
        trust = weight[table.claim] * table.rows["confidence"].to_numpy()
        return Terms(table.confidence, weight, table.candidate, weight, trust)
    assert evidence.fitted is not None
    pooled = pool.apply(evidence.fitted, table, weight)
    probability, trust = pooled.probability, pooled.trust
    if "learned" in evidence.fitted:
        probability, trust = correction.corrected(pooled, evidence.fitted["learned"])
    target = pool.nested(pooled, probability, nesting)
    return Terms(target, pooled.firmness, np.arange(len(target)), pooled.odds, trust)
