"""Align the sources' versions of lists: find the items that speak of the same thing.

The longest version of a list starts a cluster for each of its items. Each further version is then matched with the
clusters, the most similar pairs first, and its unmatched items start new ones. All lists take each turn together.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.grouping.text import folded
from sfvjax.shapes.records.order import relative_position
from sfvjax.shapes.records.similarity import Item, vectors

UNALIGNED = -1
LEAST_SIMILARITY = 0.3  # An item's mean cosine with the members of a cluster that it joins.
_DECIMALS = 9  # Similarities that agree this far tie, and the nearer position wins.


def align(items: Sequence[Item], key_fields: Sequence[str], settled: Sequence[int]) -> np.ndarray:
    """int[items]: each one's cluster. No cluster has two items of a version.

    Args:
        key_fields: Items that agree in these fields match, and those that differ do not. Others go by similarity.
        settled: The cluster of each item that has one already, or `UNALIGNED`.
    """
    cluster, key = np.array(settled), _keys(items, key_fields)
    features = vectors(items, key)
    position = np.array([relative_position(item.position, item.length) for item in items])
    turn = _turns(items)
    for current in np.unique(turn[cluster == UNALIGNED]):
        new = np.flatnonzero((turn == current) & (cluster == UNALIGNED))
        matches = _greedy_matching(*_similar_pairs(new, cluster, features, key, position))
        cluster[list(matches)] = list(matches.values())
        unmatched = new[cluster[new] == UNALIGNED]
        cluster[unmatched] = cluster.max() + 1 + np.arange(len(unmatched))
    return cluster


def _similar_pairs(
    new: np.ndarray, cluster: np.ndarray, features: sp.csr_array, key: np.ndarray, position: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The new items, and the clusters that they may join, with the most similar pair first.

    The similarity is the item's mean cosine with the cluster's members. If both have a key, it is 1 more where the
    keys agree, which puts the pair before those without keys, and 0 where they differ.
    """
    aligned = np.flatnonzero(cluster != UNALIGNED)
    member_of = cluster[aligned]
    sizes = np.bincount(member_of)
    averaging = sp.csr_array((1 / sizes[member_of], (member_of, aligned)), (len(sizes), len(cluster)))
    centroids = averaging @ features
    cosines = (features[new] @ centroids.T).tocoo()
    item, other, cosine = new[cosines.row], cosines.col, cosines.data

    other_key = maxima(key[aligned], member_of)[other]
    both_have_keys = (key[item] >= 0) & (other_key >= 0)
    by_key = np.where(key[item] == other_key, 1 + cosine, 0)
    similarity = np.where(both_have_keys, by_key, cosine).round(_DECIMALS)

    mean_position = sums(position[aligned], member_of) / sizes
    distance = abs(position[item] - mean_position[other])
    best_first = np.lexsort((other, item, distance, -similarity))
    kept = best_first[similarity[best_first] >= LEAST_SIMILARITY]
    return item[kept], other[kept]


def _turns(items: Sequence[Item]) -> np.ndarray:
    """int[items]: the rank of its version in its list, by falling length and then by source."""
    versions = pl.DataFrame([(item.list_id, -item.length, item.source) for item in items], orient="row")
    rank = pl.struct(pl.all()).rank("dense")
    return (
        versions.with_columns(rank=rank)
        .select(pl.col("rank") - pl.col("rank").min().over(pl.first()))["rank"]
        .to_numpy()
    )


def _keys(items: Sequence[Item], key_fields: Sequence[str]) -> np.ndarray:
    """int[items]: the same for the same text in all the key fields, whatever its case, or -1 if one is empty."""
    if not key_fields:
        return np.full(len(items), -1)
    fields = [dict(item.leaves) for item in items]
    texts = [folded(pl.Series([own.get(name) for own in fields], dtype=pl.String)) for name in key_fields]
    key = pl.select(pl.concat_str(texts, separator="\n")).to_series()
    return np.where(key.is_null(), -1, ranks(key.fill_null("")))


def _greedy_matching(item: np.ndarray, cluster: np.ndarray) -> dict[int, int]:
    """Take each pair in turn whose item and cluster are both still free."""
    matches: dict[int, int] = {}
    taken = set()
    for own, other in zip(item.tolist(), cluster.tolist(), strict=True):
        if own not in matches and other not in taken:
            matches[own] = other
            taken.add(other)
    return matches
