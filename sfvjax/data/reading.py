"""The settings of a reader that change what the claims say. A model reads new claims with its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MOST_KNOTS = 1001  # Between so many, a percentile is off by at most 0.001.


@dataclass(frozen=True)
class Percentiles:
    """A source's distribution of scores, as a piecewise linear function from a score to its percentile."""

    scores: tuple[float, ...]
    percentiles: tuple[float, ...]

    def __post_init__(self) -> None:
        is_rising = len(self.scores) == len(self.percentiles) > 0 and (np.diff(self.scores) > 0).all()
        if not is_rising or not all(0 <= percentile <= 1 for percentile in self.percentiles):
            raise ValueError("Percentiles need rising scores, each with a number from 0 to 1")

    @classmethod
    def of(cls, scores: np.ndarray) -> "Percentiles":
        """A score's percentile is its rank over the number of scores. Equal scores share the mean of their ranks."""
        distinct, counts = np.unique(scores, return_counts=True)
        percentiles = (np.cumsum(counts) - (counts - 1) / 2) / len(scores)
        knots = np.arange(len(distinct))
        if len(knots) > MOST_KNOTS:
            above = np.searchsorted(percentiles, np.linspace(0, 1, MOST_KNOTS))
            # A score that many claims share makes a step, which needs a knot on both of its sides.
            knots = np.intersect1d(knots, [above - 1, above])
        return cls(tuple(distinct[knots].tolist()), tuple(percentiles[knots].tolist()))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.percentiles)


@dataclass(frozen=True)
class Reading:
    """How claims were read. Where a table keeps its columns is not part of it, since that may differ between inputs.

    Attributes:
        no_answer: The values that are no claim, as text.
        percentiles: For each source whose scores are replaced by those.
        keys, schema: For records. The schema is the whole JSON document.
        nested, exhaustive: For spans. The second is as it was given or judged.
    """

    no_answer: frozenset[str] = frozenset()
    percentiles: Mapping[str, Percentiles] = field(default_factory=dict, hash=False)
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    schema: Any = field(default=None, hash=False)
    nested: bool = False
    exhaustive: bool | None = None

    def updated(self, given: "Reading") -> "Reading":
        """These settings, with the given ones added to them or in their place."""
        return Reading(
            no_answer=self.no_answer | given.no_answer,
            percentiles={**self.percentiles, **given.percentiles},
            keys={**self.keys, **given.keys},
            schema=self.schema if given.schema is None else given.schema,
            nested=self.nested or given.nested,
            exhaustive=self.exhaustive if given.exhaustive is None else given.exhaustive,
        )


PLAIN = Reading()
