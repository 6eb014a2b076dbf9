"""The objective as a function of each candidate's probability, and its derivatives."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from sfvjax.losses import Loss
from sfvjax.solver.arrays import Array, moments, segment_sum, segment_sums

ROUNDING_UNITS = 16  # A residual within this many machine epsilons of its terms' size counts as zero.
TRUST_RADIUS = 0.2  # Where the loss is flat, Newton's method adds curvature so that x moves about this far.

# The ridge must be large enough to survive rounding, and moves a solution by about its own size.
_RIDGE_FLOAT64, _RIDGE_FLOAT32 = 1e-9, 1e-5
_POLE_SLOPE = 1e4  # A slope this many times the usual one, at 0 or at 1, is taken for a pole.
_POLE_APPROACH = 8  # One step may divide the distance to a pole by at most this.


@dataclass(frozen=True, eq=False)
class Objective:
    """`f_i(x) = sum over the claims j of candidate i of weight_j * loss(x, confidence_j)`, plus a ridge.

    The ridge is a vanishing multiple of `total_i * (x - mean_i)^2`. Where the loss has a whole interval of
    minimisers, it selects the one nearest to the weighted means.

    Attributes:
        confidence, weight, candidate: [claims].
        mean, total: float[candidates], the weighted mean confidence and the total weight.
        scale: The usual size of the loss's slope, which keeps tolerances independent of how the loss is scaled.
    """

    loss: Loss
    confidence: Array
    weight: Array
    candidate: Array
    mean: Array
    total: Array
    scale: Array

    @classmethod
    def of(cls, loss: Loss, confidence: Array, weight: Array, candidate: Array, count: int) -> "Objective":
        """The objective of `count` candidates."""
        confidence, weight = jnp.asarray(confidence), jnp.asarray(weight)
        quartiles = jnp.array([0.25, 0.75], confidence.dtype)
        scale = abs(_derivative(loss, quartiles, quartiles[::-1])).max()
        mean, total = moments(confidence, weight, candidate, count)
        return cls(loss, confidence, weight, candidate, mean, total, jnp.where(scale > 0, scale, 1))

    @property
    def ridge(self) -> jax.Array:
        """float[candidates]: the ridge's curvature."""
        strength = _RIDGE_FLOAT64 if self.mean.dtype == jnp.float64 else _RIDGE_FLOAT32
        return strength * self.scale * self.total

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
        claim_x = _interior(x)[self.candidate]
        first, second = jax.jvp(
            lambda x: _derivative(self.loss, x, self.confidence), (claim_x,), (jnp.ones_like(claim_x),)
        )
        second = jnp.where(jnp.isfinite(second), second, 0)
        slope, curvature = segment_sums(self.weight * first, self.weight * second, self.candidate, len(x))
        return slope + self.ridge * (x - self.mean), curvature + self.ridge

    def poles(self) -> tuple[jax.Array, jax.Array]:
        """bool[candidates], twice: whether the slope is all but infinite at 0, and at 1."""
        steep = _POLE_SLOPE * self.scale * self.total
        return -self.slope(jnp.zeros_like(steep)) > steep, self.slope(jnp.ones_like(steep)) > steep

    def is_stationary(self, x: jax.Array, lam: jax.Array, slope: jax.Array, curvature: jax.Array) -> jax.Array:
        """Whether `f'(x) + lam` is zero as nearly as rounding allows."""
        magnitude = lam + self.scale * self.total + curvature * jnp.minimum(x, 1 - x)
        return abs(slope + lam) <= ROUNDING_UNITS * jnp.finfo(x.dtype).eps * magnitude


def clip_step(x: jax.Array, before: jax.Array, poles: tuple[jax.Array, jax.Array]) -> jax.Array:
    """Keep a step from `before` to `x` in [0, 1], and short of a pole, which Newton's method is slow to leave."""
    pole_at_zero, pole_at_one = poles
    lowest = jnp.where(pole_at_zero, before / _POLE_APPROACH, 0)
    highest = jnp.where(pole_at_one, (_POLE_APPROACH - 1 + before) / _POLE_APPROACH, 1)
    return jnp.clip(x, lowest, highest)


def _derivative(loss: Loss, x: jax.Array, confidence: jax.Array) -> jax.Array:
    _, derivative = jax.jvp(lambda x: loss(x, confidence), (x,), (jnp.ones_like(x),))
    return derivative.astype(x.dtype)


def _interior(x: jax.Array) -> jax.Array:
    """Keep clear of the poles that a loss may have at 0 and 1."""
    info = jnp.finfo(x.dtype)
    return jnp.clip(x, info.eps**2, 1 - info.epsneg)
