"""Pooled evidence as a part of a method: its settings, and the model that fitting gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError
from sfvjax.evidence.pooled import calibration, confusion, correction, pool, redundancy, reliability
from sfvjax.evidence.pooled.estimates import FORMAT_1_CONSTANTS, Estimates
from sfvjax.evidence.pooled.witness import testimony
from sfvjax.evidence.protocol import Terms, WeightedClaims


@dataclass(frozen=True)
class Pooled:
    """A candidate's evidence is added up in log-odds, and becomes one term. No labels are used.

    Attributes:
        reliability: Estimate how much each source's word is worth. If not, all are alike.
        calibration: Use each confidence's rank among its source's. If not, only a source's order within a slot counts.
        silence: Count it against a candidate when a source could have claimed it and did not.
        redundancy: Find near-copies, and let them count as one source. A `group` column holds either way.
        label_bias: Where a slot has a small closed set of labels, estimate each source's confusions.
        fitted: The `PooledModel.fitted` of an earlier fit, to use instead of fitting again.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> result = sfvjax.aggregate(simulate()[0], preset="auto", evidence=Pooled(calibration=False))
    >>> result.sources.select("source", "family").rows()[:2]
    [('team01_1', 'team01_1'), ('team01_2', 'team01_1')]
    """

    reliability: bool = True
    calibration: bool = True
    silence: bool = True
    redundancy: bool = True
    label_bias: bool = True
    fitted: Mapping[str, Any] | None = field(default=None, repr=False)

    def fit(self, table: ClaimTable) -> "PooledModel":
        if self.fitted is not None:
            return self.restore()
        constants = FORMAT_1_CONSTANTS
        family, copies = redundancy.families(table, self.redundancy)
        curves = calibration.fit(table) if self.calibration else None
        claims = testimony(table, family, pool.family_share(family), curves, constants)
        rates = reliability.fit(claims, self.reliability, self.silence)
        estimates = Estimates(
            sources=table.sources.to_list(),
            family=family.tolist(),
            copies=copies.tolist(),
            curves=curves,
            support=rates.support.tolist(),
            slope=rates.slope.tolist(),
            silence=rates.silence.tolist(),
            precision=rates.precision.tolist(),
            base=rates.base,
            closed=confusion.fit(claims, pool.family_share(copies)) if self.label_bias and self.reliability else {},
            constants=constants,
        )
        return PooledModel(self, estimates)

    def restore(self) -> "PooledModel":
        """The model whose estimates are in `fitted`."""
        if self.fitted is None:
            raise InputError("The evidence has no fitted estimates.")
        return PooledModel(replace(self, fitted=None), Estimates.from_dict(self.fitted))


@dataclass(frozen=True)
class PooledModel:
    """`Pooled` or `Learned` evidence, fitted.

    Attributes:
        settings: What was fitted.
        estimates: What is known of the sources.
    """

    settings: Pooled
    estimates: Estimates = field(repr=False)

    @property
    def fitted(self) -> dict[str, Any]:
        """The estimates as plain lists and dicts."""
        return self.estimates.to_dict()

    def __call__(self, claims: WeightedClaims) -> Terms:
        pooled = pool.apply(self.estimates, claims.table, claims.weight)
        probability, trust = pooled.probability, pooled.trust
        if self.estimates.learned is not None:
            probability, trust = correction.corrected(pooled, self.estimates.learned)
        return Terms(
            target=pool.nested(pooled, probability, claims.nesting),
            weight=pooled.firmness,
            candidate=np.arange(len(probability)),
            contribution=pooled.odds,
            trust=trust,
            sources=self._source_columns(pooled.known),
        )

    def _source_columns(self, known: np.ndarray) -> pl.DataFrame:
        """`known` is each source's place in the estimates, or -1, which finds the nulls at the end."""
        estimates = self.estimates
        family = [estimates.sources[first] for first in estimates.family]
        columns: dict[str, list[Any]] = {
            "precision": estimates.precision,
            "support": estimates.support,
            "family": family,
        }
        return pl.DataFrame({name: pl.Series([*column, None]).gather(known) for name, column in columns.items()})
