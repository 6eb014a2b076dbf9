"""One step of sequential quadratic programming: model the loss around a centre, project, and move the centre.

The model's curvature has a floor, the damping, since a projection with weights of very different sizes is slow. It is
also raised so that no candidate moves beyond its trust radius. A component that is still unsolved after `_PATIENCE`
steps probably sits on a kink: from then on its loss is smoothed over a window that shrinks as it settles.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sfvjax.solver.arrays import Array, namespace, segment_max
from sfvjax.solver.coupled.active_set import Effort
from sfvjax.solver.coupled.projection import Projector
from sfvjax.solver.objective import TRUST_RADIUS, Objective, step_range
from sfvjax.solver.tracing import is_traced

_PATIENCE = 60
_LEAST_DAMPING = 1e-5
# The tolerance in x: for a smooth loss, and for one that has been smoothed.
_TOLERANCES_FLOAT64, _TOLERANCES_FLOAT32 = (1e-8, 5e-7), (2e-5, 2e-3)
# The trust radius shrinks when a step reverses the one before, and otherwise grows. It may go below the tolerance.
_RADIUS_SHRINK, _RADIUS_GROWTH, _RADII_PER_TOLERANCE = 0.5, 1.1, 10
# The smoothing window narrows once no step is more than a tenth of it. The radius then starts again at four windows.
_FIRST_WINDOW, _WINDOW_SHRINK, _STEPS_PER_WINDOW, _WINDOWS_PER_RADIUS = 0.01, 3, 10, 4


@dataclass(frozen=True)
class Schedule:
    """How the steps are taken.

    Attributes:
        effort: That of each projection.
        damping: The first step's floor on the curvature, relative to the usual size of the slope.
        damping_decay: What each step multiplies it by.
        momentum_gain: By how much a candidate's momentum rises, up to 1, at each step that keeps its direction.
        smooths: Whether a kink is looked for.
        max_steps: When to give up.
    """

    effort: Effort
    damping: float
    damping_decay: float
    momentum_gain: float
    smooths: bool
    max_steps: int


class Columns(NamedTuple):
    """The state of each candidate. That of a solved component no longer changes."""

    x: Array  # the last model's minimiser
    multiplier: Array  # G'y there
    residual: Array  # the largest error in the component's KKT conditions there
    unsolved: Array
    point: Array  # x, kept short of any pole
    last_move: Array
    momentum: Array  # the share of the last move by which the next centre runs ahead of the point
    radius: Array
    window: Array  # the half-width over which the loss is smoothed, or 0


class State(NamedTuple):
    columns: Columns
    y: Array
    step: Array


def init(x: Array, y: Array, multiplier: Array) -> State:
    zeros = namespace(x).zeros_like(x)
    columns = Columns(
        x=x,
        multiplier=multiplier,
        residual=zeros,
        unsolved=zeros == 0,
        point=x,
        last_move=zeros,
        momentum=zeros,
        radius=zeros + TRUST_RADIUS,
        window=zeros,
    )
    return State(columns, y, step=np.int32(0))


def advance(f: Objective, poles: tuple[Array, Array], project: Projector, schedule: Schedule, state: State) -> State:
    """Minimise the quadratic model, test the result, and adapt the momentum, the radius and the window."""
    old, xp, polytope = state.columns, namespace(state.y), project.system.polytope
    component, dtype = polytope.column_component, old.x.dtype
    fine, coarse = _TOLERANCES_FLOAT64 if dtype == np.float64 else _TOLERANCES_FLOAT32

    def largest_in_component(values: Array) -> Array:
        return segment_max(values, component, polytope.components)[component].astype(dtype)

    centre = (old.point + old.momentum * old.last_move).clip(*step_range(old.point, poles))
    damping = xp.maximum(schedule.damping * schedule.damping_decay**state.step, _LEAST_DAMPING).astype(dtype)
    projection = project(*_quadratic_model(f, centre, damping, old), state.y, schedule.effort)

    tolerance = xp.where(old.window > 0, coarse, fine).astype(dtype)
    error = xp.where(projection.forced, 0, f.stationarity_error(projection.x, projection.multiplier, tolerance))
    error = largest_in_component(xp.nan_to_num(error, nan=np.inf))

    point = projection.x.clip(*step_range(centre, poles))
    move = point - old.point
    keeps_direction = (move * old.last_move > 0) & (move * (point - centre) > 0)
    radius = xp.where(move * old.last_move < 0, _RADIUS_SHRINK * old.radius, _RADIUS_GROWTH * old.radius)
    radius = radius.clip(fine / _RADII_PER_TOLERANCE, TRUST_RADIUS)

    still_moving = largest_in_component(xp.nan_to_num(abs(move))) > old.window / _STEPS_PER_WINDOW
    window = xp.where(still_moving | (old.window < coarse / 2), old.window, old.window / _WINDOW_SHRINK)
    window = xp.where((state.step == _PATIENCE) & schedule.smooths, _FIRST_WINDOW, window)
    new = Columns(
        x=projection.x,
        multiplier=projection.multiplier,
        residual=xp.maximum(error, projection.row_error[component]),
        unsolved=(error > tolerance) | projection.unsolved[component],
        point=point,
        last_move=move,
        momentum=xp.minimum(old.momentum + schedule.momentum_gain, 1) * keeps_direction,
        radius=xp.where(window != old.window, _WINDOWS_PER_RADIUS * window, radius),
        window=window,
    )
    columns = Columns(*(xp.where(old.unsolved, after, before) for after, before in zip(new, old, strict=True)))
    return State(columns, projection.y, state.step + 1)


def _quadratic_model(f: Objective, centre: Array, damping: Array, columns: Columns) -> tuple[Array, Array]:
    """The `mean` and the `weight` with which `weight * (x - mean)^2 / 2` approximates `f(x)` near the centre."""
    xp, smoothed = namespace(centre), columns.window > 0
    slope, curvature = f.slope_and_curvature(centre)
    if is_traced(smoothed) or smoothed.any():
        left, right = (centre - columns.window).clip(0, 1), (centre + columns.window).clip(0, 1)
        width = xp.where(smoothed, right - left, 1)
        slope = xp.where(smoothed, (f.value(right) - f.value(left)) / width, slope)
        curvature = xp.where(smoothed, (f.slope(right) - f.slope(left)) / width, curvature)

    curvature = xp.maximum(curvature, damping * f.scale * f.total)
    curvature = xp.maximum(curvature, abs(slope + columns.multiplier) / columns.radius)
    has_weight = f.total > 0
    mean = xp.where(has_weight, centre - slope / xp.where(has_weight, curvature, 1), 0)
    return mean, xp.where(has_weight, curvature, 0)
