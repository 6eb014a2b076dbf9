"""The pooled model's fitted state: what it makes of a table, and what it says of each source.

`model.json` has the fields of `Estimates` under `fitted`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import betaincinv

from sfvjax._util.segments import maxima, sums
from sfvjax._util.wording import counted, setting
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.assessment import Assessment, Traits, assess
from sfvjax.evidence.earlier.correction import Correction
from sfvjax.evidence.likelihood import SINGLE, Parameters, Posterior, posterior
from sfvjax.evidence.lone import LoneCalibration
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.panel import Families, Panel
from sfvjax.evidence.protocol import source_frame
from sfvjax.evidence.scoring import Scoring
from sfvjax.evidence.stored import check_array, check_length
from sfvjax.evidence.trust import TrustWeights, row_trust
from sfvjax.notes import Kind, Note
from sfvjax.weights.dependence import effective_weight

_BIAS_DECIMALS = 3  # The biases are most of a model's size, and are known far less well than this.
_LEAST, _MOST = 1e-12, 1 - 1e-12  # Bounds on a chance whose logarithm is taken.
_DECIMALS = 9  # The digits of a score beyond these depend on the order of a sum.
_TAIL = 0.025  # Each end of a 95% interval.
_MANY_OVERRULED = 0.1  # Of the single-valued slots. Overruling a few votes is the model's job, and needs no note.
_LEAST_OVERRULED = 10  # Fewer slots than this are quickly looked at.


@dataclass(frozen=True)
class SourceScores:
    """Each list has an element for each source.

    Attributes:
        precision: The estimated share of its answers that are right. In a single-valued slot its answer is its most
            confident claim.
        support: The mean log-odds that one of its answers adds to its value.
    """

    precision: list[float]
    support: list[float]

    def check(self, sources: int) -> None:
        check_array("precision", self.precision, (sources,), least=10**-_DECIMALS, most=1 - 10**-_DECIMALS)
        check_array("support", self.support, (sources,))

    def frame(self, sources: list[str], families: Families) -> pl.DataFrame:
        """The columns that a model adds to `Result.sources`, as a `source_frame`."""
        family = [sources[first] for first in families.first]
        return source_frame(precision=self.precision, support=self.support, family=family)


@dataclass(frozen=True)
class StoredParameters:
    """`Parameters` as lists."""

    knowledge: list[float]
    guess_rate: list[list[float]]
    true_values: list[float]
    coincidence: list[float]
    class_frequency: list[list[float]]
    bias: list[list[float]]

    @classmethod
    def of(cls, parameters: Parameters) -> "StoredParameters":
        bias = parameters.bias.round(_BIAS_DECIMALS) + 0.0  # Adding 0 drops the sign of -0.
        return cls(*(array.tolist() for array in parameters._replace(bias=bias)))

    def check(self, panel: Panel) -> None:
        sources, label_sets, columns = panel.cell_shape
        check_array("knowledge", self.knowledge, (sources,), least=_LEAST, most=_MOST)
        check_array("guess_rate", self.guess_rate, (sources, 2), least=_LEAST)
        check_array("true_values", self.true_values, (2,), least=_LEAST)
        check_array("true_values", self.true_values[SINGLE], (), most=_MOST)
        check_array("coincidence", self.coincidence, (2,), least=_LEAST, most=1)
        check_array("class_frequency", self.class_frequency, (label_sets, columns), least=0, most=1)
        possible = np.array(self.class_frequency)[panel.classes.guess > 0]
        check_array("class_frequency", possible, possible.shape, least=np.finfo(float).tiny)
        check_array("bias", self.bias, (len(panel.confused_cells), columns))


@dataclass(frozen=True)
class Estimates:
    """All that the pooled model knows, and every number that acts when it is applied.

    Attributes:
        answers: [sources, label sets], how many answers the estimates rest on. A labelled one counts as several.
            None in a file from before they were stored.
        uninformative: [sources], whether its answers say nothing. None in a file from before that was judged.
        lone: For slots with few replies. None in a file from before those were treated apart.
        learned: A correction from a file of an earlier version, or None.
        converged: Whether training on labels converged, or None without labels.
    """

    format: Literal[2]
    panel: Panel
    parameters: StoredParameters
    traits: Traits
    scoring: Scoring
    scores: SourceScores
    answers: list[list[float]] | None
    uninformative: list[bool] | None
    lone: LoneCalibration | None
    trust_weights: TrustWeights
    learned: Correction | None
    converged: bool | None

    def __post_init__(self) -> None:
        self.panel.check()
        self.parameters.check(self.panel)
        self.scores.check(len(self.sources))
        if self.answers is not None:
            check_array("answers", self.answers, (len(self.sources), len(self.panel.classes.exists)), least=0)
        if self.uninformative is not None:
            check_length("uninformative", self.uninformative, len(self.sources))
        if self.lone is not None:
            self.lone.check(len(self.sources))
        if self.learned is not None:
            self.learned.check(len(self.sources))

    @property
    def sources(self) -> list[str]:
        return self.panel.sources

    @cached_property
    def arrays(self) -> Parameters:
        arrays = Parameters(*map(np.array, vars(self.parameters).values()))
        return arrays._replace(bias=arrays.bias.reshape(-1, self.panel.cell_shape[-1]))

    @cached_property
    def by_source(self) -> pl.DataFrame:
        marks = source_frame(uninformative=self.uninformative or [None] * len(self.sources)).cast(pl.Boolean)
        return self.scores.frame(self.sources, self.panel.families).hstack(marks)

    def assess(self, table: ClaimTable, weight: np.ndarray) -> Assessment:
        """`weight` is float[claims]. A source that the model has not seen is taken for a typical, independent one."""
        observations = Observations(self.panel, table, weight, 0.0 if self.lone is None else self.lone.voters)
        return self.assess_given(observations, posterior(self.arrays, observations))

    def assess_given(self, observations: Observations, truth: Posterior) -> Assessment:
        precision, independence = self._precision_and_independence[:, observations.source_index]
        trust = row_trust(observations.table, observations.rank, precision, independence, self.trust_weights)
        assessment = assess(observations, self.arrays, truth, self.traits, trust)
        if self.lone is None:
            return assessment
        return replace(assessment, shortfall=self.lone.shortfall(observations, truth, assessment.questions))

    @cached_property
    def _precision_and_independence(self) -> np.ndarray:
        """[2, sources + 1]: each one's precision, and its effective weight in its whole family."""
        panel, precision = self.panel, self.scores.precision
        independence = effective_weight(np.bincount(panel.family)[panel.family], panel.correlation)
        return np.stack([np.append(precision, np.median(precision)), independence])


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A fit, on the table that it was made from.

    Attributes:
        posterior, recalibrated: float[candidates]. Both are 0 or 1 where there is a label.
    """

    table: ClaimTable
    posterior: np.ndarray
    recalibrated: np.ndarray

    def scores(self, claim_log_odds: np.ndarray) -> SourceScores:
        """The posterior takes the sources' errors to be independent, and the recalibrated probability does not.

        So each gives an estimate. The precision is their mean.
        """
        answers = self._total(1.0)
        right = (self._right(self.posterior) + self._right(self.recalibrated)) / 2
        columns = (right + 1) / (answers + 2), self._total(claim_log_odds) / (answers + (answers == 0))
        return SourceScores(*(column.round(_DECIMALS).tolist() for column in columns))

    def look_alike_notes(self) -> list[Note]:
        """For a fit without labels, whose sources look alike and split evenly in some slots.

        They look alike if one precision is within the sampling error of all, or nobody can settle a dispute.
        """
        table, right = self.table, self._right(self.posterior)
        intervals_meet = self._quantile(right, _TAIL).max() <= self._quantile(right, 1 - _TAIL).min()
        is_leading = (self._votes > 0) & (self._votes == maxima(self._votes, table.slot)[table.slot])
        even_splits = int((sums(is_leading & ~table.is_list, table.slot) > 1).sum())
        if not even_splits or len(table.sources) == 1 or not (intervals_meet or len(table.sources) == 2):
            return []
        text = (
            f"The sources split evenly in {counted(even_splits, 'slot')}, and these claims do not show which of them "
            f"are better. Labels in {setting('train.gold')}, or another source, could settle that."
        )
        return [Note(text, Kind.UNCERTAIN)]

    def overruled_notes(self, best_unclaimed: np.ndarray) -> list[Note]:
        """`best_unclaimed` is float[slots], the greatest probability of a value that no source gave."""
        table, votes = self.table, self._votes
        best = np.maximum(maxima(self.recalibrated, table.slot), best_unclaimed)
        is_best = self.recalibrated >= best[table.slot]
        is_single = ~table.slots["is_list"].to_numpy()
        overruled = (maxima(votes * is_best, table.slot) < maxima(votes, table.slot))[is_single]
        if overruled.sum() < max(_LEAST_OVERRULED, _MANY_OVERRULED * len(overruled)):
            return []
        text = (
            f"In {overruled.mean():.0%} of the choices of one answer, the most probable is not the one that most "
            "sources give. That rests on the estimates of the sources, so check a few of those answers."
        )
        return [Note(text, Kind.OVERRULED)]

    @cached_property
    def _votes(self) -> np.ndarray:
        """float[candidates]."""
        return sums(self.table.answer_share, self.table.candidate).round(_DECIMALS)

    def _total(self, by_claim: np.ndarray | float) -> np.ndarray:
        """float[sources]: the sum over each one's answers."""
        return sums(self.table.answer_share * by_claim, self.table.source, len(self.table.sources))

    def _right(self, probability: np.ndarray) -> np.ndarray:
        return self._total(probability[self.table.candidate])

    def _quantile(self, right: np.ndarray, level: float) -> np.ndarray:
        """Of each source's precision, under a uniform prior."""
        return betaincinv(right + 1, (self._total(1.0) - right).clip(0) + 1, level)
