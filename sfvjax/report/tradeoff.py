"""Precision against the share answered, with its lower bound."""

from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import evenly_spaced
from sfvjax.decide import Threshold
from sfvjax.decide.bounds import Trials
from sfvjax.decide.thresholds import TIE_DECIMALS

USUAL_CONFIDENCE = 0.9
_MOST_POINTS = 100
_FLOORS = (0.9, 0.75, 0.5, 0.0)  # The axis starts at the first of these that is below all the precisions.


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
    shown = evenly_spaced(len(levels), _MOST_POINTS)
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
