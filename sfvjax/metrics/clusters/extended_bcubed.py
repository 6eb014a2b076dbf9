"""B-cubed for overlapping clusters, without a pass over all pairs of items."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.sparse import csr_array

_PAIRS_AT_ONCE = 1 << 20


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
    sides = key, response
    (key_kind, key_sets), (response_kind, response_sets) = kinds = [_kinds(side, count) for side in sides]
    _, first, group, weight = np.unique(
        key_kind * count + response_kind, return_index=True, return_inverse=True, return_counts=True
    )
    in_key, in_response = key_sets[key_kind[first]], response_sets[response_kind[first]]
    sums = np.zeros((2, len(first)))
    for a, b in _sharing(_cells(in_key, in_response)):
        shared = [sets[a].multiply(sets[b]).sum(axis=1) for sets in (in_key, in_response)]
        correct = np.minimum(*shared) * (weight[b] - (a == b))
        for total, claimed in zip(sums, shared, strict=True):
            total += np.bincount(a, correct / claimed, len(first))
    own = [np.bincount(side["index"].to_numpy(), minlength=count) for side in sides]
    recall, precision = (
        (total[group] + np.minimum(*own) / np.maximum(claimed, 1)) / _reach(*kind)
        for total, claimed, kind in zip(sums, own, kinds, strict=True)
    )
    return np.where(own[1] > 0, precision, 1.0), recall


def _kinds(side: pl.DataFrame, count: int) -> tuple[np.ndarray, csr_array]:
    """A number for each item's set of clusters, and those sets as rows. Row 0 is the empty set."""
    rows = side.filter(pl.col("size") > 1)
    sets = rows.group_by("index", maintain_order=True).agg(pl.col("cluster").sort())
    distinct = sets.group_by("cluster", maintain_order=True).agg("index").with_row_index("kind", offset=1)
    kind, numbers = np.zeros(count, np.int64), distinct["kind"].to_numpy()
    if rows.is_empty():
        return kind, csr_array((1, 1))
    lengths = {name: distinct[name].list.len().to_numpy() for name in ("index", "cluster")}
    items, clusters = (distinct[name].list.explode(empty_as_null=False) for name in lengths)
    kind[items.to_numpy()] = np.repeat(numbers, lengths["index"])
    return kind, _incidence(np.repeat(numbers, lengths["cluster"]), clusters.to_numpy(), len(numbers) + 1)


def _incidence(rows: np.ndarray, columns: np.ndarray, height: int) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(height, int(columns.max(initial=0)) + 1))


def _cells(left: csr_array, right: csr_array) -> csr_array:
    """For each row, the pairs of a `left` column and a `right` column that it has."""
    one = left.tocoo()
    other = right[one.row].tocoo()
    _, cell = np.unique(one.col[other.row].astype(np.int64) * right.shape[1] + other.col, return_inverse=True)
    return _incidence(one.row[other.row], cell, left.shape[0])


def _sharing(sets: csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The ordered pairs of rows that share a column, in blocks that bound the memory."""
    blocks = np.cumsum(sets @ sets.sum(axis=0)) // _PAIRS_AT_ONCE
    starts, transposed = np.flatnonzero(np.diff(blocks, prepend=-1)), sets.T.tocsr()
    for start, stop in zip(starts, [*starts[1:], len(blocks)], strict=True):
        pairs = (sets[start:stop] @ transposed).tocoo()
        if pairs.nnz:
            yield pairs.row + start, pairs.col


def _reach(kind: np.ndarray, sets: csr_array) -> np.ndarray:
    """How many items share a cluster with each item, itself included."""
    weight, total = np.bincount(kind), np.zeros(sets.shape[0])
    for a, b in _sharing(sets):
        total += np.bincount(a, weight[b], len(total))
    return np.maximum(total, 1)[kind]
