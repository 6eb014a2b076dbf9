"""Tables of the states that places can be in, and the steps of a dynamic program over them.

A state stands for all the combinations of options that no later step can tell apart, such as those with one subtotal.
Each step treats many places at once, and what it makes of a place depends on that place alone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.segments import maxima, ranges, ranks, run_numbers, starts, sums
from sfvjax.constraints.equations import amounts
from sfvjax.constraints.equations.circuit import Circuit
from sfvjax.constraints.equations.clashes import NO_LOAD, OVERLOADED, Loads

SCORE_SCALE = 1e6  # A score is a log probability in whole millionths, so that its ties are exact.
UNSHARED = -1
_PENALTY = 1e4  # In log probability. It outweighs any evidence.


class States(NamedTuple):
    """Each array has a row for each state.

    Attributes:
        place: Ascending.
        node: In the circuit.
        log_mass: The log of the total probability of its combinations, up to a constant of the place.
        score: That of the likeliest of them, which is never positive.
        load: On the linear constraints.
        shared: int[states, fields]: the option that it assumes for a field which a holder shares with its items.
        amount: float[states, terms, 2]: the values that later steps need.
    """

    place: np.ndarray
    node: np.ndarray
    log_mass: np.ndarray
    score: np.ndarray
    load: np.ndarray
    shared: np.ndarray
    amount: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["States"]) -> "States":
        states = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return states.take(np.argsort(states.place, kind="stable"))

    def take(self, index: np.ndarray) -> "States":
        return States(*(array[index] for array in self))

    @property
    def run(self) -> np.ndarray:
        """int[states]: its place, numbered from 0."""
        return run_numbers(self.place)

    @property
    def assumption(self) -> np.ndarray:
        """int[states]: a number for each place and choice of the shared fields."""
        return _groups(self.place, self.shared) if self.shared.size else self.run

    def preferring(self, is_good: np.ndarray) -> tuple["States", np.ndarray]:
        """The good states, or all those of a place that has none; and bool[states], which these are.

        Bad states also stay, at a penalty, if no good one makes their assumption, since another item may need that.
        """
        has_good, is_outdone = ((sums(is_good, group) > 0)[group] for group in (self.assumption, self.run))
        penalty, is_kept = _PENALTY * (is_outdone & ~is_good), is_good | ~has_good
        penalised = self._replace(log_mass=self.log_mass - penalty, score=self.score - SCORE_SCALE * penalty)
        return penalised.take(is_kept), is_kept

    def normalised(self) -> "States":
        """With a best score of 0 in each place, and a mass of 1 under its likeliest assumption."""
        run, assumption = self.run, self.assumption
        log_total = maxima(_log_sums(self.log_mass, assumption)[assumption], run)
        return self._replace(log_mass=self.log_mass - log_total[run], score=self.score - maxima(self.score, run)[run])


Combine = Callable[[np.ndarray, np.ndarray], np.ndarray]  # The amounts of two states into those of their product.


class Program:
    """The steps that make new states, which a circuit records.

    Attributes:
        limit: int[places], the most pairs of states that one step may form.
        dropped: float[places], the best score of any state that was dropped to keep within that.
    """

    def __init__(self, loads: Loads, limit: np.ndarray, shared_fields: int) -> None:
        self.circuit, self.limit, self.dropped = Circuit(), limit, np.full(len(limit), -np.inf)
        self._loads, self._shared_fields = loads, shared_fields

    def blank(self, place: np.ndarray, terms: int) -> States:
        """For each place, a certain state in which every amount is empty."""
        count = len(place)
        return States(
            place=place,
            node=self.circuit.leaves(count),
            log_mass=np.zeros(count),
            score=np.zeros(count),
            load=np.full(count, NO_LOAD),
            shared=np.full((count, self._shared_fields), UNSHARED),
            amount=amounts.constant(amounts.EMPTY, count, terms),
        )

    def times(self, left: States, right: States, combine: Combine) -> States:
        """Each place's pairs of states that assume the same. Both tables have the same places."""
        limit, lefts = self.limit[np.unique(left.place)], np.bincount(left.run)
        right = self._pruned(right, np.maximum(limit // lefts, np.sqrt(limit).astype(int)))
        rights = np.bincount(right.run)
        left = self._pruned(left, limit // rights)
        end = np.cumsum(rights)[left.run]
        one, other = ranges(end - rights[left.run], end)
        mine, theirs, run = left.shared[one], right.shared[other], left.run[one]
        agree = ((mine == theirs) | (mine == UNSHARED) | (theirs == UNSHARED)).all(axis=1)
        is_kept = agree | (sums(agree, run) == 0)[run]  # Pruning must not leave a place with no state.
        return self._within_the_rows(self.paired(left.take(one[is_kept]), right.take(other[is_kept]), combine))

    def paired(self, left: States, right: States, combine: Combine) -> States:
        """The product of each state with the one in the same row."""
        return States(
            place=left.place,
            node=self.circuit.products(left.node, right.node),
            log_mass=left.log_mass + right.log_mass,
            score=left.score + right.score,
            load=self._loads.add(left.load, right.load),
            shared=np.maximum(left.shared, right.shared),
            amount=combine(left.amount, right.amount),
        )

    def merged(self, states: States) -> States:
        """One state for all those that are alike. Of equally likely combinations, the first is the best."""
        group = _groups(states.place, states.load, states.shared, states.amount)
        count = group.max(initial=-1) + 1
        if count == len(group):
            return states
        log_mass = _log_sums(states.log_mass, group)
        is_best = _is_first_best(states.score, group)
        node = self.circuit.sums(states.node, group, np.exp(states.log_mass - log_mass[group]), is_best)
        best = np.empty(count, np.intp)
        best[group[is_best]] = np.flatnonzero(is_best)
        return states.take(best)._replace(node=node, log_mass=log_mass)

    def _within_the_rows(self, states: States) -> States:
        """Where every state breaks a linear constraint, that is left for the decision to mend."""
        if not (states.load == OVERLOADED).any():
            return states
        states, _ = states.preferring(states.load != OVERLOADED)
        return states._replace(load=np.maximum(states.load, NO_LOAD))

    def _pruned(self, states: States, most: np.ndarray) -> States:
        """At most so many states of each place, by its run.

        Half are the likeliest. The others are the likeliest in each of equal steps from the least subtotal to the
        greatest, so that a total far from the likely ones can still be reached.
        """
        crowded = np.flatnonzero((np.bincount(states.run) > most)[states.run])
        if not len(crowded):
            return states
        order = crowded[np.lexsort((-states.score[crowded], states.place[crowded]))]
        half, run = most[states.run[order]] // 2, run_numbers(states.place[order])
        numbers = states.amount[order, :, 0]
        subtotal = np.where(np.isfinite(numbers), numbers / numbers.shape[1], 0).sum(axis=1) / 2  # It cannot overflow.
        above_least = subtotal + maxima(-subtotal, run)[run]
        share = above_least / maxima(above_least, run).clip(np.finfo(float).tiny)[run]
        step = np.ceil(share * (half - 3).clip(0)) + (share == 1)  # The two extremes have steps of their own.
        is_likely = np.arange(len(order)) - starts(run)[run] < half
        dropped = order[~is_likely & ~_is_first_best(states.score[order], _groups(run, step))]
        np.maximum.at(self.dropped, states.place[dropped], states.score[dropped])
        return states.take(np.delete(np.arange(len(states.place)), dropped))


def _groups(*keys: np.ndarray) -> np.ndarray:
    """Number the distinct rows of some arrays, in the order in which they first occur."""
    columns = [column for key in keys for column in key.reshape(len(key), -1).T]
    frame = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns))
    return ranks(first.to_series().to_numpy().astype(np.intp))


def _is_first_best(score: np.ndarray, group: np.ndarray) -> np.ndarray:
    priority = np.where(score == maxima(score, group)[group], -np.arange(len(group)), -np.inf)
    return priority == maxima(priority, group)[group]


def _log_sums(logs: np.ndarray, group: np.ndarray) -> np.ndarray:
    """float[groups]: the log of the sum of the exponentials."""
    greatest = maxima(logs, group)
    return greatest + np.log(sums(np.exp(logs - greatest[group]), group))
