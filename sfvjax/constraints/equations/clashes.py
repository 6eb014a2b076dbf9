"""What the linear constraints say of the equations' options, so that the chosen values satisfy both."""

from collections import Counter

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import maxima, pair_ranks, sums
from sfvjax.constraints.equations.options import NO_CANDIDATE, Options, Prior

NO_LOAD, OVERLOADED = 0, -1
_MARGIN = 1e-9  # A row may be exceeded by this much.


def forced(A: sp.csr_array, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two bool[candidates]: those that are 1, and those that are 0, in every binary `z` with `A @ z <= b`.

    They are found by propagating bounds through one row at a time, which may miss some.
    """
    is_required, is_barred = np.zeros((2, A.shape[1]), bool)
    entries = A.tocoo()
    while True:
        slack = b - A.maximum(0) @ is_required - A.minimum(0) @ ~is_barred
        is_forced = ~(is_required | is_barred)[entries.col] & (abs(entries.data) > slack[entries.row] + _MARGIN)
        if not is_forced.any():
            return is_required, is_barred
        is_required[entries.col[is_forced & (entries.data < 0)]] = True
        is_barred[entries.col[is_forced & (entries.data > 0)]] = True


class Loads:
    """A *load* is how much of each row's slack some options use up. Each distinct one has a number.

    A row has the most slack when every candidate is as suits it. Only the rows that the options can exceed are kept, so
    nearly all options have `NO_LOAD`.

    Attributes:
        of_option: int[options].
    """

    def __init__(self, A: sp.csr_array, b: np.ndarray, options: Options, prior: Prior) -> None:
        claimed = np.flatnonzero(options.candidate != NO_CANDIDATE)
        count = len(options.candidate)
        picks = sp.csr_array((np.ones(len(claimed)), (claimed, options.candidate[claimed])), (count, A.shape[1]))
        members = sp.csr_array((np.ones(count), (np.arange(count), options.variable)), (count, count))
        own = picks @ A.T
        # Taking an option also gives up what the other values of its variable could have relieved.
        used = sp.coo_array(own - members @ (members.T @ own.minimum(0)))
        is_required = prior.is_required & (picks.sum(axis=0) == 0)
        self._slack = b - A.maximum(0) @ is_required - A.minimum(0) @ ~prior.is_barred + _MARGIN

        pair = pair_ranks(used.col, options.variable[used.row])
        most = maxima(used.data, pair)[pair] / np.bincount(pair)[pair]
        is_kept = (used.data > 0) & (sums(most, used.col, len(b)) > self._slack)[used.col]
        self._loads: list[Counter[int]] = [Counter()]
        self._numbers = {frozenset[tuple[int, float]](): NO_LOAD}
        self.of_option = np.full(count, NO_LOAD)
        for option, row, amount in zip(used.row[is_kept], used.col[is_kept], used.data[is_kept], strict=True):
            if self.of_option[option] != OVERLOADED:
                self.of_option[option] = self._number(self._loads[self.of_option[option]] + Counter({row: amount}))

    def add(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The number of the sum of each two loads."""
        total = np.where((one == OVERLOADED) | (other == OVERLOADED), OVERLOADED, one + other)
        both = np.flatnonzero((one > NO_LOAD) & (other > NO_LOAD))
        count = len(self._loads)
        pairs, pair = np.unique(one[both] * count + other[both], return_inverse=True)
        numbers = [self._number(self._loads[key // count] + self._loads[key % count]) for key in pairs.tolist()]
        total[both] = np.array(numbers, int)[pair]
        return total

    def _number(self, load: Counter[int]) -> int:
        if any(amount > self._slack[row] for row, amount in load.items()):
            return OVERLOADED
        number = self._numbers.setdefault(frozenset(load.items()), len(self._loads))
        if number == len(self._loads):
            self._loads.append(load)
        return number
