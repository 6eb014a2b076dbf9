"""Minimise any loss under coupling constraints.

The quadratic loss is one weighted projection. Any other gets a primal-dual start, and then a sequence of projections
of its quadratic models. The same steps run in NumPy on concrete numbers, and in JAX with calls to the host on traced
ones.
"""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from sfvjax.solver.arrays import Array, namespace, on_host, sparse_dot
from sfvjax.solver.coupled import primal_dual, sqp
from sfvjax.solver.coupled.active_set import Effort
from sfvjax.solver.coupled.projection import Projector
from sfvjax.solver.coupled.system import System
from sfvjax.solver.problem import Problem
from sfvjax.solver.solution import Status, worst
from sfvjax.solver.tracing import is_traced

_FROM_NOTHING = Effort(gradient_steps=40, newton_steps=40, is_exact=True)
# Exact projections, with a damping that soon vanishes, converge in a few steps.
_NEWTON = sqp.Schedule(
    Effort(gradient_steps=0, newton_steps=40, is_exact=True),
    damping=0.1,
    damping_decay=0.1,
    momentum_gain=0,
    smooths=True,
    max_steps=300,
)
# In a tangled component those are too slow. Heavy damping keeps every projection easy, and momentum carries the
# candidates over the flat stretches of a loss, which they would otherwise cross in steps as small as its slope.
_DAMPED = sqp.Schedule(
    Effort(gradient_steps=60, newton_steps=1, is_exact=False),
    damping=0.5,
    damping_decay=1.0,
    momentum_gain=0.5,
    smooths=False,
    max_steps=300,
)
_COMPACT_BELOW = 0.75  # On the host, solved components are dropped once the others have less than this share.


class Plan(NamedTuple):
    """The length of the start, and the schedules that in turn take the components that are still unsolved."""

    primal_dual_steps: int
    schedules: tuple[sqp.Schedule, ...]


PLAIN, TANGLED = Plan(160, (_NEWTON,)), Plan(600, (_DAMPED, _NEWTON))


def minimise(problem: Problem, system: System, x: Array) -> tuple[Array, Status]:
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
    return xp.asarray(x), worst(statuses, like=x)


def _project(problem: Problem, system: System) -> tuple[Array, Status]:
    limit = system.limits(problem.bound)
    end = Projector(system, limit)(
        problem.confidence, problem.weight, namespace(limit).zeros_like(limit), _FROM_NOTHING
    )
    return end.x, Status(~end.unsolved.any(), end.row_error.max(), end.steps)


def _descend(problem: Problem, system: System, plan: Plan, x: Array) -> tuple[Array, Status]:
    limit, x = system.limits(problem.bound), x[system.candidates]
    x, y = primal_dual.approach(problem.objective(), system, limit, x, plan.primal_dual_steps)
    state, steps = sqp.init(x, y, sparse_dot(system.polytope.Gt, y).astype(x.dtype)), np.int32(0)
    for schedule in plan.schedules:
        run = _run_on_host if on_host(x) else _run_traced
        state = run(problem, system, schedule, state._replace(step=np.int32(0)))
        steps += state.step
    return state.columns.x, Status(~state.columns.unsolved.any(), state.columns.residual.max(), steps)


def _run_traced(problem: Problem, system: System, schedule: sqp.Schedule, state: sqp.State) -> sqp.State:
    f, project = problem.objective(), Projector(system, system.limits(problem.bound))
    advance = partial(sqp.advance, f, f.poles(), project, schedule)
    return jax.lax.while_loop(lambda now: now.columns.unsolved.any() & (now.step < schedule.max_steps), advance, state)


def _run_on_host(problem: Problem, system: System, schedule: sqp.Schedule, state: sqp.State) -> sqp.State:
    """Take steps until many components are solved, and then go on with the others alone."""
    if state.columns.unsolved.mean() >= _COMPACT_BELOW:
        f, project = problem.objective(), Projector(system, system.limits(problem.bound))
        poles = f.poles()
        while state.columns.unsolved.mean() >= _COMPACT_BELOW and state.step < schedule.max_steps:
            state = sqp.advance(f, poles, project, schedule, state)
    polytope, unsolved = system.polytope, state.columns.unsolved
    if state.step == schedule.max_steps or not unsolved.any():
        return state

    wanted = polytope.column_sums(unsolved) > 0
    rows = wanted[polytope.row_component]
    rest = sqp.State(sqp.Columns(*(values[unsolved] for values in state.columns)), state.y[rows], state.step)
    rest = _run_on_host(problem.among(np.flatnonzero(unsolved)), system.among(wanted), schedule, rest)
    columns = sqp.Columns(*(values.copy() for values in state.columns))
    for values, later in zip(columns, rest.columns, strict=True):
        values[unsolved] = later
    state.y[rows] = rest.y
    return sqp.State(columns, state.y, rest.step)
