"""Slot types whose answer is one of a few values, any of which may be true though no source gives it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import ranges
from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError


@dataclass(frozen=True)
class ClosedSet:
    """The values of one slot type.

    Attributes:
        values: Each in its commonest spelling.
        spellings: For every spelling and every reading that was seen, in lower case, a place in `values`.
        levels: [values], each one's number or rank. None unless they all have one.
    """

    values: list[str]
    spellings: dict[str, int]
    levels: list[float] | None

    def __post_init__(self) -> None:
        has_levels = self.levels is None or (len(self.levels) == len(self.values) and np.isfinite(self.levels).all())
        if not has_levels or set(self.spellings.values()) != set(range(len(self.values))):
            raise InputError("a closed set must have spellings for each of its values, and a level for each or none")

    def followed_by(self, other: "ClosedSet") -> "ClosedSet":
        """These values, and then those that only the other has."""
        shared = {other.spellings[text]: place for text, place in self.spellings.items() if text in other.spellings}
        new = [place for place in range(len(other.values)) if place not in shared]
        moved = shared | {place: len(self.values) + number for number, place in enumerate(new)}
        return ClosedSet(
            values=[*self.values, *(other.values[place] for place in new)],
            spellings={text: moved[place] for text, place in other.spellings.items()} | self.spellings,
            levels=self.levels and other.levels and [*self.levels, *(other.levels[place] for place in new)],
        )


@dataclass(frozen=True, eq=False)
class ClosedSets:
    """The values of all the closed sets, end to end. A *class* is a place among those, and -1 is none of them.

    Attributes:
        sets: By slot type.
    """

    sets: Mapping[str, ClosedSet]

    @cached_property
    def value(self) -> pl.Series:
        """[classes]."""
        return pl.Series("value", [value for own in self.sets.values() for value in own.values], pl.String)

    @cached_property
    def level(self) -> np.ndarray:
        """float[classes + 1]: from -1 for the lowest of its set to 1 for the highest, or NaN."""
        by_set = [
            np.full(len(own.values), np.nan)
            if own.levels is None
            else np.interp(own.levels, (min(own.levels), max(own.levels)), (-1, 1))
            for own in self.sets.values()
        ]
        return np.concatenate([*by_set, [np.nan]])

    def of_slots(self, table: ClaimTable) -> np.ndarray:
        """int[slots]: each one's closed set, or -1."""
        return np.where(table.slots["is_list"].to_numpy(), -1, positions(list(self.sets), table.slots["type"]))

    def of_candidates(self, table: ClaimTable) -> np.ndarray:
        """int[candidates]."""
        return self._find(self.of_slots(table)[table.slot], table.reading)

    def unclaimed(self, table: ClaimTable) -> tuple[np.ndarray, np.ndarray]:
        """The slot and the class, in that order, of each value of a slot's closed set that is no candidate there."""
        own_set = self.of_slots(table)
        closed = np.flatnonzero(own_set >= 0)
        place, offered = ranges(self._first[own_set[closed]], self._first[own_set[closed] + 1])
        slot, stride = closed[place], len(self.value) + 1
        is_claimed = np.isin(slot * stride + offered, table.slot * stride + self.of_candidates(table))
        return slot[~is_claimed], offered[~is_claimed]

    def respelt(self, gold: Gold, table: ClaimTable) -> Gold:
        """The gold, with a row for each true value of the table's slots as its closed set spells it."""
        if not self.sets:
            return gold
        slots = table.slots.select(*SLOT, own_set=self.of_slots(table))
        truths = gold.rows.join(slots, on=SLOT, maintain_order="left")
        true_class = self._find(truths["own_set"].to_numpy(), truths["value"])
        added = truths.filter(true_class >= 0).with_columns(self.value.gather(true_class[true_class >= 0]))
        return replace(gold, rows=pl.concat([gold.rows, added.drop("own_set")]).unique(maintain_order=True))

    def _find(self, own_set: np.ndarray, spelling: pl.Series) -> np.ndarray:
        spellings, classes = self._lookup
        return classes[own_set, positions(spellings, spelling.str.to_lowercase())]

    @cached_property
    def _first(self) -> np.ndarray:
        """int[sets + 1], the first class of each."""
        return np.cumsum([0, *(len(own.values) for own in self.sets.values())])

    @cached_property
    def _lookup(self) -> tuple[list[str], np.ndarray]:
        """All the spellings, and int[sets + 1, those + 1]: the class of each in each set."""
        spellings = sorted({text for own in self.sets.values() for text in own.spellings})
        column = {text: place for place, text in enumerate(spellings)}
        classes = np.full((len(self.sets) + 1, len(spellings) + 1), -1)
        for row, own in enumerate(self.sets.values()):
            for text, place in own.spellings.items():
                classes[row, column[text]] = self._first[row] + place
        return spellings, classes


NO_CLOSED_SETS = ClosedSets({})
