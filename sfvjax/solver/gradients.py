"""Give a minimiser the derivative that follows from its optimality conditions."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import Array
from sfvjax.solver.coupled import implicit as coupled
from sfvjax.solver.coupled.system import System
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
        _, slope_dot = jax.jvp(lambda numbers: problem_of(numbers).objective().slope(x), primals, tangents)
        _, curvature = problem.objective().slope_and_curvature(x)
        x_dot = separate.tangent(x, curvature, slope_dot, problem.slot, numbers.bound, numbers_dot.bound)
        if system is not None:
            own = system.candidates
            own_dot = coupled.tangent(system, x[own], curvature[own], slope_dot[own], numbers.bound, numbers_dot.bound)
            x_dot = x_dot.at[own].set(own_dot, unique_indices=True)
        constant = np.zeros((), jax.dtypes.float0)
        return (x, status), (x_dot, Status(constant, residual=jnp.zeros_like(status.residual), iterations=constant))

    return minimiser
