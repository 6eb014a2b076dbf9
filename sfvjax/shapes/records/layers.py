"""Make an overlay, one level of the records at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from sfvjax._util.segments import copy_numbers, distinct_pairs, examples, pair_ranks, ranks, sums
from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.shapes.records.alignment import Elements, align_by_similarity, align_in_order, key_numbers
from sfvjax.shapes.records.lists import SEQUENCE, SET, TUPLE, ListKind, list_kinds
from sfvjax.shapes.records.nodes import JsonType, Nodes
from sfvjax.shapes.records.overlay import NO_LIST, Entries, Overlay, OverlaySettings, Places, Root, Version
from sfvjax.shapes.records.paths import FieldPath

Columns = TypeVar("Columns", Places, Entries)

_DECIMALS = 9  # Sums that agree this far tie.


def lay_over(roots: Sequence[Root], settings: OverlaySettings) -> Overlay:
    overlay = _Layers(roots, settings).overlay()
    _check_names(overlay)
    return overlay


def with_guests(overlay: Overlay, guests: Mapping[int, Any], others: Sequence[Root] = ()) -> Overlay:
    """Some places again, each with a guest's content as a further version. The items keep their names."""
    entries, roots = overlay.entries, []
    for place, content in guests.items():
        own = overlay.entries_of(place)
        own = own[entries.is_own[own]]
        pairs = zip(entries.version[own].tolist(), overlay.nodes.content[entries.node[own]], strict=True)
        hosts = [overlay.versions[version]._replace(content=each) for version, each in pairs]
        roots.append(Root(overlay.entity[place], overlay.path_of(place), [*hosts, Version(content)]))
    return lay_over([*roots, *others], replace(overlay.settings, is_fitted=True))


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
        is_member &= copy_numbers(pair_ranks(elements.listing, text)) == 0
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
        listing = pair_ranks(place, version)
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
            in_object = pair_ranks(holder, name)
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


def _check_names(overlay: Overlay) -> None:
    places = overlay.places
    entities = overlay.entity.filter(places.number >= 0)
    if len(taken := entities.filter(entities.is_in([root.entity for root in overlay.roots]))):
        raise InputError(f"The id {quoted(taken.min())} is also the name of an item in another record. Change it.")
    names = ranks(pl.Series([path.name for path in overlay.paths], dtype=pl.String))
    slot = pair_ranks(places.owner, names[places.path])
    if len(repeated := overlay.slot.filter(np.bincount(slot)[slot] > 1)):
        raise InputError(
            f"Two fields have the path {quoted(repeated.min())}, because a key has a dot. Rename that key."
        )
