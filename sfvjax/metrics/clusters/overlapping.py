"""Scores for clusterings in which an item may be in several clusters, as in the WePS evaluations."""

import polars as pl

from sfvjax._util.checks import check_number
from sfvjax.metrics.clusters.extended_bcubed import item_scores

_ITEM = ["document", "item"]


def overlapping_scores(key: pl.DataFrame, response: pl.DataFrame, alpha: float = 0.5) -> pl.DataFrame:
    """A row of scores for each document of the key, in sorted order.

    Both frames have `document, item, cluster`, with clusters local to their document. Items that the key lacks
    are first removed from the response. With key clusters K and response clusters R:

        purity          sum_R max_K |K & R| / sum_R |R|, or 0 if there is no R
        inverse_purity  sum_K max_R |K & R| / sum_K |K|
        bcub_*          the means of `item_scores` over the key's items
        f_measure       sum_K |K| max_R (2 |K & R| / (|K| + |R|)) / sum_K |K|

    `purity_f` and `bcub_f` are 1 / (alpha / precision + (1 - alpha) / recall), with purity as the precision.
    `f_measure` does not depend on `alpha`.
    """
    check_number("alpha", alpha, most=1)
    key, response = (side.select(*_ITEM, "cluster").unique(maintain_order=True) for side in (key, response))
    items = key.select(_ITEM).unique(maintain_order=True).with_row_index("index")
    key, response = (_numbered(side, items) for side in (key, response))
    precision, recall = item_scores(key, response, items.height)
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
    rows = side.join(items, on=_ITEM, maintain_order="left")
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
