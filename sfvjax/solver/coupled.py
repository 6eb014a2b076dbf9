"""Minimise any loss under constraints that join slots.

The quadratic loss is one weighted projection. Any other gets a primal-dual start, and then sequential quadratic
programming (SQP): a sequence of projections of its quadratic models. The same steps run in NumPy on concrete numbers,
and in JAX with calls to the host on traced ones.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from sfvjax.solver.arrays import Array, call_host, is_traced, namespace, on_host, repeat_while, segment_max, sparse_dot
from sfvjax.solver.objective import TRUST_RADIUS, Objective, step_range
from sfvjax.solver.problem import Problem
from sfvjax.solver.projection import COMPACT_BELOW, Effort, Projector
from sfvjax.solver.solution import Status, worst_status
from sfvjax.solver.system import System

_STEPS_PER_MODEL = 10  # The primal-dual iteration renews its model of the loss after this many steps.
_PRIMAL_WEIGHT = 6  # It trades short steps in x for long ones in y. From 4 to 8 was quickest on simulated problems.

_PATIENCE = 60  # A component that is unsolved after this many SQP steps probably sits on a kink.
_LEAST_DAMPING = 1e-5
# The tolerance in x: for a smooth loss, and for one that has been smoothed.
_TOLERANCES_FLOAT64, _TOLERANCES_FLOAT32 = (1e-8, 5e-7), (2e-5, 2e-3)
# The trust radius shrinks when a step reverses the one before, and otherwise grows. It may go below the tolerance.
_RADIUS_SHRINK, _RADIUS_GROWTH, _RADII_PER_TOLERANCE = 0.5, 1.1, 10
# The smoothing window narrows once no step is more than a tenth of it. The radius then starts again at four windows.
_FIRST_WINDOW, _WINDOW_SHRINK, _STEPS_PER_WINDOW, _WINDOWS_PER_RADIUS = 0.01, 3, 10, 4


@dataclass(frozen=True)
class Schedule:
    """How the SQP steps are taken.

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


class Plan(NamedTuple):
    """The length of the start, and the schedules that in turn take the components that are still unsolved."""

    primal_dual_steps: int
    schedules: tuple[Schedule, ...]


_COLD_START = Effort(gradient_steps=40, newton_steps=40, is_exact=True)
# Exact projections, with a damping that soon vanishes, converge in a few steps.
_NEWTON = Schedule(
    Effort(gradient_steps=0, newton_steps=40, is_exact=True),
    damping=0.1,
    damping_decay=0.1,
    momentum_gain=0,
    smooths=True,
    max_steps=300,
)
# In a tangled component those are too slow. Heavy damping keeps every projection easy, and momentum carries the
# candidates over the flat stretches of a loss, which they would otherwise cross in steps as small as its slope.
_DAMPED = Schedule(
    Effort(gradient_steps=60, newton_steps=1, is_exact=False),
    damping=0.5,
    damping_decay=1.0,
    momentum_gain=0.5,
    smooths=False,
    max_steps=300,
)
PLAIN, TANGLED = Plan(160, (_NEWTON,)), Plan(600, (_DAMPED, _NEWTON))


def solve_coupled(problem: Problem, system: System, x: Array) -> tuple[Array, Status]:
    """Correct `x`, the minimiser under the bounds alone, in the coupled candidates."""
    xp, traced = namespace(x), is_traced(*jax.tree.leaves(problem.numbers))
    if not traced:
        problem, x = problem.on_host(), np.array(x)
    is_tangled = system.polytope.is_tangled & (not problem.is_quadratic)
    statuses = []
    for wanted, plan in ((~is_tangled, PLAIN), (is_tangled, TANGLED)):
        if not wanted.any():
            continue
        part = system.among(wanted)
        own = problem.among(part.candidates).pooled()
        if own.is_quadratic or not len(part.candidates):  # Rows with no entries can still be infeasible.
            solution, status = _project(own, part)
        else:
            solution, status = _descend(own, part, plan, x)
        statuses.append(status)
        if traced:
            x = x.at[part.candidates].set(solution)
        else:
            x[part.candidates] = solution
    return xp.asarray(x), worst_status(statuses, like=x)


def _project(problem: Problem, system: System) -> tuple[Array, Status]:
    limit = system.limits(problem.bound)
    end = Projector(system, limit)(problem.confidence, problem.weight, namespace(limit).zeros_like(limit), _COLD_START)
    return end.x, Status(~end.unsolved.any(), end.row_error.max(), end.steps)


def _descend(problem: Problem, system: System, plan: Plan, x: Array) -> tuple[Array, Status]:
    limit, x = system.limits(problem.bound), x[system.candidates]
    x, y = _primal_dual_start(problem.objective(), system, limit, x, plan.primal_dual_steps)
    state, steps = _initial_state(x, y, sparse_dot(system.polytope.Gt, y).astype(x.dtype)), np.int32(0)
    for schedule in plan.schedules:
        run = _run_on_host if on_host(x) else _run_traced
        state = run(problem, system, schedule, state._replace(step=np.int32(0)))
        steps += state.step
    return state.columns.x, Status(~state.columns.unsolved.any(), state.columns.residual.max(), steps)


def _primal_dual_start(f: Objective, system: System, limit: Array, x: Array, steps: int) -> tuple[Array, Array]:
    """A point near the minimiser and its multipliers, by Chambolle and Pock's iteration with diagonal step sizes.

        x' = argmin over [0, 1] of  f(u) + y'G u + stiffness * (u - x)^2 / 2
        y' = max(y + dual_step * (G (2 x' - x) - limit), 0)

    A step costs two products with `G`. It is slow to finish, but finds nearly all the active rows and columns, also
    where the loss is flat. `f` is replaced by its quadratic model, which is renewed every few steps.
    """
    xp, poles = namespace(x), f.poles()
    step_sizes = call_host(partial(_step_sizes, system), [x, limit], f.scale * f.total)

    def advance(state: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        x, y, taken = state
        slope, curvature = f.slope_and_curvature(x)
        arrays = x, y, slope, curvature, *step_range(x, poles), limit, *step_sizes
        x, y = call_host(partial(_primal_dual_steps, system), [x, y], *arrays)
        return x, y, taken + _STEPS_PER_MODEL

    x, y, _ = repeat_while(lambda state: state[2] < steps, advance, (x, xp.zeros_like(limit), 0))
    return x, y


def _step_sizes(system: System, usual_slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's stiffness and each row's step, at which the iteration is sure to converge."""
    magnitude, usual_slope = abs(system.polytope.G), system.positive_weights(usual_slope)
    row_load = magnitude @ (1 / usual_slope)
    dual_step = _PRIMAL_WEIGHT * (row_load > 0) / (row_load + (row_load == 0))
    return _PRIMAL_WEIGHT * usual_slope * magnitude.sum(axis=0), dual_step


def _primal_dual_steps(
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


class _Columns(NamedTuple):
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


class _State(NamedTuple):
    columns: _Columns
    y: Array
    step: Array


def _initial_state(x: Array, y: Array, multiplier: Array) -> _State:
    zeros = namespace(x).zeros_like(x)
    columns = _Columns(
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
    return _State(columns, y, step=np.int32(0))


def _run_traced(problem: Problem, system: System, schedule: Schedule, state: _State) -> _State:
    f, project = problem.objective(), Projector(system, system.limits(problem.bound))
    advance = partial(_sqp_step, f, f.poles(), project, schedule)
    return jax.lax.while_loop(lambda now: now.columns.unsolved.any() & (now.step < schedule.max_steps), advance, state)


def _run_on_host(problem: Problem, system: System, schedule: Schedule, state: _State) -> _State:
    """Take steps until many components are solved, and then go on with the others alone."""
    if state.columns.unsolved.mean() >= COMPACT_BELOW:
        f, project = problem.objective(), Projector(system, system.limits(problem.bound))
        poles = f.poles()
        while state.columns.unsolved.mean() >= COMPACT_BELOW and state.step < schedule.max_steps:
            state = _sqp_step(f, poles, project, schedule, state)
    polytope, unsolved = system.polytope, state.columns.unsolved
    if state.step == schedule.max_steps or not unsolved.any():
        return state

    wanted = polytope.column_sums(unsolved) > 0
    rows = wanted[polytope.row_component]
    rest = _State(_Columns(*(values[unsolved] for values in state.columns)), state.y[rows], state.step)
    rest = _run_on_host(problem.among(np.flatnonzero(unsolved)), system.among(wanted), schedule, rest)
    columns = _Columns(*(values.copy() for values in state.columns))
    for values, later in zip(columns, rest.columns, strict=True):
        values[unsolved] = later
    state.y[rows] = rest.y
    return _State(columns, state.y, rest.step)


def _sqp_step(
    f: Objective, poles: tuple[Array, Array], project: Projector, schedule: Schedule, state: _State
) -> _State:
    """Minimise the quadratic model, test the result, and adapt the momentum, the radius and the window.

    The model's curvature has a floor, the damping, since a projection with weights of very different sizes is slow. It
    is also raised so that no candidate moves beyond its trust radius. After `_PATIENCE` steps the loss is smoothed over
    a window, which shrinks as the component settles.
    """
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
    new = _Columns(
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
    columns = _Columns(*(xp.where(old.unsolved, after, before) for after, before in zip(new, old, strict=True)))
    return _State(columns, projection.y, state.step + 1)


def _quadratic_model(f: Objective, centre: Array, damping: Array, columns: _Columns) -> tuple[Array, Array]:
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
