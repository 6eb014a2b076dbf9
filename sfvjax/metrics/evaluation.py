"""Values beside their key, as an `Evaluation`; and the functions of one that `metrics=` selects."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import polars as pl

from sfvjax._util import catalogue
from sfvjax._util.parts import name_of
from sfvjax._util.wording import counted
from sfvjax.data.layout import SLOT
from sfvjax.data.spelling import likeness
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.metrics import calibration
from sfvjax.metrics.slots.counts import check_overlap, judge, score, warn_of_inflated_recall
from sfvjax.metrics.slots.key import Key, slot_frame
from sfvjax.notes import Kind

__all__ = ["brier", "calibration_error", "f1", "log_loss"]

_RESERVED = ("comparison", "cross_validation", "folds")  # metrics.json has these keys beside the metrics'.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Values beside the key that they are scored on.

    Attributes:
        key: From `sfvjax.metrics.slots.load_key`.
        values: `entity`, `slot`, `value`, `accepted` and `probability`; perhaps `spellings`; for KBP `provenance`.
        asked: `entity` and `slot` of the slots to score if the key has no list of its own.
        spell: Computes `spellings`.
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


class Metric(Protocol):
    """A function from an `Evaluation` to a score, or to a mapping of scores by name. None means undefined."""

    def __call__(self, evaluation: Evaluation, /) -> float | Mapping[str, Any] | None: ...


Metrics = Mapping[str, Metric | str] | Iterable[Metric | str]


def checked(evaluation: Evaluation, name: str) -> Evaluation:
    """Refuse a key for other data, and credit other spellings. `name` is what messages call the values."""
    check_overlap(evaluation.key, evaluation.asked, name)
    _warn_of_look_alikes(evaluation.key, evaluation.asked)
    _warn_of_gaps(evaluation.key)
    if evaluation.key.slots is None:
        warn_of_inflated_recall(evaluation.key, stacklevel=5)
    return replace(evaluation, key=evaluation.key.with_merged(evaluation.values))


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


def _warn_of_look_alikes(key: Key, asked: pl.DataFrame) -> None:
    """Warn if a slot of the key is missed only because the claims write its name in another way."""
    if key.slots is None or (missed := key.slots.join(asked := slot_frame(asked), on=SLOT, how="anti")).is_empty():
        return
    unscored = asked.join(key.slots, on=SLOT, how="anti")
    alike = missed.join(unscored, on=[likeness(pl.col(name)) for name in SLOT]).sort(pl.all())
    for entity, slot, their_entity, their_slot in alike.head(1).iter_rows():
        message = (
            f"{key.name} has {counted(len(alike), 'slot')} that the responses spell in another way, scored as missed: "
            f"{f'{entity}:{slot}'!r} against {f'{their_entity}:{their_slot}'!r}. If they are one, spell them alike."
        )
        warnings.warn(SfvjaxWarning(message, kind=Kind.COVERAGE), stacklevel=5)


def _warn_of_gaps(key: Key) -> None:
    if key.gold is not None and key.gold.gap is not None:
        message = f"The scores hold only for the rows that were filled in, since {key.gold.gap}"
        warnings.warn(SfvjaxWarning(message, kind=Kind.COVERAGE), stacklevel=5)
