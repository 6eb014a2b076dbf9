"""Minimise a training objective with optax's L-BFGS."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jax
import numpy as np
import optax

MOST_STEPS = 500
_MEMORY = 20
_OBJECTIVES_KEPT = 2  # A fit has the recalibration's, which recurs, and at most one of its own.
# The projection puts kinks in the objective, where the gradient need not vanish. So training has converged when a
# few steps together gain less than this share of the objective.
_TOLERANCE, _PATIENCE = 1e-6, 5
_CACHE_THRESHOLD = "jax_persistent_cache_min_compile_time_secs"


def minimise(objective: Callable[..., jax.Array], size: int, *data: Any) -> tuple[np.ndarray, bool]:
    """The `theta` of that size that minimises `objective(theta, *data)`, starting from 0; and whether it converged."""
    init, step = _optimiser(objective)
    with jax.enable_x64(), _nothing_cached():
        data, theta = jax.device_put((data, np.zeros(size)))
        # Weakly typed numbers in the first state would make a later step compile again.
        state = jax.tree.map(np.asarray, init(theta))
        # A step with no gradient only evaluates the objective, which so need not be compiled a second time.
        _, evaluated = step(theta, state, *data)
        state = optax.tree.set(state, **{name: optax.tree.get(evaluated, name) for name in ("value", "grad")})
        values = [float(optax.tree.get(state, "value"))]
        for _ in range(MOST_STEPS):
            following, state = step(theta, state, *data)
            values.append(float(optax.tree.get(state, "value")))
            if not np.isfinite(values[-1]):
                break
            theta = following
            if len(values) > _PATIENCE and values[-1 - _PATIENCE] - values[-1] <= _TOLERANCE * abs(values[-1]):
                return np.asarray(theta), True
        return np.asarray(theta), False


@lru_cache(maxsize=_OBJECTIVES_KEPT)
def _optimiser(objective: Callable[..., jax.Array]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Its `init` and its `step`, which are compiled once for each shape of the data."""
    optimiser = optax.lbfgs(memory_size=_MEMORY)

    def step(theta: jax.Array, state: Any, *data: Any) -> tuple[jax.Array, Any]:
        known = {name: optax.tree.get(state, name) for name in ("value", "grad")}  # From the last line search.
        update, state = optimiser.update(known["grad"], state, theta, **known, value_fn=lambda x: objective(x, *data))
        return optax.apply_updates(theta, update), state

    return jax.jit(optimiser.init), jax.jit(step)


@contextmanager
def _nothing_cached() -> Iterator[None]:
    """A compiled step holds the layout of the training claims, which must not be left in JAX's cache on disk."""
    before = getattr(jax.config, _CACHE_THRESHOLD)
    jax.config.update(_CACHE_THRESHOLD, float("inf"))
    try:
        yield
    finally:
        jax.config.update(_CACHE_THRESHOLD, before)
