"""Weigh the sources by how well they agree with each other.

If two sources err independently, their B-cubed F1 is about the product of their skills. So `sfvjax.weights.dependence`
reads it as it reads the agreement of answers, and finds each source's skill and the families that share their errors.

    distance(a, b) = -log F1(a, b)
    agreement(a, b) = exp(-distance(a, b) / the usual distance)
    distinctness(a) = 1 / (1 + (the size of its family - 1) * their correlation)
    weight(a) = distinctness(a) / (floor - log skill(a))

That is a power of the F1, so it keeps the product, and gives ensembles whose F1 is .95 and .6 the same scale.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from sfvjax._util.segments import pair_ranks
from sfvjax.shapes.clusters.ensemble import UNCOVERED, Profiles
from sfvjax.weights.dependence import Dependence, effective_weight

_LEAST_F1 = 0.01  # Keeps a logarithm finite.
_FLOOR = 0.1  # As a share of the usual distance. No source is taken to be perfect.
_TINY = 1e-9
_DECIMALS = 12  # The digits beyond these depend on the order of the sources.
_MOST_EXACT_SOURCES = 32  # With more, a pass over the items for each pair would cost more than all the rest.
_DRAWS = 4096  # For each source. A share of so many has a standard error below .01.


@dataclass(frozen=True, eq=False)
class Agreement:
    """Both arrays are [sources, sources], with 0 on the diagonal.

    Attributes:
        f1: B-cubed on the documents that both cover.
        items: How many either has in those documents, or how many of those were sampled.
    """

    f1: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, profiles: Profiles) -> "Agreement":
        """Exact among a few sources, and estimated from a sample of each one's links among many."""
        compare = _exact if profiles.cluster.shape[1] <= _MOST_EXACT_SOURCES else _sampled
        return cls(*compare(profiles))

    @property
    def mean(self) -> np.ndarray:
        """float[sources]: each one's F1 with the others, weighted by their items. NaN if it meets none."""
        items = self.items.sum(axis=1)
        return (self.f1 * self.items).sum(axis=1) / np.where(items > 0, items, np.nan)

    @property
    def distinctness(self) -> np.ndarray:
        """float[sources]: 1, or about one over its number of near-copies."""
        family = self._dependence.family
        correlation = self._dependence.correlation(open_share=0)  # A link is a yes or a no.
        return effective_weight(np.bincount(family), correlation)[family]

    @property
    def weight(self) -> np.ndarray:
        """float[sources], which sum to 1."""
        error = -np.log(self._dependence.skill)
        weight = self.distinctness / (error + _FLOOR)
        return (weight / weight.sum()).round(_DECIMALS)

    @cached_property
    def _dependence(self) -> Dependence:
        distance = -np.log(self.f1.clip(_LEAST_F1))
        weight = self.items * distance  # The distances weigh themselves, so that copies do not lower their mean.
        usual_distance = (weight * distance).sum() / max(weight.sum(), _TINY)
        agreement = np.exp(-distance / max(usual_distance, _TINY))
        return Dependence.fit(agreement * (self.items > 0), self.items)


def _exact(profiles: Profiles) -> tuple[np.ndarray, np.ndarray]:
    sources = profiles.cluster.shape[1]
    f1, items = np.zeros((2, sources, sources))
    covered = [np.flatnonzero(column != UNCOVERED) for column in profiles.cluster.T]
    for one, other in combinations(range(sources), 2):
        rows = covered[one][profiles.cluster[covered[one], other] != UNCOVERED]
        pair = Profiles(profiles.cluster[np.ix_(rows, [one, other])], profiles.size[rows])
        f1[one, other], items[one, other] = _b_cubed(pair), pair.size @ (pair.cluster >= 0).any(axis=1)
    return f1 + f1.T, items + items.T


def _sampled(profiles: Profiles) -> tuple[np.ndarray, np.ndarray]:
    """Draw one of a source's items, and then a member of that item's cluster.

    The chance that another source has the two in one cluster is the first one's B-cubed precision, and the other's
    recall. So the work for a pair of sources does not grow with the items.
    """
    sources = profiles.cluster.shape[1]
    precision, items = np.zeros((2, sources, sources))
    for source, column in enumerate(profiles.cluster.T):
        if placed := profiles.size @ (column >= 0):
            first, second = (profiles.cluster[drawn] for drawn in _drawn_links(column, profiles.size))
            covered = ((first != UNCOVERED) & (second != UNCOVERED)).sum(axis=0)
            precision[source] = ((first == second) & (first >= 0)).sum(axis=0) / covered.clip(1)
            items[source] = covered * min(placed / _DRAWS, 1)
    f1 = 2 * precision * precision.T / (precision + precision.T).clip(_TINY)
    is_pair = ~np.eye(sources, dtype=bool)
    return f1 * is_pair, np.maximum(items, items.T) * is_pair


def _drawn_links(cluster: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two int[draws]: the profiles of evenly spaced items, and of a random member of each one's cluster.

    They follow the order of the profiles, and so depend on no name or number of a source or a cluster.
    """
    items_so_far = np.cumsum(size * (cluster >= 0))
    spaced = (np.arange(_DRAWS) + 1 / 2) / _DRAWS
    first = items_so_far.searchsorted(spaced * items_so_far[-1], side="right")

    by_cluster = np.argsort(cluster, kind="stable")
    items_before = np.append(0, np.cumsum(size[by_cluster]))
    start, end = (items_before[cluster[by_cluster].searchsorted(cluster[first], side)] for side in ("left", "right"))
    offset = (np.random.default_rng(0).random(_DRAWS) * (end - start)).astype(int)
    return first, by_cluster[items_before.searchsorted(start + offset, side="right") - 1]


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
