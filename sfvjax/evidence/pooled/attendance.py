"""Tell a source that looked at a slot and found nothing from one that was never asked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.stored import check_array, check_length, check_names


@dataclass(frozen=True)
class Attendance:
    """A source is taken to look at the entities that it speaks of, in the slot types that it ever answers.

    Attributes:
        types: The slot types.
        answered: [sources], the types in which its silence counts, as places in `types`.
        attention: [sources], the chance that it looked at a slot of such a type that it has no reply to.
    """

    types: list[str]
    answered: list[list[int]]
    attention: list[float]

    @classmethod
    def fit(cls, table: ClaimTable) -> "Attendance":
        count, entity = len(table.sources), ranks(table.slots["entity"])
        spoken_of = _pairs(table.reply_source, entity[table.reply_slot], count)
        answered = _pairs(table.reply_source, table.type[table.reply_slot], count)
        coverage = spoken_of @ np.bincount(entity) / len(table.slots)
        askable = answered @ np.bincount(table.type)
        replies = sums(np.ones(len(table.reply_source)), table.reply_source, count)
        attention = ((coverage * askable - replies) / (askable - replies).clip(1)).round(12).clip(0)
        types = np.split(answered.indices, answered.indptr[1:-1])
        watched: list[list[int]] = [
            own.tolist() if chance > 0 else [] for own, chance in zip(types, attention, strict=True)
        ]
        return cls(table.types, watched, attention.tolist())

    @classmethod
    def unknown(cls, sources: int) -> "Attendance":
        """No source is expected in any slot."""
        return cls([], [[] for _ in range(sources)], [0.0] * sources)

    def check(self, sources: int) -> None:
        check_names("types", self.types)
        check_length("answered", self.answered, sources)
        check_array("attention", self.attention, (sources,), least=0, most=1)
        places = [place for own in self.answered for place in own]
        check_array("answered", places, (len(places),), least=0, most=len(self.types) - 1)

    @cached_property
    def expected(self) -> sp.csr_array:
        """[types + 1, sources + 1], 1 where silence counts. The last row and column, for new ones, are empty."""
        source = np.repeat(np.arange(len(self.answered)), [len(own) for own in self.answered])
        slot_type = np.array([place for own in self.answered for place in own], np.intp)
        shape = len(self.types) + 1, len(self.answered) + 1
        return sp.csr_array((np.ones(len(source)), (slot_type, source)), shape).sign()

    @cached_property
    def is_expected(self) -> np.ndarray:
        """`expected`, as a dense array of booleans."""
        return self.expected.astype(bool).toarray()


def _pairs(source: np.ndarray, other: np.ndarray, sources: int) -> sp.csr_array:
    """[sources, others], 1 for each pair that occurs."""
    return sp.csr_array((np.ones(len(source)), (source, other)), (sources, other.max() + 1)).sign()
