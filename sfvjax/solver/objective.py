"""The objective as a function of each candidate's probability, and its derivatives."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from sfvjax.losses import Loss
from sfvjax.solver.arrays import Array, moments, segment_sum, segment_sums


@dataclass(frozen=True, eq=False)
class Objective:
    """`f_i(x) = sum over the claims j of candidate i of weight_j * loss(x, confidence_j)`, plus a ridge.

    The ridge is a vanishing multiple of `total_i * (x - mean_i)^2`. Where the loss has a whole interval of
    minimisers, it selects the one nearest to the weighted means.

    Attributes:
        confidence, weight, candidate: [claims].
        mean, total: float[candidates].
        unit: The size of the loss's slope, which keeps tolerances independent of how the loss is scaled.
    """

    loss: Loss
    confidence: Array
    weight: Array
    candidate: Array
    mean: Array
    total: Array
    unit: Array

    @classmethod
    def of(cls, loss: Loss, confidence: Array, weight: Array, candidate: Array, count: int) -> "Objective":
        confidence, weight = jnp.asarray(confidence), jnp.asarray(weight)
        probe = jnp.array([0.25, 0.75], confidence.dtype)
        unit = abs(_derivative(loss, probe, probe[::-1])).max()
        mean, total = moments(confidence, weight, candidate, count)
        return cls(loss, confidence, weight, candidate, mean, total, jnp.where(unit > 0, unit, 1))

    @property
    def ridge(self) -> jax.Array:
        return (1e-9 if self.mean.dtype == jnp.float64 else 1e-5) * self.unit * self.total

    def value(self, x: jax.Array) -> jax.Array:
        """`f(x)` without the ridge, float[candidates]."""
        losses = self.loss(_interior(x)[self.candidate], self.confidence)
        return segment_sum(self.weight * losses, self.candidate, len(x))

    def slope(self, x: jax.Array) -> jax.Array:
        """`f'(x)`, float[candidates]."""
        slopes = _derivative(self.loss, _interior(x)[self.candidate], self.confidence)
        return segment_sum(self.weight * slopes, self.candidate, len(x)) + self.ridge * (x - self.mean)

    def slope_and_curvature(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """`f'(x)` and `f''(x)`. A claim at which the second is undefined adds nothing to it."""
        at = _interior(x)[self.candidate]
        terms = jax.jvp(lambda x: _derivative(self.loss, x, self.confidence), (at,), (jnp.ones_like(at),))
        slopes, bends = self.weight * terms[0], self.weight * jnp.where(jnp.isfinite(terms[1]), terms[1], 0)
        slope, curvature = segment_sums(slopes, bends, self.candidate, len(x))
        return slope + self.ridge * (x - self.mean), curvature + self.ridge

    def poles(self) -> tuple[jax.Array, jax.Array]:
        """Whether the slope is all but infinite at 0, and at 1."""
        steep = 1e4 * self.unit * self.total
        return -self.slope(jnp.zeros_like(steep)) > steep, self.slope(jnp.ones_like(steep)) > steep

    def is_stationary(self, x: jax.Array, lam: jax.Array, slope: jax.Array, curvature: jax.Array) -> jax.Array:
        """Whether `f'(x) + lam` is zero as nearly as rounding allows."""
        scale = lam + self.unit * self.total + curvature * jnp.minimum(x, 1 - x)
        return abs(slope + lam) <= 16 * jnp.finfo(x.dtype).eps * scale


def stop_short(x: jax.Array, before: jax.Array, poles: tuple[jax.Array, jax.Array]) -> jax.Array:
    """Keep a step in [0, 1], and short of a pole, which Newton's method would be slow to leave."""
    return jnp.clip(x, jnp.where(poles[0], before / 8, 0), jnp.where(poles[1], (7 + before) / 8, 1))


def _derivative(loss: Loss, x: jax.Array, confidence: jax.Array) -> jax.Array:
    return jax.jvp(lambda x: loss(x, confidence), (x,), (jnp.ones_like(x),))[1].astype(x.dtype)


def _interior(x: jax.Array) -> jax.Array:
    """Keep clear of the poles that a loss may have at 0 and 1."""
    info = jnp.finfo(x.dtype)
    return jnp.clip(x, info.eps**2, 1 - info.epsneg)
