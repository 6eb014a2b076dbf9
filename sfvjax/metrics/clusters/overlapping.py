"""Scores for clusterings in which an item may be in several clusters, as in the WePS evaluations."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from sfvjax._util.segments import distinct_pairs, pair_ranks, starts
from sfvjax.io.clusters.clustering import ITEM, MEMBERSHIP

EVEN_ALPHA = 0.5  # Precision and recall count alike, as in an F1.
_PAIRS_AT_ONCE = 1 << 20  # Of groups of items, which bounds the memory.


def overlapping_scores(key: pl.DataFrame, response: pl.DataFrame, alpha: float = EVEN_ALPHA) -> pl.DataFrame:
    """A row of scores for each document of the key, in sorted order.

    Both frames have `document, item, cluster`, with clusters local to their document. Items that the key lacks
    are first removed from the response. With key clusters K and response clusters R:

        purity          sum_R max_K |K & R| / sum_R |R|, or 0 if there is no R
        inverse_purity  sum_K max_R |K & R| / sum_K |K|
        bcub_*          the means of `_extended_b_cubed` over the key's items
        f_measure       sum_K |K| max_R (2 |K & R| / (|K| + |R|)) / sum_K |K|

    `purity_f` and `bcub_f` are 1 / (alpha / precision + (1 - alpha) / recall), with purity as the precision.
    `f_measure` does not depend on `alpha`.
    """
    key, response = (side.select(MEMBERSHIP).unique(maintain_order=True) for side in (key, response))
    items = key.select(ITEM).unique(maintain_order=True).with_row_index("index")
    key, response = (_numbered(side, items) for side in (key, response))
    precision, recall = _extended_b_cubed(key, response, items.height)
    bcubed = items.with_columns(bcub_precision=precision, bcub_recall=recall).drop("index", "item")
    return (
        bcubed.group_by("document")
        .mean()
        .join(_best_matches(response, key).select("document", purity="overlap"), on="document", how="left")
        .join(_best_matches(key, response).rename({"overlap": "inverse_purity"}), on="document", how="left")
        .fill_null(0.0)
        .select(
            "document",
            "purity",
            "inverse_purity",
            _weighted_f("purity", "inverse_purity", alpha).alias("purity_f"),
            "bcub_precision",
            "bcub_recall",
            _weighted_f("bcub_precision", "bcub_recall", alpha).alias("bcub_f"),
            "f_measure",
        )
        .sort("document")
    )


def _numbered(side: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The memberships of `items`, with clusters numbered across documents and their sizes."""
    rows = side.join(items, on=ITEM, maintain_order="left")
    clusters = rows.group_by("document", "cluster", maintain_order=True).len("size").with_row_index("number")
    rows = rows.join(clusters, on=["document", "cluster"], maintain_order="left")
    return rows.select("document", "index", pl.col("size").cast(pl.Int64), cluster="number")


def _best_matches(side: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """For each document, the size-weighted means over `side`'s clusters of the best overlap and the best F."""
    size, shared = pl.col("size"), pl.col("len").cast(pl.Int64)
    best = (
        side.join(other.drop("document"), on="index")
        .group_by("cluster", "cluster_right")
        .agg(pl.len(), pl.first("size", "size_right"))
        .group_by("cluster")
        .agg(overlap=shared.max(), f_measure=(2 * shared * size / (size + pl.col("size_right"))).max())
    )
    clusters = side.unique("cluster", maintain_order=True).join(best, on="cluster", how="left", maintain_order="left")
    return clusters.group_by("document").agg(pl.col("overlap", "f_measure").sum() / size.sum())


def _weighted_f(precision: str, recall: str, alpha: float) -> pl.Expr:
    p, r = pl.col(precision), pl.col(recall)
    if alpha in (0, 1):
        return p if alpha else r
    return pl.when(p * r > 0).then(p * r / (alpha * r + (1 - alpha) * p)).otherwise(0.0)


def _extended_b_cubed(key: pl.DataFrame, response: pl.DataFrame, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each item's precision and recall, from rows of item `index`, `cluster` number and that cluster's `size`.

    Let g and s count the key and response clusters that hold both i and j. The precision of i is the mean of
    min(g, s) / s over the j with s > 0, i included, and its recall is the mean of min(g, s) / g over the j with
    g > 0. An item that the response lacks has precision 1 and recall 0.

    Items that are in the same clusters on both sides are taken together, and a pair of such groups adds to the
    sums only if it shares a cluster on both sides. For partitions, that leaves each group paired with itself. A
    cluster of one item matters only where j = i, so it is left out of the grouping, and that term is added apart.
    """
    if not count:
        return np.zeros(0), np.zeros(0)
    in_key, in_response = _signatures(key, count), _signatures(response, count)
    group, (key_signature, response_signature) = distinct_pairs(in_key.of_item, in_response.of_item)
    key_sets, response_sets = in_key.clusters[key_signature], in_response.clusters[response_signature]
    group_size = np.bincount(group)

    precision_sum, recall_sum = np.zeros((2, len(group_size)))
    for i, j in _pairs_sharing_a_column(_column_pairs(key_sets, response_sets)):
        g = key_sets[i].multiply(key_sets[j]).sum(axis=1)
        s = response_sets[i].multiply(response_sets[j]).sum(axis=1)
        correct = np.minimum(g, s) * (group_size[j] - (i == j))
        precision_sum += np.bincount(i, correct / s, len(group_size))
        recall_sum += np.bincount(i, correct / g, len(group_size))

    own_g = np.bincount(key["index"].to_numpy(), minlength=count)
    own_s = np.bincount(response["index"].to_numpy(), minlength=count)
    own_correct = np.minimum(own_g, own_s)
    precision = (precision_sum[group] + own_correct / np.maximum(own_s, 1)) / _neighbours(in_response)
    recall = (recall_sum[group] + own_correct / np.maximum(own_g, 1)) / _neighbours(in_key)
    return np.where(own_s > 0, precision, 1.0), recall


class _Signatures(NamedTuple):
    """An item's signature is its set of clusters on one side, leaving out clusters of one item.

    Attributes:
        of_item: int[items], with 0 for the empty set.
        clusters: [signatures, clusters], with a 1 for each member.
    """

    of_item: np.ndarray
    clusters: csr_array


def _signatures(side: pl.DataFrame, count: int) -> _Signatures:
    of_item = np.zeros(count, np.int64)
    rows = side.filter(pl.col("size") > 1)
    if rows.is_empty():
        return _Signatures(of_item, csr_array((1, 1)))
    sets = rows.group_by("index", maintain_order=True).agg(pl.col("cluster").sort())
    distinct = sets.group_by("cluster", maintain_order=True).agg("index").with_row_index("signature", offset=1)
    items = distinct.select("signature", "index").explode("index", empty_as_null=False)
    members = distinct.select("signature", "cluster").explode("cluster", empty_as_null=False)
    of_item[items["index"].to_numpy()] = items["signature"].to_numpy()
    clusters = _incidence(members["signature"].to_numpy(), members["cluster"].to_numpy(), len(distinct) + 1)
    return _Signatures(of_item, clusters)


def _incidence(rows: np.ndarray, columns: np.ndarray, height: int) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(height, int(columns.max(initial=0)) + 1))


def _column_pairs(left: csr_array, right: csr_array) -> csr_array:
    """For each row, the pairs of a `left` column and a `right` column that it has."""
    first = left.tocoo()
    second = right[first.row].tocoo()
    pair = pair_ranks(first.col[second.row], second.col)
    return _incidence(first.row[second.row], pair, left.shape[0])


def _pairs_sharing_a_column(sets: csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The ordered pairs of rows that share a column, in blocks that bound the memory."""
    block = np.cumsum(sets @ sets.sum(axis=0)) // _PAIRS_AT_ONCE
    transposed = sets.T.tocsr()
    for start, stop in pairwise([*starts(block), len(block)]):
        pairs = (sets[start:stop] @ transposed).tocoo()
        if pairs.nnz:
            yield pairs.row + start, pairs.col


def _neighbours(signatures: _Signatures) -> np.ndarray:
    """float[items]: how many items share a cluster with each, itself included."""
    items = np.bincount(signatures.of_item)
    total = np.zeros(signatures.clusters.shape[0])
    for i, j in _pairs_sharing_a_column(signatures.clusters):
        total += np.bincount(i, items[j], len(total))
    return np.maximum(total, 1)[signatures.of_item]
