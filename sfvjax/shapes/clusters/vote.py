"""Decide which items to keep, cluster them, and measure how firmly each belongs."""

from typing import NamedTuple

import numpy as np

from sfvjax._util.segments import pair_ranks
from sfvjax.shapes.clusters.profiles import MISSED, UNCOVERED, Profiles
from sfvjax.shapes.clusters.search import best_clusters

DROPPED = -1

_DECIMALS = 9  # Shares that agree this far are equal.


class Consensus(NamedTuple):
    """Each array is [profiles].

    Attributes:
        support: Of the weight of the sources that cover its document, the share that has the item.
        cluster: Its number, or `DROPPED`.
        firmness: How like its cluster the sources' own are, from 0 to 1. NaN if it is dropped.
    """

    support: np.ndarray
    cluster: np.ndarray
    firmness: np.ndarray

    def of_items(self, profile: np.ndarray) -> "Consensus":
        """The same with an entry for each item, from int[items], each one's profile."""
        return Consensus(*(array[profile] for array in self))


def vote(profiles: Profiles, weight: np.ndarray, singletons: bool) -> Consensus:
    """Keep the items that half of the weight supports. Without `singletons`, drop those that then stand alone."""
    support = _share((profiles.cluster > MISSED) @ weight, (profiles.cluster > UNCOVERED) @ weight)
    cluster, is_kept = np.full(len(support), DROPPED), support >= 1 / 2
    if is_kept.any():
        cluster[is_kept] = best_clusters(profiles.only(is_kept), weight)
    return settled(profiles, weight, singletons, support, cluster)


def settled(
    profiles: Profiles, weight: np.ndarray, singletons: bool, support: np.ndarray, cluster: np.ndarray
) -> Consensus:
    """These clusters with their firmness, and only with `singletons` those of one item."""
    firmness, is_kept = np.full(len(cluster), np.nan), cluster != DROPPED
    if is_kept.any():
        firmness[is_kept] = _firmness(profiles.only(is_kept), cluster[is_kept], weight)
    is_dropped = np.zeros(len(cluster), bool) if singletons else profiles.company(cluster - DROPPED) == 1
    return Consensus(support, np.where(is_dropped, DROPPED, cluster), np.where(is_dropped, np.nan, firmness))


def _firmness(profiles: Profiles, cluster: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weighted mean, over the sources that place an item, of the Dice overlap between their cluster and ours.

    Both clusters are cut down to the items that are kept and that the source places.
    """
    total = np.zeros(len(cluster))
    for theirs, own_weight in zip(profiles.cluster.T, weight, strict=True):
        if (is_placed := theirs >= 0).any():
            placed, ours, theirs = profiles.only(is_placed), cluster[is_placed], theirs[is_placed]
            in_both = placed.company(pair_ranks(ours, theirs))
            total[is_placed] += own_weight * 2 * in_both / (placed.company(ours) + placed.company(theirs))
    return _share(total, (profiles.cluster >= 0) @ weight)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return (part / (whole + (whole == 0))).round(_DECIMALS)
