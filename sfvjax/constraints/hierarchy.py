"""Coherence with a hierarchy of values, within one slot and across slots."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import polars as pl

from sfvjax.constraints import ancestry
from sfvjax.constraints.rows import conflicts, consequences, spelled, sum_at_most
from sfvjax.constraints.select import in_slot
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.io.kbp.inventory import LIST_SLOTS, SINGLE_SLOTS
from sfvjax.io.tables import TableLike
from sfvjax.solver.linear import Linear

_LEVELS = ("city|cities", "state|states|province|stateorprovince|statesorprovinces", "country|countries")


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A value implies its ancestors.

    Attributes:
        path: A table of `child,parent` or of `id,name,parent`.
        chains: Lists of slots, each from the most specific to the most general. By default, slots are chained
            whose names differ only in the word city, state or country.
        slots: The slots whose values may lie within each other. By default all do, apart from KBP's slots that
            do not hold places.
    """

    path: TableLike
    chains: Sequence[Sequence[str]] | None = None
    slots: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.path is None:
            raise SettingError("The hierarchy constraint needs a table. Add data.hierarchy=FILE.")
        if any(isinstance(chain, str) for chain in self.chains or ()):
            raise SettingError("A hierarchy's chains are lists of slots, as in [[city,state,country]].")

    def nest(self, candidates: pl.DataFrame) -> pl.DataFrame:
        """`id` and `parent` of each candidate that lies directly within another of its own slot.

        Of the nodes that a name may stand for, those with a claimed ancestor are taken to be meant.
        """
        nodes = self._nodes(candidates)
        if nodes.is_empty():
            warnings.warn("No claimed value is named in the hierarchy.", SfvjaxWarning, stacklevel=2)
        names = candidates["slot"].unique()
        slots = self.slots or [s for s in names if s not in SINGLE_SLOTS | LIST_SLOTS or _level(s) is not None]
        nodes = nodes.filter(pl.col("slot").is_in(list(slots)))
        links = ancestry.nearest(self._tree, nodes.with_columns(target="slot_id"), nodes).drop_nulls("parent")
        # Ambiguous names can each lie within the other. Then only the nearer reading stands.
        links = links.with_columns(rank=pl.struct(-pl.col("steps").min().over("id"), "id").rank("dense"))
        links = links.join(links.select(parent="id", above="rank").unique(), on="parent", how="left")
        looped = ancestry.in_cycle(links["id"].to_numpy(), links["parent"].to_numpy())
        return links.filter(~pl.Series(looped) | (pl.col("rank") > pl.col("above"))).select("id", "parent")

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        nodes, inner = self._nodes(candidates), self.nest(candidates)
        outer = candidates.filter(~pl.col("is_list")).join(inner, on="id", how="anti")
        nested = outer.join(inner.join(candidates, on="id"), on="slot_id", how="semi")
        # Within a single-valued slot, the values directly under one parent exclude each other.
        singles = candidates.with_columns(exclusive=~pl.col("is_list"))
        own = inner.join(candidates.select("id", target="slot_id"), on="id")
        rivals = outer.select("id", "slot_id").join(nodes, on="id", how="semi")
        rows = [sum_at_most(candidates, nested["id"], nested["slot_id"]), consequences(singles, own, rivals)]
        outermost = candidates.with_columns(exclusive=pl.col("id").is_in(outer["id"].implode()))
        inner_singles = candidates.filter(~pl.col("is_list")).select(other="id")
        for chain in _chains(candidates) if self.chains is None else self.chains:
            for low, high in combinations([in_slot(candidates, slot) for slot in chain], 2):
                targets = high.select("entity", target="slot_id").unique()
                starts = nodes.join(low, on="id", how="semi").join(targets, on="entity")
                links = ancestry.nearest(self._tree, starts, nodes.join(high, on="id", how="semi"))
                rows.append(consequences(outermost, links.drop("steps"), rivals))
                # A value within the parent that does not itself contain the child contradicts it.
                beside = links.join(inner.rename({"id": "other"}), on="parent")
                beside = beside.join(links, left_on=["id", "other"], right_on=["id", "parent"], how="anti")
                rows.append(conflicts(candidates, beside.join(inner_singles, on="other").select("id", "other")))
        return rows

    @cached_property
    def _tree(self) -> pl.DataFrame:
        return ancestry.load(self.path)

    def _nodes(self, candidates: pl.DataFrame) -> pl.DataFrame:
        """A row for each node that a candidate may stand for."""
        named = spelled(candidates).join(self._tree, on="name")
        return named.select("id", "entity", "slot", "slot_id", "node").unique()


def _level(slot: str) -> tuple[str, int] | None:
    """A place slot's name without its word for the level, and that level."""
    for level, words in enumerate(_LEVELS):
        rest, count = re.subn(rf"(?<![a-z])({words})(?![a-z])", "*", slot.lower())
        if count:
            return rest, level
    return None


def _chains(candidates: pl.DataFrame) -> list[list[str]]:
    chains: dict[str, list[str]] = {}
    for (rest, _), slot in sorted((level, s) for s in candidates["slot"].unique() if (level := _level(s))):
        chains.setdefault(rest, []).append(slot)
    return list(chains.values())
