"""What the report shows when there are labels: baselines, calibration, and precision against the share answered."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import evenly_spaced, scattered
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.decide import Threshold
from sfvjax.decide.precision import Trials
from sfvjax.decide.thresholds import TIE_DECIMALS
from sfvjax.metrics.baselines import relative_to_sources, source_responses
from sfvjax.metrics.calibration import reliability
from sfvjax.metrics.evaluation import Evaluation
from sfvjax.metrics.slots.key import Key, slot_frame
from sfvjax.report.doubts import SORT_DECIMALS

MOST_POINTS = 150
MOST_BARS = 100
MOST_JUDGED = 50_000  # Roughly how many candidates the curves are drawn from.
MOST_CLAIMS = 100_000  # Roughly how many claims the bars are drawn from.
_AXIS_STEP, _LEAST_AXIS = 0.5, 1.5  # The bars' axis always reaches beyond the line at 1.
CALIBRATION = {"brier": "Brier score", "log_loss": "Log loss", "calibration_error": "Calibration error"}
USUAL_CONFIDENCE = 0.9
_MOST_TRADEOFF_POINTS = 100
_FLOORS = (0.9, 0.75, 0.5, 0.0)  # The axis starts at the first of these that is below all the precisions.


def quality(table: ClaimTable, scores: Mapping[str, Any], evaluation: Evaluation) -> dict[str, Any]:
    """The comparison with the baselines, and the numbers behind each plot."""
    comparison, judged = scores["comparison"], evaluation.judged
    for_curves = _thinned(judged, excess=len(judged) / MOST_JUDGED)
    claims_per_candidate = len(table.source) / max(len(table.slot), 1)
    for_bars = _thinned(for_curves, excess=claims_per_candidate * len(for_curves) / MOST_CLAIMS)
    # A sample is taken to hold the same share of the answers as of the correct candidates.
    answers = comparison[0]["answers"] * for_curves["correct"].sum() / max(int(judged["correct"].sum()), 1)
    offered = _offered(for_curves)
    return {
        "comparison": comparison,
        "calibration": {label: scores[name] for name, label in CALIBRATION.items() if name in scores},
        "curve": precision_recall(for_curves, answers),
        "tradeoff": tradeoff(offered.with_columns(unit=table.structure.sampling_unit(offered["entity"]))),
        "bins": reliability(for_curves["probability"], for_curves["correct"]) or [],
        "figures": _relative(table, evaluation.key, for_bars),
        "sampled": len(for_bars) < len(judged),
    }


def precision_recall(judged: pl.DataFrame, answers: float) -> list[tuple[float, float]]:
    """Recall and precision as the threshold falls."""
    offered = _offered(judged)
    if offered.is_empty() or not answers:
        return []
    ends = np.flatnonzero(np.diff(offered["probability"].to_numpy().round(SORT_DECIMALS), append=-1))
    ends = ends[evenly_spaced(len(ends), MOST_POINTS)]
    hits = offered["correct"].to_numpy().cumsum()[ends]
    return list(zip(np.minimum(hits / answers, 1).tolist(), (hits / (ends + 1)).tolist(), strict=True))


def tradeoff(answers: pl.DataFrame, confidence: float = USUAL_CONFIDENCE) -> dict[str, Any] | None:
    """The numbers behind the plot, or None if there are no answers.

    Args:
        answers: The labelled values that a low enough threshold accepts. Each has its `probability` and its `unit`, and
            says whether it is `correct` and `accepted`.
    """
    if answers.is_empty():
        return None
    probability, is_right = answers["probability"].to_numpy().round(TIE_DECIMALS), answers["correct"].to_numpy()
    levels, counts = np.unique(-probability, return_counts=True)
    shown = evenly_spaced(len(levels), _MOST_TRADEOFF_POINTS)
    shares = counts.cumsum()[shown] / len(answers)
    trials = Trials.above(-levels[shown], probability, is_right, answers["unit"])

    accepted = answers["accepted"].to_numpy()
    decided = (accepted.mean(), is_right[accepted].mean()) if accepted.any() else None
    lowest = min(trials.precision.min(), trials.lower_bound(confidence)[-1], decided[1] if decided else 1)
    floor = next(floor for floor in _FLOORS if floor <= lowest)
    return {
        "points": np.column_stack([shares, trials.precision, trials.lower_bound(confidence)]).tolist(),
        "decided": decided,
        "floor": floor,
        "confidence": confidence,
        "count": len(answers),
    }


def held_out_answers(held_out: pl.DataFrame, threshold: Threshold) -> pl.DataFrame:
    """From `Result.held_out`, what `tradeoff` takes."""
    answers = held_out.filter("eligible")
    accepted = answers["matched_probability"].to_numpy() > threshold(answers)
    return answers.select("unit", probability="matched_probability", correct=pl.col("label") == 1, accepted=accepted)


def _offered(judged: pl.DataFrame) -> pl.DataFrame:
    """The candidates from the most probable. A single-valued slot offers only its best one."""
    ranked = judged.sort(pl.col("probability").round(SORT_DECIMALS), "accepted", descending=True, maintain_order=True)
    return ranked.filter((pl.col("kind") == "list") | pl.struct(SLOT).is_first_distinct())


def _thinned(judged: pl.DataFrame, excess: float) -> pl.DataFrame:
    """About one slot in `excess`, whole. Evenly spaced ones could all be of one type, so they are scattered."""
    if excess <= 1:
        return judged
    begins = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in SLOT)
    slot = judged.select(begins.cum_sum()).to_series().to_numpy() - 1
    return judged.filter(scattered(slot) < 1 / excess)


def _narrowed(key: Key, slots: pl.DataFrame) -> Key:
    """The key for these scored slots alone, since judging takes time in proportion to the key."""
    truths, answers = (frame.join(slots, on=SLOT, how="semi") for frame in (key.truths, key.answers))
    return replace(key, truths=truths, answers=answers, slots=slots)


def _relative(table: ClaimTable, key: Key, judged: pl.DataFrame) -> list[dict[str, Any]]:
    """The paper's Figures 1, 2 and 4, in the slots of `judged`."""
    if judged.is_empty():
        return []
    if len(judged) < len(table.slot):
        table, key = table.select(table.slots_among(judged)), _narrowed(key, slot_frame(judged))
    fused, responses = judged.filter("accepted").drop("correct"), source_responses(table)
    figures = []
    for kind, measures in (("single", ("precision", "coverage")), ("list", ("precision",))):
        relative = relative_to_sources(key, fused, responses, kind)
        for measure in measures:
            bars = relative.select("source", measure).drop_nulls().sort(measure, descending=True, maintain_order=True)
            if count := len(bars):
                bars = bars[evenly_spaced(count, MOST_BARS)]
                top = max(np.ceil(bars[measure][0] / _AXIS_STEP) * _AXIS_STEP, _LEAST_AXIS)
                figures.append({"kind": kind, "measure": measure, "bars": bars.rows(), "count": count, "top": top})
    return figures
