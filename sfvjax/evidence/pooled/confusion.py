"""The M step for the sources' biases: Dawid and Skene's confusions, shrunk in two steps.

Knowing and guessing predict `P(given | true)` for each source. The pool's confusions correct that prediction by what
all sources do, and a source's own counts correct it again. The bias is the log of the whole correction.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import rel_entr

from sfvjax._util.segments import ranks, starts, sums
from sfvjax.evidence.pooled.density import SINGLE, Parameters
from sfvjax.evidence.pooled.observations import Observations
from sfvjax.evidence.pooled.priors import Priors
from sfvjax.solver.arrays import Matrix

_EVIDENCE_POWER = 4  # Steep, because a strong bias that counts only in part can pass for knowledge.


@dataclass(frozen=True, eq=False)
class Confusions:
    """Arrays here are [confused cells, true classes]. A source's *matrix* is its cells in one label set.

    Attributes:
        answers: float[claims], how many answers each counts as.
    """

    seen: Observations
    priors: Priors
    answers: np.ndarray

    def bias(self, belief: np.ndarray, parameters: Parameters) -> np.ndarray:
        """`Parameters.bias`, from the posterior of each [slot, column]."""
        classes, priors, (source, label_set, given) = self.seen.panel.classes, self.priors, self._cells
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
        classes, prior, (_, label_set, given) = self.seen.panel.classes, self.priors.answers, self._cells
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
        return np.unravel_index(self.seen.panel.confused_cells, self.seen.panel.cell_shape)

    @cached_property
    def _claims(self) -> Matrix:
        return self.seen.by_confusion(self.answers).T

    @cached_property
    def _matrix(self) -> np.ndarray:
        """int[confused cells], ascending."""
        source, label_set, _ = self._cells
        return ranks(source * len(self.seen.panel.classes.exists) + label_set)

    @cached_property
    def _credibility(self) -> np.ndarray:
        """float[confused cells], from 1/2 to 1. Among a few sources, a bias looks like errors that they share.

        That doubt fades with the effective number of sources, and once they plainly use the labels at different rates.
        """
        replies = np.bincount(self.seen.table.reply_source).astype(float)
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
        answer = label_set * (self.seen.panel.classes.other + 1) + given
        return sums(answers, answer)[answer] / self._set_answers[label_set]

    @cached_property
    def _rule_chance(self) -> np.ndarray:
        """float[confused cells]: the posterior chance that the source is a rule that gives only this cell's class."""
        classes, answers, (source, _, given) = self.seen.panel.classes, self._cell_answers, self._cells
        labels_given = sums(answers > 0, self._matrix)[self._matrix]
        could_be = (labels_given == 1) & (answers > 0) & (given < classes.other) & (source < self.seen.panel.typical)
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
        classes, (_, label_set, given) = self.seen.panel.classes, self._cells
        return _summing(label_set * (classes.other + 1) + given, self._worker_chance, classes.exists.size)

    @cached_property
    def _by_label_set(self) -> sp.csr_array:
        """Sums the first cell of each worker's matrix by label set."""
        is_first = np.zeros(len(self._matrix))
        is_first[starts(self._matrix)] = 1
        return _summing(self._cells[1], is_first * self._worker_chance, len(self.seen.panel.classes.exists))


def _summing(group: np.ndarray, weight: np.ndarray, groups: int) -> sp.csr_array:
    """The matrix that takes weighted sums of rows by group."""
    return sp.csr_array((weight, (group, np.arange(len(group)))), (groups, len(group)))
