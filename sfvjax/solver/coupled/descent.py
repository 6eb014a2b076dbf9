"""Minimise any loss under coupling constraints, as a sequence of weighted projections.

The quadratic loss is one projection. Another loss is replaced at each step by its quadratic model, damped
where the loss is flat or the last step overshot. A component that is still unsettled after `PATIENCE` steps
probably sits on a kink: from then on its loss is smoothed over a window that shrinks as it settles.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.losses import Loss, Quadratic
from sfvjax.solver.arrays import Array, call_host, is_traced, namespace, on_host, segment_sum
from sfvjax.solver.coupled.system import System
from sfvjax.solver.objective import Objective, stop_short
from sfvjax.solver.problem import Problem
from sfvjax.solver.separate.newton import REACH

MAX_STEPS = 300
PATIENCE = 60


class _State(NamedTuple):
    at: Array  # where the loss is modelled
    move: Array
    reach: Array
    blur: Array  # the half-width over which the loss is smoothed, or 0
    target: Array
    weight: Array
    x: Array
    y: Array
    pull: Array  # G'y
    forced: Array
    todo: Array
    solved: Array
    step: Array


def minimise(problem: Problem, system: System, x: Array) -> tuple[Array, Array]:
    """Correct `x`, the minimiser under the bounds alone, in the coupled candidates."""
    p, xp = problem.among(system.candidates).pooled(), namespace(x)
    limit = system.limits(p.bound)
    if type(p.loss) is Quadratic:
        found, *_, converged = _project(system, p.confidence, p.weight, limit, xp.zeros_like(limit))
    else:
        found, converged = _descend(p, system, limit, x[system.candidates])
    if not on_host(x):
        return x.at[system.candidates].set(found), converged
    x[system.candidates] = found
    return x, converged


def _project(system: System, mean: Array, total: Array, limit: Array, y: Array) -> tuple[Array, ...]:
    """As `System.project`, with the multipliers' pull `G'y` on each candidate in third place."""

    def host(*arrays: Array) -> tuple[Array, ...]:
        mean, total, limit, y = map(np.asarray, arrays)
        x, y, forced, converged = system.project(mean, system.floored(total), limit, y)
        return x, y, (system.polytope.Gt @ y).astype(x.dtype), forced, converged

    if not is_traced(mean, total, limit, y):
        return host(mean, total, limit, y)
    return tuple(call_host(host, (mean, y, mean, mean > 0, np.True_), mean, total, limit, y))


def _descend(p: Problem, system: System, limit: Array, x: Array) -> tuple[Array, Array]:
    data = p.loss, p.confidence, p.weight, jnp.asarray(p.candidate), jnp.asarray(system.polytope.column_part)

    def advance(s: _State) -> _State:
        target, weight = _model(*data, s)
        x, y, pull, forced, solved = _project(system, target, weight, limit, s.y)
        return _judge(
            *data, s._replace(target=target, weight=weight, x=x, y=y, pull=pull, forced=forced, solved=solved)
        )

    zeros, todo = jnp.zeros_like(x), jnp.ones(len(x), bool)
    start = _State(x, zeros, zeros + REACH, zeros, x, zeros, x, jnp.zeros_like(limit), zeros, ~todo, todo, np.True_, 0)
    loop = jax.lax.while_loop if is_traced(p.confidence, p.weight, limit, x) else _python_loop
    end = loop(lambda s: s.todo.any() & (s.step < MAX_STEPS), advance, start)
    return end.x, end.solved & ~end.todo.any()


@partial(jax.jit, static_argnums=0)
def _model(
    loss: Loss, confidence: Array, weight: Array, candidate: Array, part: Array, s: _State
) -> tuple[Array, Array]:
    """The target and weight of the loss's quadratic model. A finished component keeps its last one."""
    f = Objective.of(loss, confidence, weight, candidate, len(part))
    slope, curvature = f.slope_and_curvature(s.at)
    left, right = (s.at - s.blur).clip(0, 1), (s.at + s.blur).clip(0, 1)
    slope = jnp.where(s.blur > 0, (f.value(right) - f.value(left)) / (right - left), slope)
    curvature = jnp.where(s.blur > 0, (f.slope(right) - f.slope(left)) / (right - left), curvature)
    firm = jnp.maximum(jnp.maximum(curvature, 1e-5 * f.unit * f.total), abs(slope + s.pull) / s.reach)
    target, firm = jnp.where(f.total > 0, s.at - slope / firm, 0), jnp.where(f.total > 0, firm, 0)
    return jnp.where(s.todo, target, s.target), jnp.where(s.todo, firm, s.weight)


@partial(jax.jit, static_argnums=0)
def _judge(loss: Loss, confidence: Array, weight: Array, candidate: Array, part: Array, s: _State) -> _State:
    """A component is done when the slope and the pull balance within a hair of each of its candidates."""
    f = Objective.of(loss, confidence, weight, candidate, len(part))
    fine, coarse = (1e-8, 5e-7) if s.x.dtype == jnp.float64 else (2e-5, 2e-3)
    hair = jnp.where(s.blur > 0, coarse, fine)
    tolerance = hair * (f.unit * f.total + abs(s.pull))
    too_high = (s.x > hair) & ~(f.slope(s.x - hair) + s.pull <= tolerance)
    too_low = (s.x < 1 - hair) & ~(f.slope(s.x + hair) + s.pull >= -tolerance)
    wrong = (too_high | too_low) & (f.total > 0) & ~s.forced
    todo = segment_sum(wrong.astype(s.x.dtype), part, len(part))[part] > 0
    at = stop_short(s.x, s.at, f.poles())
    reach = jnp.clip(s.reach * jnp.where((at - s.at) * s.move < 0, 0.5, 1.1), fine / 10, REACH)
    moving = segment_sum((abs(at - s.at) > s.blur / 10).astype(s.x.dtype), part, len(part))[part] > 0
    blur = jnp.where(s.step == PATIENCE, 0.01, jnp.where(moving | (s.blur < coarse / 2), s.blur, s.blur / 3))
    reach = jnp.where(blur != s.blur, 4 * blur, reach)
    return s._replace(blur=blur, at=at, move=at - s.at, reach=reach, todo=todo, step=s.step + 1)


def _python_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    while condition(state):
        state = body(state)
    return state
