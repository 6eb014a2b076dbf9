"""The fused result beside what a user could have had without it: one source, a vote, or the mean confidence."""

from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import sums, winners
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.protocol import share_of_a_vote
from sfvjax.metrics.evaluation import Evaluation
from sfvjax.metrics.slots.counts import judge, score, score_by
from sfvjax.metrics.slots.key import Key

COLUMNS = ("correct", "responses", "answers", "precision", "recall", "f1")
_MAJORITY = 0.5


def source_responses(table: ClaimTable) -> pl.DataFrame:
    """Each source's own answers: a KBP run's lines, or its most confident value in a single-valued slot."""
    rows = table.rows.select(pl.col("^(source|entity|slot|value|provenance)$"))
    if table.layout is None:
        best_row = winners(table.claim, table.rows["confidence"].to_numpy())[table.is_response]
        in_list = pl.Series(table.is_list[table.candidate[table.is_response]])
        rows = rows[best_row].filter(in_list | pl.struct("source", *SLOT).is_first_distinct())
    return rows.cast(pl.String)


def with_measured_precision(sources: pl.DataFrame, table: ClaimTable, evaluation: Evaluation) -> pl.DataFrame:
    """The table of sources, with the share of each one's answers that the gold finds right, and how many it judged."""
    judged = judge(evaluation.key, source_responses(table), slots=evaluation.asked)
    measured = judged.group_by("source").agg(measured_precision=pl.col("correct").mean(), measured_answers=pl.len())
    sources = sources.join(measured, on="source", how="left", maintain_order="left")
    return sources.with_columns(pl.col("measured_answers").fill_null(0))


def compare(table: ClaimTable, evaluation: Evaluation) -> list[dict[str, Any]]:
    """Counts, precision, recall and F1 for sfvjax and for each baseline.

    The vote and averaging answer every single-valued slot. In a list-valued slot the vote accepts what more
    than half of the slot's sources claim, and averaging what has a mean confidence above 0.5. In records, the
    sources that leave a field empty vote for that. Each span has a vote of its own, in which the silence of a source
    that finds little counts for little.
    """
    weight = np.broadcast_to(share_of_a_vote(table), len(table.candidate))
    supporters, omissions = (
        sums(table.is_response, table.candidate),
        sums(weight * table.is_abstention, table.candidate),
    )
    answering = supporters if table.structure.rival_slots else table.candidates["slot_sources"].to_numpy()
    votes = supporters / (answering + omissions).clip(1)
    mean = sums(table.confidence, table.candidate) / sums(weight, table.candidate)
    most_confident = table.rows[winners(table.row_candidate, table.rows["confidence"].to_numpy())]
    candidates = most_confident.select(pl.col("^(entity|slot|value|provenance)$").cast(pl.String))

    def scores(name: str, responses: pl.DataFrame) -> dict[str, Any]:
        counts = score(evaluation.key, responses, slots=evaluation.asked)
        return {"system": name, **{column: counts[column] for column in COLUMNS}}

    def accepted(strength: np.ndarray) -> np.ndarray:
        is_top = np.zeros(len(strength), bool)
        is_top[winners(table.slot, strength)] = True
        return np.where(table.is_list, strength > _MAJORITY, is_top)

    by_source = score_by(evaluation.key, source_responses(table), slots=evaluation.asked)
    ranked = by_source.sort("f1", "source", descending=[True, False], nulls_last=True).to_dicts()
    places = {"best source": 0, "median source": len(ranked) // 2, "worst source": -1} if ranked else {}
    return [
        scores("sfvjax", evaluation.values.filter("accepted")),
        scores("vote", candidates.filter(accepted(votes) & (supporters >= omissions))),
        scores("averaging", candidates.filter(accepted(mean))),
        *({"system": name, **ranked[place]} for name, place in places.items()),
    ]


def relative_to_sources(key: Key, fused: pl.DataFrame, responses: pl.DataFrame, kind: str) -> pl.DataFrame:
    """`source`, relative `precision` and relative `coverage` in one kind of slot: the paper's Figures 1, 2 and 4.

    Relative precision is a source's precision over that of the fused responses, in the slots that the source
    filled. In single-valued slots that both fill, it is the ratio of their correct answers. Relative coverage
    is the ratio of the numbers of slots that they fill.
    """
    counts = pl.col("correct").sum(), pl.len().alias("given")
    ours = judge(key, fused).filter(key.kind() == kind).group_by(SLOT).agg(*counts)
    theirs = judge(key, responses).filter(key.kind() == kind).group_by("source", *SLOT).agg(*counts)
    source_precision = pl.col("correct").sum() / pl.col("given").sum()
    fused_precision = pl.col("correct_fused").sum() / pl.col("given_fused").sum()
    return (
        theirs.join(ours, on=SLOT, how="left", suffix="_fused")
        .group_by("source")
        .agg(precision=source_precision / fused_precision, coverage=pl.len() / len(ours))
        .with_columns(pl.when(pl.col(name).is_finite()).then(name) for name in ("precision", "coverage"))
        .sort("source")
    )
