"""The order that most sources give to the items of a list."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean

Positions = Mapping[str, float]  # An item's relative position in each source that has it.


def relative_position(position: int, length: int) -> float:
    return (position + 1 / 2) / length


def majority_order(items: Sequence[Positions]) -> list[int]:
    """The items' indices, sorted topologically. Mean positions settle what the majorities leave open, and any cycle."""
    mean = [fmean(positions.values()) for positions in items]
    successors = _successors(items)
    waiting_for = Counter(item for later in successors.values() for item in later)
    queue = [(waiting_for[item] > 0, mean[item], item) for item in range(len(items))]
    heapq.heapify(queue)
    order: dict[int, None] = {}
    while queue:
        if (item := heapq.heappop(queue)[-1]) in order:
            continue
        order[item] = None
        for later in successors[item]:
            waiting_for[later] -= 1
            if not waiting_for[later]:
                heapq.heappush(queue, (False, mean[later], later))
    return list(order)


def _successors(items: Sequence[Positions]) -> dict[int, set[int]]:
    """Of two items that are neighbours in some source, the second is the one that most sources put second."""
    versions = defaultdict(list)
    for item, positions in enumerate(items):
        for source, position in positions.items():
            versions[source].append((position, item))
    neighbours = {(a, b) for version in versions.values() for (_, a), (_, b) in pairwise(sorted(version))}
    successors: dict[int, set[int]] = defaultdict(set)
    for a, b in neighbours:
        a_is_first = [items[a][source] < items[b][source] for source in items[a].keys() & items[b].keys()]
        if 2 * sum(a_is_first) > len(a_is_first):
            successors[a].add(b)
    return successors
