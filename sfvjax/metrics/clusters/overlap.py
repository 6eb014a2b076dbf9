"""The sparse contingency table of two partitions, from which every partition metric follows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sfvjax._util.segments import sums
from sfvjax._util.wording import setting
from sfvjax.errors import InputError
from sfvjax.metrics.clusters.pairing import Pair


@dataclass(frozen=True, eq=False)
class Side:
    """The clusters of the key or of the response.

    Attributes:
        clusters: A row for each: its `scope` (a document, or "" for the corpus), `cluster`, `size` and a `text`.
        cell: int[cells], this side's cluster in each cell of the overlap.
    """

    clusters: pl.DataFrame
    cell: np.ndarray

    @property
    def size(self) -> np.ndarray:
        """float[clusters]: how many items each has."""
        return self.clusters["size"].to_numpy().astype(float)

    def sums(self, by_cell: np.ndarray) -> np.ndarray:
        """float[clusters]: the sum of some values over each cluster's cells."""
        return sums(by_cell, self.cell, len(self.clusters))


@dataclass(frozen=True, eq=False)
class Overlap:
    """The contingency table, with a cell for each key cluster and response cluster that have items in common.

    Attributes:
        key: The key's clusters.
        response: The response's clusters.
        shared: float[cells], how many items the two have in common.
    """

    key: Side
    response: Side
    shared: np.ndarray


def overlap_of(pair: Pair, across: bool, singletons: bool) -> Overlap:
    """With `across`, cluster ids hold across the documents. Without `singletons`, clusters of one are dropped."""
    key_clusters, key_items = _numbered(pair.key, "key", across, singletons)
    response_clusters, response_items = _numbered(pair.response, "response", across, singletons)
    cells = key_items.join(response_items, on=["document", "item"]).group_by("key", "response").len()
    key, response, shared = cells.sort("key", "response").to_numpy().astype(np.intp).T
    return Overlap(Side(key_clusters, key), Side(response_clusters, response), shared.astype(float))


def _numbered(rows: pl.DataFrame, side: str, across: bool, singletons: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One side's clusters, and its items with their cluster's number in a column called `side`."""
    if len(repeats := rows.filter(pl.struct("document", "item").is_duplicated())):
        raise InputError(
            f"In the {side}, item {repeats['item'][0]!r} is in several clusters. "
            f"Score overlapping clusters with {setting('level', 'documents')}."
        )
    rows = rows.with_columns(scope=pl.lit("") if across else pl.col("document"))
    clusters = rows.group_by("scope", "cluster").agg(size=pl.len(), text=pl.col("text").min())
    clusters = clusters.filter((pl.col("size") > 1) | singletons).sort("scope", "cluster").with_row_index(side)
    return clusters.drop(side), rows.join(clusters, on=["scope", "cluster"]).select("document", "item", side)
