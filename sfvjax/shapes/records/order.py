"""The order that most sources give to the items of a list."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean

Positions = Mapping[str, float]  # An item's relative position in each source that has it.


def relative_position(position: int, length: int) -> float:
    return (position + 1 / 2) / length


def majority_order(items: Sequence[Positions]) -> list[int]:
    """The items' indices, sorted topologically. Mean positions settle what the majorities leave open, and any cycle."""
    mean = [fmean(positions.values() or [math.inf]) for positions in items]  # What only a correction gives goes last.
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
    """Of two items that are neighbours in some source, the second is the one that most sources put second.

    A tie goes to the sources whose order the majorities bear out more often.
    """
    versions = defaultdict(list)
    for item, positions in enumerate(items):
        for source, position in positions.items():
            versions[source].append((position, item))
    neighbours = {source: list(pairwise(item for _, item in sorted(version))) for source, version in versions.items()}

    def margin(a: int, b: int, weight: Mapping[str, int]) -> int:
        shared = items[a].keys() & items[b].keys()
        return sum(weight[source] if items[a][source] < items[b][source] else -weight[source] for source in shared)

    equal = dict.fromkeys(versions, 1)
    votes = {pair: margin(*pair, equal) for pairs in neighbours.values() for pair in pairs}
    borne_out = {source: sum(votes[pair] > 0 for pair in pairs) for source, pairs in neighbours.items()}
    successors: dict[int, set[int]] = defaultdict(set)
    for (a, b), lead in votes.items():
        if (lead or margin(a, b, borne_out)) > 0:
            successors[a].add(b)
    return successors
