"""A damped Newton method for any loss under one bound on each slot's sum.

It costs one pass over the claims for each step and settles nearly every slot within twenty, but nothing
guarantees that. So it reports which slots meet the optimality conditions, and `search` takes the rest.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sfvjax.solver.arrays import segment_sum, segment_sums
from sfvjax.solver.objective import Objective, stop_short

MAX_STEPS = 32
REACH = 0.2  # Where the loss is flat, curvature is added so that x moves about this far in one step.


class _State(NamedTuple):
    x: jax.Array
    lam: jax.Array
    todo: jax.Array
    step: int


def newton(f: Objective, slot: jax.Array, bound: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A point, float[candidates], and the slots in which it is not the minimiser, bool[slots]."""
    tolerance = 16 * jnp.finfo(bound.dtype).eps
    poles = f.poles()

    def advance(s: _State) -> _State:
        slope, curvature = f.slope_and_curvature(s.x)
        residual = slope + s.lam[slot]
        free = ((s.x > 0) | (residual < 0)) & ((s.x < 1) | (residual > 0)) & (f.total > 0)
        reach = REACH * 0.8 ** jnp.maximum(s.step - MAX_STEPS // 2, 0)  # Shrinking it breaks cycles.
        give = jnp.where(free, 1 / jnp.maximum(curvature, abs(residual) / reach), 0)
        wrong = free & ~f.is_stationary(s.x, s.lam[slot], slope, curvature)
        total, wrong = segment_sums(s.x, wrong.astype(s.x.dtype), slot, len(bound))
        pull, slot_give = segment_sums(give * residual, give, slot, len(bound))
        excess = total - bound
        todo = s.todo & ((wrong > 0) | (jnp.where(s.lam > 0, abs(excess), excess) > tolerance * total))
        shift = jnp.where(slot_give > 0, jnp.maximum((excess - pull) / slot_give, -s.lam), -s.lam / 2)
        x = stop_short(s.x - give * (residual + shift[slot]), s.x, poles)
        return _State(jnp.where(todo[slot], x, s.x), s.lam + shift, todo, s.step + 1)

    total = segment_sum(f.mean, slot, len(bound))
    x = f.mean * jnp.where(total > bound, bound / total, 1)[slot]
    start = _State(x, jnp.zeros_like(bound), bound > 0, 0)
    end = jax.lax.while_loop(lambda s: s.todo.any() & (s.step < MAX_STEPS), advance, start)
    return end.x, end.todo
