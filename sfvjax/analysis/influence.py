"""The F1 and the accuracy of some answers, with gold or without, and how far sampling may have moved them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import sums
from sfvjax.data.claims import Structure
from sfvjax.data.layout import SLOT
from sfvjax.decide.precision import Trials
from sfvjax.metrics.evaluation import Evaluation
from sfvjax.metrics.slots.counts import judge, score_by

_CONFIDENCE = 0.95
_STANDARD_ERRORS = 1.96  # To each side of an interval with that confidence.


class Estimate(NamedTuple):
    """A score, and to first order what each entity adds to its sampling error."""

    value: float
    influence: np.ndarray

    def less(self, other: "Estimate") -> "Estimate":
        """Both are from the same entities, so much of their error cancels."""
        return Estimate(self.value - other.value, self.influence - other.influence)

    def with_interval(self, least: float) -> tuple[float, float, float]:
        """The value, and the two ends of its interval, which stay between `least` and 1."""
        margin = _STANDARD_ERRORS * float(np.linalg.norm(self.influence))
        return self.value, max(self.value - margin, least), min(self.value + margin, 1.0)


class Judge(Protocol):
    """What says whether responses are right. They have `entity`, `slot` and `value`."""

    @property
    def answers(self) -> pl.DataFrame:
        """The number of true `answers` in each scored slot of an `entity`."""

    def credited(self, responses: pl.DataFrame) -> pl.DataFrame:
        """Those that are scored, each with how `correct` it is."""

    def counts(self, responses: pl.DataFrame) -> pl.DataFrame:
        """The numbers of `correct` ones and of `responses`, by `entity`."""


@dataclass(frozen=True, eq=False)
class ByGold:
    evaluation: Evaluation

    @property
    def answers(self) -> pl.DataFrame:
        key = self.evaluation.key
        scored = self.evaluation.asked if key.slots is None else key.slots
        return scored.select(SLOT).join(key.answers, on=SLOT, how="left").fill_null(0)

    def credited(self, responses: pl.DataFrame) -> pl.DataFrame:
        return judge(self.evaluation.key, responses, slots=self.evaluation.asked)

    def counts(self, responses: pl.DataFrame) -> pl.DataFrame:
        by_entity = score_by(self.evaluation.key, responses, by="entity", slots=self.evaluation.asked)
        return by_entity.filter(pl.col("responses") > 0)


@dataclass(frozen=True, eq=False)
class ByExpectation:
    """Takes a result's probabilities at their word. The fields are as in `Result`."""

    values: pl.DataFrame
    claims: pl.DataFrame

    @property
    def answers(self) -> pl.DataFrame:
        answers = self.values.group_by(*SLOT, "kind", maintain_order=True).agg(answers=pl.col("probability").sum())
        # Under a hierarchy the probabilities of a single-valued slot can sum to more than its one answer.
        return answers.with_columns(
            pl.col("answers").clip(upper_bound=pl.when(kind="single").then(1).otherwise(np.inf))
        )

    def credited(self, responses: pl.DataFrame) -> pl.DataFrame:
        found = responses.join(self._spellings, on=[*SLOT, "value"], how="left", maintain_order="left")
        return found.with_columns(pl.col("correct").fill_null(0))

    def counts(self, responses: pl.DataFrame) -> pl.DataFrame:
        by_entity = self.credited(responses).group_by("entity", maintain_order=True)
        return by_entity.agg(pl.col("correct").sum(), responses=pl.len())

    @cached_property
    def _spellings(self) -> pl.DataFrame:
        spellings = (each.select(*SLOT, "value", correct="probability") for each in (self.values, self.claims))
        return pl.concat(spellings).unique([*SLOT, "value"])


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores several sets of answers to the same slots."""

    judge: Judge
    structure: Structure

    def f1(self, accepted: pl.DataFrame) -> Estimate:
        """`2 * correct / (responses + answers)`, with each entity's influence by the delta method."""
        counts = self.judge.counts(accepted)
        correct, size = self._by_unit(counts, "correct"), self._by_unit(counts, "responses") + self._true_answers
        total = max(size.sum(), np.finfo(float).tiny)
        f1 = 2 * correct.sum() / total
        return Estimate(float(f1), (2 * correct - f1 * size) / total)

    def _by_unit(self, rows: pl.DataFrame, column: str) -> np.ndarray:
        unit = positions(self._units, self.structure.sampling_unit(rows["entity"]))
        return sums(rows[column].to_numpy(), unit, len(self._units))

    @cached_property
    def _units(self) -> list[str]:
        return self.structure.sampling_unit(self.judge.answers["entity"]).unique().sort().to_list()

    @cached_property
    def _true_answers(self) -> np.ndarray:
        return self._by_unit(self.judge.answers, "answers")


def accuracy_with_interval(is_right: pl.Series, unit: pl.Series) -> tuple[float, ...]:
    """The share of the answers that are right, and the ends of its interval. Those of one `unit` may err together."""
    trials = Trials.above(np.zeros(1), np.zeros(len(unit)), is_right.to_numpy(), unit)
    return tuple(own.item() for own in (trials.precision, *trials.interval(_CONFIDENCE)))
