"""Fit the pooled model's parameters by expectation maximisation, starting from a vote."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sfvjax._util.segments import sums
from sfvjax.evidence.pooled.confusion import Confusions
from sfvjax.evidence.pooled.density import (
    LIST,
    SINGLE,
    Parameters,
    Posterior,
    knowing_odds,
    log_density_given,
    posterior,
    prior_class_counts,
)
from sfvjax.evidence.pooled.memory import Memory
from sfvjax.evidence.pooled.observations import Observations
from sfvjax.evidence.pooled.priors import Priors

MOST_ROUNDS = 50
TOLERANCE = 1e-5  # The fit ends when a round changes the log density by less than this for each claim.
MARGIN = 1e-6  # A rate stays this far from 0 and 1.


class _Beliefs(NamedTuple):
    """Expected counts of true values, for the [candidates] and in [slots, columns]."""

    candidate: np.ndarray
    by_column: np.ndarray


def fit(
    seen: Observations,
    priors: Priors,
    label: np.ndarray | None = None,
    *,
    alike: bool = False,
    memory: Memory | None = None,
) -> tuple[Parameters, Posterior]:
    """The parameters at which the updates settle, and the posterior that they give.

    Args:
        label: float[candidates]: 1, 0, or NaN where there is none.
        alike: Give every source the typical one's rates.
        memory: An earlier fit, as the prior.
    """
    step = _Maximisation(seen, priors, _slot_weights(seen, label, priors.label_weight), alike)
    vote = seen.vote_share if label is None else np.where(np.isnan(label), seen.vote_share, label)
    beliefs = _beliefs(seen, vote, unclaimed=np.zeros(seen.is_unclaimed.shape))
    parameters, previous = step.initial(), -np.inf
    answers = answer_counts(seen, priors, label)
    for _ in range(MOST_ROUNDS):
        parameters = step(beliefs, parameters)
        if memory is not None:
            parameters = memory.parameters(parameters, seen.panel, answers)
        truth = posterior(parameters, seen, label)
        beliefs = _beliefs(seen, np.exp(truth.log_probability), truth.unclaimed)
        objective = log_density_given(truth, parameters, seen, priors.answers)
        if abs(objective - previous) < TOLERANCE * len(seen.cell):
            break
        previous = objective
    return parameters, truth


def answer_counts(seen: Observations, priors: Priors, label: np.ndarray | None) -> np.ndarray:
    """`Estimates.answers`."""
    table, label_sets = seen.table, len(seen.panel.classes.exists)
    answers = seen.amount * _slot_weights(seen, label, priors.label_weight)[table.claim_slot]
    place = table.source * label_sets + seen.label_set[table.claim_slot]
    return sums(answers, place, len(table.sources) * label_sets).reshape(-1, label_sets)


def _slot_weights(seen: Observations, label: np.ndarray | None, label_weight: float) -> np.ndarray:
    if label is None:
        return np.ones(len(seen.is_list))
    return np.where(sums(~np.isnan(label), seen.table.slot) > 0, label_weight, 1.0)


def _beliefs(seen: Observations, candidate: np.ndarray, unclaimed: np.ndarray) -> _Beliefs:
    place = seen.table.slot * unclaimed.shape[1] + seen.column
    return _Beliefs(candidate, unclaimed + sums(candidate, place, unclaimed.size).reshape(unclaimed.shape))


@dataclass(frozen=True, eq=False)
class _Maximisation:
    """The M step, with what stays the same from round to round. Each update is a ratio of expected counts."""

    seen: Observations
    priors: Priors
    slot_weight: np.ndarray
    alike: bool

    def initial(self) -> Parameters:
        """Sources that know half of the answers and always guess. Only the first update's knowing odds use it."""
        panel = self.seen.panel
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
        seen = self.seen
        by_column = beliefs.by_column * self.slot_weight[:, None]
        true_by_slot = by_column.sum(axis=1)

        odds = knowing_odds(previous, seen)
        right = sums(self._answers * beliefs.candidate[seen.table.candidate], seen.cell)
        known = self._by_source_and_kind(right * odds / (1 + odds))
        guessed = self._answers_by_source - known
        knowledge = self._shrunk(known.sum(axis=1), seen.exposure(true_by_slot), most=1 - MARGIN)
        single_rate = self._shrunk(guessed[:, SINGLE], self._looked[SINGLE] - known[:, SINGLE], most=1 - MARGIN)
        list_rate = self._shrunk(guessed[:, LIST], self._looked[LIST], most=np.inf)

        classes = seen.panel.classes
        counts = prior_class_counts(classes.exists, classes.guess) + self._by_label_set(by_column)
        updated = previous._replace(
            knowledge=knowledge,
            guess_rate=np.stack([single_rate, list_rate], axis=1),
            true_values=self._true_values(true_by_slot),
            class_frequency=counts / counts.sum(axis=1, keepdims=True),
        )
        if not seen.panel.confused_cells:
            return updated
        return updated._replace(bias=self._confusions.bias(beliefs.by_column, updated))

    def _shrunk(self, count: np.ndarray, out_of: np.ndarray, most: float) -> np.ndarray:
        """Each source's rate, shrunk toward the pool's, which is shrunk toward 1/2."""
        prior = self.priors.answers
        pool = (count.sum() + prior / 2) / (out_of.sum() + prior)
        rate = np.full(len(count), pool) if self.alike else (count + prior * pool) / (out_of.clip(0) + prior)
        return rate.clip(MARGIN, most)

    def _true_values(self, true_by_slot: np.ndarray) -> np.ndarray:
        """A slot has an answer at least as often as its sources give one, and a list is no longer than theirs.

        The replies alone do not settle these two. Unbounded, they can drift to a fit in which disagreement means that
        there is no answer, or in which every value of a list is true and the sources merely find few of them.
        """
        kind = self.seen.is_list.astype(int)
        estimate = (sums(true_by_slot, kind, 2) + 1 / 2) / (sums(self.slot_weight, kind, 2) + 1)
        single = np.clip(estimate[SINGLE], self._answers_given[SINGLE], 1 - MARGIN)
        return np.array([single, min(estimate[LIST], self._answers_given[LIST])])

    def _by_source_and_kind(self, by_cell: np.ndarray) -> np.ndarray:
        source, label_set, _ = self.seen.cells
        kind = label_set == self.seen.panel.classes.list_set
        return sums(by_cell, 2 * source + kind, 2 * (self.seen.panel.typical + 1)).reshape(-1, 2)

    def _by_label_set(self, by_column: np.ndarray) -> np.ndarray:
        label_sets = len(self.seen.panel.classes.exists)
        return np.stack([sums(column, self.seen.label_set, label_sets) for column in by_column.T], axis=1)

    @cached_property
    def _answers(self) -> np.ndarray:
        """float[claims]."""
        return self.seen.amount * self.slot_weight[self.seen.table.claim_slot]

    @cached_property
    def _answers_by_source(self) -> np.ndarray:
        return self._by_source_and_kind(sums(self._answers, self.seen.cell))

    @cached_property
    def _looked(self) -> list[np.ndarray]:
        """[kinds, sources + 1]: how many slots each source looked at."""
        return [self.seen.exposure(self.slot_weight * (self.seen.is_list == kind)) for kind in (SINGLE, LIST)]

    @cached_property
    def _answers_given(self) -> np.ndarray:
        """[kinds]: the mean number of answers that a source gives to a slot that it looks at."""
        seen, kind = self.seen, self.seen.is_list.astype(int)
        return (sums(sums(seen.vote_share, seen.table.slot), kind, 2) + 1 / 2) / (np.bincount(kind, minlength=2) + 1)

    @cached_property
    def _confusions(self) -> Confusions:
        return Confusions(self.seen, self.priors, self._answers)
