"""Score the grouping of spellings against a key's classes of equivalent values."""

from typing import Any

import polars as pl

from sfvjax.data.layout import SLOT
from sfvjax.metrics.clusters.alignment import Pair
from sfvjax.metrics.clusters.tasks import as_partitions
from sfvjax.metrics.evaluation import Evaluation


def grouping(evaluation: Evaluation) -> dict[str, Any]:
    """The clustering metrics over the claimed spellings that the key holds true, with each slot as a document.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "value": ["London", "LONDON"]})
    >>> evaluation = sfvjax.aggregate(claims, grouping="spellings").evaluate(claims.select("entity", "value"))
    >>> grouping(evaluation)["grouping"]["pairwise"]["recall"]
    1.0
    """
    key, spellings = evaluation.key, evaluation.spellings
    if spellings is None:
        return {"grouping": None}
    claimed = key.matching.lookup(spellings, layout=None).with_columns(spellings["id"])
    spelling = [*SLOT, "value"]
    true = claimed.join(key.truths.select(*spelling, "class"), on=spelling).group_by(spelling).min()
    if true.is_empty():
        return {"grouping": None}

    def clustered_by(column: str) -> pl.DataFrame:
        document = pl.concat_str(SLOT, separator=":")
        return true.select(document=document, item="value", cluster=pl.col(column).cast(pl.String), text="value")

    return {"grouping": as_partitions(Pair(key=clustered_by("class"), response=clustered_by("id"))).scores}
