"""What a user could have had without sfvjax: one source, a vote, or the mean confidence."""

from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import sums, winners
from sfvjax.data.table import Table
from sfvjax.metrics.evaluation import Evaluation
from sfvjax.metrics.slots.counts import score, score_by

COLUMNS = ("correct", "responses", "answers", "precision", "recall", "f1")


def source_responses(table: Table) -> pl.DataFrame:
    """Each source's own answers: a KBP run's lines, or its most confident value in a single-valued slot."""
    rows = table.rows.select(pl.col("^(source|entity|slot|value|provenance)$"))
    if table.layout is None:
        first = winners(table.claim, table.rows["confidence"].to_numpy())[table.is_response]
        alone = pl.Series(table.is_list[table.candidate[table.is_response]])
        rows = rows[first].filter(alone | pl.struct("source", "entity", "slot").is_first_distinct())
    return rows.cast(pl.String)


def compare(table: Table, evaluation: Evaluation) -> list[dict[str, Any]]:
    """Counts, precision, recall and F1 for sfvjax and for each baseline.

    The vote and averaging answer every single-valued slot. In a list-valued slot the vote accepts what more
    than half of the slot's sources claim, and averaging what has a mean confidence above 0.5.
    """
    votes = sums(table.is_response, table.candidate) / table.candidates["slot_sources"].to_numpy().clip(1)
    mean = sums(table.confidence, table.candidate) / np.bincount(table.candidate)
    rows = table.rows[winners(table.candidate[table.claim], table.rows["confidence"].to_numpy())]
    candidates = rows.select(pl.col("^(entity|slot|value|provenance)$").cast(pl.String))

    def scores(name: str, responses: pl.DataFrame) -> dict[str, Any]:
        counts = score(evaluation.key, responses, slots=evaluation.asked)
        return {"system": name, **{column: counts[column] for column in COLUMNS}}

    def accepted(strength: np.ndarray) -> pl.DataFrame:
        top = np.zeros(len(strength), bool)
        top[winners(table.slot, strength)] = True
        return candidates.filter(np.where(table.is_list, strength > 0.5, top))

    each = score_by(evaluation.key, source_responses(table), slots=evaluation.asked)
    ranked = each.sort("f1", "source", descending=[True, False], nulls_last=True).to_dicts()
    places = {"best source": 0, "median source": len(ranked) // 2, "worst source": -1} if ranked else {}
    return [
        scores("sfvjax", evaluation.values.filter("accepted")),
        scores("vote", accepted(votes)),
        scores("averaging", accepted(mean)),
        *({"system": name, **ranked[place]} for name, place in places.items()),
    ]
