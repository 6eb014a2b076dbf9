"""Exact and overlap scores for spans."""

from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.graphs import best_matching
from sfvjax.data.layout import SLOT
from sfvjax.data.spans import Spans, with_offsets
from sfvjax.metrics.slots.counts import rate_columns
from sfvjax.metrics.slots.evaluation import Evaluation


def span_scores(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    """Precision, recall and F1 of the accepted spans, by `exact` bounds and by `overlap`. Both need the right label.

    An accepted span and a true one that share a position count once: the pairs are those of a largest matching.
    """
    accepted = evaluation.judged.filter("accepted")
    true = evaluation.key.truths.join(evaluation.key.answers, on=SLOT, how="semi")
    both = with_offsets(pl.concat([side.select(*SLOT, "value") for side in (accepted, true)]))
    ours, theirs = Spans.of(both, *SLOT).overlapping()
    is_pair = (ours < len(accepted)) & (theirs >= len(accepted))
    overlapping = best_matching(ours[is_pair], theirs[is_pair], np.ones(is_pair.sum()))

    def rates(correct: int) -> dict[str, float | None]:
        counts = pl.select(correct=correct, responses=len(accepted), answers=len(true))
        return counts.select(rate_columns()).row(0, named=True)

    return {"exact": rates(int(accepted["correct"].sum())), "overlap": rates(int(overlapping.sum()))}
