"""`score_clusters` and `compare_clusters`."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from sfvjax._util.checks import check_number
from sfvjax.errors import SettingError
from sfvjax.io.clusters import apf
from sfvjax.io.clusters.detect import read_pair
from sfvjax.io.clusters.pair import Pair
from sfvjax.io.paths import expand
from sfvjax.metrics.clusters import significance, tasks
from sfvjax.metrics.clusters.ace import AceCosts, ace_value
from sfvjax.metrics.clusters.curves import curves
from sfvjax.metrics.clusters.partition import Similarity

LEVELS = ("within", "cross", "documents")


def score_clusters(
    key: Any, response: Any, *, by_document: bool = False, bootstrap: int = 0, **settings: Any
) -> dict[str, Any]:
    """Score a clustering against a key. Scores are fractions of 1, and None where undefined.

    Args:
        key, response: Files or folders of CoNLL-2012, CoNLL-U, ACE APF, WePS XML, JSON Lines or tables of item and
            cluster; or lists of sets, or arrays of labels.
        by_document: Add each document's scores.
        bootstrap: With so many resamples, add a 95% `interval` to each metric's F1 or value.
        settings: Any of these, which are returned under `settings`:
            level: "within" a document; "cross", where cluster ids hold across the corpus; or "documents", which may
                belong to several entities. Default: "documents" for WePS, otherwise "within".
            linked: The normalisation variant, in which cluster ids name a fixed list of entities.
            singletons: Keep the clusters of one item. Default: true.
            match: "exact" or, for CoNLL-U, "head".
            alpha: The weight of precision in the F-measures for documents.
            similarity: A function of arrays `(shared, key_size, response_size)`, for CEAF under the name `ceaf`.
            ace: `sfvjax.metrics.AceCosts`, for APF files.
    """
    return compare_clusters(key, {"": response}, by_document=by_document, bootstrap=bootstrap, **settings)[""]


def compare_clusters(
    key: Any, responses: Mapping[str, Any], *, by_document: bool = False, bootstrap: int = 0, **settings: Any
) -> dict[str, dict[str, Any]]:
    """Score each named response as `score_clusters` does.

    With `bootstrap`, every response but the first also gets a `p_value` for each metric, from a paired test against
    the first. Documents are resampled or, where there is only one, the key's entities.
    """
    check_number("bootstrap", bootstrap)
    scored = {name: _score(key, response, **settings) for name, response in responses.items()}
    first = next(iter(scored.values()), None)
    for s in scored.values():
        if by_document:
            s.scores["by_document"] = s.by_document()
        if bootstrap:
            for metric, interval in significance.intervals(s.counts, s.statistic, bootstrap).items():
                s.scores[metric]["interval"] = interval
        if bootstrap and first and s is not first:
            if {n: c.shape for n, c in s.counts.items()} != {n: c.shape for n, c in first.counts.items()}:
                raise SettingError("A paired test needs responses that cover the same documents and items.")
            for metric, p in significance.p_values(first.counts, s.counts, s.statistic, bootstrap).items():
                s.scores[metric]["p_value"] = p
    return {name: s.scores for name, s in scored.items()}


def _score(
    key: Any,
    response: Any,
    level: str | None = None,
    linked: bool = False,
    singletons: bool = True,
    match: str = "exact",
    alpha: float = 0.5,
    similarity: Similarity | None = None,
    ace: AceCosts | None = None,
) -> tasks.Scored:
    if level not in (None, *LEVELS):
        raise SettingError(f"level is {level!r}. Choose from {', '.join(LEVELS)}.")
    check_number("alpha", alpha, most=1)
    form, pair = read_pair(key, response, match, singletons or level in LEVELS[1:])
    level = level or ("documents" if form == "weps" else "within")
    if level == "documents" and form not in ("weps", "plain"):
        pair = Pair(_documents(pair.key), _documents(pair.response))
    if linked:
        scored = tasks.as_links(pair, singletons)
    elif level == "documents":
        if not singletons:
            raise SettingError("The metrics for documents always keep singletons. Leave singletons=true.")
        scored = tasks.as_overlapping(pair, alpha)
    else:
        scored = tasks.as_partitions(pair, level == "cross", singletons, similarity)
        if form == "apf":
            corpora = apf.read_entities(expand(key)), apf.read_entities(expand(response))
            scored.scores["ace"] = ace_value(*corpora, ace or AceCosts())
    if "score" in pair.response.columns:
        scored.scores["curves"] = curves(pair.key, pair.response, linked)
    used = {"format": form, "level": level, "linked": linked, "singletons": singletons, "match": match}
    scored.scores["settings"] = used | ({"alpha": alpha} if level == "documents" else {})
    return scored


def _documents(mentions: pl.DataFrame) -> pl.DataFrame:
    """A document belongs to each entity that it mentions."""
    return mentions.select(pl.lit("").alias("document"), "cluster", item="document", text="document").unique()
