"""Decide which items to keep, cluster them, and measure how firmly each belongs."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.segments import pair_ranks
from sfvjax.io.clusters.clustering import FIRST, LAST
from sfvjax.shapes.clusters.ensemble import MISSED, UNCOVERED, Profiles
from sfvjax.shapes.clusters.search import best_clusters

DROPPED = -1

_DECIMALS = 9  # Shares that agree this far are equal.


class Consensus(NamedTuple):
    """Each array is [profiles], or after `of_items`, [items].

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
    return _consensus_of(profiles, weight, singletons, support, cluster)


def uncrossed(
    consensus: Consensus, items: pl.DataFrame, matrix: np.ndarray, weight: np.ndarray, singletons: bool
) -> Consensus:
    """Of two mentions of a cluster that cross, the one with more support stays, and the other stands alone.

    CoNLL's brackets could not tell their ends apart otherwise. Equals are ranked by their firmness, and then by their
    place in the text.

    Args:
        consensus: With an entry for each item.
        items: The `document` and the `item` of each, which is a span, in the order of the text.
        matrix: int[items, sources], as in `Profiles`.
    """
    support, cluster, firmness = consensus
    order = np.lexsort((-firmness, -support))
    mentions = items.select("document", first=FIRST, last=LAST, cluster=cluster)[order].with_row_index("rank")
    leaving: set[int] = set()
    for stronger, weaker in _crossing_pairs(mentions.filter(pl.col("cluster") != DROPPED)).iter_rows():
        if stronger not in leaving:
            leaving.add(weaker)
    if not leaving:
        return consensus
    cluster = cluster.copy()
    cluster[order[sorted(leaving)]] = cluster.max() + 1 + np.arange(len(leaving))
    return _consensus_of(Profiles(matrix, np.ones(len(matrix), np.int64)), weight, singletons, support, cluster)


def _consensus_of(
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


def _crossing_pairs(mentions: pl.DataFrame) -> pl.DataFrame:
    """The sorted ranks of each two mentions of a cluster, of which one begins inside the other and ends after it."""
    inside = mentions.with_columns(first=pl.int_ranges(pl.col("first") + 1, "last"))
    inside = inside.explode("first", empty_as_null=False)
    pairs = inside.join(mentions, on=["document", "cluster", "first"]).filter(pl.col("last_right") > pl.col("last"))
    ranks = ("rank", "rank_right")
    return pairs.select(stronger=pl.min_horizontal(ranks), weaker=pl.max_horizontal(ranks)).sort("stronger")
