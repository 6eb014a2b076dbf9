"""The detection model: how likely each source's marks are if a candidate is true. docs/pooled-model.md derives it.

A source finds a true value of a label with chance `r`, its recall there. It then gives that value and that label, or a
near miss, or another label. It also makes false marks. Against the hypothesis that the marks are all false, a
candidate has the odds

    rarity * product over the silent sources of (1 - r)
           * product over the sources with a mark of (1 - r + true marks of that kind / (false marks * rarity))

`rarity` is the share of all conceivable values that are true with the candidate's label.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.evidence.detection.looks import Looks
from sfvjax.evidence.panel import Families
from sfvjax.evidence.protocol import FULL_RECALL, CandidateScores
from sfvjax.evidence.stored import check_array
from sfvjax.weights.dependence import effective_weight

MARGIN = 1e-9  # A chance stays this far from 0 and 1, so that its logarithm and its odds are finite.
_MOST_LOG_ODDS = 600  # Keeps a sum of their exponentials finite.


@dataclass(frozen=True)
class Assumptions:
    """What the model takes as given. A fitted model stores it.

    Attributes:
        answers: As in `Priors`.
        counts_silence: As `Pooled.silence`.
        usual: The recall and the precision of a source that nothing is known of, and the share of its finds that are
            exact. Sources are trusted until the others contradict them.
        rarity: The share of all conceivable values that are true, if the sources are precise. It is far above the share
            of all runs of tokens, because sources are drawn to the same false ones.
        sure_score: From this confidence on, a mark asserts its value. Below it, the best confidence for a candidate
            scales its probability. So a detector's fixed score of 0.4 costs little, and 0.02 is never accepted.
        full_recall: An abstention that states no recall counts as if its source had at least this one.
    """

    answers: float
    counts_silence: bool
    usual: float = 0.8
    rarity: float = 0.1
    sure_score: float = 0.5
    full_recall: float = FULL_RECALL

    def __post_init__(self) -> None:
        check_array("answers", self.answers, (), least=MARGIN)
        for name in ("usual", "rarity", "sure_score", "full_recall"):
            check_array(name, getattr(self, name), (), least=MARGIN, most=1 - MARGIN)


@dataclass(frozen=True)
class Calibration:
    """From the odds, which take the sources' errors to be independent, to probabilities that hold on real data.

        p = ceiling * odds ^ sharpness / (1 + the sum of odds ^ sharpness over the candidate and its rivals)

    Attributes:
        sharpness, ceiling: Chosen by hand on real sets, where about a tenth of what all the sources mark is wrong.
    """

    sharpness: float = 0.4
    ceiling: float = 0.9

    def __post_init__(self) -> None:
        check_array("sharpness and ceiling", [self.sharpness, self.ceiling], (2,), least=0, most=1)

    def __call__(self, looks: Looks, log_odds: np.ndarray) -> np.ndarray:
        return (self.ceiling * among_rivals(looks, self.sharpness * log_odds)).clip(MARGIN, 1 - MARGIN)


class Counts(NamedTuple):
    """The expected counts that the rates follow from. Each is [sources, labels], and two fits' counts add up.

    Attributes:
        marks: Those with the label.
        false: Those of them that stand for no true value.
        true: The true values with the label in the entities that the source speaks of, whether or not any was marked.
        found: Those of them that it marked in some way.
        relabelled, shifted: Those of them that it gave another label, and those that it nearly missed.
    """

    marks: np.ndarray
    false: np.ndarray
    true: np.ndarray
    found: np.ndarray
    relabelled: np.ndarray
    shifted: np.ndarray


COUNTED = tuple(Counts.__annotations__)


@dataclass(frozen=True, eq=False)
class Rates:
    """Each array is [sources + 1, labels + 1]. The last of each is the typical one, which stands for any new one."""

    known: Counts
    assumptions: Assumptions

    @cached_property
    def counts(self) -> Counts:
        """A source that has marked nothing has the typical one's too."""
        is_blank = self.is_blank
        counts = np.pad(np.stack(self.known), [(0, 0), (0, 1), (0, 1)])
        counts[:, is_blank] = counts[:, ~is_blank].sum(axis=1, keepdims=True) / max((~is_blank).sum(), 1)
        counts[..., -1] = counts[..., :-1].mean(axis=-1)
        return Counts(*counts)

    @cached_property
    def recall(self) -> np.ndarray:
        """A specialist's recall differs widely by label, so it is shrunk only as firmly as one value could show."""
        return self._shrunk(self.counts.found, self.counts.true, self.assumptions.usual, weight=1)

    @cached_property
    def finds(self) -> np.ndarray:
        """`Counts.found`, shrunk."""
        return self.recall * (self.counts.true + 1)

    @cached_property
    def false_marks(self) -> np.ndarray:
        """`Counts.false`, shrunk."""
        counts, prior = self.counts, self.assumptions.answers
        false_share = (counts.false + prior * (1 - self.assumptions.usual)) / (counts.marks + prior)
        return false_share * (counts.marks + 1)

    @cached_property
    def relabelled(self) -> np.ndarray:
        """As a share of the finds."""
        return self._shrunk(self.counts.relabelled, self.counts.found, self._usual_slips, self.assumptions.answers)

    @cached_property
    def shifted(self) -> float:
        """As a share of all the sources' finds. If each had its own, two that disagree would make either one wrong."""
        return self._typical(self.counts.shifted, self.counts.found, self._usual_slips)

    @cached_property
    def label_share(self) -> np.ndarray:
        """Of the source's marks."""
        marks = self.counts.marks + 1
        return marks / marks[:, :-1].sum(axis=1, keepdims=True)

    @property
    def rarity(self) -> np.ndarray:
        """float[labels + 1]. It falls with the sources' precision, or all their agreement could pass for chance."""
        precision = 1 - self.false_marks[-1] / (self.counts.marks[-1] + 1)
        return self.assumptions.rarity * self.label_share[-1] * precision.clip(MARGIN)

    @property
    def is_blank(self) -> np.ndarray:
        """bool[sources + 1]: those that have marked nothing, and so have no estimates of their own."""
        return np.append(self.known.marks.sum(axis=1) == 0, True)

    @property
    def _usual_slips(self) -> float:
        """Of the finds that are not exact, half have another label and half are near misses."""
        return (1 - self.assumptions.usual) / 2

    def _typical(self, count: np.ndarray, out_of: np.ndarray, usual: float) -> float:
        """The rate over all the sources and labels, shrunk toward `usual`."""
        prior, marking = self.assumptions.answers, (~self.is_blank).sum()
        return float((marking * count[-1, :-1].sum() + prior * usual) / (marking * out_of[-1, :-1].sum() + prior))

    def _shrunk(self, count: np.ndarray, out_of: np.ndarray, usual: float, weight: float) -> np.ndarray:
        """A rate by label is shrunk toward the source's, and that toward the typical source's."""
        typical = self._typical(count, out_of, usual)
        total, total_out_of = count[:, :-1].sum(axis=1), out_of[:, :-1].sum(axis=1)
        overall = (total + weight * typical) / (total_out_of + weight)
        return ((count + weight * overall[:, None]) / (out_of + weight)).clip(MARGIN, 1 - MARGIN)


@dataclass(frozen=True, eq=False)
class Observations:
    """A table's looks, placed among a model's sources and labels. It depends on each entity's own claims alone.

    Attributes:
        source_index: int[the table's sources], among the model's, or -1 for a new one.
        label: int[candidates], likewise.
        source_weight: float[claims], from the method's source weights.
        rank: float[claims], of its confidence among its source's, from -1 to 1.
        confidence_weight: As in `Priors`.
    """

    looks: Looks
    source_index: np.ndarray
    label: np.ndarray
    families: Families
    source_weight: np.ndarray
    rank: np.ndarray
    confidence_weight: float

    @cached_property
    def cell(self) -> tuple[np.ndarray, np.ndarray]:
        """The source and the candidate's label of each look, as an index into the rates."""
        return self.source_index[self.looks.source], self.label[self.looks.candidate]

    @cached_property
    def independence(self) -> np.ndarray:
        """float[looks]: its effective weight among those of its family that do the same, or 0 if it says nothing."""
        looks, source = self.looks, self.cell[0]
        family = np.append(self.families.first, len(self.families.first))[source]
        correlation = np.append(self.families.correlation, 0)[source]
        alike = ranks(2 * (looks.candidate * (len(self.families.first) + 1) + family) + looks.is_found)
        speaks = looks.is_found | looks.is_silent
        return speaks * effective_weight(sums(speaks, alike).clip(1)[alike], correlation)

    @cached_property
    def weight(self) -> np.ndarray:
        """float[looks]: how many times its evidence counts."""
        looks, weight = self.looks, np.zeros(len(self.looks.mark))
        weight[looks.of_claim] = self.source_weight
        as_mark = self.source_weight * (1 + self.confidence_weight * self.rank)
        return self.independence * np.where(looks.is_found, as_mark[looks.mark], weight)

    def evidence(self, rates: Rates) -> np.ndarray:
        """float[looks]: what each adds to its candidate's log-odds."""
        looks, (source, label) = self.looks, self.cell
        given = source, self.label[looks.table.candidate[looks.mark]]
        relabelled, shifted = rates.relabelled[self.cell], rates.shifted
        kind = np.select(
            [looks.is_relabelled, looks.is_shifted],
            [relabelled * rates.label_share[given], shifted * looks.share],
            default=(1 - relabelled) * (1 - shifted),
        )
        if_found = rates.finds[self.cell] * kind / (rates.false_marks[given] * rates.rarity[label])
        return self.weight * np.log(self.miss(rates) + looks.is_found * if_found)

    def miss(self, rates: Rates) -> np.ndarray:
        """float[looks]: the chance that the source overlooks the candidate if it is true.

        An abstention's own `recall` serves for a source that has no estimate. One that states none counts in full.
        Sources miss the same hard values, which makes recalls look higher than they are, so none counts beyond `usual`.
        """
        looks, recall = self.looks, rates.recall[self.cell]
        stated = np.where(rates.is_blank[self.cell[0]], looks.recall, recall)
        if_silent = np.where(np.isnan(looks.recall), recall.clip(rates.assumptions.full_recall), stated)
        recall = np.where(looks.is_silent, if_silent * rates.assumptions.counts_silence, recall)
        return 1 - recall.clip(max=rates.assumptions.usual)

    def log_odds(self, rates: Rates, evidence: np.ndarray) -> np.ndarray:
        """float[candidates]."""
        return np.log(rates.rarity)[self.label] + sums(evidence, self.looks.candidate)

    def assurance(self, assumptions: Assumptions) -> np.ndarray:
        """float[candidates], from 0 to 1: how far any source asserts it."""
        table = self.looks.table
        return (maxima(table.confidence, table.candidate) / assumptions.sure_score).clip(max=1)

    def scores(self, evidence: np.ndarray, probability: np.ndarray) -> CandidateScores:
        """From float[looks] and float[candidates]."""
        looks, table = self.looks, self.looks.table
        claim_weight = self.source_weight * self.independence[looks.of_claim]
        return CandidateScores(
            table=table,
            source_index=self.source_index,
            probability=probability,
            contribution=evidence[looks.of_claim],
            claim_weight=claim_weight,
            vote=claim_weight * (table.confidence > 0),
            rank=self.rank,
            reply_weight=maxima(claim_weight, table.reply),
            trust=np.zeros(len(table.rows)),
        )


def among_rivals(looks: Looks, log_odds: np.ndarray) -> np.ndarray:
    """float[candidates]: the probability of each, where it competes with its rivals and with there being nothing."""
    candidate, rival = looks.rivals
    ratios = np.exp((log_odds[rival] - log_odds[candidate]).clip(max=_MOST_LOG_ODDS))
    return 1 / (1 + np.exp(-log_odds.clip(-_MOST_LOG_ODDS)) + sums(ratios, candidate, len(log_odds)))
