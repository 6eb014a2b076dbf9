"""Lay the sources' versions of each record over each other, one level at a time.

Each record, field and aligned item is then one *place*, with an *entry* for each value that a version has there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, take
from sfvjax._util.segments import ranks, sums
from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.shapes.records.alignment import Elements, align_by_similarity, align_in_order, copy_numbers, key_numbers
from sfvjax.shapes.records.lists import SEQUENCE, SET, TUPLE, ListKind, list_kinds
from sfvjax.shapes.records.nodes import JsonType, Nodes, distinct_pairs, examples
from sfvjax.shapes.records.paths import FieldPath

Columns = TypeVar("Columns", "Places", "Entries")

NO_LIST = ""  # As the kind of a place's list.
_DECIMALS = 9  # Sums that agree this far tie.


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
    """What a layout depends on besides the versions.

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

    @classmethod
    def of(cls, roots: Sequence[Root], settings: OverlaySettings) -> "Overlay":
        overlay = _Layers(roots, settings).overlay()
        _check_names(overlay)
        return overlay

    def with_guests(self, guests: Mapping[int, Any], others: Sequence[Root] = ()) -> "Overlay":
        """Some places again, each with a guest's content as a further version. The items keep their names."""
        roots = []
        for place, content in guests.items():
            own = self.entries_of(place)
            own = own[self.entries.is_own[own]]
            pairs = zip(self.entries.version[own].tolist(), self.nodes.content[self.entries.node[own]], strict=True)
            hosts = [self.versions[version]._replace(content=each) for version, each in pairs]
            roots.append(Root(self.entity[place], self.path_of(place), [*hosts, Version(content)]))
        return Overlay.of([*roots, *others], replace(self.settings, is_fitted=True))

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


class _Layers:
    """Makes an overlay. Its methods work on one level, whose entries have their places counted from the first there."""

    def __init__(self, roots: Sequence[Root], settings: OverlaySettings) -> None:
        self._roots, self._settings, self._lists = roots, settings, dict(settings.lists)
        self._versions = [version for root in roots for version in root.versions]
        self._is_guest = np.array([version.source is None for version in self._versions], bool)
        self._weight = np.array([version.weight for version in self._versions])
        self._nodes = Nodes.of([version.content for version in self._versions], settings.no_answer)
        self._paths: list[FieldPath] = []
        self._path_numbers: dict[FieldPath, int] = {}

    def overlay(self) -> Overlay:
        root, version = np.arange(len(self._roots)), np.arange(len(self._versions))
        none = np.full(len(root), -1)
        places = Places(none, root, self._numbers([each.path for each in self._roots]), root, none)
        place = np.repeat(root, [len(each.versions) for each in self._roots])
        entries = Entries(version, place, version, np.zeros(len(version)), np.ones(len(version), bool))
        levels: list[tuple[Places, np.ndarray, Entries]] = []
        start = 0
        while len(places.parent) or not levels:
            kind, entries, inner_places, inner_entries = self._level(places, entries, start)
            levels.append((places, kind, entries._replace(place=entries.place + start)))
            start += len(kind)
            places, entries = inner_places, inner_entries
        all_places, kinds, all_entries = zip(*levels, strict=True)
        settings = replace(self._settings, lists=self._lists)
        parts = self._nodes, self._paths, _joined(all_places), np.concatenate(kinds), _joined(all_entries)
        return Overlay(self._roots, self._versions, settings, *parts)

    def _level(self, places: Places, entries: Entries, start: int) -> tuple[np.ndarray, Entries, Places, Entries]:
        """The kinds and all the entries of this level's places, and the places and the entries of the next."""
        is_filled = ~self._nodes.is_empty(entries.node)
        has_host = sums(is_filled & ~self._is_guest[entries.version], entries.place, len(places.path)) > 0
        is_list = self._are_lists(places, entries, is_filled & self._has_say(entries.version, entries.place, has_host))
        entries = self._with_lists_opened(entries, ~is_list)
        elements = self._elements(_only(entries, is_list[entries.place]))
        kind, has_members = self._kinds(places, is_list, elements, has_host)

        text = self._nodes.text[elements.node]
        is_member = has_members[elements.place] & (text > 0)
        is_member &= copy_numbers(distinct_pairs(elements.listing, text)[0]) == 0
        members = _as_entries(elements.only(is_member))._replace(is_own=np.zeros(is_member.sum(), bool))
        is_position = kind[elements.place] == TUPLE
        parts = [
            self._fields(_only(entries, ~is_list[entries.place])),
            self._positions(elements.only(is_position)),
            self._items(places, kind, elements.only(~is_member & ~is_position)),
        ]
        return kind, _joined([entries, members]), *self._next_level(places, parts, start)

    def _has_say(self, version: np.ndarray, place: np.ndarray, has_host: np.ndarray) -> np.ndarray:
        """A guest has a say only where the sources have nothing."""
        return ~self._is_guest[version] | ~has_host[place]

    def _are_lists(self, places: Places, entries: Entries, has_say: np.ndarray) -> np.ndarray:
        """bool[places]: as the schema says, or else as half of the versions have it that do not leave it empty."""
        weight, count = self._weight[entries.version] * has_say, len(places.path)
        lists = sums(weight * (self._nodes.type[entries.node] == JsonType.LIST), entries.place, count)
        is_usual = (lists > 0) & ((2 * lists - sums(weight, entries.place, count)).round(_DECIMALS) >= 0)
        declared = np.array([path.takes_lists for path in self._paths], float)[places.path]
        return np.where(np.isnan(declared), is_usual, declared == 1)

    def _with_lists_opened(self, entries: Entries, is_plain: np.ndarray) -> Entries:
        """Where a place is no list, the elements of a list there are rival values of it."""
        found = [entries]
        while (is_stray := is_plain[entries.place] & (self._nodes.type[entries.node] == JsonType.LIST)).any():
            holder, node = self._nodes.within(entries.node[is_stray])
            entries = _only(_only(entries, is_stray), holder)._replace(node=node, is_own=np.zeros(len(node), bool))
            found.append(entries)
        return _joined(found)

    def _elements(self, entries: Entries) -> Elements:
        """Those of the lists. A value that stands in the place of a list is its one element."""
        entries = _only(entries, np.lexsort((entries.version, entries.place)))
        is_list = self._nodes.type[entries.node] == JsonType.LIST
        lists, others = np.flatnonzero(is_list), np.flatnonzero(~is_list & ~self._nodes.is_empty(entries.node))
        holder, node = self._nodes.within(entries.node[lists])
        holder, node = np.append(lists[holder], others), np.append(node, entries.node[others])
        order = np.argsort(holder, kind="stable")
        place, version = entries.place[holder[order]], entries.version[holder[order]]
        listing = distinct_pairs(place, version)[0]
        length = np.bincount(listing)[listing]
        return Elements(node[order], place, version, copy_numbers(listing), length, self._is_guest[version])

    def _kinds(
        self, places: Places, is_list: np.ndarray, elements: Elements, has_host: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the [places], the kind of each list, and whether it is a set that has a list-valued slot.

        The lists of a path are judged together if most of its values are lists of plain values, and otherwise each
        alone. A list of objects or of lists is a set of items.
        """
        count = len(places.path)
        kind = np.full(count, NO_LIST, object)
        if not is_list.any():
            return kind, is_list
        elements = elements.only(self._has_say(elements.version, elements.place, has_host))
        is_container = self._nodes.type[elements.node] <= JsonType.LIST
        is_plain = is_list & (sums(is_container, elements.place, count) <= sums(~is_container, elements.place, count))
        elements = elements.only(is_plain[elements.place])
        if not self._settings.is_fitted:
            lead = sums(np.where(is_plain, has_host, -1.0 * has_host), places.path)
            judged = self._judged(places, elements, group=places.path[elements.place])
            for number in np.unique(places.path[is_plain & (lead[places.path] >= 0)]).tolist():
                path = self._paths[number]
                self._lists.setdefault(path.address, _declared_kind(path) or judged.get(number, SET))

        known = [self._lists.get(path.address) or _declared_kind(path) or NO_LIST for path in self._paths]
        kind[is_list] = np.array(known, object)[places.path[is_list]]
        alone = elements.only(kind[elements.place] == NO_LIST)
        kind[is_list & (kind == NO_LIST)] = SET
        for place, own in self._judged(places, alone, group=alone.place).items():
            kind[place] = own
        has_slot = np.array([self._lists.get(path.address) == SET for path in self._paths])
        return kind, is_list & has_slot[places.path]

    def _judged(self, places: Places, elements: Elements, group: np.ndarray) -> dict[int, ListKind]:
        if not len(group):
            return {}
        is_row = np.array([path.parent is not None and path.step is None for path in self._paths])
        columns = {
            "group": group,
            "place": elements.place,
            "version": elements.version,
            "position": elements.position,
            "text": self._nodes.text[elements.node],
            "is_text": self._nodes.type[elements.node] == JsonType.TEXT,
            "is_row": is_row[places.path[elements.place]],
        }
        return list_kinds(pl.DataFrame(columns))

    def _fields(self, entries: Entries) -> "_Inner":
        """Keys that differ only in their spaces or their Unicode form are one field, unless one object has both."""
        nodes = self._nodes
        entries = _only(entries, nodes.type[entries.node] == JsonType.OBJECT)
        holder, node = nodes.within(entries.node)
        name = self._names_of_keys[nodes.key[node]]
        if len(set(nodes.names)) < len(nodes.names):
            in_object = distinct_pairs(holder, name)[0]
            is_told_apart = (np.bincount(in_object)[in_object] > 1) & ~self._is_normal_key[nodes.key[node]]
            name = np.where(is_told_apart, len(nodes.keys) + nodes.key[node], name)
        field, (parent, name) = distinct_pairs(entries.place[holder], name)
        position = (nodes.position[node] + 1 / 2) / (nodes.end - nodes.first)[entries.node[holder]]
        inner = Entries(node, field, entries.version[holder], position, np.ones(len(node), bool))
        return _Inner(inner, parent, name, [*nodes.names, *(f'"{key}"' for key in nodes.keys)])

    @cached_property
    def _names_of_keys(self) -> np.ndarray:
        """int[keys]: the first key that has its name."""
        name = ranks(pl.Series(self._nodes.names, dtype=pl.String))
        return examples(name)[name]

    @cached_property
    def _is_normal_key(self) -> np.ndarray:
        return np.equal(self._nodes.keys, self._nodes.names)

    def _positions(self, elements: Elements) -> "_Inner":
        place, (parent, position) = distinct_pairs(elements.place, elements.position)
        return _Inner(_as_entries(elements)._replace(place=place), parent, position, range(position.max(initial=0) + 1))

    def _items(self, places: Places, kind: np.ndarray, elements: Elements) -> "_Inner":
        """A list's items are numbered by their mean positions, and those that only a guest has come last."""
        cluster = np.zeros(len(elements.node), np.intp)
        if (in_order := kind[elements.place] == SEQUENCE).any():
            cluster[in_order] = align_in_order(self._nodes, elements.only(in_order))
        if not in_order.all():
            others = elements.only(~in_order)
            cluster[~in_order] = len(cluster) + align_by_similarity(self._nodes, others, self._keys(places, others))
        cluster = ranks(cluster)
        hosts = sums(~elements.is_guest, cluster)
        mean_position = sums(elements.relative_position * ~elements.is_guest, cluster) / hosts.clip(1)
        parent = elements.place[examples(cluster)]
        order = np.lexsort((mean_position.round(_DECIMALS), hosts == 0, parent))
        entries = _as_entries(elements)._replace(place=np.argsort(order)[cluster])
        return _Inner(entries, parent[order], np.zeros(len(order), np.intp), [None])

    def _keys(self, places: Places, elements: Elements) -> np.ndarray:
        key = np.full(len(elements.node), -1)
        for name, fields in self._settings.keys.items():
            is_keyed = np.array([path.name == name for path in self._paths])[places.path[elements.place]]
            if is_keyed.any():
                key[is_keyed] = key_numbers(self._nodes, elements.node[is_keyed], fields)
        return key

    def _next_level(self, places: Places, parts: Sequence["_Inner"], start: int) -> tuple[Places, Entries]:
        inner_places, inner_entries, count = [], [], 0
        for entries, parent, step, steps in parts:
            pair, (outer, own) = distinct_pairs(places.path[parent], step)
            paths = [self._paths[path].inner(steps[k]) for path, k in zip(outer.tolist(), own.tolist(), strict=True)]
            owner, number = places.owner[parent], np.full(len(parent), -1)
            if steps == [None]:
                owner, number = start + len(places.path) + count + np.arange(len(parent)), copy_numbers(parent)
            inner_places.append(Places(start + parent, places.root[parent], self._numbers(paths)[pair], owner, number))
            inner_entries.append(entries._replace(place=entries.place + count))
            count += len(parent)
        return _joined(inner_places), _joined(inner_entries)

    def _numbers(self, paths: Sequence[FieldPath]) -> np.ndarray:
        numbers = [self._path_numbers.setdefault(path, len(self._path_numbers)) for path in paths]
        self._paths = list(self._path_numbers)
        return np.array(numbers, np.intp)


class _Inner(NamedTuple):
    """Some places of the next level, each with its `parent` in this one and its place in `steps`, and their entries."""

    entries: Entries
    parent: np.ndarray
    step: np.ndarray
    steps: Sequence[str | int | None]


def _declared_kind(path: FieldPath) -> ListKind | None:
    return TUPLE if path.schema.is_tuple else SET if any(path.schema.values("uniqueItems")) else None


def _as_entries(elements: Elements) -> Entries:
    is_own = np.ones(len(elements.node), bool)
    return Entries(elements.node, elements.place, elements.version, elements.relative_position, is_own)


def _only(entries: Entries, index: np.ndarray) -> Entries:
    return Entries(*(column[index] for column in entries))


def _joined(parts: Sequence[Columns]) -> Columns:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def _grouped(group: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of the elements by their groups, and where in it each group starts."""
    order = np.argsort(group, kind="stable")
    return order, np.searchsorted(group[order], np.arange(count + 1))


def _check_names(overlay: Overlay) -> None:
    places = overlay.places
    entities = overlay.entity.filter(places.number >= 0)
    if len(taken := entities.filter(entities.is_in([root.entity for root in overlay.roots]))):
        raise InputError(f"The id {quoted(taken.min())} is also the name of an item in another record. Change it.")
    names = ranks(pl.Series([path.name for path in overlay.paths], dtype=pl.String))
    slot = distinct_pairs(places.owner, names[places.path])[0]
    if len(repeated := overlay.slot.filter(np.bincount(slot)[slot] > 1)):
        raise InputError(
            f"Two fields have the path {quoted(repeated.min())}, because a key has a dot. Rename that key."
        )
