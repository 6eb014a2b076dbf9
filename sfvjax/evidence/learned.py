"""Fit the correction to the pooled evidence, by differentiating the log score through the projection."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse as sp

from sfvjax.data.claims import Gold
from sfvjax.data.table import Table
from sfvjax.evidence.pooled import correction, pool
from sfvjax.evidence.pooled.model import Learned
from sfvjax.losses import Log
from sfvjax.solver import solve

STEPS = 150


def learn(evidence: Learned, table: Table, gold: Gold, weight: np.ndarray, bound: np.ndarray) -> Learned:
    """Minimise the log score on the labelled candidates, plus a Gaussian prior on the parameters.

    `table` holds the labelled slots, with their claims' `weight` and their `bound`. Constraints that join slots are
    left out of training.
    """
    assert evidence.fitted is not None
    pooled, sources = pool.apply(evidence.fitted, table, weight), len(evidence.fitted["sources"])
    provenance, label = correction.fit_provenance(pooled, gold, table.labels(gold), sources)
    blocks = correction.design(pooled, correction.row_trust(pooled, provenance), sources, table.types)
    widths = [block.shape[1] for block in blocks.values()]
    spread = np.repeat([correction.SPREADS[name] for name in blocks], widths) / np.sqrt(evidence.shrinkage)
    # The rows of "presence" are slots: they go beneath the candidates' rows, and are added to them below.
    grid = [[block * ((name == "presence") == below) for name, block in blocks.items()] for below in (False, True)]
    stacked = sp.block_array(grid, format="coo")
    stacked.eliminate_zeros()
    count = len(label)

    def score(theta: jax.Array, entries: jax.Array, row: jax.Array, column: jax.Array) -> jax.Array:
        change = jax.ops.segment_sum(entries * (theta * spread)[column], row, 2 * count)
        x = jax.nn.sigmoid(correction.start(pooled) + change[:count] + change[count + table.slot]).clip(1e-9, 1 - 1e-9)
        if evidence.through_projection:
            x = solve(x, np.arange(count), table.slot, weight=pooled.firmness, bound=bound, loss=Log()).x
        return Log()(x.clip(1e-12, 1 - 1e-12), jnp.asarray(label)).sum() + theta @ theta / 2

    with jax.enable_x64():
        theta = np.asarray(_minimise(score, len(spread), stacked.data, stacked.row, stacked.col))
    parts = np.split(theta * spread, np.cumsum(widths)[:-1])
    learned = {
        "types": table.types,
        "provenance": provenance,
        **{n: p.tolist() for n, p in zip(blocks, parts, strict=True)},
    }
    return replace(evidence, fitted={**evidence.fitted, "learned": learned})


def _minimise(score: Callable[..., jax.Array], size: int, *data: np.ndarray) -> jax.Array:
    """L-BFGS from zero, with a backtracking search, since the projection puts kinks in the score."""
    optimiser = optax.lbfgs(memory_size=20, linesearch=None)
    evaluate, direction = jax.jit(jax.value_and_grad(score)), jax.jit(optimiser.update)
    data = jax.device_put(data)
    theta = jnp.zeros(size)
    state, (value, gradient) = optimiser.init(theta), evaluate(theta, *data)
    for _ in range(STEPS):
        step, state = direction(gradient, state, theta)
        for length in 0.3 ** np.arange(12):
            tried, slope = evaluate(theta + length * step, *data)
            if tried < value:
                break
        else:
            break
        theta, value, gradient = theta + length * step, tried, slope
    return theta
