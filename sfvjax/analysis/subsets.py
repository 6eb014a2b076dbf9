"""Search for the subsets of the sources that score best for their cost, without trying them all."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations

import numpy as np

Subset = frozenset[str]

_MOST_FOR_ALL_SUBSETS = 7
_MOST_NEIGHBOURS = 150  # Each costs a fit.
_PREFIXES = 12  # Of each ranking, at sizes that grow geometrically.
_DECIMALS = 9  # Costs and scores that agree this far are equal.


def frontier(costs: Mapping[str, float], score: Callable[[Subset], float]) -> list[Subset]:
    """The subsets, from the cheapest, that beat all those tried that cost no more. `score` must keep what it finds.

    A small pool has every subset tried. In a large one the search starts from each source alone, from the pool without
    each, and from the best few by three rankings. It then adds, drops or swaps one source of a subset on the frontier.
    """
    sources = sorted(costs)
    if len(sources) <= _MOST_FOR_ALL_SUBSETS:
        tried = {frozenset(subset) for size in range(len(sources)) for subset in combinations(sources, size + 1)}
        return _undominated(tried, costs, score)

    pool = frozenset(sources)
    alone = {source: score(frozenset([source])) for source in sources}
    lost = {source: score(pool) - score(pool - {source}) for source in sources}
    rankings = [sorted(sources, key=lambda source: -alone[source])]
    rankings += [
        sorted(sources, key=lambda source: -_per_cost(worth[source], costs[source])) for worth in (alone, lost)
    ]
    sizes = np.geomspace(1, len(sources), _PREFIXES).round().astype(int)
    tried = {frozenset(ranking[:size]) for ranking in rankings for size in sizes}
    tried |= {subset for source in sources for subset in (frozenset([source]), pool - {source})}

    for _ in range(_MOST_NEIGHBOURS):
        # The subsets on the frontier take turns, each with its most promising step that is still untried.
        steps = [
            step for best in _undominated(tried, costs, score) for step in enumerate(_neighbours(best, rankings[0]))
        ]
        untried = [step for step in steps if step[1] not in tried]
        if not untried:
            break
        tried.add(min(untried, key=lambda step: step[0])[1])
    return _undominated(tried, costs, score)


def cost_of(subset: Subset, costs: Mapping[str, float]) -> float:
    return round(sum(costs[source] for source in sorted(subset)), _DECIMALS)


def _per_cost(worth: float, cost: float) -> float:
    return worth / cost if cost else np.inf


def _neighbours(subset: Subset, ranking: list[str]) -> Iterator[Subset]:
    """The steps that add the best of the other sources, or drop the worst of its own, come first."""
    others = [source for source in ranking if source not in subset]
    own = [source for source in reversed(ranking) if source in subset]
    for turn in range(max(len(others), len(own))):
        added, dropped = set(others[turn : turn + 1]), set(own[turn : turn + 1])
        yield from filter(None, (subset | added, subset - dropped, (subset | added) - {own[0]}))


def _undominated(tried: set[Subset], costs: Mapping[str, float], score: Callable[[Subset], float]) -> list[Subset]:
    scores = {subset: round(score(subset), _DECIMALS) for subset in tried}
    best: list[Subset] = []
    for subset in sorted(tried, key=lambda each: (cost_of(each, costs), -scores[each], len(each), sorted(each))):
        if not best or scores[subset] > scores[best[-1]]:
            best.append(subset)
    return best
