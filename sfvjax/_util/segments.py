"""Reductions over groups of array elements, in NumPy. `group` holds each element's group, from 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_RELATIVE_TIE = 1e-11  # Scores this close differ only by the rounding of a sum.
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples, modulo 1, scatter evenly and never repeat.
_DENSE_KEYS = 2  # With keys below this many times their number, a lookup table is faster than a sort.


def sums(values: np.ndarray, group: np.ndarray, count: int = 0) -> np.ndarray:
    """The sum of the values in each group, for at least `count` groups."""
    return np.bincount(group, values, count).astype(float, copy=False)


def maxima(values: np.ndarray, group: np.ndarray, count: int = 0) -> np.ndarray:
    """The greatest value in each group; minus infinity in an empty one."""
    result = np.full(max(group.max(initial=-1) + 1, count), -np.inf)
    np.maximum.at(result, group, values.astype(float, copy=False))
    return result


def medians(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The lower median of each group, which is one of its values. No group may be empty."""
    sizes = np.bincount(group)
    return values[np.lexsort((values, group))][np.cumsum(sizes) - sizes // 2 - 1]


def starts(group: np.ndarray) -> np.ndarray:
    """Where each run of equal elements begins."""
    return _begins_run(group).nonzero()[0]


def members(group: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The indices, ascending, of the elements of some distinct groups. `group` is sorted."""
    wanted = np.sort(wanted)
    return ranges(np.searchsorted(group, wanted), np.searchsorted(group, wanted, side="right"))[1]


def ranges(first: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integers from each `first` up to its `end`: the place of each one's range, and the integers themselves."""
    sizes = end - first
    place = np.repeat(np.arange(len(sizes)), sizes)
    return place, (end - np.cumsum(sizes))[place] + np.arange(len(place))


def run_numbers(group: np.ndarray) -> np.ndarray:
    """Number the runs of equal elements from 0."""
    numbers = _begins_run(group).cumsum()
    numbers -= 1
    return numbers


def _begins_run(group: np.ndarray) -> np.ndarray:
    begins = np.ones(len(group), bool)
    begins[1:] = group[1:] != group[:-1]
    return begins


def winners(group: np.ndarray, *scores: np.ndarray) -> np.ndarray:
    """The index of the best element of each run of a sorted `group`.

    Later scores break the ties of earlier ones, and the first element breaks the rest.
    """
    index = np.arange(len(group))
    for score in scores:
        values, groups = score[index], group[index]
        best = maxima(values, groups)[groups]
        index = index[values >= best - _RELATIVE_TIE * abs(best)]
    return index[starts(group[index])]


def ranks(key: Any) -> np.ndarray:
    """Number the distinct keys from 0, in ascending order. `key` is an integer array or a Polars series."""
    if not isinstance(key, np.ndarray):
        return key.rank("dense").to_numpy().astype(np.int64) - 1
    if key.min(initial=0) < 0:
        return np.unique(key, return_inverse=True)[1]
    end = int(key.max(initial=0)) + 1
    if end <= _DENSE_KEYS * len(key):
        used = np.zeros(end, bool)
        used[key] = True
        return np.subtract(used.cumsum(dtype=np.int32)[key], 1, dtype=np.int64)
    order, ascending = sort_with_order(key)
    rank = np.empty(len(key), np.int64)
    rank[order] = run_numbers(ascending)
    return rank


def sort_with_order(key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of integers that are not negative, and those in that order.

    Sorting values is several times as quick as finding their order, so each index rides in its key's lowest bits.
    """
    bits = len(key).bit_length()
    if int(key.max(initial=0)).bit_length() + bits > np.iinfo(np.int64).bits - 1:
        order = np.argsort(key, kind="stable")
        return order, key[order]
    packed = np.left_shift(key, bits, dtype=np.int64)
    packed |= np.arange(len(key))
    packed.sort()
    order = packed & (2**bits - 1)
    packed >>= bits
    return order, packed


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The arrays end to end. A single one is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def pair_ranks(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the distinct pairs from 0, in ascending order. Neither array may be negative."""
    return ranks(first.astype(np.int64, copy=False) * (int(second.max(initial=0)) + 1) + second)


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The `pair_ranks`, and the two sides of the distinct pairs."""
    rank = pair_ranks(first, second)
    example = examples(rank)
    return rank, (first[example], second[example])


def examples(group: np.ndarray) -> np.ndarray:
    """The index of the first element of each group. No group may be empty."""
    example = np.empty(group.max(initial=-1) + 1, np.intp)
    example[group[::-1]] = np.arange(len(group))[::-1]
    return example


def copy_numbers(group: np.ndarray) -> np.ndarray:
    """For each element, how many earlier ones are in its group."""
    order, ascending = sort_with_order(group)
    copy = np.empty(len(group), np.intp)
    copy[order] = np.arange(len(group)) - starts(ascending)[run_numbers(ascending)]
    return copy


def scattered(numbers: np.ndarray) -> np.ndarray:
    """A place from 0 to 1 for each whole number. Those below any share are a sample that follows no period."""
    return numbers * _GOLDEN_RATIO % 1


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """At most `most` indices below `count`, among them the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
