"""The paper's evidence."""

from dataclasses import dataclass

from sfvjax.evidence.protocol import Terms, WeightedClaims


@dataclass(frozen=True)
class ByClaim:
    """Each claim is a term of its own, so without constraints a candidate gets its claims' weighted mean confidence.

    >>> import polars as pl, sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "value": "London", "confidence": [0.5, 1.0]})
    >>> sfvjax.aggregate(claims, evidence=ByClaim()).values["probability"].to_list()
    [0.75]
    """

    def __call__(self, claims: WeightedClaims) -> Terms:
        return Terms(target=claims.table.confidence, weight=claims.weight, candidate=claims.table.candidate)
