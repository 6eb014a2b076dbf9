"""Weighted projection onto a polytope, by ascent on the dual.

    minimise  sum (x - mean)^2 / (2 * variance)  over  x in [0, 1],  G x <= limit

`variance` is the inverse of each column's weight. With multipliers `y >= 0`, the minimiser is `clip(z, 0, 1)` for
`z = mean - variance * G'y`, and the dual's gradient is the excess `G x - limit`. Cheap gradient steps find roughly
which rows are active. Each Newton step then solves for the `y` that makes those tight, which ends exactly once the
guess is right.
"""

from typing import NamedTuple

import numpy as np

from sfvjax.solver.coupled.normal import approximate
from sfvjax.solver.coupled.polytope import TINY, TOLERANCE, Polytope

_MAX_MOMENTUM = 0.8
_MAX_MULTIPLIER = 1e100  # Keeps the multipliers of an infeasible problem finite.

# Newton steps are damped as by Levenberg and Marquardt: more after a step that was cut short, less after a full one.
_DAMPING, _DAMPING_RISE, _DAMPING_FALL, _MAX_DAMPING_FACTOR = 1e-3, 10, 3, 1e12
_COMPACT_BELOW = 0.75  # Solved components are dropped once the others have less than this share of the rows.


class Effort(NamedTuple):
    """How many steps of each kind a projection may take, and whether slower methods finish what those leave."""

    gradient_steps: int
    newton_steps: int
    is_exact: bool


class Ascent(NamedTuple):
    """Where a method ended: `x`, its multipliers, the components that are not yet optimal, and its Newton steps."""

    x: np.ndarray
    y: np.ndarray
    unsolved: np.ndarray
    steps: int


def ascend(polytope: Polytope, mean: np.ndarray, variance: np.ndarray, y: np.ndarray, effort: Effort) -> Ascent:
    """Gradient steps from `y`, and then Newton steps."""
    if effort.gradient_steps:
        y = _gradient_ascent(polytope, mean, variance, y, effort.gradient_steps)
    return _newton_ascent(polytope, mean, variance, y, effort)


def _gradient_ascent(
    polytope: Polytope, mean: np.ndarray, variance: np.ndarray, y: np.ndarray, steps: int
) -> np.ndarray:
    """Nesterov's accelerated gradient ascent on the dual, from `y`. Returns the new multipliers."""
    # Each row's step length comes from Gershgorin's bound on the dual's Hessian, scaled to a unit diagonal.
    magnitude = abs(polytope.G)
    scale = 1 / np.sqrt(polytope.squares @ variance + TINY)
    step_length = scale / (magnitude @ (variance * (magnitude.T @ scale)) + 1 / _MAX_MULTIPLIER)
    shift_matrix = polytope.Gt.tocsr()
    shift_matrix.data *= np.repeat(variance, np.diff(shift_matrix.indptr))

    lookahead = y
    for step in range(steps):  # The arrays are updated in place, which saves much of the time.
        x = shift_matrix @ lookahead
        np.subtract(mean, x, out=x).clip(0, 1, out=x)
        new_y = polytope.G @ x
        new_y -= polytope.limit
        new_y *= step_length
        new_y += lookahead
        new_y.clip(0, _MAX_MULTIPLIER, out=new_y)
        momentum = min(step / (step + 3), _MAX_MOMENTUM)
        lookahead = new_y + momentum * (new_y - y)
        y = new_y
    return y


def _newton_ascent(polytope: Polytope, mean: np.ndarray, variance: np.ndarray, y: np.ndarray, effort: Effort) -> Ascent:
    """Semismooth Newton steps from `y`."""
    z = mean - variance * (polytope.Gt @ y)  # Updated step by step from here on, which keeps its rounding error fixed.
    all_z, all_y = z.copy(), y.copy()
    rows, columns = np.arange(len(y)), np.arange(len(z))
    damping_factor = np.ones(polytope.components)
    for step in range(effort.newton_steps + 1):
        excess = polytope.G @ z.clip(0, 1) - polytope.limit
        error = np.where(y > 0, abs(excess), excess)
        unsolved = polytope.any_row(~(error <= TOLERANCE))  # NaN is unsolved too.
        all_z[columns], all_y[rows] = z, y
        if step == effort.newton_steps or not unsolved.any():
            break

        kept_rows, kept_columns = unsolved[polytope.row_component], unsolved[polytope.column_component]
        if kept_rows.mean() < _COMPACT_BELOW:
            polytope = polytope.select(kept_rows, kept_columns)
            z, variance, columns = z[kept_columns], variance[kept_columns], columns[kept_columns]
            y, excess, error, rows = y[kept_rows], excess[kept_rows], error[kept_rows], rows[kept_rows]

        component = polytope.row_component
        damping = _DAMPING * damping_factor * polytope.row_maxima(error).clip(0, 1)
        dy = _direction(polytope, z, variance, y, excess, damping[component], unsolved[component], effort.is_exact)
        dz = -variance * (polytope.Gt @ dy)
        length = _step_length(polytope, z, dz, variance, slope=polytope.row_sums(dy * excess))
        raised = np.minimum(damping_factor * _DAMPING_RISE, _MAX_DAMPING_FACTOR)
        damping_factor = np.where(length < 1, raised, np.maximum(damping_factor / _DAMPING_FALL, 1))
        y = y + length[component] * dy
        z = z + length[polytope.column_component] * dz
    return Ascent(all_z.clip(0, 1), all_y, unsolved, step)


def _direction(
    polytope: Polytope,
    z: np.ndarray,
    variance: np.ndarray,
    y: np.ndarray,
    excess: np.ndarray,
    damping: np.ndarray,
    unsolved: np.ndarray,
    may_factor: bool,
) -> np.ndarray:
    """Newton's change in `y`: make the active rows tight, and take the other rows' multipliers to 0.

    A row whose columns all sit on their bounds has no curvature, and takes a gradient step.
    """
    free_variance = np.where((z > 0) & (z <= 1), variance, 0)
    free_curvature = polytope.squares @ free_variance
    curvature = np.where(free_curvature > 0, free_curvature, polytope.squares @ variance)
    active = unsolved & (y * curvature + excess > 0)
    dy = np.where(unsolved & ~active, -y, 0)

    G = polytope.G[active]
    diagonal = (np.where(free_curvature > 0, damping, 1) * curvature)[active]
    residual = excess[active] - G @ (free_variance * (polytope.Gt @ dy))
    solve = approximate(G, polytope.row_component[active], free_variance, diagonal, polytope.is_tangled, may_factor)
    dy[active] = solve(residual)
    return np.maximum(dy, -y)


def _step_length(
    polytope: Polytope, z: np.ndarray, dz: np.ndarray, variance: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    """float[components]: 1 if the whole step raises the dual, otherwise the top of a parabola fitted along it."""
    x, moved = z.clip(0, 1), (z + dz).clip(0, 1)
    shortfall = polytope.column_sums((moved - x) * (z + dz - (x + moved) / 2) / variance)  # Below the dual's tangent.
    return np.where(slope >= shortfall, 1, slope.clip(0) / (2 * abs(shortfall) + TINY))
