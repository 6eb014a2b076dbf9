"""Huber's estimate of the location of each group of numbers."""

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.losses import Huber

_LOSS = Huber(delta=2.0)  # In standard deviations. It keeps 99% of the mean's efficiency under Gaussian noise.
_STEPS = 30
_LEAST_SIZE = 1024  # Arrays are padded to a power of 4 from here on, which keeps the compiled shapes few.


def locations(number: np.ndarray, weight: np.ndarray, precision: np.ndarray, group: np.ndarray) -> np.ndarray:
    """float[groups], which minimise `sum of weight * loss(sqrt(precision) * (location - number))`, starting from 0."""
    size = _LEAST_SIZE
    while size < len(number):
        size *= 4
    padded = (np.pad(array, (0, size - len(array))) for array in (number, weight, np.sqrt(precision), group))
    with jax.enable_x64():
        return np.asarray(_minimise(*padded))[: group.max(initial=-1) + 1]


@jax.jit
def _minimise(number: jax.Array, weight: jax.Array, root_precision: jax.Array, group: jax.Array) -> jax.Array:
    """Iteratively reweighted least squares, in which a claim counts by the loss's slope over its residual."""
    slope = jax.vmap(jax.grad(_LOSS), (0, None))
    curvature = jax.grad(jax.grad(_LOSS))(0.0, 0.0)

    def step(_: int, estimate: jax.Array) -> jax.Array:
        residual = root_precision * (estimate[group] - number)
        counts = weight * root_precision**2 * jnp.where(residual == 0, curvature, slope(residual, 0.0) / residual)
        total = jax.ops.segment_sum(counts, group, len(number))
        return jax.ops.segment_sum(counts * number, group, len(number)) / jnp.where(total > 0, total, 1)

    return jax.lax.fori_loop(0, _STEPS, step, jnp.zeros_like(number))
