"""Index arithmetic that places ragged slots in arrays of a few fixed shapes."""

from dataclasses import dataclass

import numpy as np

# The widths that slots are padded to. Few widths mean few compiled kernels, and most slots are narrow.
WIDTHS = np.array([2, 4, 8, *(4**k for k in range(2, 16))])
# A request is padded to one small shape, whatever its slots' widths, so that no later one needs compiling.
_REQUEST_CANDIDATES, _REQUEST_WIDTH, _REQUEST_CELLS = 256, 64, 256


def is_sorted(index: np.ndarray) -> bool:
    return bool((index[1:] >= index[:-1]).all())


def place(group: np.ndarray, sizes: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Each item's position when the items of group `g`, in their order, lie from `start[g]` on."""
    position = np.repeat(start - (np.cumsum(sizes) - sizes), sizes)
    position += np.arange(len(group))
    if is_sorted(group):
        return position
    unsorted = np.empty_like(position)
    unsorted[np.argsort(group, kind="stable")] = position
    return unsorted


@dataclass(frozen=True)
class Tile:
    """Slots of one padded width that are projected in one call.

    Attributes:
        cells: Where they lie among the padded candidates.
        rows: Where they lie among the padded slots.
    """

    cells: slice
    rows: slice


@dataclass(frozen=True, eq=False)
class Buckets:
    """Slots bucketed by size, each padded to its bucket's width.

    Attributes:
        cell: int[candidates], each candidate's place among the `cells` padded candidates.
        row: int[slots], each slot's place among the `rows` padded slots.
    """

    tiles: list[Tile]
    cell: np.ndarray
    cells: int
    row: np.ndarray
    rows: int


def bucket(slot: np.ndarray, slots: int, tile_cells: int | None) -> Buckets:
    """Bucket the slots, and cut each bucket into tiles of `tile_cells` cells (None: leave it whole)."""
    sizes = np.bincount(slot, minlength=slots)
    widths = WIDTHS
    if tile_cells and max(len(slot), slots) <= _REQUEST_CANDIDATES:
        widths, tile_cells = WIDTHS[WIDTHS >= _REQUEST_WIDTH], _REQUEST_CELLS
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
            tiles.append(Tile(cells=slice(cells, cells + height * width), rows=slice(rows, rows + height)))
            cells, rows = cells + height * width, rows + height
    return Buckets(tiles, cell=place(slot, sizes, start), cells=cells, row=row, rows=rows)
