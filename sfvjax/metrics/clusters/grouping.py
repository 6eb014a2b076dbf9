"""Score the grouping of spellings against a key's classes of equivalent values."""

from typing import Any

import polars as pl

from sfvjax.io.clusters.pair import Pair
from sfvjax.metrics.clusters.tasks import as_partitions
from sfvjax.metrics.evaluation import Evaluation
from sfvjax.metrics.slots.key import SLOT


def grouping(evaluation: Evaluation) -> dict[str, Any]:
    """The clustering metrics over the claimed spellings that the key holds true, with each slot as a document."""
    truths, spellings = evaluation.key.truths, evaluation.spellings
    if spellings is None:
        return {"grouping": None}
    ours = evaluation.key.matching.lookup(spellings.with_columns(provenance=pl.lit("")), None).with_columns(
        spellings["id"]
    )
    both = ours.join(truths.select(*SLOT, "value", "class"), on=[*SLOT, "value"]).group_by(*SLOT, "value").min()
    if both.is_empty():
        return {"grouping": None}
    key, response = (
        both.select(
            document=pl.concat_str(SLOT, separator=":"), item="value", cluster=pl.col(c).cast(pl.String), text="value"
        )
        for c in ("class", "id")
    )
    return {"grouping": as_partitions(Pair(key, response), False, True, None).scores}
