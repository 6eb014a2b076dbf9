"""The metrics that `metrics=` selects. Each is a function of an `Evaluation`."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import polars as pl

from sfvjax._util import catalogue
from sfvjax._util.parts import name_of
from sfvjax.errors import SettingError
from sfvjax.metrics import calibration
from sfvjax.metrics.slots.counts import score
from sfvjax.metrics.slots.evaluation import Evaluation

__all__ = ["brier", "calibration_error", "f1", "log_loss"]

_RESERVED = ("comparison", "cross_validation", "folds")  # metrics.json has these keys beside the metrics'.


class Metric(Protocol):
    """A function from an `Evaluation` to a score, or to a mapping of scores by name. None means undefined."""

    def __call__(self, evaluation: Evaluation, /) -> float | Mapping[str, Any] | None: ...


Metrics = Mapping[str, Metric | str] | Iterable[Metric | str]


def by_name(metrics: Metrics | None) -> dict[str, Metric]:
    """The metrics that a caller chose, by the names of their scores. None chooses those of the command line."""
    if metrics is None:
        metrics = catalogue.preset_options("paper")["metrics"]
    if isinstance(metrics, str):
        metrics = [metrics]
    named = metrics.items() if isinstance(metrics, Mapping) else [(_name(metric), metric) for metric in metrics]
    chosen: dict[str, Metric] = {}
    for name, metric in named:
        if name in chosen:
            raise SettingError(f"Two metrics are called {name!r}. Give them in a dict, each under a name of its own.")
        chosen[name] = catalogue.part("metrics", metric) if isinstance(metric, str) else metric
    return chosen


def measure(evaluation: Evaluation, metrics: Mapping[str, Metric]) -> dict[str, Any]:
    """Each metric's score under its name. A metric that returns a mapping gives its scores their names."""
    scores: dict[str, Any] = {}
    owners = dict.fromkeys(_RESERVED, "sfvjax itself")
    for name, metric in metrics.items():
        result = metric(evaluation)
        own = result if isinstance(result, Mapping) else {name: None if result is None else float(result)}
        for key in own:
            if key in owners:
                raise SettingError(
                    f"The metric {name!r} gives a score called {key!r}, and so does {owners[key]}. Rename one of them."
                )
            owners[key] = f"the metric {name!r}"
        scores |= own
    return scores


def f1(evaluation: Evaluation) -> dict[str, Any]:
    """Precision, recall and F1 of the accepted values, as `score_slots` returns them.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": ["Ada", "Bo"], "value": "London", "confidence": [0.8, 0.4]})
    >>> gold = pl.DataFrame({"entity": ["Ada", "Bo"], "value": ["London", "Oslo"]})
    >>> f1(sfvjax.aggregate(claims, decision="top").evaluate(gold))["precision"]
    0.5
    """
    return score(evaluation.key, evaluation.values.filter("accepted"), slots=evaluation.asked)


def brier(evaluation: Evaluation) -> float | None:
    """`calibration.brier` over every candidate in the scored slots.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "value": "London", "confidence": [0.5]})
    >>> brier(sfvjax.aggregate(claims, preset="paper").evaluate(claims.select("entity", "value")))
    0.25
    """
    return calibration.brier(*_outcomes(evaluation))


def log_loss(evaluation: Evaluation, clip: float = 1e-6) -> float | None:
    """`calibration.log_loss` over every candidate in the scored slots.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "value": "London", "confidence": [0.5]})
    >>> round(log_loss(sfvjax.aggregate(claims, preset="paper").evaluate(claims.select("entity", "value"))), 3)
    0.693
    """
    return calibration.log_loss(*_outcomes(evaluation), clip)


def calibration_error(evaluation: Evaluation, bins: int = 10) -> float | None:
    """`calibration.calibration_error` over every candidate in the scored slots.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "value": "London", "confidence": [0.75]})
    >>> calibration_error(sfvjax.aggregate(claims, preset="paper").evaluate(claims.select("entity", "value")))
    0.25
    """
    return calibration.calibration_error(*_outcomes(evaluation), bins)


def _name(metric: Metric | str) -> str:
    return metric if isinstance(metric, str) else name_of(metric)


def _outcomes(evaluation: Evaluation) -> tuple[pl.Series, pl.Series]:
    """Sorted, so that the rounding of a sum does not depend on the order of the values."""
    judged = evaluation.judged.drop_nulls("probability").sort("probability", "correct")
    return judged["probability"], judged["correct"]
