"""`solve`: choose the method for a problem, and attach its implicit derivative."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax._util.parts import name_of
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.losses import Loss, Quadratic
from sfvjax.notes import Kind
from sfvjax.solver.arrays import Array, is_traced
from sfvjax.solver.coupled import descent
from sfvjax.solver.coupled import implicit as coupled_implicit
from sfvjax.solver.coupled.system import System, coupled_system
from sfvjax.solver.linear import Linear
from sfvjax.solver.problem import Problem, checked_problem, precision
from sfvjax.solver.separate import implicit, slots


class Solution(NamedTuple):
    """The result of `solve`.

    Attributes:
        x: float[candidates]. A JAX array if an input was one, otherwise a NumPy array.
        converged: Whether every slot met the solver's tolerance.
    """

    x: Array
    converged: Array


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
    A candidate with no weight gets 0. The result is differentiable in `confidence`, `weight` and `bound`,
    also under `jax.jit`, as long as `candidate` and `slot` stay concrete.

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
    loss = _hashable_loss(loss)
    data = confidence, 1.0 if weight is None else weight, bound
    dtype = precision(*data)
    if is_traced(*data):
        problem = checked_problem(loss, candidate, slot, *data, dtype, jnp)
        # A concrete bound tells which slots are unbounded, and the coupled system can leave those rows out.
        slot_bound = problem.bound if is_traced(bound) else np.broadcast_to(bound, problem.bound.shape)
        return _differentiable(problem, coupled_system(constraints, problem.slot, slot_bound))

    with jax.core.eval_context(), jax.enable_x64(dtype == np.float64):
        xp = np if jax.default_backend() == "cpu" else jnp
        problem = checked_problem(loss, candidate, slot, *data, dtype, xp)
        x, converged = _minimise(problem, coupled_system(constraints, problem.slot, problem.bound))
        x = jnp.asarray(x) if any(isinstance(array, jax.Array) for array in data) else np.asarray(x)
    if not converged:
        message = f"The solver did not converge. Check that the loss {name_of(loss)} is convex and has a derivative."
        warnings.warn(SfvjaxWarning(message, kind=Kind.INEXACT), stacklevel=2)
    return Solution(x, bool(converged))


def _hashable_loss(loss: Loss | str | None) -> Loss:
    """The loss in a form that can key a compiled kernel."""
    if loss is None:
        return Quadratic()
    if isinstance(loss, str):
        from sfvjax._util import catalogue  # It imports PyYAML, which the solver does not otherwise need.

        return catalogue.part("loss", loss)
    if isinstance(loss, type) or not callable(loss):
        raise SettingError(f"A loss is a function of (x, confidence), such as losses.Huber(), not {loss!r}.")
    return loss if isinstance(loss, Hashable) else partial(loss)


def _minimise(problem: Problem, system: System | None) -> tuple[Array, Array]:
    """Solve each slot alone, and then solve again the candidates that the constraints couple."""
    x, converged = slots.minimise(problem)
    if system is None:
        return x, converged
    x, coupled_converged = descent.minimise(problem, system, x)
    return x, converged & coupled_converged


def _differentiable(problem: Problem, system: System | None) -> Solution:
    """The minimiser, with a derivative that comes from the optimality conditions."""
    structure = replace(problem, confidence=None, weight=None, bound=None)  # No tracer may leak into the rule.

    def problem_at(confidence: jax.Array, weight: jax.Array, bound: jax.Array) -> Problem:
        return replace(structure, confidence=confidence, weight=weight, bound=bound)

    @jax.custom_jvp
    def minimiser(*data: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _minimise(problem_at(*data), system)

    @minimiser.defjvp
    def minimiser_jvp(data: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]) -> tuple[Array, Array]:
        bound, bound_dot = data[-1], tangents[-1]
        x, converged = minimiser(*data)
        _, slope_dot = jax.jvp(lambda *data: problem_at(*data).objective().slope(x), data, tangents)
        _, curvature = problem_at(*data).objective().slope_and_curvature(x)
        x_dot = implicit.tangent(x, curvature, slope_dot, structure.slot, bound, bound_dot)
        if system is not None:
            coupled = system.candidates
            coupled_dot = coupled_implicit.tangent(
                system, x[coupled], curvature[coupled], slope_dot[coupled], bound, bound_dot
            )
            x_dot = x_dot.at[coupled].set(coupled_dot, unique_indices=True)
        return (x, converged), (x_dot, np.zeros((), jax.dtypes.float0))

    return Solution(*minimiser(problem.confidence, problem.weight, problem.bound))
