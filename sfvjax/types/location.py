"""Estimate a quantity from near numbers, and how precise each source is.

The estimate minimises the project's objective on a variable that is free of [0, 1]:

    sum over the claims of  weight * loss(sqrt(precision) * (estimate - number) / spread)

The loss is Huber's, and the spread is that of the group's own numbers, or the noise of their slot type if that is more.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sfvjax._util.segments import maxima, medians, ranks, sums
from sfvjax.types.tolerance import MAD_TO_DEVIATION, TOLERANCE_IN_NOISES

_PRECISION_ROUNDS = 10
_PRIOR_CLAIMS = 10  # A source's variance is shrunk toward the pool's as firmly as this many claims could show.
_CORRELATION = 0.25  # That assumed of two sources' errors, which their agreement cannot reveal.


@dataclass(frozen=True, eq=False)
class Measurements:
    """Groups of numbers, each of which measures one quantity.

    Attributes:
        number, weight: float[claims]. The weights are positive.
        group: int[claims], with no gaps.
        noise: float[claims], the positive standard deviation of a typical source in the claim's slot type.
    """

    number: np.ndarray
    weight: np.ndarray
    group: np.ndarray
    noise: np.ndarray

    def estimate(self, precision: np.ndarray) -> np.ndarray:
        """float[groups], given a float[claims] precision that is 1 for a typical source."""
        from sfvjax.types.huber import locations  # Only numbers pay for importing JAX.

        standardised = (self.number - self._centre[self.group]) / self._spread[self.group]
        return self._centre + self._spread * locations(standardised, self.weight, precision, self.group)

    def standard_error(self, precision: np.ndarray) -> np.ndarray:
        """float[groups]: `spread * sqrt((r + (1 - r) / n) / mean precision)`, for `n` claims that correlate by `r`."""
        total = sums(self.weight, self.group)
        effective_claims = total**2 / sums(self.weight**2, self.group)
        mean_precision = sums(self.weight * precision, self.group) / total
        return self._spread * np.sqrt((_CORRELATION + (1 - _CORRELATION) / effective_claims) / mean_precision)

    def fit_precision(self, source: np.ndarray) -> np.ndarray:
        """float[sources]: the pool's variance over each source's, by expectation maximisation.

        A squared residual understates the error by the variance of the estimate, which the claim drew toward itself.
        Equal numbers share one weight here, or a source and its copy would pass for two precise ones.
        """
        equal = ranks(self.group * len(self.group) + np.unique(self.number, return_inverse=True)[1])
        share = 1 / np.bincount(equal)[equal]
        distinct = replace(self, weight=self.weight * share)
        is_compared = np.bincount(self.group)[self.group] > 1
        answers = sums(is_compared, source)
        variance, pool = np.ones(len(answers)), 1.0
        for _ in range(_PRECISION_ROUNDS if is_compared.any() else 0):
            residual = (self.number - distinct.estimate(pool / variance[source])[self.group]) / self.noise
            estimate_variance = 1 / sums(share / variance[source], self.group)[self.group]
            squared_error = is_compared * (np.minimum(abs(residual), TOLERANCE_IN_NOISES) ** 2 + estimate_variance)
            pool = squared_error.sum() / answers.sum()
            variance = (sums(squared_error, source) + _PRIOR_CLAIMS * pool) / (answers + _PRIOR_CLAIMS)
        return pool / variance

    @cached_property
    def _centre(self) -> np.ndarray:
        return medians(self.number, self.group)

    @cached_property
    def _spread(self) -> np.ndarray:
        own = MAD_TO_DEVIATION * medians(abs(self.number - self._centre[self.group]), self.group)
        return np.maximum(own, maxima(self.noise, self.group))
