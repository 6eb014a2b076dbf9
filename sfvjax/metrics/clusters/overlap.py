"""The sparse table of overlaps between two partitions, from which every partition metric follows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sfvjax._util.graphs import best_matching
from sfvjax.errors import InputError
from sfvjax.io.clusters.pair import Pair


@dataclass(frozen=True, eq=False)
class Side:
    """The clusters of the key or of the response.

    Attributes:
        clusters: A row for each: its `scope` (a document, or "" for the corpus), `cluster`, `size` and a `text`.
        cell: int[cells], the cluster of each non-empty overlap.
    """

    clusters: pl.DataFrame
    cell: np.ndarray

    @property
    def size(self) -> np.ndarray:
        return self.clusters["size"].to_numpy().astype(float)

    def sums(self, by_cell: np.ndarray) -> np.ndarray:
        """float[clusters]."""
        return np.bincount(self.cell, by_cell, len(self.clusters)).astype(float)


@dataclass(frozen=True, eq=False)
class Overlap:
    """`shared` is float[cells]: how many items a key cluster and a response cluster have in common."""

    key: Side
    response: Side
    shared: np.ndarray

    def matched(self, similarity: np.ndarray) -> np.ndarray:
        """float[cells]: the similarities of the best one-to-one matching of clusters, and 0 elsewhere."""
        return np.where(best_matching(self.key.cell, self.response.cell, similarity), similarity, 0)


def overlap(pair: Pair, across: bool, singletons: bool) -> Overlap:
    """With `across`, cluster ids hold across the documents."""
    items, clusters = [], []
    for name, rows in (("key", pair.key), ("response", pair.response)):
        rows = rows.with_columns(scope=pl.lit("") if across else pl.col("document"))
        if len(repeats := rows.filter(pl.struct("document", "item").is_duplicated())):
            raise InputError(
                f"In the {name}, item {repeats['item'][0]!r} is in several clusters. "
                "Score overlapping clusters with level=documents."
            )
        sizes = rows.group_by("scope", "cluster").agg(size=pl.len(), text=pl.col("text").min())
        sizes = sizes.filter((pl.col("size") > 1) | singletons).sort("scope", "cluster").with_row_index(name)
        clusters.append(sizes.drop(name))
        items.append(rows.join(sizes, on=["scope", "cluster"]).select("document", "item", name))
    cells = items[0].join(items[1], on=["document", "item"]).group_by("key", "response").len().sort("key", "response")
    key, response, shared = cells.to_numpy().astype(np.intp).T
    return Overlap(Side(clusters[0], key), Side(clusters[1], response), shared.astype(float))
