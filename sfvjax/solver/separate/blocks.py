"""Minimise any loss over blocks of whole slots.

A block iterates only until its own slots are done, and it stays in the processor's cache while it does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.losses import Loss
from sfvjax.solver.arrays import Array, namespace, on_host, scatter
from sfvjax.solver.objective import Objective
from sfvjax.solver.separate.layout import place
from sfvjax.solver.separate.newton import newton
from sfvjax.solver.separate.search import search

BLOCK_SIZE = 2**11
BATCH_SIZE = 2**16
CLAIMS, CANDIDATES, SLOTS = range(3)  # The three axes that are padded, and the rows of the arrays below.


@dataclass(frozen=True, eq=False)
class _Batch:
    """`blocks` blocks of one `shape`, int[3], which lie from `start`, int[3], on in the padded arrays."""

    start: np.ndarray
    blocks: int
    shape: np.ndarray

    @property
    def end(self) -> np.ndarray:
        return self.start + self.blocks * self.shape

    def cut(self, axis: int, padded: Array) -> Array:
        return padded[self.start[axis] : self.end[axis]].reshape(self.blocks, -1)


def minimise(
    loss: Loss, confidence: Array, weight: Array, candidate: np.ndarray, slot: np.ndarray, bound: Array
) -> tuple[Array, Array]:
    """The minimiser under each slot's bound, float[candidates], and whether every slot converged."""
    if jax.default_backend() != "cpu":  # An accelerator does best with everything at once.
        return _minimise_block(loss, confidence, weight, candidate, slot, bound)
    xp, owner, slots = namespace(confidence), slot[candidate], len(bound)
    sizes = np.stack([np.bincount(group, minlength=slots) for group in (owner, slot, np.arange(slots))])
    batches, start, local = _arrange(sizes, fixed=on_host(confidence))
    claim_at = place(owner, sizes[CLAIMS], start[CLAIMS])
    candidate_at = place(slot, sizes[CANDIDATES], start[CANDIDATES])
    local_candidate = candidate_at + (local - start)[CANDIDATES][slot]
    columns = [
        (CLAIMS, confidence, claim_at),
        (CLAIMS, weight, claim_at),
        (CLAIMS, local_candidate.astype(np.int32)[candidate], claim_at),
        (CANDIDATES, local[SLOTS].astype(np.int32)[slot], candidate_at),
        (SLOTS, bound, start[SLOTS]),
    ]
    padded = [(axis, scatter(values, at, batches[-1].end[axis])) for axis, values, at in columns]

    def run(batch: _Batch) -> list[Array]:
        return [xp.asarray(a) for a in _minimise_batch(loss, *(batch.cut(*column) for column in padded))]

    x, converged = zip(*map(run, batches), strict=True)
    return xp.concatenate(x)[candidate_at], xp.stack(converged).all()


def _arrange(sizes: np.ndarray, fixed: bool) -> tuple[list[_Batch], np.ndarray, np.ndarray]:
    """The batches, and where each slot starts in the padded arrays and in its own block: int[3, slots].

    With `fixed`, the batches take one of a few shapes, whatever the size of the problem.
    """
    start, local = np.empty_like(sizes), np.empty_like(sizes)
    batches, used = [], np.zeros(3, np.intp)
    for members, block, capacity in _pack(sizes.max(axis=0)):
        own = sizes[:, members]
        before = np.cumsum(own, axis=1) - own
        local[:, members] = within = before - before[:, np.searchsorted(block, np.arange(block[-1] + 1))[block]]
        _, candidates, slots = (within + own).max(axis=1)
        shape = capacity // np.array([1, 1 + (candidates <= capacity // 2), 8 if slots <= capacity // 8 else 1])
        start[:, members] = used[:, None] + block * shape[:, None] + within
        blocks = max(BATCH_SIZE // capacity, 1) if fixed else block[-1] + 1
        for _ in range(0, block[-1] + 1, blocks):
            batches.append(_Batch(used, blocks, shape))
            used = batches[-1].end
    return batches, start, local


def _pack(size: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """For each capacity of block that is needed: its slots, the block of each, and the capacity."""
    smaller, capacity = 0, BLOCK_SIZE
    while smaller < size.max():
        largest = capacity // 8
        members = np.flatnonzero((size > smaller) & (size <= largest))
        if len(members):
            room = capacity - size[members].max()  # The last slot to start in a block must still fit.
            yield members, (np.cumsum(size[members]) - size[members]) // room, capacity
        smaller, capacity = largest, capacity * 8


@partial(jax.jit, static_argnums=0)
def _minimise_block(
    loss: Loss, confidence: Array, weight: Array, candidate: Array, slot: Array, bound: Array
) -> tuple[jax.Array, jax.Array]:
    f = Objective.of(loss, confidence, weight, candidate, len(slot))
    x, todo = newton(f, slot, bound)
    rest, converged = jax.lax.cond(todo.any(), lambda: search(f, slot, bound, todo), lambda: (x, True))
    x = jnp.where(todo[slot], rest, x)
    return x, converged & ~jnp.isnan(f.slope(x)).any()


@partial(jax.jit, static_argnums=0)
def _minimise_batch(loss: Loss, *blocks: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, converged = jax.lax.map(lambda block: _minimise_block(loss, *block), blocks)
    return x.ravel(), converged.all()
