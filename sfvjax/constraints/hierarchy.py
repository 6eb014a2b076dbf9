"""Coherence with a hierarchy of values, within one slot and across slots."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, count
from os import PathLike
from typing import ClassVar, Self

import polars as pl

from sfvjax._util.graphs import in_cycle
from sfvjax._util.wording import first_few, setting
from sfvjax.constraints.coherence import Requirement
from sfvjax.constraints.reach import facing, refuse_separate_lists, sparing_optional_items
from sfvjax.constraints.rows import by_spelling, conflicts, consequences, in_slot, sum_at_most
from sfvjax.data.spelling import normal_name
from sfvjax.data.table import Nesting
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.io.kbp.slots import LIST_SLOTS, SINGLE_SLOTS
from sfvjax.io.tables import read_hierarchy
from sfvjax.io.tables.auxiliary import StoredTable, stored
from sfvjax.io.tables.reader import TableLike
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear

# The words that mark a slot's level among places, from the most specific.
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

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "value": ["England", "London"]})
    >>> places = pl.DataFrame({"child": ["London"], "parent": ["England"]})
    >>> sfvjax.aggregate(claims, constraints=["exclusion", Hierarchy(places)]).values.select("value", "reason").rows()
    [('England', 'ancestor'), ('London', 'chosen')]
    """

    path: TableLike | StoredTable
    chains: Sequence[Sequence[str]] | None = None
    slots: Sequence[str] | None = None
    nests_values: ClassVar[bool] = True
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.path is None:
            raise SettingError("The hierarchy constraint needs a table of child,parent, and has none.")
        if self.chains is not None and not (isinstance(self.chains, Iterable) and all(map(_is_names, self.chains))):
            raise SettingError("A hierarchy's chains are lists of slots, as in [[city,state,country]].")
        if self.slots is not None and not _is_names(self.slots):
            raise SettingError(f"{setting('constraints.hierarchy.slots')} must be a list of names, not {self.slots!r}.")

    @property
    def table(self) -> TableLike | StoredTable:
        return self.path

    def with_tables(self, encoding: str | None) -> Self:
        """The same constraint, holding the hierarchy itself."""
        table = stored(self.path, _read_acyclic, encoding)
        return self if table is self.path else replace(self, path=table)

    def __call__(self, candidates: pl.DataFrame) -> list[Requirement]:
        # A row for each node that a candidate may stand for.
        nodes = by_spelling(candidates).join(self._tree, on="name")
        nodes = nodes.select("id", "slot", "slot_id", "node").unique()
        if nodes.is_empty():
            message = "No claimed value is named in the hierarchy."
            warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject="hierarchy"), stacklevel=2)
        nested = self._nested(candidates, nodes)
        outermost = candidates.filter(~pl.col("is_list")).join(nested, on="id", how="anti")
        rivals = outermost.select("id", "slot_id").join(nodes, on="id", how="semi")
        return [
            Nesting(nested["id"].to_numpy(), nested["parent"].to_numpy()),
            *_within_slots(candidates, nested, outermost, rivals),
            *self._across_slots(candidates, nodes, nested, outermost, rivals),
        ]

    @cached_property
    def _tree(self) -> pl.DataFrame:
        return _as_tree(stored(self.path, _read_acyclic).rows)

    def _nested(self, candidates: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
        """`id` and `parent` of each candidate that lies directly within another of its own slot.

        Of the nodes that a name may stand for, those with a claimed ancestor are taken to be meant.
        """
        slots = self.slots or [slot for slot in candidates["slot"].unique() if _may_nest(slot)]
        nodes = nodes.filter(pl.col("slot").is_in(list(map(normal_name, slots))))
        links = _nearest_ancestors(self._tree, nodes.with_columns(target="slot_id"), nodes).drop_nulls("parent")
        # Ambiguous names can each lie within the other. Then only the nearer reading stands.
        links = links.with_columns(rank=pl.struct(-pl.col("steps").min().over("id"), "id").rank("dense"))
        links = links.join(links.select(parent="id", parent_rank="rank").unique(), on="parent", how="left")
        looped = pl.Series(in_cycle(links["id"].to_numpy(), links["parent"].to_numpy()))
        return links.filter(~looped | (pl.col("rank") > pl.col("parent_rank"))).select("id", "parent")

    def _across_slots(
        self,
        candidates: pl.DataFrame,
        nodes: pl.DataFrame,
        nested: pl.DataFrame,
        outermost: pl.DataFrame,
        rivals: pl.DataFrame,
    ) -> Iterator[Linear]:
        """A value in one slot of a chain implies its ancestor in each more general slot that it meets."""
        outermost_exclusive = candidates.with_columns(exclusive=pl.col("id").is_in(outermost["id"].implode()))
        none_exclusive = candidates.with_columns(exclusive=False)
        singles = candidates.filter(~pl.col("is_list")).select(other="id")
        for chain in self.chains or ():
            refuse_separate_lists(candidates, chain)
        for chain in _place_chains(candidates) if self.chains is None else self.chains:
            for specific, general in combinations([in_slot(candidates, slot) for slot in chain], 2):
                targets = general.select("entity", target="slot_id").unique()
                starts = facing(specific, general).select("id", "entity").join(targets, on="entity")
                starts = starts.join(nodes, on="id")
                links = _nearest_ancestors(self._tree, starts, nodes.join(general, on="id", how="semi"))
                yield consequences(outermost_exclusive, sparing_optional_items(candidates, links.drop("steps")), rivals)
                # A value within the parent that does not itself contain the child contradicts it.
                siblings = links.join(nested.rename({"id": "other"}), on="parent")
                siblings = siblings.join(links, left_on=["id", "other"], right_on=["id", "parent"], how="anti")
                yield conflicts(none_exclusive, siblings.join(singles, on="other").select("id", "other"))


def _within_slots(
    candidates: pl.DataFrame, nested: pl.DataFrame, outermost: pl.DataFrame, rivals: pl.DataFrame
) -> Iterator[Linear]:
    """In a single-valued slot, the outermost values sum to at most 1, and a value's children to at most that value."""
    links = nested.join(candidates.select("id", target="slot_id"), on="id")
    in_nested_slots = outermost.join(links, left_on="slot_id", right_on="target", how="semi")
    yield sum_at_most(candidates, in_nested_slots["id"], in_nested_slots["slot_id"])
    yield consequences(candidates.with_columns(exclusive=~pl.col("is_list")), links, rivals)


def _as_tree(rows: pl.DataFrame) -> pl.DataFrame:
    """`node`, its `name` in lower case, and the node `above` it, or null. A node may have several rows."""
    # In a table of names, "New York, New York" tells nothing that a value's name could show.
    own_parent = (pl.col("id") == pl.col("parent")) & (pl.col("id") == pl.col("name"))
    ids = pl.Enum(rows["id"].unique().sort())
    return rows.select(
        node=pl.col("id").cast(ids).to_physical().cast(pl.Int64),
        name=pl.col("name").str.to_lowercase(),
        above=pl.when(~own_parent).then("parent").cast(ids).to_physical().cast(pl.Int64),
    )


def _read_acyclic(source: TableLike, encoding: str | None) -> pl.DataFrame:
    rows = read_hierarchy(source, encoding)
    edges = _as_tree(rows).with_columns(rows["id"]).drop_nulls("above")
    looped = in_cycle(edges["node"].to_numpy(), edges["above"].to_numpy())
    if looped.any():
        members = edges["id"].filter(looped).unique().sort().to_list()
        name = source if isinstance(source, str | PathLike) else "The hierarchy"
        raise InputError(
            f"{name}: these nodes are their own ancestors: {first_few(members)}. Break the cycle. If one name "
            "stands for several nodes, give each an id, in a table of id,name,parent."
        )
    return rows


def _nearest_ancestors(tree: pl.DataFrame, starts: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
    """For each path up from a candidate, the first other candidate that it meets in a target slot.

    The search is breadth first, for all the candidates at once.

    Args:
        starts: `id`, `target` slot, and a `node` that the candidate may stand for.
        claimed: `id`, `slot_id` and `node` of the candidates that can be met.

    Returns:
        `id`, `target`, `parent` (null for a path that meets none) and the `steps` to it.
    """
    ancestors = claimed.select("node", target="slot_id", parent="id")
    frontier = starts.select("id", "target", "node")
    found = []
    for steps in count():
        met = frontier.join(ancestors, on=["target", "node"]).filter(pl.col("id") != pl.col("parent"))
        rising = frontier.join(met, on=["id", "target", "node"], how="anti").join(tree.drop("name"), on="node")
        at_root = rising.filter(pl.col("above").is_null()).rename({"above": "parent"})
        found += [ends.select("id", "target", "parent", steps=steps) for ends in (met, at_root)]
        frontier = rising.drop_nulls("above").select("id", "target", node="above").unique()
        if frontier.is_empty():
            break
    return pl.concat(found).group_by("id", "target", "parent").min()


def _is_names(names: object) -> bool:
    return isinstance(names, Iterable) and not isinstance(names, str) and all(isinstance(name, str) for name in names)


def _may_nest(slot: str) -> bool:
    """Any slot may, apart from those that KBP defines and that do not hold places."""
    return slot not in SINGLE_SLOTS | LIST_SLOTS or _place_level(slot) is not None


def _place_level(slot: str) -> tuple[str, int] | None:
    """A place slot's name without its word for the level, and that level."""
    for level, words in enumerate(_LEVELS):
        stem, replaced = re.subn(rf"(?<![a-z])({words})(?![a-z])", "*", slot.lower())
        if replaced:
            return stem, level
    return None


def _place_chains(candidates: pl.DataFrame) -> list[list[str]]:
    """The slots whose names differ only in their level, each set from the most specific."""
    levels = [(level, slot) for slot in candidates["slot"].unique() if (level := _place_level(slot))]
    chains: dict[str, list[str]] = {}
    for (stem, _), slot in sorted(levels):
        chains.setdefault(stem, []).append(slot)
    return list(chains.values())
