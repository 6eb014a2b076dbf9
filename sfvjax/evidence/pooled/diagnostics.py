"""What a fit says of each source, and what a user should know before trusting it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from sfvjax._util.segments import maxima, sums
from sfvjax._util.wording import counted, setting
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.stored import check_array
from sfvjax.notes import Kind, Note

_TAIL = 0.025  # Each end of a 95% interval.
_MANY_OVERRULED = 0.1  # Of the single-valued slots.
_LEAST_OVERRULED = 10  # Fewer slots than this are quickly looked at.
_DECIMALS = 9


@dataclass(frozen=True)
class SourceScores:
    """Each list has an element for each source.

    Attributes:
        precision: The estimated share of its answers that are right. In a single-valued slot its answer is its most
            confident claim.
        low, high: An interval for that.
        support: The mean log-odds that one of its answers adds to its value.
    """

    precision: list[float]
    low: list[float]
    high: list[float]
    support: list[float]

    def check(self, sources: int) -> None:
        check_array("precision", self.precision, (sources,), least=10**-_DECIMALS, most=1 - 10**-_DECIMALS)
        check_array("low", self.low, (sources,), least=0, most=1)
        check_array("high", self.high, (sources,), least=0, most=1)
        check_array("support", self.support, (sources,))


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

        So each gives an estimate. The precision is their mean, and the interval spans the 95% intervals of both.
        """
        answers = self._total(1.0)
        right = np.stack([self._right(self.posterior), self._right(self.recalibrated)])
        columns = (
            (right.mean(axis=0) + 1) / (answers + 2),
            self._quantile(right.min(axis=0), _TAIL),
            self._quantile(right.max(axis=0), 1 - _TAIL),
            self._total(claim_log_odds) / (answers + (answers == 0)),
        )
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

    def overruled_notes(self) -> list[Note]:
        table, votes = self.table, self._votes
        is_best = self.recalibrated >= maxima(self.recalibrated, table.slot)[table.slot]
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
    def _answers(self) -> np.ndarray:
        """float[claims]. Claims that tie for a source's answer to a single-valued slot share it."""
        table = self.table
        tied = sums(table.is_response, table.reply).clip(1)[table.reply]
        return table.is_response / np.where(table.is_list[table.candidate], 1, tied)

    @cached_property
    def _votes(self) -> np.ndarray:
        """float[candidates]."""
        return sums(self._answers, self.table.candidate).round(_DECIMALS)

    def _total(self, by_claim: np.ndarray | float) -> np.ndarray:
        """float[sources]: the sum over each one's answers."""
        return sums(self._answers * by_claim, self.table.source, len(self.table.sources))

    def _right(self, probability: np.ndarray) -> np.ndarray:
        return self._total(probability[self.table.candidate])

    def _quantile(self, right: np.ndarray, level: float) -> np.ndarray:
        """Of each source's precision, under a uniform prior."""
        return betaincinv(right + 1, (self._total(1.0) - right).clip(0) + 1, level)
