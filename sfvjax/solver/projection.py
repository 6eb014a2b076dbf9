"""The weighted projection onto a system's polytope. It runs on the host in float64, also when traced code calls it.

    minimise  sum (x - mean)^2 / (2 * variance)  over  x in [0, 1],  G x <= limit

`variance` is the inverse of each column's weight. An active-set method comes first, and an interior-point method takes
the components that it leaves unsolved.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.solver.arrays import Array, call_host
from sfvjax.solver.normal import factor, factor_or_iterate
from sfvjax.solver.system import TINY, TOLERANCE, Polytope, System

# The active-set method.
_MAX_MOMENTUM = 0.8
_MAX_MULTIPLIER = 1e100  # Keeps the multipliers of an infeasible problem finite.
# Newton steps are damped as by Levenberg and Marquardt: more after a step that was cut short, less after a full one.
_DAMPING, _DAMPING_RISE, _DAMPING_FALL, _MAX_DAMPING_FACTOR = 1e-3, 10, 3, 1e12
COMPACT_BELOW = 0.75  # Solved components are dropped once the others have less than this share of the problem.

# The interior-point method.
_MAX_INTERIOR_STEPS = 100
_TARGET_ERROR, _ACCEPTED_ERROR = 1e-10, 1e-7
# Beyond these, a component has run out of precision or is infeasible.
_LEAST_GAP, _MAX_INTERIOR_MULTIPLIER = 1e-24, 1e18
_FRACTION_TO_BOUNDARY = 0.99
_LEAST_CENTRING = 1e-4

_Direction = tuple[np.ndarray, np.ndarray]  # The changes in the slacks and in the multipliers.


class Effort(NamedTuple):
    """How many steps of each kind a projection may take, and whether slower methods finish what those leave."""

    gradient_steps: int
    newton_steps: int
    is_exact: bool


_POLISHING = Effort(gradient_steps=0, newton_steps=5, is_exact=True)  # Makes an interior point's active rows tight.


class Projection(NamedTuple):
    """A solution of the weighted projection, or an approach to one.

    Attributes:
        x: float[columns].
        y: float[rows], the multipliers.
        multiplier: float[columns], `G'y`.
        forced: bool[columns], where the rows allow only 0 or only 1.
        unsolved: bool[components].
        row_error: float[components], the largest violation of a row, or slack of one that has a multiplier.
        steps: How many Newton steps it took.
    """

    x: Array
    y: Array
    multiplier: Array
    forced: Array
    unsolved: Array
    row_error: Array
    steps: Array


@dataclass(frozen=True, eq=False)
class Projector:
    """A system with the right-hand side `limit`, float[rows]."""

    system: System
    limit: Array

    def __call__(self, mean: Array, weight: Array, y: Array, effort: Effort) -> Projection:
        """Project, starting from the multipliers `y`. It computes in float64 whatever the precision of `mean`.

        Raises:
            InfeasibleError: No `x` satisfies the rows. Only an exact effort can tell.
        """
        if isinstance(self.limit, np.ndarray):
            return self._reduction.project(mean, weight, y, effort)
        system, by_component = self.system, np.zeros(self.system.polytope.components, mean.dtype)
        like = Projection(
            mean, y, mean, forced=mean > 0, unsolved=by_component > 0, row_error=by_component, steps=np.int32(0)
        )

        def on_host(limit: np.ndarray, mean: np.ndarray, weight: np.ndarray, y: np.ndarray) -> Projection:
            return Projector(system, limit)(mean, weight, y, effort)

        return Projection(*call_host(on_host, like, self.limit, mean, weight, y))

    @cached_property
    def _reduction(self) -> "_Reduction":
        return _Reduction(self.system, self.system.with_limits(self.limit))


class _Reduction:
    """The polytope with its forced columns fixed, and without the rows that cannot be violated."""

    def __init__(self, system: System, whole: Polytope) -> None:
        self._system, self._whole = system, whole
        forced = whole.forced()
        self._is_free, self._fixed = np.isnan(forced), np.nan_to_num(forced)
        shifted = replace(whole, limit=whole.limit - whole.G @ self._fixed)
        self._is_violable = shifted.G.maximum(0) @ self._is_free > shifted.limit + TOLERANCE
        self._reduced = shifted.select(self._is_violable, self._is_free)

    def project(self, mean: np.ndarray, weight: np.ndarray, start: np.ndarray, effort: Effort) -> Projection:
        whole, free, violable, dtype = self._whole, self._is_free, self._is_violable, mean.dtype
        x, y = self._fixed.copy(), np.zeros(len(start))
        if all(np.isfinite(values).all() for values in (mean, weight, start)):
            variance = 1 / self._system.positive_weights(weight)[free].astype(float)
            ascent = _project(self._reduced, mean[free].astype(float), variance, start[violable].astype(float), effort)
            x[free], y[violable], unsolved, steps = ascent
            if effort.is_exact and unsolved.any():
                self._system.check_feasible(whole, unsolved)
            row_error = whole.row_maxima(whole.errors(x, y)).clip(0)
        else:
            x[:], unsolved, steps = np.nan, np.ones(whole.components, bool), 0
            row_error = np.full(whole.components, np.nan)
        return Projection(
            x=x.astype(dtype),
            y=y.astype(dtype),
            multiplier=(whole.Gt @ y).astype(dtype),
            forced=~free,
            unsolved=unsolved,
            row_error=row_error.astype(dtype),
            steps=np.int32(steps),
        )


class Iterate(NamedTuple):
    """Where a method ended: `x`, its multipliers, the components that are not yet optimal, and its Newton steps."""

    x: np.ndarray
    y: np.ndarray
    unsolved: np.ndarray
    steps: int


def _project(polytope: Polytope, mean: np.ndarray, variance: np.ndarray, y: np.ndarray, effort: Effort) -> Iterate:
    """By active sets, and where those fail to be exact, by interior points."""
    x, y, failed, steps = ascent = active_set(polytope, mean, variance, y, effort)
    if not (effort.is_exact and failed.any()):
        return ascent

    rows, columns = failed[polytope.row_component], failed[polytope.column_component]
    polytope, mean, variance = polytope.select(rows, columns), mean[columns], variance[columns]
    near = interior_point(polytope, mean, variance)
    exact = active_set(polytope, mean, variance, near.y, _POLISHING)
    x[columns] = np.where(exact.unsolved[polytope.column_component], near.x, exact.x)
    y[rows] = np.where(exact.unsolved[polytope.row_component], near.y, exact.y)
    return Iterate(x, y, near.unsolved & exact.unsolved, steps + near.steps + exact.steps)


def active_set(polytope: Polytope, mean: np.ndarray, variance: np.ndarray, y: np.ndarray, effort: Effort) -> Iterate:
    """Ascend the dual from `y`.

    With multipliers `y >= 0`, the minimiser is `clip(z, 0, 1)` for `z = mean - variance * G'y`, and the dual's gradient
    is the excess `G x - limit`. Cheap gradient steps find roughly which rows are active. Each Newton step then solves
    for the `y` that makes those tight, which ends exactly once the guess is right.
    """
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


def _newton_ascent(
    polytope: Polytope, mean: np.ndarray, variance: np.ndarray, y: np.ndarray, effort: Effort
) -> Iterate:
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
        if kept_rows.mean() < COMPACT_BELOW:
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
    return Iterate(all_z.clip(0, 1), all_y, unsolved, step)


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
    solve = factor_or_iterate(
        G, polytope.row_component[active], free_variance, diagonal, polytope.is_tangled, may_factor
    )
    dy[active] = solve(residual)
    return np.maximum(dy, -y)


def _step_length(
    polytope: Polytope, z: np.ndarray, dz: np.ndarray, variance: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    """float[components]: 1 if the whole step raises the dual, otherwise the top of a parabola fitted along it."""
    x, moved = z.clip(0, 1), (z + dz).clip(0, 1)
    shortfall = polytope.column_sums((moved - x) * (z + dz - (x + moved) / 2) / variance)  # Below the dual's tangent.
    return np.where(slope >= shortfall, 1, slope.clip(0) / (2 * abs(shortfall) + TINY))


def interior_point(polytope: Polytope, mean: np.ndarray, variance: np.ndarray) -> Iterate:
    """Mehrotra's predictor-corrector method, with a barrier parameter and a step length for each component.

    It is slower than the active-set method, but its number of steps hardly depends on the problem.

    There are three kinds of inequality: `x >= 0`, `x <= 1` and the rows. They share one vector of slacks and one of
    multipliers, in that order, so the first part of the slacks is `x` itself.
    """
    n, components = len(mean), polytope.components
    component = np.concatenate([polytope.column_component, polytope.column_component, polytope.row_component])
    inequalities = np.maximum(np.bincount(component, minlength=components), 1)
    # Each component's weights are scaled to a geometric mean of 1.
    scale = np.exp(polytope.column_sums(np.log(variance)) / polytope.column_sums(np.ones(n)).clip(1))
    weight = scale[polytope.column_component] / variance
    # A multiplier over this curvature is a distance in x, so it can be compared with a slack.
    curvature = np.concatenate([weight, weight, 1 / (polytope.squares @ (1 / weight) + TINY)])

    def duality_gap(slack: np.ndarray, multiplier: np.ndarray) -> np.ndarray:
        return sums(slack * multiplier, component, components) / inequalities

    def step_length(direction: _Direction, fraction: float) -> np.ndarray:
        """The longest step, up to 1, that goes at most `fraction` of the way to the boundary."""
        d_slack, d_multiplier = direction
        decrease = maxima(np.maximum(-d_slack / slack, -d_multiplier / multiplier), component, components)
        return (unsolved / np.maximum(decrease / fraction, 1))[component]

    slack, multiplier = _interior_start(polytope, mean, weight)
    for step in range(_MAX_INTERIOR_STEPS + 1):
        x, _, row_slack = np.split(slack, [n, 2 * n])
        lower, upper, y = np.split(multiplier, [n, 2 * n])
        dual_residual = weight * (x - mean) + polytope.Gt @ y - lower + upper
        primal_residual = polytope.G @ x + row_slack - polytope.limit
        dual_error = abs(dual_residual) / (weight + lower + upper)
        infeasibility = np.concatenate([dual_error, dual_error, abs(primal_residual)])
        complementarity = np.minimum(slack, multiplier / curvature)
        error = maxima(np.maximum(complementarity, infeasibility), component, components)
        gap = duality_gap(slack, multiplier)
        bounded = maxima(multiplier, component, components) < _MAX_INTERIOR_MULTIPLIER
        unsolved = (error > _TARGET_ERROR) & (gap > _LEAST_GAP) & bounded
        if step == _MAX_INTERIOR_STEPS or not unsolved.any():
            break

        newton = _newton_system(polytope, weight, slack, multiplier, primal_residual, dual_residual)
        # The predictor aims at a gap of 0. How near it gets decides how much the corrector centres.
        d_slack, d_multiplier = newton(-(slack * multiplier))
        length = step_length((d_slack, d_multiplier), fraction=1)
        predicted_gap = duality_gap(slack + length * d_slack, multiplier + length * d_multiplier)
        centring = ((predicted_gap / (gap + TINY)) ** 3).clip(_LEAST_CENTRING, 1)

        target = (centring * gap)[component]
        d_slack, d_multiplier = newton(target - slack * multiplier - length * d_slack * d_multiplier)
        length = step_length((d_slack, d_multiplier), _FRACTION_TO_BOUNDARY)
        slack, multiplier = slack + length * d_slack, multiplier + length * d_multiplier

    inactive = y / curvature[2 * n :] < row_slack
    y = np.where(inactive, 0, y) / scale[polytope.row_component]
    return Iterate(x.clip(0, 1), y, unsolved=error > _ACCEPTED_ERROR, steps=step)


def _interior_start(polytope: Polytope, mean: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slacks and multipliers at the centre of the box, all well above 0."""
    centre = np.full(len(mean), 0.5)
    row_slack = np.maximum(polytope.limit - polytope.G @ centre, 1)
    box_multiplier = np.maximum(abs(weight * (centre - mean)), 1)
    slack = np.concatenate([centre, centre, row_slack])
    return slack, np.concatenate([box_multiplier, box_multiplier, np.ones(len(row_slack))])


def _newton_system(
    polytope: Polytope,
    weight: np.ndarray,
    slack: np.ndarray,
    multiplier: np.ndarray,
    primal_residual: np.ndarray,
    dual_residual: np.ndarray,
) -> Callable[[np.ndarray], _Direction]:
    """Factor the linearised KKT conditions, with `x` and the box eliminated.

    Returns:
        A function from the wanted change in `slack * multiplier` to the direction that gives it.
    """
    G, Gt, n = polytope.G, polytope.Gt, len(weight)
    lower, upper, box, rows = slice(n), slice(n, 2 * n), slice(2 * n), slice(2 * n, None)
    ratio = multiplier / slack
    inverse_hessian = 1 / (weight + ratio[lower] + ratio[upper])
    solve = factor(G, polytope.row_component, inverse_hessian, 1 / ratio[rows])

    def direction(change: np.ndarray) -> _Direction:
        barrier = change / slack
        gradient = barrier[lower] - barrier[upper] - dual_residual
        right = primal_residual + G @ (inverse_hessian * gradient) + change[rows] / multiplier[rows]
        dy = solve(right)
        dy += solve(right - G @ (inverse_hessian * (Gt @ dy)) - dy / ratio[rows])  # One step of iterative refinement.
        dx = inverse_hessian * (gradient - Gt @ dy)
        d_slack = np.concatenate([dx, -dx, (change[rows] - slack[rows] * dy) / multiplier[rows]])
        return d_slack, np.concatenate([(barrier - ratio * d_slack)[box], dy])

    return direction
