"""`solve`: choose the method for a problem, and attach its implicit derivative."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.losses import Loss, Quadratic
from sfvjax.solver.arrays import Array, is_traced
from sfvjax.solver.coupled import descent
from sfvjax.solver.coupled import implicit as coupled_implicit
from sfvjax.solver.coupled.system import System, system
from sfvjax.solver.linear import Linear
from sfvjax.solver.problem import Problem, checked, precision
from sfvjax.solver.separate import implicit
from sfvjax.solver.separate import slots as separate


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
    loss: Loss | None = None,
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
        loss: See `sfvjax.losses`. Default: `Quadratic()`.
        constraints: Further constraints, each a `sfvjax.constraints.Linear`.

    Raises:
        InputError: An argument has the wrong shape, or a concrete value is out of range.
        InfeasibleError: The constraints contradict each other.
    """
    loss = _static(Quadratic() if loss is None else loss)
    given = confidence, 1.0 if weight is None else weight, bound
    dtype = precision(*given)
    if is_traced(*given):
        problem = checked(loss, candidate, slot, *given, dtype, jnp)
        known = problem.bound if is_traced(bound) else np.broadcast_to(bound, problem.bound.shape)
        return _differentiable(problem, system(constraints, problem.slot, known))
    with jax.core.eval_context(), jax.enable_x64(dtype == np.float64):
        xp = np if jax.default_backend() == "cpu" else jnp
        problem = checked(loss, candidate, slot, *given, dtype, xp)
        x, converged = _minimise(problem, system(constraints, problem.slot, problem.bound))
        x = jnp.asarray(x) if any(isinstance(array, jax.Array) for array in given) else np.asarray(x)
    if not converged:
        message = f"The solver did not converge. Check that {loss!r} is convex and has a derivative."
        warnings.warn(message, SfvjaxWarning, stacklevel=2)
    return Solution(x, bool(converged))


def _static(loss: Loss) -> Loss:
    """The loss in a form that can key a compiled kernel."""
    if isinstance(loss, type) or not callable(loss):
        raise SettingError(f"A loss is a function of (x, confidence), such as losses.Huber(), not {loss!r}.")
    return loss if isinstance(loss, Hashable) else partial(loss)


def _minimise(problem: Problem, coupling: System | None) -> tuple[Array, Array]:
    x, converged = separate.minimise(problem)
    if coupling is None:
        return x, converged
    x, coupled_converged = descent.minimise(problem, coupling, x)
    return x, converged & coupled_converged


def _differentiable(problem: Problem, coupling: System | None) -> Solution:
    shape = replace(problem, confidence=None, weight=None, bound=None)  # No tracer may leak into the rule.

    def at(confidence: jax.Array, weight: jax.Array, bound: jax.Array) -> Problem:
        return replace(shape, confidence=confidence, weight=weight, bound=bound)

    @jax.custom_jvp
    def minimiser(*data: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _minimise(at(*data), coupling)

    @minimiser.defjvp
    def _(data: tuple[jax.Array, ...], dots: tuple[jax.Array, ...]) -> tuple[Array, Array]:
        x, converged = minimiser(*data)
        _, slope_dot = jax.jvp(lambda *data: at(*data).objective().slope(x), data, dots)
        _, curvature = at(*data).objective().slope_and_curvature(x)
        x_dot = implicit.tangent(x, curvature, slope_dot, shape.slot, data[2], dots[2])
        if coupling is not None:
            own = coupling.candidates
            local = x[own], curvature[own], slope_dot[own]
            x_dot = x_dot.at[own].set(coupled_implicit.tangent(coupling, *local, data[2], dots[2]), unique_indices=True)
        return (x, converged), (x_dot, np.zeros((), jax.dtypes.float0))

    return Solution(*minimiser(problem.confidence, problem.weight, problem.bound))
