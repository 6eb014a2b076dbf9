"""Minimise any loss over blocks of whole slots.

A block iterates only until its own slots are done, and it stays in the processor's cache while it does. Blocks
of one shape form a batch, which is one call of a compiled kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.solver.arrays import Array, namespace, on_host, scatter, segment_sum
from sfvjax.solver.objective import ROUNDING_UNITS, Objective
from sfvjax.solver.problem import Problem
from sfvjax.solver.separate.layout import place
from sfvjax.solver.separate.newton import newton
from sfvjax.solver.separate.search import search
from sfvjax.solver.solution import Status, worst
from sfvjax.solver.staged import NEUTRAL, StagedLoss

BLOCK_SIZE = 2**11  # Claims in the smallest block.
BATCH_SIZE = 2**16  # Claims in a batch.
REQUEST_SIZE = 2**8  # A problem with no more claims is one block of this size, which is quick to solve.
_GROWTH = 8  # Each size of block is this many times the one before, and holds at least this many slots.
CLAIMS, CANDIDATES, SLOTS = range(3)  # The three axes that are padded, and the rows of the int[3] arrays below.


@dataclass(frozen=True, eq=False)
class _Batch:
    """Blocks of one shape.

    Attributes:
        start: int[3], where the first block lies in the padded arrays.
        blocks: How many there are.
        shape: int[3], the size of each.
    """

    start: np.ndarray
    blocks: int
    shape: np.ndarray

    @property
    def end(self) -> np.ndarray:
        return self.start + self.blocks * self.shape

    def cut(self, axis: int, padded: Array) -> Array:
        """This batch's part of a padded array, as [blocks, size]."""
        return padded[self.start[axis] : self.end[axis]].reshape(self.blocks, -1)


def minimise(problem: Problem) -> tuple[Array, Status]:
    """The minimiser under each slot's bound, float[candidates]."""
    loss, candidate, slot, bound = problem.loss, problem.candidate, problem.slot, problem.bound
    if jax.default_backend() != "cpu":  # An accelerator does best with everything at once.
        return minimise_block(loss, problem.confidence, problem.weight, candidate, slot, bound)

    claim_slot = slot[candidate]
    sizes = np.stack([np.bincount(index, minlength=len(bound)) for index in (claim_slot, slot, np.arange(len(bound)))])
    batches, start, start_in_block = _arrange(sizes, fixed_shapes=on_host(problem.confidence))
    claim_position = place(claim_slot, sizes[CLAIMS], start[CLAIMS])
    candidate_position = place(slot, sizes[CANDIDATES], start[CANDIDATES])
    candidate_in_block = candidate_position + (start_in_block - start)[CANDIDATES][slot]
    length = batches[-1].end
    padded = [
        (CLAIMS, scatter(problem.confidence, claim_position, length[CLAIMS], NEUTRAL)),
        (CLAIMS, scatter(problem.weight, claim_position, length[CLAIMS])),
        (CLAIMS, scatter(candidate_in_block.astype(np.int32)[candidate], claim_position, length[CLAIMS])),
        (CANDIDATES, scatter(start_in_block[SLOTS].astype(np.int32)[slot], candidate_position, length[CANDIDATES])),
        (SLOTS, scatter(bound, start[SLOTS], length[SLOTS])),
    ]

    xp = namespace(problem.confidence)
    solutions, statuses = [], []
    for batch in batches:
        x, status = _minimise_batch(loss, *(batch.cut(axis, values) for axis, values in padded))
        solutions.append(xp.asarray(x))
        statuses.append(status)
    return xp.concatenate(solutions)[candidate_position], worst(statuses, like=problem.confidence)


def _arrange(sizes: np.ndarray, fixed_shapes: bool) -> tuple[list[_Batch], np.ndarray, np.ndarray]:
    """The batches, and where each slot starts in the padded arrays and in its own block, as int[3, slots].

    With `fixed_shapes`, the batches take one of a few shapes, whatever the size of the problem.
    """
    if fixed_shapes and sizes.sum(axis=1).max() <= REQUEST_SIZE:
        start = np.cumsum(sizes, axis=1) - sizes
        return [_Batch(np.zeros(3, np.intp), blocks=1, shape=np.full(3, REQUEST_SIZE))], start, start
    start, start_in_block = np.empty_like(sizes), np.empty_like(sizes)
    batches, used = [], np.zeros(3, np.intp)
    for members, block, capacity in _pack(sizes.max(axis=0)):
        block_count = block[-1] + 1
        member_sizes = sizes[:, members]
        offset = np.cumsum(member_sizes, axis=1) - member_sizes
        first_of_block = np.searchsorted(block, np.arange(block_count))
        offset -= offset[:, first_of_block[block]]
        shape = _block_shape(capacity, needed=(offset + member_sizes).max(axis=1))
        start_in_block[:, members] = offset
        start[:, members] = used[:, None] + block * shape[:, None] + offset
        blocks_per_batch = max(BATCH_SIZE // capacity, 1) if fixed_shapes else block_count
        for _ in range(0, block_count, blocks_per_batch):
            batches.append(_Batch(used, blocks_per_batch, shape))
            used = batches[-1].end
    return batches, start, start_in_block


def _block_shape(capacity: int, needed: np.ndarray) -> np.ndarray:
    """int[3]. There are usually far fewer candidates and slots than claims, so those axes have a short form too."""
    short = np.array([capacity, capacity // 2, capacity // _GROWTH])
    return np.where(needed <= short, short, capacity)


def _pack(size: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """For each capacity of block that is needed: its slots, the block of each, and the capacity."""
    packed_up_to, capacity = 0, BLOCK_SIZE
    while packed_up_to < size.max():
        largest = capacity // _GROWTH
        members = np.flatnonzero((size > packed_up_to) & (size <= largest))
        if len(members):
            room = capacity - size[members].max()  # The last slot to start in a block must still fit.
            offset = np.cumsum(size[members]) - size[members]
            yield members, offset // room, capacity
        packed_up_to, capacity = largest, capacity * _GROWTH


@jax.jit
def minimise_block(
    loss: StagedLoss, confidence: Array, weight: Array, candidate: Array, slot: Array, bound: Array
) -> tuple[jax.Array, Status]:
    """The minimiser under each slot's bound, float[candidates]. All the arguments may be traced."""
    f = Objective.of(loss, confidence, weight, candidate, len(slot))
    near = newton(f, slot, bound)
    end = jax.lax.cond(near.unsolved.any(), lambda: search(f, slot, bound, near), lambda: near)

    slope_error = f.stationarity_error(end.x, end.lam[slot], ROUNDING_UNITS * jnp.finfo(bound.dtype).eps)
    slope_error = jnp.where(bound[slot] > 0, slope_error, 0)  # A bound of 0 needs no multiplier.
    excess = segment_sum(end.x, slot, len(bound)) - bound
    residual = jnp.maximum(slope_error.max(), jnp.where(end.lam > 0, abs(excess), excess).max())
    return end.x, Status(~end.unsolved.any() & jnp.isfinite(slope_error).all(), residual, end.step)


@jax.jit
def _minimise_batch(loss: StagedLoss, *blocks: jax.Array) -> tuple[jax.Array, Status]:
    x, statuses = jax.lax.map(lambda block: minimise_block(loss, *block), blocks)
    return x.ravel(), statuses.overall()
