"""Ask a model's evidence about a table, and fill in what it leaves to defaults."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sfvjax._util.parts import name_of
from sfvjax.data.nesting import Nesting
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.evidence import Terms, WeightedClaims
from sfvjax.fusion.corrections import Corrections
from sfvjax.method import Model
from sfvjax.types.order import with_order
from sfvjax.weights.fixed import claim_weights


@dataclass(frozen=True, eq=False)
class Weighing:
    """The fields of `Terms`, in float64 since decisions need that.

    Attributes:
        source_weight: float[claims], from the model's source weights.
    """

    target: np.ndarray
    weight: np.ndarray
    candidate: np.ndarray
    contribution: np.ndarray
    trust: np.ndarray
    sources: pl.DataFrame | None
    base_rate: np.ndarray | None
    source_weight: np.ndarray

    def among(self, corrections: Corrections) -> "Weighing":
        """From the table of what the sources say to the one with the corrections, whose own rows weigh nothing."""
        is_claim, is_claimed = ~corrections.is_own, corrections.is_claimed
        return replace(
            self,
            candidate=np.flatnonzero(is_claimed)[self.candidate],
            contribution=_spread(self.contribution, is_claim, 0),
            trust=_spread(self.trust, is_claim[corrections.table.claim], -np.inf),
            base_rate=None if self.base_rate is None else _spread(self.base_rate, is_claimed, np.nan),
            source_weight=_spread(self.source_weight, is_claim, 0),
        )


def weigh(model: Model, table: ClaimTable, nesting: Nesting) -> Weighing:
    weight = claim_weights(model.weights, table)
    # No evidence model need cope with a request that has no claims.
    terms = model.evidence(WeightedClaims(table, weight, nesting)) if len(weight) else Terms(weight, weight, table.slot)
    if not isinstance(terms, Terms):
        raise SettingError(f"The evidence {name_of(model.evidence)} must return Terms, not {type(terms).__name__}.")
    terms = replace(terms, target=np.asarray(terms.target, float), weight=np.asarray(terms.weight, float))
    if "rank" in table.rows.columns:
        terms = with_order(terms, table, weight)
    return Weighing(
        target=terms.target,
        weight=terms.weight,
        candidate=np.asarray(terms.candidate),
        contribution=weight if terms.contribution is None else np.asarray(terms.contribution, float),
        trust=weight[table.claim] * table.rows["confidence"].to_numpy() if terms.trust is None else terms.trust,
        sources=terms.sources,
        base_rate=terms.base_rate,
        source_weight=weight,
    )


def _spread(values: np.ndarray, places: np.ndarray, elsewhere: float) -> np.ndarray:
    """The values in the places of a boolean mask."""
    spread = np.full(len(places), elsewhere, float)
    spread[places] = values
    return spread
