"""Give a minimiser the derivative that follows from its optimality conditions."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import Array
from sfvjax.solver.coupled import implicit as coupled
from sfvjax.solver.coupled.system import System
from sfvjax.solver.objective import Objective
from sfvjax.solver.problem import Numbers, Problem
from sfvjax.solver.separate import implicit as separate
from sfvjax.solver.solution import Status


def differentiable(
    minimise: Callable[[Problem], tuple[Array, Status]],
    problem_of: Callable[[Numbers], Problem],
    system: System | None = None,
) -> Callable[[Numbers], tuple[Array, Status]]:
    """`minimise` as a function of a problem's numbers. `problem_of` adds the indices, and may hold no tracer."""

    @jax.custom_jvp
    def minimiser(numbers: Numbers) -> tuple[Array, Status]:
        return minimise(problem_of(numbers))

    @minimiser.defjvp
    def minimiser_jvp(primals: tuple[Numbers], tangents: tuple[Numbers]) -> tuple[Array, Array]:
        (numbers,), (numbers_dot,) = primals, tangents
        x, status = minimiser(numbers)
        problem = problem_of(numbers)
        curvature, slope_dot = _sensitivities(numbers, numbers_dot, problem.candidate, x)
        x_dot = separate.tangent(x, curvature, slope_dot, problem.slot, numbers.bound, numbers_dot.bound)
        if system is not None:
            own = system.candidates
            own_dot = coupled.tangent(system, x[own], curvature[own], slope_dot[own], numbers.bound, numbers_dot.bound)
            x_dot = x_dot.at[own].set(own_dot, unique_indices=True)
        constant = np.zeros((), jax.dtypes.float0)
        return (x, status), (x_dot, Status(constant, residual=jnp.zeros_like(status.residual), iterations=constant))

    return minimiser


@jax.jit
def _sensitivities(numbers: Numbers, numbers_dot: Numbers, candidate: Array, x: Array) -> tuple[Array, Array]:
    """The objective's curvature at `x`, and how its slope there changes with the numbers."""

    def objective(numbers: Numbers) -> Objective:
        return Objective.of(numbers.loss, numbers.confidence.ravel(), numbers.weight.ravel(), candidate, len(x))

    _, slope_dot = jax.jvp(lambda numbers: objective(numbers).slope(x), (numbers,), (numbers_dot,))
    _, curvature = objective(numbers).slope_and_curvature(x)
    return curvature, slope_dot
