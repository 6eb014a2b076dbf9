"""Minimise any loss under coupling constraints, by sequential quadratic programming.

The quadratic loss is one weighted projection. Another loss is replaced at each step by its quadratic model, within a
trust radius. A component that is still unsolved after `_PATIENCE` steps probably sits on a kink: from then on its loss
is smoothed over a window that shrinks as it settles.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.losses import Loss
from sfvjax.solver.arrays import Array, call_host, is_traced, namespace, on_host, segment_sum
from sfvjax.solver.coupled.system import Projection, System
from sfvjax.solver.objective import TRUST_RADIUS, Objective, clip_step
from sfvjax.solver.problem import Problem

MAX_STEPS = 300
_PATIENCE = 60
_LEAST_CURVATURE = 1e-5  # Relative to the loss's scale. It keeps the projection well conditioned.
# The tolerance in x: for a smooth loss, and for one that has been smoothed.
_TOLERANCES_FLOAT64, _TOLERANCES_FLOAT32 = (1e-8, 5e-7), (2e-5, 2e-3)
# The trust radius shrinks when a step reverses the one before, and otherwise grows. It may go below the tolerance.
_RADIUS_SHRINK, _RADIUS_GROWTH, _RADII_PER_TOLERANCE = 0.5, 1.1, 10
# The smoothing window narrows once no step is more than a tenth of it. The radius then starts again at four windows.
_FIRST_WINDOW, _WINDOW_SHRINK, _STEPS_PER_WINDOW, _WINDOWS_PER_RADIUS = 0.01, 3, 10, 4


class _Terms(NamedTuple):
    """The objective's arrays, and the component of each candidate."""

    confidence: Array
    weight: Array
    candidate: Array
    component: Array

    def objective(self, loss: Loss) -> Objective:
        return Objective.of(loss, self.confidence, self.weight, self.candidate, len(self.component))

    def any_in_component(self, mask: Array) -> Array:
        """bool[candidates]: whether the mask holds anywhere in the candidate's component."""
        counts = segment_sum(mask.astype(self.confidence.dtype), self.component, len(self.component))
        return counts[self.component] > 0


class _State(NamedTuple):
    """Each array is [candidates]."""

    centre: Array  # where the loss is modelled
    last_move: Array
    radius: Array
    window: Array  # the half-width over which the loss is smoothed, or 0
    model_mean: Array
    model_weight: Array
    projection: Projection  # the model's minimiser
    unsolved: Array
    step: Array


def minimise(problem: Problem, system: System, x: Array) -> tuple[Array, Array]:
    """Correct `x`, the minimiser under the bounds alone, in the coupled candidates. Also tell if they converged."""
    coupled = problem.among(system.candidates).pooled()
    limit = system.limits(coupled.bound)
    if coupled.is_quadratic:
        projection = _project(system, coupled.confidence, coupled.weight, limit, namespace(x).zeros_like(limit))
        solution, converged = projection.x, projection.converged
    else:
        solution, converged = _descend(coupled, system, limit, x[system.candidates])
    if not on_host(x):
        return x.at[system.candidates].set(solution), converged
    x[system.candidates] = solution
    return x, converged


def _project(system: System, mean: Array, weight: Array, limit: Array, y: Array) -> Projection:
    """`System.project`, on concrete or traced arrays."""
    if not is_traced(mean, weight, limit, y):
        return system.project(mean, weight, limit, y)
    like = Projection(x=mean, y=y, column_multiplier=mean, forced=mean > 0, converged=np.True_)
    return Projection(*call_host(system.project, like, mean, weight, limit, y))


def _descend(problem: Problem, system: System, limit: Array, x: Array) -> tuple[Array, Array]:
    component = jnp.asarray(system.polytope.column_component)
    terms = _Terms(problem.confidence, problem.weight, jnp.asarray(problem.candidate), component)

    def advance(state: _State) -> _State:
        mean, weight = _quadratic_model(problem.loss, terms, state)
        projection = _project(system, mean, weight, limit, state.projection.y)
        state = state._replace(model_mean=mean, model_weight=weight, projection=projection)
        return _take_step(problem.loss, terms, state)

    loop = jax.lax.while_loop if is_traced(problem.confidence, problem.weight, limit, x) else _python_loop
    end = loop(lambda state: state.unsolved.any() & (state.step < MAX_STEPS), advance, _init(x, limit))
    return end.projection.x, end.projection.converged & ~end.unsolved.any()


def _init(x: Array, limit: Array) -> _State:
    zeros, everywhere = jnp.zeros_like(x), jnp.ones(len(x), bool)
    unconstrained = Projection(
        x=x, y=jnp.zeros_like(limit), column_multiplier=zeros, forced=~everywhere, converged=np.True_
    )
    return _State(
        centre=x,
        last_move=zeros,
        radius=zeros + TRUST_RADIUS,
        window=zeros,
        model_mean=x,
        model_weight=zeros,
        projection=unconstrained,
        unsolved=everywhere,
        step=0,
    )


@partial(jax.jit, static_argnums=0)
def _quadratic_model(loss: Loss, terms: _Terms, state: _State) -> tuple[Array, Array]:
    """Approximate `f(x)` near the centre by `weight * (x - mean)^2 / 2`. A solved component keeps its last model."""
    f = terms.objective(loss)
    slope, curvature = f.slope_and_curvature(state.centre)
    smoothed = state.window > 0
    left = (state.centre - state.window).clip(0, 1)
    right = (state.centre + state.window).clip(0, 1)
    slope = jnp.where(smoothed, (f.value(right) - f.value(left)) / (right - left), slope)
    curvature = jnp.where(smoothed, (f.slope(right) - f.slope(left)) / (right - left), curvature)

    curvature = jnp.maximum(curvature, _LEAST_CURVATURE * f.scale * f.total)
    curvature = jnp.maximum(curvature, abs(slope + state.projection.column_multiplier) / state.radius)
    mean = jnp.where(f.total > 0, state.centre - slope / curvature, 0)
    weight = jnp.where(f.total > 0, curvature, 0)
    return jnp.where(state.unsolved, mean, state.model_mean), jnp.where(state.unsolved, weight, state.model_weight)


@partial(jax.jit, static_argnums=0)
def _take_step(loss: Loss, terms: _Terms, state: _State) -> _State:
    """Move the centre to the model's minimiser, and adapt the trust radius and the smoothing window."""
    f = terms.objective(loss)
    fine, coarse = _TOLERANCES_FLOAT64 if state.centre.dtype == jnp.float64 else _TOLERANCES_FLOAT32
    violates = _violates_stationarity(f, state.projection, jnp.where(state.window > 0, coarse, fine))

    centre = clip_step(state.projection.x, state.centre, f.poles())
    move = centre - state.centre
    radius = state.radius * jnp.where(move * state.last_move < 0, _RADIUS_SHRINK, _RADIUS_GROWTH)
    radius = jnp.clip(radius, fine / _RADII_PER_TOLERANCE, TRUST_RADIUS)

    still_moving = terms.any_in_component(abs(move) > state.window / _STEPS_PER_WINDOW)
    narrow_enough = state.window < coarse / 2
    window = jnp.where(still_moving | narrow_enough, state.window, state.window / _WINDOW_SHRINK)
    window = jnp.where(state.step == _PATIENCE, _FIRST_WINDOW, window)
    return state._replace(
        centre=centre,
        last_move=move,
        radius=jnp.where(window != state.window, _WINDOWS_PER_RADIUS * window, radius),
        window=window,
        unsolved=terms.any_in_component(violates),
        step=state.step + 1,
    )


def _violates_stationarity(f: Objective, point: Projection, tolerance: Array) -> Array:
    """Check KKT stationarity, `f'(x - tolerance) + G'y <= 0 <= f'(x + tolerance) + G'y`, inside the box.

    Looking to both sides of `x` makes the test valid at a kink. The comparisons are negated so that NaN fails them.
    """
    x, Gty = point.x, point.column_multiplier
    slack = tolerance * (f.scale * f.total + abs(Gty))
    too_high = (x > tolerance) & ~(f.slope(x - tolerance) + Gty <= slack)
    too_low = (x < 1 - tolerance) & ~(f.slope(x + tolerance) + Gty >= -slack)
    return (too_high | too_low) & (f.total > 0) & ~point.forced


def _python_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    while condition(state):
        state = body(state)
    return state
