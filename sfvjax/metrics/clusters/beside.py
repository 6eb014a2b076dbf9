"""A fused clustering's scores, beside those of its sources."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.io.clusters.clustering import Clustering
from sfvjax.io.clusters.layout import ClusterLayout
from sfvjax.metrics.clusters.pairing import Pair, restricted
from sfvjax.metrics.clusters.pairing.plain import paired
from sfvjax.metrics.clusters.tasks import as_overlapping, as_partitions

_FOR_PARTITIONS, _FOR_OVERLAPS = ("mentions", "muc", "bcub", "ceafe", "conll"), ("purity_f", "bcub_f")
_ALPHA = 1 / 2  # Precision and recall count alike, as in the other F1s.


def beside_sources(
    key: Clustering,
    fused: Clustering,
    sources: Mapping[str, Clustering],
    layout: ClusterLayout,
    is_across: bool,
    singletons: bool,
) -> dict[str, Any]:
    """The scores of `fused`, and a `comparison` with a row of F1s for it and for each source.

    A source has the documents' names of `fused`, and is scored on those that it covers. If any side has an item in
    several clusters, all are scored as WePS scores documents.
    """
    if key.rows.is_empty():
        raise InputError("The key has no item in any cluster, so nothing can be scored. Give the true clusters.")
    whole = restricted(paired(key, fused, layout, overlapping=False), layout)
    in_key = dict(zip(fused.documents, whole.response_documents, strict=True))

    def own_pair(side: Clustering) -> Pair:
        with warnings.catch_warnings(action="ignore", category=SfvjaxWarning):  # They would repeat the result's.
            pair = restricted(paired(key, replace(fused, rows=side.rows), layout, overlapping=False), layout)
        return replace(pair, key=pair.key.filter(pl.col("document").is_in([in_key[name] for name in side.documents])))

    pairs = [whole, *map(own_pair, sources.values())]
    is_overlapping = any(map(_overlaps, pairs))

    def scores_of(pair: Pair) -> dict[str, Any]:
        if pair.key.is_empty():
            return {}
        return (as_overlapping(pair, _ALPHA) if is_overlapping else as_partitions(pair, is_across, singletons)).scores

    scores, comparison = [scores_of(pair) for pair in pairs], []
    metrics, figure = (_FOR_OVERLAPS, "value") if is_overlapping else (_FOR_PARTITIONS, "f1")
    for name, pair, own in zip(["sfvjax", *sources], pairs, scores, strict=True):
        figures = {metric: own[metric][figure] if own else None for metric in metrics}
        comparison.append({"system": name, "documents": pair.key["document"].n_unique(), **figures})
    return {**scores[0], "comparison": comparison}


def _overlaps(pair: Pair) -> bool:
    return any(side.select("document", "item").is_duplicated().any() for side in (pair.key, pair.response))
