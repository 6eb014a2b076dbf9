"""Fit the likelihood's parameters by expectation maximisation, starting from a vote.

The E step is the exact posterior. The M step sets each rate to a shrunk ratio of expected counts, which is not the
maximum of any one density. So the result is a fixed point of the two steps, and no maximum likelihood estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import rel_entr

from sfvjax._util.segments import ranks, starts, sums
from sfvjax.evidence.likelihood import LIST, SINGLE, Parameters, Posterior, knowing_odds, posterior
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.priors import Priors
from sfvjax.solver.arrays import Matrix

_MOST_ROUNDS = 30  # The updates climb no one objective, so nothing else ensures that they end.
# The fit has settled once a round moves less than this share of the probability. That is far below the sampling error
# of the rates, and further rounds mostly drift along directions that the replies do not determine.
_TOLERANCE = 2e-3
_MARGIN = 1e-6  # A rate stays this far from 0 and 1, so that its logarithm and its odds are finite.
_FEW_SOURCES = 3  # It takes three to tell a common class from a common guess at all.
_EVIDENCE_POWER = 4  # Steep, because a strong bias that counts only in part can pass for knowledge.


def fit_by_em(
    observations: Observations,
    priors: Priors,
    label: np.ndarray | None = None,
    *,
    alike: bool = False,
    blend: Callable[[Parameters], Parameters] | None = None,
) -> tuple[Parameters, Posterior]:
    """The parameters at which the updates settle, and the posterior that they give.

    Args:
        label: float[candidates]: 1, 0, or NaN where there is none.
        alike: Give every source the typical one's rates.
        blend: Applied after each M step, to draw the parameters toward an earlier fit.
    """
    slot_weight = _slot_weights(observations, label, priors.label_weight)
    step = _Maximisation(observations, priors, slot_weight, alike, _unsettled_share(observations, label))
    vote = observations.vote_share if label is None else np.where(np.isnan(label), observations.vote_share, label)
    beliefs = _beliefs(observations, vote, unclaimed=np.zeros(observations.is_unclaimed.shape))
    parameters = step.initial()
    for _ in range(_MOST_ROUNDS):
        parameters = step(beliefs, parameters)
        if blend is not None:
            parameters = blend(parameters)
        truth = posterior(parameters, observations, label)
        previous, beliefs = beliefs, _beliefs(observations, np.exp(truth.log_probability), truth.unclaimed)
        if abs(beliefs.candidate - previous.candidate).sum() < _TOLERANCE * beliefs.candidate.sum():
            break
    return parameters, truth


def answer_counts(observations: Observations, priors: Priors, label: np.ndarray | None) -> np.ndarray:
    """float[sources, label sets]: how many answers each gave. A labelled one counts as `label_weight`."""
    table, label_sets = observations.table, len(observations.panel.classes.exists)
    answers = observations.amount * _slot_weights(observations, label, priors.label_weight)[table.claim_slot]
    place = table.source * label_sets + observations.label_set[table.claim_slot]
    return sums(answers, place, len(table.sources) * label_sets).reshape(-1, label_sets)


def coincidence_of_errors(observations: Observations, belief: np.ndarray, priors: Priors) -> float:
    """The chance that two wrong answers to one open, single-valued slot are the same.

    It counts ordered pairs of wrong answers, those for one candidate and those for two. `belief` is float[candidates].
    """
    table = observations.table
    is_wrong = (1 - belief) * ~observations.in_list * (observations.column == observations.panel.classes.other)
    same = is_wrong @ (observations.votes**2 - sums(observations.vote**2, table.candidate)).clip(0)
    wrong_votes = is_wrong * observations.votes
    different = (sums(wrong_votes, table.slot) ** 2 - sums(wrong_votes**2, table.slot)).clip(0).sum()
    return float(np.clip((same + priors.answers * priors.coincidence) / (same + different + priors.answers), 0, 1))


def _unsettled_share(observations: Observations, label: np.ndarray | None) -> float:
    """`1 / sources` if they are few and have repeated samples and no labels, and otherwise 0.

    A source's samples are one answer that is shared out, and so is less decided than any single answer. Among few
    sources EM then drifts to a fit in which they only guess, and one class is so common that it overrules their
    majorities. One source by itself shows nothing of how common a class truly is, and so keeps its majority.
    """
    sources = len(observations.panel.sources)
    if label is not None or sources > _FEW_SOURCES:
        return 0.0
    has_samples = np.any(observations.panel.confidences.effective_draws(observations.table) > 1)
    return 1 / sources if has_samples else 0.0


def _slot_weights(observations: Observations, label: np.ndarray | None, label_weight: float) -> np.ndarray:
    if label is None:
        return np.ones(len(observations.is_list))
    return np.where(sums(~np.isnan(label), observations.table.slot) > 0, label_weight, 1.0)


class _Beliefs(NamedTuple):
    """Expected counts of true values, for the [candidates] and in [slots, columns]."""

    candidate: np.ndarray
    by_column: np.ndarray


def _beliefs(observations: Observations, candidate: np.ndarray, unclaimed: np.ndarray) -> _Beliefs:
    place = observations.table.slot * unclaimed.shape[1] + observations.column
    return _Beliefs(candidate, unclaimed + sums(candidate, place, unclaimed.size).reshape(unclaimed.shape))


@dataclass(frozen=True, eq=False)
class _Maximisation:
    """The M step, with what stays the same from round to round. Each update is a ratio of expected counts.

    Attributes:
        unsettled: How far the class frequencies stay even and the biases at 0, from 0 to 1.
    """

    observations: Observations
    priors: Priors
    slot_weight: np.ndarray
    alike: bool
    unsettled: float

    def initial(self) -> Parameters:
        """Sources that know half of the answers and always guess. Only the first update's knowing odds use it."""
        panel = self.observations.panel
        return Parameters(
            knowledge=np.full(panel.typical + 1, 1 / 2),
            guess_rate=np.ones((panel.typical + 1, 2)),
            true_values=self._answers_given,
            # A long list draws its guesses from a wider range of values.
            coincidence=self.priors.coincidence / self._answers_given.clip(1),
            class_frequency=panel.classes.guess,
            bias=np.zeros((len(panel.confused_cells), panel.classes.other + 1)),
        )

    def __call__(self, beliefs: _Beliefs, previous: Parameters) -> Parameters:
        observations = self.observations
        by_column = beliefs.by_column * self.slot_weight[:, None]
        true_by_slot = by_column.sum(axis=1)

        odds = knowing_odds(previous, observations)
        right = sums(self._answers * beliefs.candidate[observations.table.candidate], observations.cell)
        known = self._by_source_and_kind(right * odds / (1 + odds))
        guessed = self._answers_by_source - known
        knowledge = self._shrunk(known.sum(axis=1), observations.exposure(true_by_slot), most=1 - _MARGIN)
        single_rate = self._shrunk(guessed[:, SINGLE], self._looked[SINGLE] - known[:, SINGLE], most=1 - _MARGIN)
        list_rate = self._shrunk(guessed[:, LIST], self._looked[LIST], most=np.inf)

        classes = observations.panel.classes
        prior_counts = np.where(classes.exists, 1, classes.guess)  # For the last column, the novelty.
        counts = prior_counts + self._by_label_set(by_column)
        frequency = counts / counts.sum(axis=1, keepdims=True)
        updated = previous._replace(
            knowledge=knowledge,
            guess_rate=np.stack([single_rate, list_rate], axis=1),
            true_values=self._true_values(true_by_slot),
            class_frequency=frequency + self.unsettled * (classes.guess - frequency),
        )
        if observations.panel.abstentions:  # Sources that extract from one text have few wrong values to choose from.
            coincidence = coincidence_of_errors(observations, beliefs.candidate, self.priors)
            updated = updated._replace(coincidence=np.array([coincidence, previous.coincidence[LIST]]))
        if not observations.panel.confused_cells:
            return updated
        bias = self._confusions.bias(beliefs.by_column, updated)
        return updated._replace(bias=(1 - self.unsettled) * bias)

    def _shrunk(self, count: np.ndarray, out_of: np.ndarray, most: float) -> np.ndarray:
        """Each source's rate, `(count + prior * pool) / (out_of + prior)`. The pool's is shrunk toward 1/2."""
        prior = self.priors.answers
        pool = (count.sum() + prior / 2) / (out_of.sum() + prior)
        rate = np.full(len(count), pool) if self.alike else (count + prior * pool) / (out_of.clip(0) + prior)
        return rate.clip(_MARGIN, most)

    def _true_values(self, true_by_slot: np.ndarray) -> np.ndarray:
        """A slot has an answer at least as often as its sources give one, and a list is no longer than theirs.

        The replies alone do not settle these two. Unbounded, they can drift to a fit in which disagreement means that
        there is no answer, or in which every value of a list is true and the sources merely find few of them.
        """
        kind = self.observations.is_list.astype(int)
        estimate = (sums(true_by_slot, kind, 2) + 1 / 2) / (sums(self.slot_weight, kind, 2) + 1)
        single = np.clip(estimate[SINGLE], self._answers_given[SINGLE], 1 - _MARGIN)
        return np.array([single, min(estimate[LIST], self._answers_given[LIST])])

    def _by_source_and_kind(self, by_cell: np.ndarray) -> np.ndarray:
        source, label_set, _ = self.observations.cells
        kind = label_set == self.observations.panel.classes.list_set
        return sums(by_cell, 2 * source + kind, 2 * (self.observations.panel.typical + 1)).reshape(-1, 2)

    def _by_label_set(self, by_column: np.ndarray) -> np.ndarray:
        label_sets = len(self.observations.panel.classes.exists)
        return np.stack([sums(column, self.observations.label_set, label_sets) for column in by_column.T], axis=1)

    @cached_property
    def _answers(self) -> np.ndarray:
        """float[claims]."""
        return self.observations.amount * self.slot_weight[self.observations.table.claim_slot]

    @cached_property
    def _answers_by_source(self) -> np.ndarray:
        return self._by_source_and_kind(sums(self._answers, self.observations.cell))

    @cached_property
    def _looked(self) -> list[np.ndarray]:
        """[kinds, sources + 1]: how many slots each source looked at."""
        is_list = self.observations.is_list
        return [self.observations.exposure(self.slot_weight * (is_list == kind)) for kind in (SINGLE, LIST)]

    @cached_property
    def _answers_given(self) -> np.ndarray:
        """[kinds]: the mean number of answers that a source gives to a slot that it looks at."""
        kind = self.observations.is_list.astype(int)
        by_slot = sums(self.observations.vote_share, self.observations.table.slot)
        return (sums(by_slot, kind, 2) + 1 / 2) / (np.bincount(kind, minlength=2) + 1)

    @cached_property
    def _confusions(self) -> "_Confusions":
        return _Confusions(self.observations, self.priors, self._answers)


@dataclass(frozen=True, eq=False)
class _Confusions:
    """The M step for the sources' biases: Dawid and Skene's confusions, shrunk in two steps.

    Knowing and guessing predict `P(given | true)` for each source. The pool's confusions correct that prediction by
    what all sources do, and a source's own counts correct it again. The bias is the log of the whole correction:

        confusion = (counts + w * the pool's confusion) / (exposure + w),  w = answers + pool_confusions * exposure
        bias = credibility * closedness * log(confusion / prediction)

    Arrays here are [confused cells, true classes]. A source's *matrix* is its cells in one label set.

    Attributes:
        answers: float[claims], how many answers each counts as.
    """

    observations: Observations
    priors: Priors
    answers: np.ndarray

    def bias(self, belief: np.ndarray, parameters: Parameters) -> np.ndarray:
        """`Parameters.bias`, from the posterior of each [slot, column]."""
        classes, priors, (source, label_set, given) = self.observations.panel.classes, self.priors, self._cells
        counts = self._claims @ belief
        exposure = (self._by_matrix @ counts)[self._matrix]
        knowledge, guess_rate = parameters.knowledge[source], parameters.guess_rate[source, SINGLE]
        known = (knowledge / (knowledge + (1 - knowledge) * guess_rate))[:, None]  # Given that it replied.
        guess = classes.guess[label_set, given][:, None]
        unbiased = known * (given[:, None] == np.arange(classes.other + 1)) + (1 - known) * guess

        prior_mean = unbiased * self._pool_correction(counts, exposure, known)
        prior_answers = priors.answers + priors.pool_confusions * exposure
        confusion = (counts + prior_answers * prior_mean) / (exposure + prior_answers)
        as_worker = self._credibility[:, None] * np.log(confusion / unbiased)

        is_class = classes.exists[label_set]
        frequency = np.where(classes.guess[label_set] > 0, parameters.class_frequency[label_set], 0)
        firing = guess * self._firing(counts, unbiased, frequency)
        as_rule = np.log(np.where(is_class, firing / unbiased, 1))

        rule = self._rule_chance[:, None]
        return ((1 - rule) * as_worker + rule * as_rule) * is_class * classes.closedness[label_set][:, None]

    def _pool_correction(self, counts: np.ndarray, exposure: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The pool's observed over its expected counts, scaled so that each source's confusions still sum to 1."""
        classes, prior, (_, label_set, given) = self.observations.panel.classes, self.priors.answers, self._cells
        guess, columns = classes.guess, classes.other + 1
        observed = (self._by_answer @ counts).reshape(-1, columns, columns)  # [label sets, given, true]
        known_total = self._by_label_set @ (exposure * known)
        guessed_total = self._by_label_set @ (exposure * (1 - known))
        expected = np.eye(columns) * known_total[:, None, :] + guess[:, :, None] * guessed_total[:, None, :]
        ratio = (observed + prior) / (expected + prior)
        if_known = np.einsum("stt->st", ratio)[label_set]
        if_guessed = np.einsum("sg,sgt->st", guess, ratio)[label_set]
        return ratio[label_set, given] / (known * if_known + (1 - known) * if_guessed)

    def _firing(self, counts: np.ndarray, unbiased: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """`P(fires | true) / P(fires)`. A rule's label is always the same, so its evidence is that it fired at all."""
        prior = self.priors.answers
        lift = unbiased / (unbiased * frequency).sum(axis=1, keepdims=True)
        firings = counts.sum(axis=1, keepdims=True)
        return (counts / (frequency + (frequency == 0)) + prior * lift) / (firings + prior)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, ...]:
        return np.unravel_index(self.observations.panel.confused_cells, self.observations.panel.cell_shape)

    @cached_property
    def _claims(self) -> Matrix:
        return self.observations.by_confusion(self.answers).T

    @cached_property
    def _matrix(self) -> np.ndarray:
        """int[confused cells], ascending."""
        source, label_set, _ = self._cells
        return ranks(source * len(self.observations.panel.classes.exists) + label_set)

    @cached_property
    def _credibility(self) -> np.ndarray:
        """float[confused cells], from 1/2 to 1. Among a few sources, a bias looks like errors that they share.

        That doubt fades with the effective number of sources, and once they plainly use the labels at different rates.
        """
        replies = np.bincount(self.observations.table.reply_source).astype(float)
        sources = replies.sum() ** 2 / (replies**2).sum()
        are_few = 1 / (1 + (sources / self.priors.sources_for_bias) ** 2)
        look_alike = 1 / (1 + (self._information / self.priors.evident_bias) ** _EVIDENCE_POWER)
        return 1 - are_few * look_alike / 2

    @cached_property
    def _information(self) -> np.ndarray:
        """float[confused cells]: the mutual information of an answer's source and its label, in the label set."""
        answers, label_set = self._cell_answers, self._cells[1]
        expected = sums(answers, self._matrix)[self._matrix] * self._class_share
        return (sums(rel_entr(answers, expected), label_set) / self._set_answers)[label_set]

    @cached_property
    def _cell_answers(self) -> np.ndarray:
        """float[confused cells]."""
        return self._claims.sum(axis=1)

    @cached_property
    def _set_answers(self) -> np.ndarray:
        """float[label sets], or 1 for one that only an earlier fit has answers in."""
        answers = sums(self._cell_answers, self._cells[1])
        return answers + (answers == 0)

    @cached_property
    def _class_share(self) -> np.ndarray:
        """float[confused cells]: the share of all its label set's answers that give its column."""
        answers, (_, label_set, given) = self._cell_answers, self._cells
        answer = label_set * (self.observations.panel.classes.other + 1) + given
        return sums(answers, answer)[answer] / self._set_answers[label_set]

    @cached_property
    def _rule_chance(self) -> np.ndarray:
        """float[confused cells]: the posterior chance that the source is a rule that gives only this cell's class."""
        classes, answers, (source, _, given) = self.observations.panel.classes, self._cell_answers, self._cells
        labels_given = sums(answers > 0, self._matrix)[self._matrix]
        is_only_label = (labels_given == 1) & (answers > 0)
        could_be = is_only_label & (given < classes.other) & (source < self.observations.panel.typical)
        by_chance = (1 - self.priors.rule_share) * self._class_share**answers
        return could_be * self.priors.rule_share / (self.priors.rule_share + by_chance)

    @cached_property
    def _by_matrix(self) -> sp.csr_array:
        return _summing(self._matrix, np.ones(len(self._matrix)), self._matrix.max() + 1)

    @cached_property
    def _worker_chance(self) -> np.ndarray:
        """float[confused cells], the same throughout a matrix. Rules are left out of the pool's confusions."""
        return 1 - sums(self._rule_chance, self._matrix)[self._matrix]

    @cached_property
    def _by_answer(self) -> sp.csr_array:
        """Sums the workers' cells by label set and given column."""
        classes, (_, label_set, given) = self.observations.panel.classes, self._cells
        return _summing(label_set * (classes.other + 1) + given, self._worker_chance, classes.exists.size)

    @cached_property
    def _by_label_set(self) -> sp.csr_array:
        """Sums the first cell of each worker's matrix by label set."""
        is_first = np.zeros(len(self._matrix))
        is_first[starts(self._matrix)] = 1
        return _summing(self._cells[1], is_first * self._worker_chance, len(self.observations.panel.classes.exists))


def _summing(group: np.ndarray, weight: np.ndarray, groups: int) -> sp.csr_array:
    """The matrix that takes weighted sums of rows by group."""
    return sp.csr_array((weight, (group, np.arange(len(group)))), (groups, len(group)))
