"""Search for the subsets of the sources that score best for their cost, without trying them all.

A subset can be used in several ways, each with a cost and a score. A plan may stop early, and so has many. Asking every
member every time is the special case with one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, zip_longest

import numpy as np

from sfvjax._util.checks import check_numbers
from sfvjax._util.wording import listed, setting
from sfvjax.data.spelling import with_normal_keys
from sfvjax.errors import SettingError
from sfvjax.io.tables.auxiliary import read_by_source
from sfvjax.io.tables.reader import TableLike

Subset = frozenset[str]
Costs = Mapping[str, float] | TableLike
Points = np.ndarray  # float[ways, 2]: the cost and the score of each way to use a subset.

_MOST_FOR_ALL_SUBSETS = 7
_MOST_NEIGHBOURS = 150  # Each may cost a fit.
_NEIGHBOURS_AT_ONCE = 10  # A plan's subsets are scored faster together, and the search adapts only between rounds.
_PREFIXES = 12  # Of each ranking, at sizes that grow geometrically.
_DIGITS = 9  # Costs and scores that agree to so many significant digits are equal.


def frontier(costs: Mapping[str, float], points_of: Callable[[Sequence[Subset]], Iterable[Points]]) -> list[Subset]:
    """The subsets, from the cheapest, with a point that beats all those tried that cost no more.

    A small pool has every subset tried. In a large one the search starts from each source alone, from the pool without
    each, and from the best few by three rankings. It then adds, drops or swaps one source of a subset on the frontier.
    """
    sources, pool = sorted(costs), frozenset(costs)
    tried: dict[Subset, Points] = {}

    def attempt(subsets: Iterable[Subset]) -> None:
        new = [subset for subset in dict.fromkeys(subsets) if subset not in tried]
        tried.update(zip(new, points_of(new), strict=True))

    if len(sources) <= _MOST_FOR_ALL_SUBSETS:
        attempt(frozenset(subset) for size in range(len(sources)) for subset in combinations(sources, size + 1))
        return _undominated_subsets(tried)

    attempt(subset for source in sources for subset in (frozenset([source]), pool - {source}, pool))
    best = {subset: points[:, 1].max() for subset, points in tried.items()}
    alone = {source: best[frozenset([source])] for source in sources}
    lost = {source: best[pool] - best[pool - {source}] for source in sources}
    rankings = [sorted(sources, key=lambda source: -alone[source])]
    rankings += [sorted(sources, key=lambda source: -per_cost(worth[source], costs[source])) for worth in (alone, lost)]
    sizes = np.geomspace(1, len(sources), _PREFIXES).round().astype(int)
    attempt(frozenset(ranking[:size]) for ranking in rankings for size in sizes)

    for _ in range(_MOST_NEIGHBOURS // _NEIGHBOURS_AT_ONCE):
        # The subsets on the frontier take turns, each with its most promising step that is still untried.
        turns = zip_longest(*(_neighbours(subset, rankings[0]) for subset in _undominated_subsets(tried)))
        untried = [step for step in dict.fromkeys(chain.from_iterable(turns)) if step and step not in tried]
        attempt(untried[:_NEIGHBOURS_AT_ONCE])
    return _undominated_subsets(tried)


def undominated(points: Points) -> np.ndarray:
    """The places, from the cheapest, of the points that beat all that cost no more. Of equal ones, the first."""
    cost, score = rounded(points).T
    order = np.lexsort((-score, cost))
    best_so_far = np.maximum.accumulate(score[order])
    return order[np.diff(best_so_far, prepend=-np.inf) > 0]


def rounded(numbers: np.ndarray) -> np.ndarray:
    """Without the digits that depend on the order of a sum, in whatever unit the costs are."""
    unit = 10 ** np.floor(np.log10(abs(numbers) + (numbers == 0)))
    return (numbers / unit).round(_DIGITS - 1) * unit


def cost_of(subset: Iterable[str], costs: Mapping[str, float]) -> float:
    return float(f"{sum(costs[source] for source in sorted(subset)):.{_DIGITS}g}")


def per_cost(worth: float, cost: float) -> float:
    return worth / cost if cost else np.inf


def checked_costs(costs: Costs, sources: Iterable[str], encoding: str | None) -> dict[str, float]:
    """Each source's, from a dict or a table of `source, cost`."""
    if isinstance(costs, Mapping):
        given = with_normal_keys(costs)
    else:
        given = dict(read_by_source(costs, "cost", encoding=encoding).rows())
    check_numbers("The cost", given)
    if missing := sorted(set(sources) - given.keys()):
        raise SettingError(f"{setting('costs')} has no cost for {listed(missing)}. Give one for each source.")
    return {source: float(given[source]) for source in sorted(sources)}


def _neighbours(subset: Subset, ranking: list[str]) -> Iterator[Subset]:
    """The steps that add the best of the other sources, or drop the worst of its own, come first."""
    others = [source for source in ranking if source not in subset]
    own = [source for source in reversed(ranking) if source in subset]
    for turn in range(max(len(others), len(own))):
        added, dropped = set(others[turn : turn + 1]), set(own[turn : turn + 1])
        yield from filter(None, (subset | added, subset - dropped, (subset | added) - {own[0]}))


def _undominated_subsets(tried: Mapping[Subset, Points]) -> list[Subset]:
    """Of subsets with equal points, the smallest counts."""
    subsets = sorted(tried, key=lambda subset: (len(subset), sorted(subset)))
    owner = np.repeat(np.arange(len(subsets)), [len(tried[subset]) for subset in subsets])
    best = undominated(np.vstack([tried[subset] for subset in subsets]))
    return list(dict.fromkeys(subsets[place] for place in owner[best]))
