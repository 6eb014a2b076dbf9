"""The weighted projection onto the sub-simplex: the solver for the quadratic loss."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import Array, namespace, on_host, scatter
from sfvjax.solver.separate.layout import bucket
from sfvjax.solver.solution import Status, worst

TILE_CELLS = 2**15  # Small enough to stay in cache through the search, large enough to hide the dispatch.
_SHORT_VECTOR = 16  # Up to this length, XLA runs one joint reduction three times as fast as two plain ones.


class _Search(NamedTuple):
    lam: jax.Array
    rising: jax.Array
    steps: jax.Array


def minimise(mean: Array, total: Array, slot: np.ndarray, bound: Array) -> tuple[Array, Status]:
    """Minimise `sum total * (x - mean)^2` over `0 <= x <= 1`, with each slot's sum at most its bound.

    Args:
        mean, total: float[candidates], with `mean` in [0, 1].
        slot: int[candidates].
        bound: float[slots].
    """
    xp = namespace(mean)
    buckets = bucket(slot, len(bound), TILE_CELLS if on_host(mean) else None)
    mean, total = (scatter(values, buckets.cell, buckets.cells) for values in (mean, total))
    bound = scatter(bound, buckets.row, buckets.rows)

    solutions, statuses = [], []
    for tile in buckets.tiles:
        x, status = project_tile(mean[tile.cells], total[tile.cells], bound[tile.rows])
        solutions.append(xp.asarray(x))
        statuses.append(status)
    return xp.concatenate(solutions)[buckets.cell], worst(statuses, like=mean)


@jax.jit
def project_tile(mean: jax.Array, total: jax.Array, bound: jax.Array) -> tuple[jax.Array, Status]:
    """Project slots of one width, whose candidates lie end to end. The search always ends, and ends exactly."""
    rows = len(bound)
    x, error, steps = jax.vmap(_project_slot)(mean.reshape(rows, -1), total.reshape(rows, -1), bound)
    return x.ravel(), Status(converged=jnp.isfinite(x.sum()), residual=error.max(), iterations=steps.max())


def _project_slot(mean: jax.Array, total: jax.Array, bound: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """`x = max(mean - lam / total, 0)` for the least `lam >= 0` at which `sum(x) <= bound`.

    The sum is convex, decreasing and piecewise linear in `lam`, so Newton's method from 0 never overshoots,
    drops a candidate at each step but the last, and ends at the exact root.

    Returns:
        `x`, the rounding error in its sum, and the number of steps.
    """
    inverse_weight = jnp.where(total > 0, 1 / total, 0)

    def step(state: _Search) -> _Search:
        lam = state.lam
        active = mean > lam * inverse_weight
        mass, rate = _sums(jnp.where(active, mean, 0), jnp.where(active, inverse_weight, 0))
        root = (mass - bound) / rate
        rising = (root > lam) & jnp.isfinite(root)
        return _Search(jnp.where(rising, root, lam), rising, state.steps + rising)

    start = _Search(lam=jnp.zeros_like(bound), rising=jnp.array(True), steps=jnp.int32(0))
    lam, _, steps = jax.lax.while_loop(lambda state: state.rising, step, start)
    x = jnp.maximum(mean - lam * inverse_weight, 0)
    # Rounding in the subtraction adds up over a wide slot; scaling puts the sum back on its bound.
    mass, _ = _sums(x, x)
    x = jnp.minimum(x * jnp.where((lam > 0) & (mass > 0), bound / mass, 1), 1)
    return x, jnp.where(lam > 0, abs(mass - bound), 0), steps


def _sums(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`a.sum()` and `b.sum()`."""
    if len(a) > _SHORT_VECTOR:
        return a.sum(), b.sum()
    zero = jnp.zeros((), a.dtype)
    return jax.lax.reduce((a, b), (zero, zero), lambda p, q: (p[0] + q[0], p[1] + q[1]), (0,))
