"""Which entities are items of others, and which of those some source did not find."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.columns import filled, positions, take, with_columns
from sfvjax._util.graphs import in_cycle
from sfvjax._util.segments import maxima, sums
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError

NO_HOLDER = -1


@dataclass(frozen=True, eq=False)
class Forest:
    """Records and their items, each of which is a *place*. `holder` is int[places], the place that has its list."""

    holder: np.ndarray

    @cached_property
    def lineage(self) -> tuple[np.ndarray, np.ndarray]:
        """Two int[pairs]: each place with itself, and then with each place that it lies in, from the nearest."""
        inner, outer = [np.arange(len(self.holder))], [np.arange(len(self.holder))]
        while (is_held := self.holder[outer[-1]] != NO_HOLDER).any():
            inner.append(inner[-1][is_held])
            outer.append(self.holder[outer[-1][is_held]])
        return np.concatenate(inner), np.concatenate(outer)

    @cached_property
    def depth(self) -> np.ndarray:
        """int[places], which is 0 for a record."""
        return np.bincount(self.lineage[0]) - 1

    @cached_property
    def record(self) -> np.ndarray:
        """int[places]."""
        return self.nearest(self.holder == NO_HOLDER)

    def nearest(self, marked: np.ndarray) -> np.ndarray:
        """int[places]: the nearest marked place that each is or lies in, or `NO_HOLDER`."""
        inner, outer = self.lineage
        pairs = np.flatnonzero(marked[outer])
        places, first = np.unique(inner[pairs], return_index=True)
        nearest = np.full(len(marked), NO_HOLDER)
        nearest[places] = outer[pairs[first]]
        return nearest

    def with_items(self, marked: np.ndarray) -> np.ndarray:
        """bool[places]: the marked ones, and all that lie in them."""
        inner, outer = self.lineage
        return sums(marked[outer], inner) > 0

    def with_holders(self, marked: np.ndarray) -> np.ndarray:
        """bool[places]: the marked ones, and all that they lie in."""
        return self.greatest_within(marked) > 0

    def items_of(self, marked: np.ndarray) -> np.ndarray:
        """bool[places]: those that lie in a marked one."""
        return self.with_items(marked)[self.holder] & (self.holder != NO_HOLDER)

    def innermost(self, marked: np.ndarray) -> np.ndarray:
        """bool[places]: the marked ones in which no other lies."""
        inner, outer = self.lineage
        return marked & (sums(marked[inner], outer) == 1)

    def greatest_within(self, values: np.ndarray) -> np.ndarray:
        """float[places]: the greatest of each one's own value and those of the places in it."""
        inner, outer = self.lineage
        return maxima(values[inner], outer)


@dataclass(frozen=True, eq=False)
class Items:
    """The entities of a table as a forest.

    Attributes:
        names: The entity of each place, sorted.
        slot_place: int[slots].
    """

    table: ClaimTable
    names: pl.Series
    forest: Forest
    slot_place: np.ndarray

    @classmethod
    def of(cls, table: ClaimTable) -> "Items":
        owners = table.structure.owners
        items, holders = (pl.Series(list(names), dtype=pl.String) for names in (owners.keys(), owners.values()))
        names = pl.concat([table.slots["entity"], items, holders]).unique().sort()
        item, holder, slot_place = (positions(names.to_list(), own) for own in (items, holders, table.slots["entity"]))
        if in_cycle(item, holder).any():
            raise InputError("The claims' `owners` make an item lie in itself. Let each lead to a record.")
        holder_of_place = np.full(len(names), NO_HOLDER)
        holder_of_place[item] = holder
        return cls(table, names, Forest(holder_of_place), slot_place)

    @cached_property
    def is_optional(self) -> np.ndarray:
        """bool[places]: whether a source has its holder, and looked for it in vain."""
        holder = self.forest.holder
        looked = self._sources_within(np.ones(len(self.table.source), bool))
        place, source = (looked > self._finders).nonzero()
        is_missed = (holder[place] != NO_HOLDER) & self._has(holder[place], source)
        return sums(is_missed, place, len(holder)) > 0

    @cached_property
    def dissenters(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the sources that have the entity: int[slots] that leave each empty, and int[candidates] that lack each."""
        table = self.table
        has_say = self._has(self.slot_place[table.reply_slot], table.reply_source)
        is_silent = sums(table.confidence, table.reply) == 0
        backers = sums(table.confidence > 0, table.candidate)
        return sums(has_say & is_silent, table.reply_slot), sums(has_say, table.reply_slot)[table.slot] - backers

    def _has(self, place: np.ndarray, source: np.ndarray) -> np.ndarray:
        """Whether each source has its place. One that speaks of a record at all has it."""
        finder_place, finder = self._finders.nonzero()
        count = len(self.table.sources)
        is_found = np.isin(place.astype(np.int64) * count + source, finder_place.astype(np.int64) * count + finder)
        return is_found | (self.forest.holder[place] == NO_HOLDER)

    @cached_property
    def _finders(self) -> sp.csr_array:
        return self._sources_within(self.table.confidence > 0)

    def _sources_within(self, claims: np.ndarray) -> sp.csr_array:
        """bool[places, sources]: whether the source has one of these claims in the place, or in its items."""
        table, count = self.table, len(self.names)
        inner, outer = self.forest.lineage
        entries = self.slot_place[table.claim_slot[claims]], table.source[claims]
        own = sp.csr_array((np.ones(claims.sum()), entries), (count, len(table.sources)))
        return sp.csr_array((np.ones(len(inner)), (outer, inner)), (count, count)) @ own > 0


def with_item_columns(candidates: pl.DataFrame, table: ClaimTable) -> pl.DataFrame:
    """The candidates with `holders` and `optional_items`, as `Constraint` describes them."""
    if not table.structure.owners:
        holders = filled([], len(candidates), pl.List(pl.String))
        return with_columns(candidates, holders=holders, optional_items=np.zeros(len(candidates), np.int8))
    items = Items.of(table)
    inner, outer = items.forest.lineage
    pairs = pl.DataFrame({"inner": inner, "name": take(items.names, outer), "is_optional": items.is_optional[outer]})
    places = pairs.group_by("inner").agg(
        holders=pl.col("name").slice(1).reverse(), optional_items=pl.col("is_optional").sum().cast(pl.Int8)
    )
    return candidates.hstack(take(places.sort("inner").drop("inner"), items.slot_place[table.slot]))
