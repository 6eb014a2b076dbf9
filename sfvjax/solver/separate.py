"""Solve every slot on its own, under its bound alone, by laying the ragged slots out for the kernels.

On the host the arrays are padded to a few fixed shapes, so that the same compiled kernels serve every data set. For the
quadratic loss, slots of like width are padded to one width and cut into tiles. For any other, whole slots are packed
into blocks. A block iterates only until its own slots are done, and it stays in the processor's cache while it does.
Blocks of one shape form a batch, which is one call of a kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import jax
import numpy as np

from sfvjax._util.threads import each
from sfvjax.solver.arrays import Array, namespace, on_host, scatter
from sfvjax.solver.kernels import project_tile, solve_block
from sfvjax.solver.objective import NEUTRAL, StagedLoss
from sfvjax.solver.problem import Problem
from sfvjax.solver.solution import Status, worst_status

_PART_CLAIMS = 2**20  # About this many claims are laid out at once, by one thread.

# The widths that slots are padded to. Few widths mean few compiled kernels, and most slots are narrow.
_WIDTHS = np.array([2, 4, 8, *(4**k for k in range(2, 16))])
_TILE_CELLS = 2**15  # Small enough to stay in cache through the search, large enough to hide the dispatch.

_BLOCK_SIZE = 2**11  # Claims in the smallest block.
_BATCH_SIZE = 2**16  # Claims in a batch.
_GROWTH = 8  # Each size of block is this many times the one before, and holds at least this many slots.
_CLAIMS, _CANDIDATES, _SLOTS = range(3)  # The three axes of a block, and the rows of the int[3] arrays below.

# A problem of up to this size gets tiles or a block of this size, and slots of at least this width. The kernels are the
# same, but a request then does not pay for a full tile or batch, and no later request needs compiling.
_SMALL_SIZE, _SMALL_WIDTH = 256, 64


def solve_slots(problem: Problem) -> tuple[Array, Status]:
    """The minimiser, float[candidates].

    A large problem whose indices ascend is cut into parts of whole slots. They run on several threads, and
    each reuses the memory of the one before.
    """
    claims = len(problem.candidate)
    large = on_host(problem.confidence) and claims > _PART_CLAIMS
    if not (large and _is_sorted(problem.slot) and _is_sorted(problem.candidate)):
        return _solve_whole(problem)

    parts = 2 * -(-claims // (2 * _PART_CLAIMS))  # An even number, so that two cores finish together.
    cuts = problem.slot[problem.candidate[claims * np.arange(1, parts) // parts]]
    slot_ranges = pairwise(np.unique([0, *cuts, len(problem.bound)]))
    x = np.empty(len(problem.slot), problem.confidence.dtype)

    def solve_part(slot_range: tuple[int, int]) -> Status:
        candidates, part = _part(problem, *slot_range)
        with jax.enable_x64(x.dtype == np.float64):  # A new thread does not inherit it.
            x[candidates], status = _solve_whole(part)
        return status

    return x, worst_status(each(solve_part, slot_ranges), like=x)


def _part(problem: Problem, first_slot: int, end_slot: int) -> tuple[slice, Problem]:
    """Where the candidates of a range of slots lie, and their problem."""
    candidates = slice(*np.searchsorted(problem.slot, [first_slot, end_slot]))
    claims = slice(*np.searchsorted(problem.candidate, [candidates.start, candidates.stop]))
    return candidates, Problem(
        loss=problem.loss,
        confidence=problem.confidence[claims],
        weight=problem.weight[claims],
        candidate=problem.candidate[claims] - candidates.start,
        slot=problem.slot[candidates] - first_slot,
        bound=problem.bound[first_slot:end_slot],
    )


def _solve_whole(problem: Problem) -> tuple[Array, Status]:
    problem = problem.pooled()
    if not len(problem.slot):
        return problem.confidence, Status(np.True_, residual=np.zeros((), problem.bound.dtype), iterations=np.int32(0))
    if problem.is_quadratic:
        return _project_in_tiles(problem.confidence, problem.weight, problem.slot, problem.bound)
    return _solve_in_blocks(problem)


def _project_in_tiles(mean: Array, total: Array, slot: np.ndarray, bound: Array) -> tuple[Array, Status]:
    """Minimise `sum total * (x - mean)^2` over `0 <= x <= 1`, with each slot's sum at most its bound.

    Args:
        mean, total: float[candidates], with `mean` in [0, 1].
        slot: int[candidates].
        bound: float[slots].
    """
    xp = namespace(mean)
    buckets = _bucket(slot, len(bound), _TILE_CELLS if on_host(mean) else None)
    mean, total = (scatter(values, buckets.cell, buckets.cells) for values in (mean, total))
    bound = scatter(bound, buckets.row, buckets.rows)

    solutions, statuses = [], []
    for tile in buckets.tiles:
        x, status = project_tile(mean[tile.cells], total[tile.cells], bound[tile.rows])
        solutions.append(xp.asarray(x))
        statuses.append(status)
    return xp.concatenate(solutions)[buckets.cell], worst_status(statuses, like=mean)


@dataclass(frozen=True)
class _Tile:
    """Slots of one padded width that are projected in one call.

    Attributes:
        cells: Where they lie among the padded candidates.
        rows: Where they lie among the padded slots.
    """

    cells: slice
    rows: slice


@dataclass(frozen=True, eq=False)
class _Buckets:
    """Slots bucketed by size, each padded to its bucket's width.

    Attributes:
        cell: int[candidates], each candidate's place among the `cells` padded candidates.
        row: int[slots], each slot's place among the `rows` padded slots.
    """

    tiles: list[_Tile]
    cell: np.ndarray
    cells: int
    row: np.ndarray
    rows: int


def _bucket(slot: np.ndarray, slots: int, tile_cells: int | None) -> _Buckets:
    """Bucket the slots, and cut each bucket into tiles of `tile_cells` cells (None: leave it whole)."""
    sizes = np.bincount(slot, minlength=slots)
    widths = _WIDTHS
    if tile_cells and max(len(slot), slots) <= _SMALL_SIZE:
        widths, tile_cells = _WIDTHS[_WIDTHS >= _SMALL_WIDTH], _SMALL_SIZE
    bucket_of_size = np.searchsorted(widths, np.arange(sizes.max() + 1)).astype(np.uint8)
    slot_bucket = bucket_of_size[sizes]
    row, start = np.empty((2, slots), np.intp)
    tiles, cells, rows = [], 0, 0
    for number, width in enumerate(widths[: slot_bucket.max() + 1].tolist()):
        members = np.flatnonzero(slot_bucket == number)
        count = len(members)
        row[members] = np.arange(rows, rows + count)
        start[members] = np.arange(cells, cells + count * width, width)
        height = max(tile_cells // width if tile_cells else count, 1)
        for _ in range(0, count, height):
            tiles.append(_Tile(cells=slice(cells, cells + height * width), rows=slice(rows, rows + height)))
            cells, rows = cells + height * width, rows + height
    return _Buckets(tiles, cell=_place(slot, sizes, start), cells=cells, row=row, rows=rows)


def _solve_in_blocks(problem: Problem) -> tuple[Array, Status]:
    """The minimiser under each slot's bound, float[candidates]."""
    loss, candidate, slot, bound = problem.loss, problem.candidate, problem.slot, problem.bound
    if jax.default_backend() != "cpu":  # An accelerator does best with everything at once.
        return solve_block(loss, problem.confidence, problem.weight, candidate, slot, bound)

    claim_slot = slot[candidate]
    sizes = np.stack([np.bincount(index, minlength=len(bound)) for index in (claim_slot, slot, np.arange(len(bound)))])
    batches, start, start_in_block = _arrange(sizes, fixed_shapes=on_host(problem.confidence))
    claim_position = _place(claim_slot, sizes[_CLAIMS], start[_CLAIMS])
    candidate_position = _place(slot, sizes[_CANDIDATES], start[_CANDIDATES])
    candidate_in_block = candidate_position + (start_in_block - start)[_CANDIDATES][slot]
    length = batches[-1].end
    padded = [
        (_CLAIMS, scatter(problem.confidence, claim_position, length[_CLAIMS], NEUTRAL)),
        (_CLAIMS, scatter(problem.weight, claim_position, length[_CLAIMS])),
        (_CLAIMS, scatter(candidate_in_block.astype(np.int32)[candidate], claim_position, length[_CLAIMS])),
        (_CANDIDATES, scatter(start_in_block[_SLOTS].astype(np.int32)[slot], candidate_position, length[_CANDIDATES])),
        (_SLOTS, scatter(bound, start[_SLOTS], length[_SLOTS])),
    ]

    xp = namespace(problem.confidence)
    solutions, statuses = [], []
    for batch in batches:
        x, status = _solve_batch(loss, *(batch.cut(axis, values) for axis, values in padded))
        solutions.append(xp.asarray(x))
        statuses.append(status)
    return xp.concatenate(solutions)[candidate_position], worst_status(statuses, like=problem.confidence)


@jax.jit
def _solve_batch(loss: StagedLoss, *blocks: jax.Array) -> tuple[jax.Array, Status]:
    x, statuses = jax.lax.map(lambda block: solve_block(loss, *block), blocks)
    return x.ravel(), statuses.overall()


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


def _arrange(sizes: np.ndarray, fixed_shapes: bool) -> tuple[list[_Batch], np.ndarray, np.ndarray]:
    """The batches, and where each slot starts in the padded arrays and in its own block, as int[3, slots].

    With `fixed_shapes`, the batches take one of a few shapes, whatever the size of the problem.
    """
    if fixed_shapes and sizes.sum(axis=1).max() <= _SMALL_SIZE:
        start = np.cumsum(sizes, axis=1) - sizes
        return [_Batch(np.zeros(3, np.intp), blocks=1, shape=np.full(3, _SMALL_SIZE))], start, start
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
        blocks_per_batch = max(_BATCH_SIZE // capacity, 1) if fixed_shapes else block_count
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
    packed_up_to, capacity = 0, _BLOCK_SIZE
    while packed_up_to < size.max():
        largest = capacity // _GROWTH
        members = np.flatnonzero((size > packed_up_to) & (size <= largest))
        if len(members):
            room = capacity - size[members].max()  # The last slot to start in a block must still fit.
            offset = np.cumsum(size[members]) - size[members]
            yield members, offset // room, capacity
        packed_up_to, capacity = largest, capacity * _GROWTH


def _place(group: np.ndarray, sizes: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Each item's position when the items of group `g`, in their order, lie from `start[g]` on."""
    position = np.repeat(start - (np.cumsum(sizes) - sizes), sizes)
    position += np.arange(len(group))
    if _is_sorted(group):
        return position
    unsorted = np.empty_like(position)
    unsorted[np.argsort(group, kind="stable")] = position
    return unsorted


def _is_sorted(index: np.ndarray) -> bool:
    return bool((index[1:] >= index[:-1]).all())
