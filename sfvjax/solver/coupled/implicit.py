"""Derivatives of the coupled minimiser: those of `solver.implicit`, with rows in place of bounds."""

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import Array, call_host, segment_sum
from sfvjax.solver.coupled.normal import factor
from sfvjax.solver.coupled.polytope import Polytope
from sfvjax.solver.coupled.system import System

REFINEMENTS = 6


def tangent(system: System, x: Array, curvature: Array, slope_dot: Array, bound: Array, bound_dot: Array) -> Array:
    """Solve `curvature * dx + G'dy = -slope_dot` and `G dx = limit_dot`, in the free columns and active rows."""
    p, entries = system.polytope, system.polytope.G.tocoo()
    data, hair = entries.data.astype(x.dtype), 1e-9 if x.dtype == jnp.float64 else 1e-6

    def forward(x: Array) -> Array:
        return segment_sum(data * x[entries.col], entries.row, len(p.limit))

    free, active = (x > hair) & (x < 1 - hair), forward(x) >= system.limits(bound) - hair
    curvature = system.floored(curvature)

    def conditions(vector: Array) -> Array:
        dx, dy = free * vector[: len(x)], active * vector[len(x) :]
        pull = segment_sum(data * dy[entries.row], entries.col, len(x))
        return jnp.concatenate([free * (curvature * dx + pull), active * forward(dx)])

    def solve(_: object, right: Array) -> Array:
        return call_host(lambda *arrays: [_solve(p, *arrays)], [right], free / curvature, active, right)[0]

    right = jnp.concatenate([jnp.where(free, -slope_dot, 0), system.spread(bound_dot)])
    return jax.lax.custom_linear_solve(conditions, right, solve, symmetric=True)[: len(x)]


def _solve(p: Polytope, give: Array, active: Array, right: Array) -> np.ndarray:
    """Active rows are often dependent, so the system is regularised and its solution then refined."""
    give = give.astype(float)
    (force, limit_dot), G = np.split(right, [len(give)]), p.G[active]
    solve = factor(G, p.row_part[active], give, np.zeros(G.shape[0]))
    dx, dy = give * force, np.zeros(len(active))
    for _ in range(REFINEMENTS):
        change = solve(G @ dx - limit_dot[active])
        dx -= give * (G.T @ change)
        dy[active] += change
    return np.concatenate([dx, dy])
