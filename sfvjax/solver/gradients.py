"""Give a minimiser the derivative that follows from its optimality conditions.

On the candidates strictly inside (0, 1), and with the active bounds held as equalities, the minimiser
satisfies `f'(x) + lam[slot] = 0` and `sum(x) = bound`. Differentiating both gives a system that is linear
in the tangents, which JAX transposes for reverse mode. No iteration is unrolled. Among coupled candidates, the active
rows take the place of the bounds.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import Array, call_host, segment_sum, sparse_dot
from sfvjax.solver.normal import factor
from sfvjax.solver.objective import Objective
from sfvjax.solver.problem import Numbers, Problem
from sfvjax.solver.solution import Status
from sfvjax.solver.system import Polytope, System

_SLACK_EXPONENT = 0.75  # A slot's bound is active if it is met to three quarters of the digits.
_TIGHT_FLOAT64, _TIGHT_FLOAT32 = 1e-9, 1e-6  # Among coupled candidates, an inequality with less slack is active.
_REFINEMENTS = 6  # Rounds of iterative refinement, which remove the error that regularising a system brings.


def differentiable(
    solver: Callable[[Problem], tuple[Array, Status]],
    problem_of: Callable[[Numbers], Problem],
    system: System | None = None,
) -> Callable[[Numbers], tuple[Array, Status]]:
    """`solver` as a function of a problem's numbers. `problem_of` adds the indices, and may hold no tracer."""

    @jax.custom_jvp
    def minimiser(numbers: Numbers) -> tuple[Array, Status]:
        return solver(problem_of(numbers))

    @minimiser.defjvp
    def minimiser_jvp(primals: tuple[Numbers], tangents: tuple[Numbers]) -> tuple[Array, Array]:
        (numbers,), (numbers_dot,) = primals, tangents
        x, status = minimiser(numbers)
        problem = problem_of(numbers)
        curvature, slope_dot = _sensitivities(numbers, numbers_dot, problem.candidate, x)
        x_dot = _slot_tangent(x, curvature, slope_dot, problem.slot, numbers.bound, numbers_dot.bound)
        if system is not None:
            own = system.candidates
            own_dot = _coupled_tangent(system, x[own], curvature[own], slope_dot[own], numbers.bound, numbers_dot.bound)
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


@jax.jit
def _slot_tangent(
    x: jax.Array,
    curvature: jax.Array,
    slope_dot: jax.Array,
    slot: np.ndarray,
    bound: jax.Array,
    bound_dot: jax.Array,
) -> jax.Array:
    """Solve `curvature * dx + slope_dot + dlam[slot] = 0` and `sum(dx) = bound_dot` for `dx`."""
    free = (x > 0) & (x < 1) & (curvature > 0)
    inverse_curvature = jnp.where(free, 1 / jnp.where(free, curvature, 1), 0)
    slot_total = segment_sum(inverse_curvature, slot, len(bound))
    slack = bound - segment_sum(x, slot, len(bound))
    tight = slack <= jnp.finfo(x.dtype).eps ** _SLACK_EXPONENT * bound
    active = tight & (slot_total > 0) & jnp.isfinite(bound)
    # The candidates of a slot absorb a change in its sum in proportion to their inverse curvatures.
    share = jnp.where(active[slot], inverse_curvature / jnp.where(active, slot_total, 1)[slot], 0)
    dx = -inverse_curvature * slope_dot
    # The second pass removes the rounding error of the first, which is large where the loss is flat.
    for _ in range(2):
        dx += share * (bound_dot - segment_sum(dx, slot, len(bound)))[slot]
    return dx


def _coupled_tangent(
    system: System, x: Array, curvature: Array, slope_dot: Array, bound: Array, bound_dot: Array
) -> Array:
    """Solve `curvature * dx + G'dy = -slope_dot` and `G dx = limit_dot`, in the free columns and active rows."""
    polytope = system.polytope
    G = polytope.G.tocoo().astype(x.dtype)
    tight = _TIGHT_FLOAT64 if x.dtype == jnp.float64 else _TIGHT_FLOAT32
    free = (x > tight) & (x < 1 - tight)
    active = sparse_dot(G, x) >= system.limits(bound) - tight
    curvature = system.positive_weights(curvature)

    def times_kkt_matrix(vector: Array) -> Array:
        dx, dy = free * vector[: len(x)], active * vector[len(x) :]
        return jnp.concatenate([free * (curvature * dx + sparse_dot(G.T, dy)), active * sparse_dot(G, dx)])

    def solve(_: object, right: Array) -> Array:
        (solution,) = call_host(
            lambda *arrays: [_solve_kkt(polytope, *arrays)], [right], free / curvature, active, right
        )
        return solution

    right = jnp.concatenate([jnp.where(free, -slope_dot, 0), system.in_bound_rows(bound_dot)])
    return jax.lax.custom_linear_solve(times_kkt_matrix, right, solve, symmetric=True)[: len(x)]


def _solve_kkt(polytope: Polytope, inverse_curvature: Array, active: Array, right: Array) -> np.ndarray:
    """Active rows are often dependent, so the system is regularised and its solution then refined."""
    inverse_curvature = inverse_curvature.astype(float)
    stationarity, limit_dot = np.split(right, [len(inverse_curvature)])
    G = polytope.G[active]
    solve = factor(G, polytope.row_component[active], inverse_curvature, np.zeros(G.shape[0]))
    dx, dy = inverse_curvature * stationarity, np.zeros(len(active))
    for _ in range(_REFINEMENTS):
        correction = solve(G @ dx - limit_dot[active])
        dx -= inverse_curvature * (G.T @ correction)
        dy[active] += correction
    return np.concatenate([dx, dy])
