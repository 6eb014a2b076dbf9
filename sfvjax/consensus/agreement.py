"""Weigh the sources by how well they agree with each other.

The *distance* between two sources is minus the log of their B-cubed F1. If they err independently it is about the sum
of their own errors, so three or more sources reveal each one's `error`, as in the three-cornered hat. Sources that lie
much closer together than is usual are near-copies, which share a vote and say nothing about each other's error.

    likeness(a, b) = exp(-(distance / reach)^2)
    distinctness(a) = 1 / (1 + sum over b of correlation * likeness(a, b))
    weight(a) = distinctness(a) / (error(a) + floor)
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from sfvjax._util.segments import pair_ranks
from sfvjax.consensus.profiles import UNCOVERED, Profiles

_LEAST_AGREEMENT = 0.01  # Keeps a distance finite.
# The reach is this share of the usual distance. It has a limit, or a few wild sources would make the rest look alike.
_REACH, _MOST_REACH = 0.1, 0.03
_CORRELATION = 0.9  # Of copies. So two that agree still outweigh a third.
_FLOOR = 0.1  # As a share of the usual distance. No source is taken to be perfect.
_PRIOR_PAIRS = 0.05  # Each error is drawn toward the usual one, as firmly as this many pairs of sources would.
_PRIOR_ITEMS = 50  # A pair of sources with so many items counts half. On a few, two may be identical by chance.
_TINY = 1e-9
_DECIMALS = 12  # The digits beyond these depend on the order of the sources.


@dataclass(frozen=True, eq=False)
class Agreement:
    """Both arrays are [sources, sources], with 0 on the diagonal.

    Attributes:
        f1: B-cubed on the documents that both cover.
        items: How many either has in those documents.
    """

    f1: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, profiles: Profiles) -> "Agreement":
        sources = profiles.cluster.shape[1]
        f1, items = np.zeros((2, sources, sources))
        covered = [np.flatnonzero(column != UNCOVERED) for column in profiles.cluster.T]
        for one, other in combinations(range(sources), 2):
            rows = covered[one][profiles.cluster[covered[one], other] != UNCOVERED]
            pair = Profiles(profiles.cluster[np.ix_(rows, [one, other])], profiles.size[rows])
            f1[one, other], items[one, other] = _b_cubed(pair), pair.size @ (pair.cluster >= 0).any(axis=1)
        return cls(f1 + f1.T, items + items.T)

    @property
    def mean(self) -> np.ndarray:
        """float[sources]: each one's F1 with the others, weighted by their items. NaN if it meets none."""
        items = self.items.sum(axis=1)
        return (self.f1 * self.items).sum(axis=1) / np.where(items > 0, items, np.nan)

    @cached_property
    def distinctness(self) -> np.ndarray:
        """float[sources]: 1, or about one over its number of near-copies."""
        return 1 / (1 + _CORRELATION * self._likeness.sum(axis=1))

    @property
    def weight(self) -> np.ndarray:
        """float[sources], which sum to 1. The errors are the least squares fit of `error + error = distance`."""
        pair_weight = (self._certainty - self._likeness) * np.outer(self.distinctness, self.distinctness)
        prior_weight = _PRIOR_PAIRS * self.distinctness
        normal_matrix = pair_weight + np.diag(pair_weight.sum(axis=1) + prior_weight)
        totals = (pair_weight * self._distance).sum(axis=1) + prior_weight * self._usual_distance / 2
        error = np.linalg.solve(normal_matrix, totals).clip(0)
        weight = self.distinctness / (error + _FLOOR * self._usual_distance)
        return (weight / weight.sum()).round(_DECIMALS)

    @cached_property
    def _distance(self) -> np.ndarray:
        return -np.log(self.f1.clip(_LEAST_AGREEMENT))

    @cached_property
    def _certainty(self) -> np.ndarray:
        return self.items / (self.items + _PRIOR_ITEMS)

    @cached_property
    def _usual_distance(self) -> float:
        """A mean that is weighted by the distances themselves, so that copies do not lower it."""
        weight = self._certainty * self._distance
        return max((weight * self._distance).sum() / max(weight.sum(), _TINY), _TINY)

    @cached_property
    def _likeness(self) -> np.ndarray:
        reach = min(_REACH * self._usual_distance, _MOST_REACH)
        return self._certainty * np.exp(-((self._distance / reach) ** 2))


def _b_cubed(pair: Profiles) -> float:
    """The F1 between two sources, or 0 if they have no item in common."""
    has = pair.cluster >= 0
    if not has.all(axis=1).any():
        return 0.0
    first, second = pair.cluster.T - UNCOVERED
    shared = pair.company(pair_ranks(first, second)) * has.all(axis=1)
    precision = pair.size @ (shared / pair.company(first)) / (pair.size @ has[:, 0])
    recall = pair.size @ (shared / pair.company(second)) / (pair.size @ has[:, 1])
    return 2 * precision * recall / (precision + recall)
