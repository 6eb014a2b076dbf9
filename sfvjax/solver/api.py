"""`solve`: choose the method for a ragged problem."""

import warnings
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax._util.parts import name_of
from sfvjax.errors import SfvjaxWarning
from sfvjax.losses import Loss
from sfvjax.notes import Kind
from sfvjax.solver.arrays import Array, is_traced
from sfvjax.solver.coupled import solve_coupled
from sfvjax.solver.gradients import differentiable
from sfvjax.solver.linear import Linear
from sfvjax.solver.objective import chosen_loss, stage
from sfvjax.solver.problem import Numbers, Problem, checked_problem, precision
from sfvjax.solver.separate import solve_slots
from sfvjax.solver.solution import Solution, Status, worst_status
from sfvjax.solver.system import System, coupled_system


def solve(
    confidence: Array,
    candidate: Array,
    slot: Array,
    *,
    weight: Array = None,
    bound: Array = 1.0,
    loss: Loss | str | None = None,
    constraints: Sequence[Linear] = (),
) -> Solution:
    """Minimise `sum over claims of weight * loss(x[candidate], confidence)` under coherence constraints.

    The constraints are `0 <= x <= 1` and `sum(x) <= bound` in each slot (equations 2 and 3 of the paper).
    A candidate with no weight gets 0. The result is differentiable in `confidence`, `weight`, `bound` and the loss's
    arrays, also under `jax.jit`, as long as `candidate` and `slot` stay concrete.

    Args:
        confidence: float[claims], in [0, 1].
        candidate: int[claims], each claim's candidate, in any order.
        slot: int[candidates], each candidate's slot, in any order.
        weight: float[claims], not negative. Default: 1.
        bound: A number or float[slots], not negative. `inf` leaves a slot unbounded.
        loss: A `sfvjax.losses.Loss`, or its name. Default: "quadratic".
        constraints: Further constraints, each a `sfvjax.constraints.Linear`.

    Raises:
        InputError: An argument has the wrong shape, or a concrete value is out of range.
        InfeasibleError: The constraints contradict each other.

    Two claims for one candidate and one for another, in a single slot:

    >>> solve([0.9, 0.7, 0.95], candidate=[0, 0, 1], slot=[0, 0]).x
    array([0.55, 0.45])
    """
    loss = chosen_loss(loss)
    data = confidence, 1.0 if weight is None else weight, bound
    dtype = precision(*data)
    if not is_traced(*data):
        with jax.core.eval_context(), jax.enable_x64(dtype == np.float64):
            staged = stage(loss, dtype)
            if not is_traced(*staged.parameters):
                xp = np if jax.default_backend() == "cpu" else jnp
                problem = checked_problem(staged, candidate, slot, *data, dtype, xp)
                in_jax = any(isinstance(array, jax.Array) for array in data)
                return _solve_now(problem, constraints, in_jax, name_of(loss))

    dtype = jax.dtypes.canonicalize_dtype(dtype)
    problem = checked_problem(stage(loss, dtype), candidate, slot, *data, dtype, jnp)
    # A concrete bound tells which slots are unbounded, and the coupled system can leave those rows out.
    slot_bound = problem.bound if is_traced(bound) else np.broadcast_to(bound, problem.bound.shape)
    return _solve_traced(problem, coupled_system(constraints, problem.slot, slot_bound))


def _solve_now(problem: Problem, constraints: Sequence[Linear], in_jax: bool, loss_name: str) -> Solution:
    x, status = _solve_in_stages(problem, coupled_system(constraints, problem.slot, problem.bound))
    if not status.converged:
        message = f"The solver did not converge. Check that the loss {loss_name} is convex and has a derivative."
        warnings.warn(SfvjaxWarning(message, kind=Kind.INEXACT), stacklevel=3)
    x = jnp.asarray(x) if in_jax else np.asarray(x)
    return Solution(x, bool(status.converged), float(status.residual), int(status.iterations))


def _solve_traced(problem: Problem, system: System | None) -> Solution:
    candidate, slot = problem.candidate, problem.slot

    def problem_of(numbers: Numbers) -> Problem:
        return Problem(numbers.loss, numbers.confidence, numbers.weight, candidate, slot, numbers.bound)

    minimiser = differentiable(partial(_solve_in_stages, system=system), problem_of, system)
    x, status = minimiser(problem.numbers)
    return Solution(x, *status)


def _solve_in_stages(problem: Problem, system: System | None) -> tuple[Array, Status]:
    """Solve each slot alone, and then solve again the candidates that the constraints couple."""
    x, status = solve_slots(problem)
    if system is None:
        return x, status
    x, coupled_status = solve_coupled(problem, system, x)
    return x, worst_status([status, coupled_status], like=x)
