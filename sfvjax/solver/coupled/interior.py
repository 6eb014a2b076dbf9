"""Weighted projection onto a polytope by Mehrotra's predictor-corrector interior-point method.

It is slower than the active-set method, but its number of steps hardly depends on the problem. Every component has
its own barrier parameter and step length.

There are three kinds of inequality: `x >= 0`, `x <= 1` and the rows. They share one vector of slacks and one of
multipliers, in that order, so the first part of the slacks is `x` itself.
"""

from collections.abc import Callable

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.solver.coupled.active_set import Ascent
from sfvjax.solver.coupled.normal import factor
from sfvjax.solver.coupled.polytope import TINY, Polytope

MAX_STEPS = 100
_TARGET_ERROR, _ACCEPTED_ERROR = 1e-10, 1e-7
# Beyond these, a component has run out of precision or is infeasible.
_LEAST_GAP, _MAX_MULTIPLIER = 1e-24, 1e18
_FRACTION_TO_BOUNDARY = 0.99
_LEAST_CENTRING = 1e-4

_Direction = tuple[np.ndarray, np.ndarray]  # The changes in the slacks and in the multipliers.


def interior(polytope: Polytope, mean: np.ndarray, variance: np.ndarray) -> Ascent:
    """Minimise `sum (x - mean)^2 / (2 * variance)` over the polytope."""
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

    slack, multiplier = _start(polytope, mean, weight)
    for step in range(MAX_STEPS + 1):
        x, _, row_slack = np.split(slack, [n, 2 * n])
        lower, upper, y = np.split(multiplier, [n, 2 * n])
        dual_residual = weight * (x - mean) + polytope.Gt @ y - lower + upper
        primal_residual = polytope.G @ x + row_slack - polytope.limit
        dual_error = abs(dual_residual) / (weight + lower + upper)
        infeasibility = np.concatenate([dual_error, dual_error, abs(primal_residual)])
        complementarity = np.minimum(slack, multiplier / curvature)
        error = maxima(np.maximum(complementarity, infeasibility), component, components)
        gap = duality_gap(slack, multiplier)
        bounded = maxima(multiplier, component, components) < _MAX_MULTIPLIER
        unsolved = (error > _TARGET_ERROR) & (gap > _LEAST_GAP) & bounded
        if step == MAX_STEPS or not unsolved.any():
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
    return Ascent(x.clip(0, 1), y, unsolved=error > _ACCEPTED_ERROR, steps=step)


def _start(polytope: Polytope, mean: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
