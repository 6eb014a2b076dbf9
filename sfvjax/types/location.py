"""Estimate a quantity from near numbers, and how precise each source is.

The estimate minimises the project's objective on a variable that is free of [0, 1]:

    sum over the claims of  weight * loss(sqrt(precision) * (estimate - number) / spread)

The loss is Huber's, and the spread is that of the group's own numbers, or the noise of their slot type if that is more.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax._util.segments import maxima, medians, ranks, sums
from sfvjax.losses import Huber
from sfvjax.types.tolerance import MAD_TO_DEVIATION, TOLERANCE_IN_NOISES

_LOSS = Huber(delta=2.0)  # In standard deviations. It keeps 99% of the mean's efficiency under Gaussian noise.
_STEPS = 30
_LEAST_SIZE = 1024  # Arrays are padded to a power of 4 from here on, which keeps the compiled shapes few.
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
        standardised = (self.number - self._centre[self.group]) / self._spread[self.group]
        size = _LEAST_SIZE
        while size < len(standardised):
            size *= 4
        arrays = (standardised, self.weight, np.sqrt(precision), self.group)
        with jax.enable_x64():
            offset = np.asarray(_minimise(*(np.pad(array, (0, size - len(array))) for array in arrays)))
        return self._centre + self._spread * offset[: len(self._centre)]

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


@jax.jit
def _minimise(number: jax.Array, weight: jax.Array, root_precision: jax.Array, group: jax.Array) -> jax.Array:
    """Iteratively reweighted least squares, in which a claim counts by the loss's slope over its residual."""
    slope = jax.vmap(jax.grad(_LOSS), (0, None))
    curvature = jax.grad(jax.grad(_LOSS))(0.0, 0.0)

    def step(_: int, estimate: jax.Array) -> jax.Array:
        residual = root_precision * (estimate[group] - number)
        counts = weight * root_precision**2 * jnp.where(residual == 0, curvature, slope(residual, 0.0) / residual)
        total = jax.ops.segment_sum(counts, group, len(number))
        return jax.ops.segment_sum(counts * number, group, len(number)) / jnp.where(total > 0, total, 1)

    return jax.lax.fori_loop(0, _STEPS, step, jnp.zeros_like(number))
