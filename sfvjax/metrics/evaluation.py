"""The metrics that `metrics=` selects, and what they are computed from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from sfvjax.metrics import calibration
from sfvjax.metrics.slots.counts import judge, score
from sfvjax.metrics.slots.key import Key


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Values beside the key that they are scored on.

    Attributes:
        values: `entity`, `slot`, `value`, `accepted` and `probability`; for KBP also `provenance`.
        asked: `entity` and `slot` of the slots to score if the key has no list of its own.
    """

    key: Key
    values: pl.DataFrame
    asked: pl.DataFrame
    spell: Callable[[], pl.DataFrame | None] = lambda: None

    @cached_property
    def spellings(self) -> pl.DataFrame | None:
        """`entity`, `slot`, `value` and candidate `id` of each claimed spelling, if the values come from a run."""
        return self.spell()

    @cached_property
    def judged(self) -> pl.DataFrame:
        """The values in the scored slots, accepted or not, with a boolean `correct`."""
        return judge(self.key, self.values, slots=self.asked)


Metric = Callable[[Evaluation], Any]


def measure(evaluation: Evaluation, metrics: Mapping[str, Metric]) -> dict[str, Any]:
    """Each metric's score under its name. A metric that returns a mapping gives its scores their names."""
    scores: dict[str, Any] = {}
    for name, metric in metrics.items():
        result = metric(evaluation)
        scores |= result if isinstance(result, Mapping) else {name: None if result is None else float(result)}
    return scores


def f1(evaluation: Evaluation) -> dict[str, Any]:
    """Precision, recall and F1 of the accepted values, as `score_slots` returns them."""
    return score(evaluation.key, evaluation.values.filter("accepted"), slots=evaluation.asked)


def brier(evaluation: Evaluation) -> float | None:
    return calibration.brier(*_outcomes(evaluation))


def log_loss(evaluation: Evaluation, clip: float = 1e-6) -> float | None:
    return calibration.log_loss(*_outcomes(evaluation), clip)


def calibration_error(evaluation: Evaluation, bins: int = 10) -> float | None:
    return calibration.calibration_error(*_outcomes(evaluation), bins)


def _outcomes(evaluation: Evaluation) -> tuple[pl.Series, pl.Series]:
    judged = evaluation.judged.drop_nulls("probability").sort("probability", "correct")
    return judged["probability"], judged["correct"]


DEFAULT: Mapping[str, Metric] = {m.__name__: m for m in (f1, brier, log_loss, calibration_error)}
