"""Accept as much as a precision allows: an expected one, or one that a random sample of labels promises.

The labelled answers above a cut are trials, and the wrong ones among them are binomial if the trials are independent.
But the answers about one entity may all be wrong together. So with `n_e` answers about the entity `e`, they count as

    trials = (sum of n_e)^2 / sum of n_e^2

independent ones, which is Kish's effective sample size at a correlation of 1. With one answer for each entity that is
their number, and the bounds are exactly Clopper and Pearson's.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import betainc, betaincinv

from sfvjax._util.checks import check_number
from sfvjax._util.wording import setting
from sfvjax.data.table import lots
from sfvjax.decide.thresholds import TIE_DECIMALS, Cuts, Threshold
from sfvjax.notes import Kind, add_note

_TESTED_CUTS = 100  # Each answers another hundredth of the slots.
# A sequence of tests ends at its first failure, which one unlucky label can cause where there are few. So sequences
# start at 3, 9, 27... times the fewest labels that could pass.
_START_RATIO = 3
_JUST_BELOW = 1e-8  # What is accepted must exceed its threshold.
# Votes give many answers one probability. If the target allows only some of them, this lets a cut take that part.
_SPREAD = 1e-5
_ACCEPT_NOTHING = 1.0  # No probability exceeds it.
_MOST_LABELS_ASKED = 100_000


@dataclass(frozen=True)
class Precision:
    """Accept as much as keeps the precision at `target`.

    Without `confidence`, that is the mean probability of what is accepted, which is only as good as the calibration.

    With `confidence` it is a promise. The cut is chosen by Learn then Test (Angelopoulos et al., 2021) from held-out
    predictions for the training labels, which must be a random sample of the entities. The precision above the cut then
    reaches the target with that probability. If the labels cannot show this for any cut, nothing is accepted, and a
    note says how many would be needed.

    >>> candidates = pl.DataFrame({"probability": [0.9, 0.8, 0.3], "eligible": True})
    >>> Precision(0.8).fit(candidates, candidates.clear()).single
    0.3
    """

    target: float = 0.9
    distinct: bool = False
    confidence: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_number("decision.target", self.target, most=1, strict=self.confidence is not None)
        if self.confidence is not None:
            check_number("decision.confidence", self.confidence, most=1, strict=True)

    @property
    def needs_held_out(self) -> bool:
        return self.confidence is not None

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> Threshold:
        if self.confidence is not None:
            cut = _Promise(self.target, self.confidence).cut(candidates.filter("eligible"), labelled)
            return Threshold(single=cut, list=cut, distinct=self.distinct, spread=_SPREAD * (cut < _ACCEPT_NOTHING))
        labels = "" if len(labelled) else f" and give {setting('train.gold')}"
        add_note(
            f"The precision of {self.target:g} is expected from the probabilities, not promised, and the true one is "
            f"often lower. For a promise, set {setting('decision.confidence')}{labels}.",
            Kind.PROMISE,
        )
        cuts = Cuts.of(candidates)
        levels_accepted = (cuts.correct >= self.target * cuts.accepted).sum()
        first_rejected = float(np.append(cuts.probability, 0)[levels_accepted])
        return Threshold(single=first_rejected, list=first_rejected, distinct=self.distinct)


class Trials(NamedTuple):
    """The effective numbers of `right` and `wrong` answers at or above each cut."""

    right: np.ndarray
    wrong: np.ndarray

    @classmethod
    def above(cls, cuts: np.ndarray, probability: np.ndarray, is_right: np.ndarray, unit: pl.Series) -> "Trials":
        """The other arguments have an element for each labelled answer. Those of one `unit` may err together."""
        order = np.argsort(-probability, kind="stable")
        earlier_in_unit = unit.gather(order).to_frame("unit").select(pl.int_range(pl.len()).over("unit")).to_series()
        # An answer that joins n others adds (n + 1)^2 - n^2 to the sum of squares.
        squares = np.append(0, np.cumsum(2 * earlier_in_unit.to_numpy() + 1))
        right = np.append(0, np.cumsum(is_right[order]))
        answers = np.searchsorted(-probability[order], -cuts, side="right")
        trials_per_answer = answers / squares[answers].clip(1)
        return cls(right=trials_per_answer * right[answers], wrong=trials_per_answer * (answers - right[answers]))

    @property
    def total(self) -> np.ndarray:
        return self.right + self.wrong

    @property
    def precision(self) -> np.ndarray:
        """The share of the trials that are right, or 0 where there are none."""
        return self.right / (self.total + (self.total == 0))

    def p_value(self, precision: float) -> np.ndarray:
        """The chance of so few wrong answers if the true precision were only this."""
        return np.where(self.right > 0, betainc(self.right, self.wrong + 1, precision), 1)

    def lower_bound(self, confidence: float) -> np.ndarray:
        """The precision whose `p_value` is `1 - confidence`."""
        return np.where(self.right > 0, betaincinv(self.right, self.wrong + 1, 1 - confidence), 0)

    def interval(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper bound, which share the risk evenly."""
        one_side = (1 + confidence) / 2
        return self.lower_bound(one_side), 1 - Trials(self.wrong, self.right).lower_bound(one_side)


@dataclass(frozen=True)
class _Promise:
    """The choice of a cut above which the precision reaches `target`, with probability `confidence`."""

    target: float
    confidence: float

    def cut(self, eligible: pl.DataFrame, labelled: pl.DataFrame) -> float:
        """The lowest threshold that passes the tests. They are tried from the highest, where the labels have no say."""
        if labelled.is_empty():
            return self._refuse(f"there are no labels in {setting('train.gold')}", self._fewest_trials)
        if eligible.is_empty():
            return _ACCEPT_NOTHING
        shares = np.arange(1, _TESTED_CUTS + 1) / _TESTED_CUTS
        cuts = np.quantile(_cut_scores(eligible, "probability"), 1 - shares, method="lower")
        answers, entities = labelled.filter("eligible"), labelled["unit"].n_unique()
        scores = _cut_scores(answers, "matched_probability")
        trials = Trials.above(cuts, scores, answers["label"].to_numpy(), answers["unit"])

        passed = self._passing(trials)
        if not passed:
            needed = self._entities_needed(trials, entities)
            return self._refuse(f"the labels of {entities:,} entities do not show it", needed)
        last = passed[-1]
        add_note(
            f"With {100 * self.confidence:g}% confidence, the precision is at least {self.target:g}, if the "
            f"{entities:,} labelled entities are a random sample. The cut accepts about {shares[last]:.0%} of the "
            f"possible answers. Held out, {trials.precision[last]:.1%} of the labelled ones above it were right.",
            Kind.PROMISE,
        )
        return max(round(float(cuts[last]) - _JUST_BELOW, TIE_DECIMALS), 0.0)

    @property
    def _fewest_trials(self) -> int:
        """The fewest trials that pass the test if all of them are right."""
        return math.ceil(math.log(1 - self.confidence) / math.log(self.target))

    def _passing(self, trials: Trials) -> list[int]:
        """The cuts that pass the fallback procedure (Wiens, 2003), which errs with a chance of `1 - confidence`.

        The starts share that risk evenly. A cut that passes hands its risk on, and one that fails loses it.
        """
        starts = self._starts(trials.total)
        own_risk = np.bincount(starts, minlength=len(trials.total)) * (1 - self.confidence) / len(starts)
        passed, risk = [], 0.0
        for cut, p_value in enumerate(trials.p_value(self.target)):
            risk += own_risk[cut]
            if p_value < risk:
                passed.append(cut)
            else:
                risk = 0.0
        return passed

    def _starts(self, count: np.ndarray) -> list[int]:
        """The cuts at which a sequence of tests starts. With few trials, there is one start, which has them all.

        They depend on the `count` of trials above each cut, and not on which were right.
        """
        sizes = [_START_RATIO * self._fewest_trials]
        while _START_RATIO * sizes[-1] <= count.max() / 2:
            sizes.append(_START_RATIO * sizes[-1])
        return [int(np.argmax(count >= min(size, count.max()))) for size in sizes]

    def _entities_needed(self, trials: Trials, entities: int) -> int | None:
        """How many labelled entities would pass if they were right as often as these, or None if no number would."""
        for needed in np.geomspace(entities, max(entities, _MOST_LABELS_ASKED), _TESTED_CUTS).round():
            if self._passing(Trials(*(counts * needed / entities for counts in trials))):
                return int(needed)
        return None

    def _refuse(self, cause: str, needed: int | None) -> float:
        if needed is None:
            remedy = "Even the likeliest answers were right less often. Lower the target, or add better sources."
        else:
            remedy = (
                f"It needs about {needed:,} labelled entities, or more if further ones are wrong more often. "
                f"{setting('review.audit')} draws a sample to label."
            )
        add_note(
            f"Nothing is accepted, because a precision of {self.target:g} cannot be promised with "
            f"{100 * self.confidence:g}% confidence: {cause}. {remedy}",
            Kind.PROMISE,
        )
        return _ACCEPT_NOTHING


def _cut_scores(candidates: pl.DataFrame, probability: str) -> np.ndarray:
    """The probabilities less their entities' part of the spread, which is what a `Threshold` compares with its cut."""
    return candidates[probability].to_numpy().round(TIE_DECIMALS) - _SPREAD * lots(candidates["entity"])
