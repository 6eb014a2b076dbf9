"""Keep mentions that cross out of one cluster, since CoNLL's brackets could not tell their ends apart."""

import numpy as np
import polars as pl

from sfvjax.metrics.clusters.pairing.plain import FIRST, LAST
from sfvjax.shapes.clusters.profiles import Profiles
from sfvjax.shapes.clusters.vote import DROPPED, Consensus, settled


def uncrossed(
    consensus: Consensus, items: pl.DataFrame, matrix: np.ndarray, weight: np.ndarray, singletons: bool
) -> Consensus:
    """Of two mentions of a cluster that cross, the one with more support stays, and the other stands alone.

    Equals are told apart by their firmness, and then by their place in the text.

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
    return settled(Profiles(matrix, np.ones(len(matrix), np.int64)), weight, singletons, support, cluster)


def _crossing_pairs(mentions: pl.DataFrame) -> pl.DataFrame:
    """The sorted ranks of each two mentions of a cluster, of which one begins inside the other and ends after it."""
    inside = mentions.with_columns(first=pl.int_ranges(pl.col("first") + 1, "last"))
    inside = inside.explode("first", empty_as_null=False)
    pairs = inside.join(mentions, on=["document", "cluster", "first"]).filter(pl.col("last_right") > pl.col("last"))
    ranks = ("rank", "rank_right")
    return pairs.select(stronger=pl.min_horizontal(ranks), weaker=pl.max_horizontal(ranks)).sort("stronger")
