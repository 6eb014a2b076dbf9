"""How likely each decision is to be wrong, which orders the review queue and the report."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sfvjax._util.segments import maxima, ranks, starts, sums
from sfvjax.fusion.fused import Fused

SORT_DECIMALS = 9  # Numbers are rounded before they are sorted, so that rounding error never changes an order.
_LEAST_DOUBT = 1e-9  # Where an equation is broken, even a slot with the probability 1 may be the wrong one.


@dataclass(frozen=True, eq=False)
class Doubts:
    """A single-valued slot is one *decision*. In a list each value is one, since a person can judge it alone.

    Where a threshold has held a likely value back, the doubt is about the likeliest outcome. So it is high where least
    is known, and not where the threshold is strict.
    """

    fused: Fused

    @cached_property
    def of_slots(self) -> np.ndarray:
        """float[slots]: the chance that its answer is wrong, or for a list that any value is.

        Of the slots in a record's broken equations at least one is wrong, so each has

            doubt / (1 - the product of 1 - doubt over those slots)
        """
        fused, table = self.fused, self.fused.table
        x, accepted = fused.x, fused.verdicts.accepted
        unanswered = np.maximum(maxima(x, table.slot), fused.inference.beliefs.none)
        single = np.where(sums(accepted, table.slot) > 0, sums(x * accepted, table.slot), unanswered)
        whole_list, listed = np.ones(len(table.slots)), np.flatnonzero(table.is_list)
        np.multiply.at(whole_list, table.slot[listed], 1 - self._of_list_values(listed))
        doubt = 1 - np.where(table.slots["is_list"], whole_list, single)

        broken, record = self._broken
        own = doubt[broken].clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
        doubt[broken] = own / -np.expm1(sums(np.log1p(-own), record))[record]
        return doubt

    @cached_property
    def decisions(self) -> np.ndarray:
        """int[decisions], those that no correction has settled. A single-valued slot's is its first candidate."""
        table, verdicts = self.fused.table, self.fused.verdicts
        is_ancestor = verdicts.holds & ~verdicts.accepted  # It follows the value that lies within it.
        is_decision = table.is_list & ~is_ancestor & ~table.is_refusal
        first = starts(table.slot)
        is_decision[first] |= ~table.is_list[first]
        return np.flatnonzero(is_decision & ~self.fused.inference.beliefs.is_settled)

    @cached_property
    def of_decisions(self) -> np.ndarray:
        """float[decisions]."""
        table, candidate = self.fused.table, self.decisions
        doubt, is_list = self.of_slots[table.slot[candidate]], table.is_list[candidate]
        doubt[is_list] = self._of_list_values(candidate[is_list])
        return doubt

    @cached_property
    def urgency(self) -> np.ndarray:
        """float[decisions]: its doubt, and 1 more in a broken equation, so that those come first."""
        is_broken = np.isin(self.fused.table.slot[self.decisions], self._broken[0])
        return self.of_decisions.round(SORT_DECIMALS) + is_broken

    @cached_property
    def slot_urgency(self) -> np.ndarray:
        """float[slots]: that of its most urgent decision, or -1 if it has none."""
        table = self.fused.table
        return maxima(self.urgency, table.slot[self.decisions], len(table.slots)).clip(-1)

    def _of_list_values(self, candidates: np.ndarray) -> np.ndarray:
        x = self.fused.x[candidates]
        return np.where(self.fused.verdicts.accepted[candidates], 1 - x, np.minimum(x, 1 - x))

    @cached_property
    def _broken(self) -> tuple[np.ndarray, np.ndarray]:
        """The uncorrected slots of the equations that the answers break, and a number for each one's record."""
        broken = self.fused.unmet.filter("is_broken")
        ids = broken["id"].to_numpy()
        is_open = ~self.fused.inference.beliefs.is_settled[ids]
        slots, first = np.unique(self.fused.table.slot[ids[is_open]], return_index=True)
        return slots, ranks(broken["record"])[is_open][first]


def greatest(key: np.ndarray, most: int) -> np.ndarray:
    """The indices of so many of the greatest keys, in order and with ties by index, without sorting them all.

    >>> greatest(np.array([1, 3, 2, 3]), 3)
    array([1, 3, 2])
    """
    index = np.arange(len(key))
    if 0 < most < len(key):
        last = np.partition(key, -most)[-most]
        index = np.concatenate([np.flatnonzero(key > last), np.flatnonzero(key == last)[:most]])
    return index[np.argsort(-key[index], kind="stable")[:most]]
