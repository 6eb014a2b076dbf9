"""The objective as a function of each candidate's probability, and its derivatives."""

from dataclasses import dataclass

import numpy as np

from sfvjax.solver.arrays import Array, moments, namespace, segment_sum
from sfvjax.solver.staged import StagedLoss
from sfvjax.solver.tracing import segment_sums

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

    loss: StagedLoss
    confidence: Array
    weight: Array
    candidate: Array
    mean: Array
    total: Array
    scale: Array

    @classmethod
    def of(cls, loss: StagedLoss, confidence: Array, weight: Array, candidate: Array, count: int) -> "Objective":
        """The objective of `count` candidates. It computes in NumPy if the confidences are on the host."""
        xp = namespace(confidence)
        quartiles = xp.array([0.25, 0.75], confidence.dtype)
        scale = abs(loss.slope(quartiles, quartiles[::-1])).max()
        mean, total = moments(confidence, weight, candidate, count)
        return cls(loss, confidence, weight, candidate, mean, total, xp.where(scale > 0, scale, 1))

    @property
    def ridge(self) -> Array:
        """float[candidates]: the ridge's curvature."""
        strength = _RIDGE_FLOAT64 if self.mean.dtype == np.float64 else _RIDGE_FLOAT32
        return strength * self.scale * self.total

    def value(self, x: Array) -> Array:
        """`f(x)` without the ridge, float[candidates]."""
        losses = self.loss.value(_interior(x)[self.candidate], self.confidence)
        return segment_sum(self.weight * losses, self.candidate, len(x))

    def slope(self, x: Array) -> Array:
        """`f'(x)`, float[candidates]."""
        slopes = self.loss.slope(_interior(x)[self.candidate], self.confidence)
        return segment_sum(self.weight * slopes, self.candidate, len(x)) + self.ridge * (x - self.mean)

    def slope_and_curvature(self, x: Array) -> tuple[Array, Array]:
        """`f'(x)` and `f''(x)`."""
        first, second = self.loss.derivatives(_interior(x)[self.candidate], self.confidence)
        slope, curvature = segment_sums(self.weight * first, self.weight * second, self.candidate, len(x))
        return slope + self.ridge * (x - self.mean), curvature + self.ridge

    def poles(self) -> tuple[Array, Array]:
        """bool[candidates], twice: whether the slope is all but infinite at 0, and at 1."""
        steep, zeros = _POLE_SLOPE * self.scale * self.total, namespace(self.total).zeros_like(self.total)
        return -self.slope(zeros) > steep, self.slope(zeros + 1) > steep

    def is_stationary(self, x: Array, lam: Array, slope: Array, curvature: Array) -> Array:
        """Whether `f'(x) + lam` is zero as nearly as rounding allows."""
        magnitude = lam + self.scale * self.total + curvature * namespace(x).minimum(x, 1 - x)
        return abs(slope + lam) <= ROUNDING_UNITS * np.finfo(x.dtype).eps * magnitude

    def stationarity_error(self, x: Array, multiplier: Array, tolerance: Array) -> Array:
        """By how much `f'(x - tolerance) + multiplier <= 0 <= f'(x + tolerance) + multiplier` fails inside the box.

        The error is float[candidates], relative to the size of the terms, and infinite where the slope is NaN.
        Looking to both sides of `x` makes the condition valid at a kink.
        """
        xp = namespace(x)
        below, above = self.slope(x - tolerance) + multiplier, self.slope(x + tolerance) + multiplier
        error = xp.maximum(xp.where(x > tolerance, below, 0), xp.where(x < 1 - tolerance, -above, 0)).clip(0)
        error = xp.where(xp.isnan(below + above), np.inf, error)
        has_weight = self.total > 0
        return xp.where(has_weight, error, 0) / xp.where(has_weight, self.scale * self.total + abs(multiplier), 1)


def step_range(x: Array, poles: tuple[Array, Array]) -> tuple[Array, Array]:
    """Where a step from `x` may end: in [0, 1], and short of a pole, which Newton's method is slow to leave."""
    xp, (pole_at_zero, pole_at_one) = namespace(x), poles
    lowest = xp.where(pole_at_zero, x / _POLE_APPROACH, 0)
    highest = xp.where(pole_at_one, (_POLE_APPROACH - 1 + x) / _POLE_APPROACH, 1)
    return lowest, highest


def _interior(x: Array) -> Array:
    """Keep clear of the poles that a loss may have at 0 and 1."""
    info = np.finfo(x.dtype)
    return x.clip(info.eps**2, 1 - info.epsneg)
