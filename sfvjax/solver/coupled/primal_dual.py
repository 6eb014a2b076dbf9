"""A cheap start for Newton's method: Chambolle and Pock's primal-dual iteration, with their diagonal step sizes.

    x' = argmin over [0, 1] of  f(u) + y'G u + stiffness * (u - x)^2 / 2
    y' = max(y + dual_step * (G (2 x' - x) - limit), 0)

A step costs two products with `G`. It is slow to finish, but finds nearly all the active rows and columns, also where
the loss is flat. `f` is replaced by its quadratic model, which is renewed every few steps.
"""

from functools import partial

import numpy as np

from sfvjax.solver.arrays import Array, namespace
from sfvjax.solver.coupled.system import System
from sfvjax.solver.objective import Objective, step_range
from sfvjax.solver.tracing import call_host, repeat_while

_STEPS_PER_MODEL = 10
_PRIMAL_WEIGHT = 6  # It trades short steps in x for long ones in y. From 4 to 8 was quickest on simulated problems.


def approach(f: Objective, system: System, limit: Array, x: Array, steps: int) -> tuple[Array, Array]:
    """From `x`, a point near the minimiser, and its multipliers."""
    xp, poles = namespace(x), f.poles()
    step_sizes = call_host(partial(_step_sizes, system), [x, limit], f.scale * f.total)

    def advance(state: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        x, y, taken = state
        slope, curvature = f.slope_and_curvature(x)
        arrays = x, y, slope, curvature, *step_range(x, poles), limit, *step_sizes
        x, y = call_host(partial(_iterate, system), [x, y], *arrays)
        return x, y, taken + _STEPS_PER_MODEL

    x, y, _ = repeat_while(lambda state: state[2] < steps, advance, (x, xp.zeros_like(limit), 0))
    return x, y


def _step_sizes(system: System, usual_slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's stiffness and each row's step, at which the iteration is sure to converge."""
    magnitude, usual_slope = abs(system.polytope.G), system.positive(usual_slope)
    row_load = magnitude @ (1 / usual_slope)
    dual_step = _PRIMAL_WEIGHT * (row_load > 0) / (row_load + (row_load == 0))
    return _PRIMAL_WEIGHT * usual_slope * magnitude.sum(axis=0), dual_step


def _iterate(
    system: System,
    x: np.ndarray,
    y: np.ndarray,
    slope: np.ndarray,
    curvature: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    limit: np.ndarray,
    stiffness: np.ndarray,
    dual_step: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    G, Gt = system.polytope.G, system.polytope.Gt
    curvature = curvature.clip(0)
    primal_step, intercept = 1 / (curvature + stiffness), curvature * x - slope
    for _ in range(_STEPS_PER_MODEL):  # The arrays are updated in place, which saves much of the time.
        new_x = stiffness * x
        new_x += intercept
        new_x -= Gt @ y
        new_x *= primal_step
        np.minimum(np.maximum(new_x, lowest, out=new_x), highest, out=new_x)
        new_y = G @ (2 * new_x - x)
        new_y -= limit
        new_y *= dual_step
        new_y += y
        x, y = new_x, np.maximum(new_y, 0, out=new_y)
    return x, y
