"""Derivatives of the minimiser, from its optimality conditions.

On the candidates strictly inside (0, 1), and with the active bounds held as equalities, the minimiser
satisfies `f'(x) + lam[slot] = 0` and `sum(x) = bound`. Differentiating both gives a system that is linear
in the tangents, which JAX transposes for reverse mode. No iteration is unrolled.
"""

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import segment_sum

_SLACK_EXPONENT = 0.75  # A bound is active if it is met to three quarters of the digits.


@jax.jit
def tangent(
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
