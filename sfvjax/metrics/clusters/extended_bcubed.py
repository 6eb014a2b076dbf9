"""B-cubed for overlapping clusters, without a pass over all pairs of items."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

_PAIRS_AT_ONCE = 1 << 20


class _Signatures(NamedTuple):
    """An item's signature is its set of clusters on one side, leaving out clusters of one item.

    Attributes:
        of_item: int[items], with 0 for the empty set.
        clusters: [signatures, clusters], with a 1 for each member.
    """

    of_item: np.ndarray
    clusters: csr_array


def item_scores(key: pl.DataFrame, response: pl.DataFrame, count: int) -> tuple[np.ndarray, np.ndarray]:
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
    _, example, group, group_size = np.unique(
        in_key.of_item * count + in_response.of_item, return_index=True, return_inverse=True, return_counts=True
    )
    key_sets = in_key.clusters[in_key.of_item[example]]
    response_sets = in_response.clusters[in_response.of_item[example]]

    precision_sum, recall_sum = np.zeros((2, len(example)))
    for i, j in _pairs_sharing_a_column(_column_pairs(key_sets, response_sets)):
        g = key_sets[i].multiply(key_sets[j]).sum(axis=1)
        s = response_sets[i].multiply(response_sets[j]).sum(axis=1)
        correct = np.minimum(g, s) * (group_size[j] - (i == j))
        precision_sum += np.bincount(i, correct / s, len(example))
        recall_sum += np.bincount(i, correct / g, len(example))

    own_g = np.bincount(key["index"].to_numpy(), minlength=count)
    own_s = np.bincount(response["index"].to_numpy(), minlength=count)
    own_correct = np.minimum(own_g, own_s)
    precision = (precision_sum[group] + own_correct / np.maximum(own_s, 1)) / _neighbours(in_response)
    recall = (recall_sum[group] + own_correct / np.maximum(own_g, 1)) / _neighbours(in_key)
    return np.where(own_s > 0, precision, 1.0), recall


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
    _, pair = np.unique(first.col[second.row].astype(np.int64) * right.shape[1] + second.col, return_inverse=True)
    return _incidence(first.row[second.row], pair, left.shape[0])


def _pairs_sharing_a_column(sets: csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The ordered pairs of rows that share a column, in blocks that bound the memory."""
    block = np.cumsum(sets @ sets.sum(axis=0)) // _PAIRS_AT_ONCE
    starts = np.flatnonzero(np.diff(block, prepend=-1))
    transposed = sets.T.tocsr()
    for start, stop in zip(starts, [*starts[1:], len(block)], strict=True):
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
