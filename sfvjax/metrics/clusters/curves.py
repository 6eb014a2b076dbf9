"""ROC and precision-recall curves over the scored memberships of items in clusters."""

from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import evenly_spaced
from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import ITEM, MEMBERSHIP

MAX_POINTS = 200
_CLUSTER = ["document", "cluster"]


def curves(key: pl.DataFrame, response: pl.DataFrame, linked: bool) -> dict[str, Any] | None:
    """The curves from accepting each membership whose score reaches a threshold, or None without scores.

    If `linked`, cluster ids name entities that both sides share, and the candidates are every item with every
    entity, from either side. Otherwise each response cluster stands for the key cluster of its document that it
    overlaps most (of equals, the smallest, then the first id), or for itself if it overlaps none, and items pair
    only with their own document's clusters. A membership that is given twice keeps its higher score.

    The key's memberships are the positives. Candidates that the response omits are tied below all the others on
    the ROC curve, which so ends at (1, 1), and are never retrieved on the precision-recall curve. With a point for
    each distinct score, `auc` is the trapezoidal area and `average_precision` is sum_t (R_t - R_{t-1}) P_t.

    Returns:
        `auc`, `average_precision`, the counts `positives` and `negatives`, and two dicts of lists: `roc`, with
        `threshold`, `false_positive_rate` and `true_positive_rate`, and `precision_recall`, with `threshold`,
        `precision` and `recall`. Each is thinned to `MAX_POINTS` after its area is taken. The ROC curve's ends
        have no threshold. Without both positives and negatives it is empty, and `auc` is None.
    """
    if "score" not in response.columns or response["score"].null_count() == response.height:
        return None
    if not response["score"].cast(pl.Float64).is_finite().fill_null(False).all():
        raise InputError("Some memberships of the response have no finite score. Give a number to all, or to none.")
    key = key.select(MEMBERSHIP).unique()
    response = response.select(*MEMBERSHIP, pl.col("score").cast(pl.Float64))
    if not linked:
        key, response = _mapped(key, response)
    positives = key.height
    negatives = _possible_memberships(pl.concat([key, response.drop("score")]), linked) - positives
    levels = (
        response.group_by(MEMBERSHIP)
        .agg(pl.max("score"))
        .join(key.with_columns(true=1), on=MEMBERSHIP, how="left")
        .group_by("score")
        .agg(pl.sum("true"), pl.len())
        .sort("score", descending=True)
    )
    thresholds = levels["score"].to_numpy()
    hits = np.cumsum(levels["true"].to_numpy(), dtype=np.int64)
    accepted = np.cumsum(levels["len"].to_numpy(), dtype=np.int64)
    precision, recall = hits / accepted, hits / max(positives, 1)

    auc = None
    false_rate = true_rate = roc_thresholds = np.zeros(0)
    if positives and negatives:
        false_rate = np.r_[0, (accepted - hits) / negatives, 1]
        true_rate = np.r_[0, recall, 1]
        roc_thresholds = np.array([None, *thresholds.tolist(), None])
        auc = float(np.trapezoid(true_rate, false_rate))
    return {
        "auc": auc,
        "average_precision": float(np.diff(recall, prepend=0) @ precision),
        "positives": positives,
        "negatives": negatives,
        "roc": _thinned(threshold=roc_thresholds, false_positive_rate=false_rate, true_positive_rate=true_rate),
        "precision_recall": _thinned(threshold=thresholds, precision=precision, recall=recall),
    }


def _possible_memberships(memberships: pl.DataFrame, linked: bool) -> int:
    """Every item with every cluster: of the corpus if `linked`, and otherwise of its own document."""
    if linked:
        return memberships.select(ITEM).n_unique() * memberships["cluster"].n_unique()
    sizes = memberships.group_by("document").agg(pl.col("item", "cluster").n_unique().cast(pl.Int64))
    return int((sizes["item"] * sizes["cluster"]).sum())


def _mapped(key: pl.DataFrame, response: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both sides with shared cluster ids. Prefixes keep an unmatched cluster apart from a namesake in the key."""
    key = key.with_columns(cluster=pl.format("key {}", "cluster"))
    best = (
        response.join(key.with_columns(size=pl.len().over(_CLUSTER)).rename({"cluster": "match"}), on=ITEM)
        .group_by(*_CLUSTER, "match", "size")
        .len()
        .sort("len", "size", "match", descending=[True, False, False])
        .unique(_CLUSTER, keep="first")
    )
    cluster = pl.coalesce("match", pl.format("response {}", "cluster"))
    return key, response.join(best, on=_CLUSTER, how="left").select(*ITEM, cluster.alias("cluster"), "score")


def _thinned(**columns: np.ndarray) -> dict[str, list[float | None]]:
    """Evenly spaced points, among them the first and the last."""
    kept = evenly_spaced(len(columns["threshold"]), MAX_POINTS)
    return {name: column[kept].tolist() for name, column in columns.items()}
