"""The order that most of the sources give to the elements of their lists."""

import heapq

import numpy as np

from sfvjax._util.segments import distinct_pairs, pair_ranks, ranges, sums

_DECIMALS = 9  # Sums that agree this far tie.


def majority_order(
    holder: np.ndarray, element: np.ndarray, version: np.ndarray, position: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The elements, list by list, sorted topologically. Mean positions settle what the majorities leave open.

    They also settle any cycle, and the lower number settles their own ties.

    Args:
        holder: int[elements], the list of each.
        element, version, position, weight: [mentions]. A version mentions an element once, at a position from 0 to 1.
    """
    mean = sums(position * weight, element, len(holder)) / sums(weight, element, len(holder))
    by_mean = np.lexsort((mean.round(_DECIMALS), holder))
    rank = np.argsort(by_mean)
    earlier, later = _majorities(holder[element], rank[element], version, position, weight)
    return by_mean[_topological(holder[by_mean], earlier, later) if (earlier > later).any() else slice(None)]


def _majorities(
    holder: np.ndarray, element: np.ndarray, version: np.ndarray, position: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of elements that are neighbours in some version, in the order that most versions have, sorted.

    A tie goes to the versions whose order the majorities bear out more often. The arguments are [mentions].
    """
    listing = pair_ranks(holder, version)
    in_order = np.lexsort((position, listing))
    are_neighbours = np.diff(listing[in_order]) == 0
    left, right = in_order[:-1][are_neighbours], in_order[1:][are_neighbours]
    pair_of_left, (earlier, later) = distinct_pairs(element[left], element[right])

    # Each version that has the earlier of a pair votes, if it has the later too.
    versions = version.max(initial=0) + 1
    by_key = np.argsort(element * versions + version)
    key = (element * versions + version)[by_key]
    pair, first = ranges(np.searchsorted(key, earlier * versions), np.searchsorted(key, (earlier + 1) * versions))
    wanted = later[pair] * versions + version[by_key[first]]
    second = np.searchsorted(key, wanted).clip(max=len(key) - 1)
    voter = by_key[first]
    vote = (key[second] == wanted) * np.sign(position[by_key[second]] - position[voter]) * weight[voter]

    margin = sums(vote, pair, len(earlier)).round(_DECIMALS)
    borne_out = sums(margin[pair_of_left] > 0, listing[left], len(listing))
    tie_break = sums(vote * borne_out[listing[voter]], pair, len(earlier)).round(_DECIMALS)
    holds = np.where(margin == 0, tie_break, margin) > 0
    return earlier[holds], later[holds]


def _topological(holder: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Kahn's algorithm, which takes the lowest element that waits for none, or in a cycle the lowest of all."""
    waiting_for = np.bincount(later, minlength=len(holder)).tolist()
    first_pair, successors = np.searchsorted(earlier, np.arange(len(holder) + 1)).tolist(), later.tolist()
    order = np.arange(len(holder))
    unsorted = np.unique(holder[earlier[earlier > later]])
    for start, end in zip(np.searchsorted(holder, unsorted), np.searchsorted(holder, unsorted + 1), strict=True):
        queue = sorted((waiting_for[element] > 0, element) for element in range(start, end))
        taken: dict[int, None] = {}
        while len(taken) < end - start:
            if (element := heapq.heappop(queue)[1]) in taken:
                continue
            taken[element] = None
            for successor in successors[first_pair[element] : first_pair[element + 1]]:
                waiting_for[successor] -= 1
                if not waiting_for[successor]:
                    heapq.heappush(queue, (False, successor))
        order[start:end] = list(taken)
    return order
