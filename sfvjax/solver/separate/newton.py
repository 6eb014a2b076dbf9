"""A damped Newton method for any loss under one bound on each slot's sum.

It costs one pass over the claims for each step and settles nearly every slot within twenty, but nothing
guarantees that. So it reports which slots meet the optimality conditions, and `search` takes the rest.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sfvjax.solver.arrays import Array, segment_sum
from sfvjax.solver.objective import ROUNDING_UNITS, TRUST_RADIUS, Objective, step_range
from sfvjax.solver.tracing import segment_sums

MAX_STEPS = 32
_RADIUS_DECAY = 0.8  # In the second half of the steps the trust radius shrinks at this rate, which breaks cycles.


class Iterate(NamedTuple):
    """A point, its multipliers, the slots in which it is not the minimiser, and how many steps led to it."""

    x: jax.Array  # float[candidates]
    lam: jax.Array  # float[slots], the multiplier of each bound
    unsolved: jax.Array  # bool[slots]
    step: Array


def newton(f: Objective, slot: jax.Array, bound: jax.Array) -> Iterate:
    """Seek the KKT point: `f'(x) + lam[slot] = 0` inside (0, 1), and `sum(x) = bound` wherever `lam > 0`."""
    tolerance = ROUNDING_UNITS * jnp.finfo(bound.dtype).eps
    poles = f.poles()

    def advance(state: Iterate) -> Iterate:
        x, lam = state.x, state.lam
        slope, curvature = f.slope_and_curvature(x)
        residual = slope + lam[slot]
        free = ((x > 0) | (residual < 0)) & ((x < 1) | (residual > 0)) & (f.total > 0)
        radius = TRUST_RADIUS * _RADIUS_DECAY ** jnp.maximum(state.step - MAX_STEPS // 2, 0)
        inverse_curvature = jnp.where(free, 1 / jnp.maximum(curvature, abs(residual) / radius), 0)

        violates = free & ~f.is_stationary(x, lam[slot], slope, curvature)
        total, violations = segment_sums(x, violates.astype(x.dtype), slot, len(bound))
        excess = total - bound
        bound_error = jnp.where(lam > 0, abs(excess), excess)
        unsolved = state.unsolved & ((violations > 0) | (bound_error > tolerance * total))

        # The step lowers a slot's sum by `descent + rate * dlam`. Choose the `dlam` that removes the excess.
        descent, rate = segment_sums(inverse_curvature * residual, inverse_curvature, slot, len(bound))
        dlam = jnp.where(rate > 0, jnp.maximum((excess - descent) / rate, -lam), -lam / 2)
        moved = (x - inverse_curvature * (residual + dlam[slot])).clip(*step_range(x, poles))
        x, lam = jnp.where(unsolved[slot], moved, x), jnp.where(unsolved, lam + dlam, lam)
        return Iterate(x=x, lam=lam, unsolved=unsolved, step=state.step + unsolved.any())

    total = segment_sum(f.mean, slot, len(bound))
    feasible_mean = f.mean * jnp.where(total > bound, bound / total, 1)[slot]
    start = Iterate(x=feasible_mean, lam=jnp.zeros_like(bound), unsolved=bound > 0, step=jnp.int32(0))
    return jax.lax.while_loop(lambda state: state.unsolved.any() & (state.step < MAX_STEPS), advance, start)
