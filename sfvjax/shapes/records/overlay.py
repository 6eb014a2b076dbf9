"""The sources' versions of each record, laid over each other.

Each record, field and aligned item is one *place*, with an *entry* for each value that a version has there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, take
from sfvjax.shapes.records.lists import SET, ListKind
from sfvjax.shapes.records.nodes import Nodes
from sfvjax.shapes.records.paths import FieldPath

NO_LIST = ""  # As the kind of a place's list.


class Version(NamedTuple):
    """What one source, or one of its samples, gives for a record. A guest, such as gold, has no source."""

    content: Any
    source: str | None = None
    sample: int = 0
    weight: float = 1.0


class Root(NamedTuple):
    """A record, or any place in one, with its versions."""

    entity: str
    path: FieldPath
    versions: Sequence[Version]


@dataclass(frozen=True)
class OverlaySettings:
    """What an overlay depends on besides the versions.

    Attributes:
        keys: For the name of a list, the fields that identify its items.
        lists: The kinds of the lists at some addresses.
        is_fitted: Whether no further kinds are to be judged from the batch. Each other list is then judged alone.
        no_answer: The texts that mean an empty field.
    """

    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    lists: Mapping[str, ListKind] = field(default_factory=dict)
    is_fitted: bool = False
    no_answer: frozenset[str] = frozenset()


class Places(NamedTuple):
    """The roots come first, and each place after its `parent`. The arrays are int[places].

    Attributes:
        path: A place in `Overlay.paths`.
        owner: The place of the record or the item that is its entity, which may be itself.
        number: An item's among those of its list, or -1.
    """

    parent: np.ndarray
    root: np.ndarray
    path: np.ndarray
    owner: np.ndarray
    number: np.ndarray


class Entries(NamedTuple):
    """The arrays are [entries]. A value of a set is a *member*, and an entry of the set's own place.

    Attributes:
        position: From 0 to 1, in the list or the object that holds it.
        is_own: Whether the version has the node right there, and not in a list there.
    """

    node: np.ndarray
    place: np.ndarray
    version: np.ndarray
    position: np.ndarray
    is_own: np.ndarray


@dataclass(frozen=True, eq=False)
class Overlay:
    """The places and the entries of some roots.

    Attributes:
        versions: Those of all the roots, in their order.
        settings: With the kinds of list that these roots have shown.
        kind: str[places], a `ListKind` or `NO_LIST`.
    """

    roots: Sequence[Root]
    versions: Sequence[Version]
    settings: OverlaySettings
    nodes: Nodes
    paths: Sequence[FieldPath]
    places: Places
    kind: np.ndarray
    entries: Entries

    @cached_property
    def entity(self) -> pl.Series:
        """[places]: the id of the record, or within an item, a name such as "17/items[0]"."""
        places, items = self.places, np.flatnonzero(self.places.number >= 0)
        names = np.empty(len(places.parent), object)
        names[: len(self.roots)] = [root.entity for root in self.roots]
        columns = items, places.owner[places.parent[items]], places.path[items], places.number[items]
        for item, owner, path, number in zip(*(column.tolist() for column in columns), strict=True):
            names[item] = f"{names[owner]}/{self.paths[path].name}[{number}]"
        return pl.Series("entity", names[places.owner].tolist(), pl.String)

    @cached_property
    def slot(self) -> pl.Series:
        """[places]."""
        return take(pl.Series("slot", [path.name for path in self.paths], pl.String), self.places.path)

    @cached_property
    def slots(self) -> pl.DataFrame:
        """The `entity` and the `slot` of each place. No two have both the same."""
        return frame_of(entity=self.entity, slot=self.slot)

    @cached_property
    def weight(self) -> np.ndarray:
        """float[versions]."""
        return np.array([version.weight for version in self.versions])

    @cached_property
    def is_member(self) -> np.ndarray:
        """bool[entries]."""
        return ~self.entries.is_own & (self.kind[self.entries.place] == SET)

    def path_of(self, place: int) -> FieldPath:
        return self.paths[self.places.path[place]]

    def entries_of(self, place: int) -> np.ndarray:
        order, bounds = self._entries_by_place
        return order[bounds[place] : bounds[place + 1]]

    def children_of(self, place: int) -> list[int]:
        order, bounds = self._places_by_parent
        return order[bounds[place] : bounds[place + 1]].tolist()

    def subtree(self, place: int) -> list[int]:
        """A place, and then all that it holds."""
        places = [place]
        for each in places:
            places += self.children_of(each)
        return places

    @cached_property
    def _entries_by_place(self) -> tuple[np.ndarray, np.ndarray]:
        return _grouped(self.entries.place, len(self.kind))

    @cached_property
    def _places_by_parent(self) -> tuple[np.ndarray, np.ndarray]:
        return _grouped(self.places.parent, len(self.kind))


def _grouped(group: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of the elements by their groups, and where in it each group starts."""
    order = np.argsort(group, kind="stable")
    return order, np.searchsorted(group[order], np.arange(count + 1))
