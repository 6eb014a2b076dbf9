"""Score clusterings against a key: one response, several in a paired test, or a fused one beside its sources."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.checks import check_choice, check_count, check_flag, check_number
from sfvjax._util.wording import setting
from sfvjax.data.layout import ColumnNames
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.io.clusters.clustering import ITEM, Clustering, ClusterLayout
from sfvjax.metrics.clusters.ace import AceCosts, ace_value
from sfvjax.metrics.clusters.alignment import Pair, check_can_link, paired, restricted
from sfvjax.metrics.clusters.curves import curves
from sfvjax.metrics.clusters.overlapping import EVEN_ALPHA
from sfvjax.metrics.clusters.pairing import read_pair
from sfvjax.metrics.clusters.partition import BUILT_IN, DERIVED, INGREDIENTS, Ceaf, ClusterMetric, Similarity
from sfvjax.metrics.clusters.tasks import Scored, as_links, as_overlapping, as_partitions, intervals, p_values

LEVELS = ("within", "cross", "documents")
_OTHER_RESULTS = ("ace", "by_document", "curves", "settings", "worst")
# The F1s that are shown beside those of the sources.
_FOR_PARTITIONS, _FOR_OVERLAPS = ("mentions", "muc", "bcub", "ceafe", "conll"), ("purity_f", "bcub_f")


def score_clusters(
    key: Any, response: Any, *, by_document: bool = False, bootstrap: int = 0, **settings: Any
) -> dict[str, Any]:
    """Score a clustering against a key. Scores are fractions of 1, and None where undefined.

    Args:
        key, response: Files or folders of CoNLL-2012, CoNLL-U, ACE APF, WePS XML, JSON or tables of item and
            cluster; or lists of sets, or arrays or Series of labels.
        by_document: Add each document's scores.
        bootstrap: With so many resamples, add a 95% `interval` to each metric's F1 or value.
        settings: Any of the following. One that cannot act on these sides is refused.
            level: "within" a document; "cross", where cluster ids hold across the corpus; or "documents", which may
                belong to several entities. Default: "documents" for WePS, otherwise "within".
            linked: The normalisation variant, in which cluster ids name a fixed list of entities.
            singletons: Keep the clusters of one item. Default: true.
            match: "exact" or, for CoNLL-U, "head".
            zeros: In CoNLL-U, mentions of empty nodes match by "dependency", the default, or by "position".
            columns: Your names for `item`, `cluster`, `document` and `score`, in tables and JSON. An item may be a list
                of columns.
            key_field, response_field: The column of a table, or the field of a JSON document, that has its clusters.
            noise: The label or labels whose items each stand alone. Default: -1. With [], every label is a cluster.
            partial_key: Score only the items that the key has.
            encoding: That of the files that are not Unicode.
            alpha: The weight of precision in the F-measures for documents.
            similarity: A function of arrays `(shared, key_size, response_size)`, for CEAF under the name `ceaf`.
            ace: `sfvjax.metrics.AceCosts`, for APF files.
            metrics: Further metrics for partitions, by name, each a `sfvjax.metrics.ClusterMetric`.

    >>> score_clusters([{1, 2, 3}, {4}], [{1, 2}, {3, 4}])["muc"]
    {'recall': 0.5, 'precision': 0.5, 'f1': 0.5}
    """
    return compare_clusters(key, {"": response}, by_document=by_document, bootstrap=bootstrap, **settings)[""]


def compare_clusters(
    key: Any, responses: Mapping[str, Any], *, by_document: bool = False, bootstrap: int = 0, **settings: Any
) -> dict[str, dict[str, Any]]:
    """Score each named response as `score_clusters` does.

    With `bootstrap`, every response but the first also gets a `p_value` for each metric, from a paired test against
    the first. Documents are resampled or, where there is only one, the key's entities.

    >>> scores = compare_clusters([1, 1, 2, 2], {"old": [1, 2, 3, 3], "new": [1, 1, 2, 2]})
    >>> scores["old"]["muc"]["recall"], scores["new"]["muc"]["recall"]
    (0.5, 1.0)
    """
    check_count("bootstrap", bootstrap or 0)
    scored = {name: _score(key, response, **settings) for name, response in responses.items()}
    results = list(scored.values())
    for result in results:
        if by_document:
            result.scores["by_document"] = result.by_document()
        if bootstrap:
            for metric, interval in intervals(result, bootstrap).items():
                result.scores[metric]["interval"] = interval
    for result in results[1:] if bootstrap else []:
        for metric, p_value in p_values(results[0], result, bootstrap).items():
            result.scores[metric]["p_value"] = p_value
    return {name: result.scores for name, result in scored.items()}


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
        scored = as_overlapping(pair, EVEN_ALPHA) if is_overlapping else as_partitions(pair, is_across, singletons)
        return scored.scores

    scores, comparison = [scores_of(pair) for pair in pairs], []
    metrics, figure = (_FOR_OVERLAPS, "value") if is_overlapping else (_FOR_PARTITIONS, "f1")
    for name, pair, own in zip(["sfvjax", *sources], pairs, scores, strict=True):
        figures = {metric: own[metric][figure] if own else None for metric in metrics}
        comparison.append({"system": name, "documents": pair.key["document"].n_unique(), **figures})
    return {**scores[0], "comparison": comparison}


def _score(
    key: Any,
    response: Any,
    level: str | None = None,
    linked: bool = False,
    singletons: bool = True,
    match: str = "exact",
    alpha: float = EVEN_ALPHA,
    similarity: Similarity | None = None,
    ace: AceCosts | None = None,
    metrics: Mapping[str, ClusterMetric] | None = None,
    zeros: str = "dependency",
    columns: ColumnNames | None = None,
    key_field: str | None = None,
    response_field: str | None = None,
    noise: Any = None,
    partial_key: bool = False,
    encoding: str | None = None,
) -> Scored:
    if level is not None:
        check_choice("level", level, LEVELS)
    check_number("alpha", alpha, most=1)
    check_flag("linked", linked)
    check_flag("singletons", singletons)
    layout = ClusterLayout.of(columns, key_field, response_field, noise, partial_key, encoding=encoding)
    # Beyond one document, a cluster that looks like a singleton in it may not be one.
    keeps_singletons, overlapping = singletons or level in ("cross", "documents"), linked or level == "documents"
    form, pair = read_pair(
        key, response, layout, match=match, zeros=zeros, singletons=keeps_singletons, overlapping=overlapping
    )
    optional = {"response_field": pair.response_field, "noise": list(layout.noise or ()), "partial_key": partial_key}
    if level is None and form == "plain" and not linked:
        check_can_link(pair.key, pair.key.select(ITEM).unique(), layout)
    level = level or ("documents" if form == "weps" else "within")
    if level == "documents" and form not in ("weps", "plain"):
        pair = Pair(_documents(pair.key), _documents(pair.response))
    are_partitions = not linked and level != "documents"
    if (metrics or similarity) and not are_partitions:
        raise SettingError(
            "Your own cluster metrics and similarity score partitions, so they cannot be linked or of documents."
        )
    if ace not in (None, AceCosts()) and not (form == "apf" and are_partitions):
        raise SettingError(f"{setting('ace')} applies only to the partitions in APF files. Leave it out.")
    if alpha != EVEN_ALPHA and (linked or level != "documents"):
        raise SettingError(f"{setting('alpha')} applies only with {setting('level', 'documents')}. Leave it out.")
    if layout.noise and form == "apf":
        raise SettingError(f"The ACE value counts every entity, so {setting('noise')} does not apply. Leave it out.")

    if linked:
        scored = as_links(pair, singletons)
    elif level == "documents":
        if not singletons:
            raise SettingError(
                f"The metrics for documents always keep singletons. Leave {setting('singletons', True)}."
            )
        scored = as_overlapping(pair, alpha)
    else:
        scored = as_partitions(pair, level == "cross", singletons, _partition_metrics(similarity, metrics or {}))
        if pair.entities:
            scored.scores["ace"] = ace_value(*pair.entities, ace or AceCosts())
    if "score" in pair.response.columns:
        scored.scores["curves"] = curves(pair.key, pair.response, linked)
    used = {"format": form, "level": level, "linked": linked, "singletons": singletons, "match": match}
    used |= {"zeros": zeros} if form == "conllu" else {}
    used |= {"alpha": alpha} if level == "documents" else {}
    scored.scores["settings"] = used | {name: value for name, value in optional.items() if value}
    return scored


def _partition_metrics(similarity: Similarity | None, own: Mapping[str, ClusterMetric]) -> dict[str, ClusterMetric]:
    metrics = {**BUILT_IN, "ceaf": Ceaf(similarity)} if similarity else dict(BUILT_IN)
    if taken := own.keys() & {*metrics, *INGREDIENTS, *DERIVED, *_OTHER_RESULTS}:
        raise SettingError(f"The name {min(taken)!r} is taken by a built-in score. Give your metric another.")
    return {**metrics, **own}


def _documents(mentions: pl.DataFrame) -> pl.DataFrame:
    """A document belongs to each entity that it mentions."""
    return mentions.select(pl.lit("").alias("document"), "cluster", item="document", text="document").unique()


def _overlaps(pair: Pair) -> bool:
    return any(side.select(ITEM).is_duplicated().any() for side in (pair.key, pair.response))
