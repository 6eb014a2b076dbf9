"""Derivatives of the coupled minimiser: those of `solver.separate.implicit`, with rows in place of bounds."""

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import Array, segment_sum
from sfvjax.solver.coupled.normal import factor
from sfvjax.solver.coupled.polytope import Polytope
from sfvjax.solver.coupled.system import System
from sfvjax.solver.tracing import call_host

_REFINEMENTS = 6
_TIGHT_FLOAT64, _TIGHT_FLOAT32 = 1e-9, 1e-6  # An inequality with less slack than this is active.


def tangent(system: System, x: Array, curvature: Array, slope_dot: Array, bound: Array, bound_dot: Array) -> Array:
    """Solve `curvature * dx + G'dy = -slope_dot` and `G dx = limit_dot`, in the free columns and active rows."""
    polytope = system.polytope
    G = polytope.G.tocoo()
    entries = G.data.astype(x.dtype)

    def times_G(vector: Array) -> Array:
        return segment_sum(entries * vector[G.col], G.row, len(polytope.limit))

    def times_Gt(vector: Array) -> Array:
        return segment_sum(entries * vector[G.row], G.col, len(x))

    tight = _TIGHT_FLOAT64 if x.dtype == jnp.float64 else _TIGHT_FLOAT32
    free = (x > tight) & (x < 1 - tight)
    active = times_G(x) >= system.limits(bound) - tight
    curvature = system.positive(curvature)

    def times_kkt_matrix(vector: Array) -> Array:
        dx, dy = free * vector[: len(x)], active * vector[len(x) :]
        return jnp.concatenate([free * (curvature * dx + times_Gt(dy)), active * times_G(dx)])

    def solve(_: object, right: Array) -> Array:
        (solution,) = call_host(lambda *arrays: [_solve(polytope, *arrays)], [right], free / curvature, active, right)
        return solution

    right = jnp.concatenate([jnp.where(free, -slope_dot, 0), system.in_bound_rows(bound_dot)])
    return jax.lax.custom_linear_solve(times_kkt_matrix, right, solve, symmetric=True)[: len(x)]


def _solve(polytope: Polytope, inverse_curvature: Array, active: Array, right: Array) -> np.ndarray:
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
