"""Recognise an item by its values, since its number changes when the items around it do.

A sheet's row carries a description of its item, and of each item that holds it. Each step of one is
`needed-copy-copies-fields`: the item is the `copy`-th of the `copies` in its list that share the most of these fields
with it, and they share at least the `needed` number. A field is the checksums of the values that were claimed for it.
"""

import re
import zlib
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sfvjax.shapes.records.overlay import Overlay

_MOST_FIELDS, _MOST_VALUES = 12, 8  # These bound the length of a description, which must fit in a cell.
_STEP = re.compile(r"([0-9]+)-([0-9]+)-([0-9]+)-([0-9a-f.~]+)")

_Field = tuple[str, ...]


@dataclass(frozen=True)
class _Items:
    """Those of the lists of one record or item.

    Attributes:
        fields: For each item's place, the checksums of each of its fields.
        holders: For each checksum, the items that have it.
    """

    fields: dict[int, dict[int, set[str]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(set)))
    holders: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    _having: dict[tuple[_Field, ...], list[int]] = field(default_factory=dict)
    _holders_of_any: dict[_Field, set[int]] = field(default_factory=dict)

    def describe(self, item: int) -> str:
        """One field may change, unless the rest are then too few, or are also those of another item."""
        own_fields = [tuple(sorted(own)[:_MOST_VALUES]) for own in self.fields[item].values()]
        own_fields.sort(key=lambda own: (max(len(self.holders[each]) for each in own), own))
        fields = tuple(own_fields[:_MOST_FIELDS])
        copies = self._having_all(fields) or [item]
        needed = max(len(fields) - 1, len(fields) // 2 + 1)
        rests = (fields[:place] + fields[place + 1 :] for place in range(len(fields)))
        if needed < len(fields) and any(len(self._having_all(rest)) > len(copies) for rest in rests):
            needed = len(fields)
        return f"{needed}-{bisect_left(copies, item)}-{len(copies)}-" + "~".join(".".join(own) for own in fields)

    def find(self, description: str) -> int | None:
        if not (step := _STEP.fullmatch(description)):
            return None
        needed, copy, copies = map(int, step.groups()[:3])
        shares = Counter(item for own in step[4].split("~") for item in self._having_any(tuple(own.split("."))))
        most = max(shares.values(), default=0)
        best = sorted(item for item, count in shares.items() if count == most)
        return best[copy] if most >= needed and copy < len(best) == copies else None

    def _having_all(self, fields: tuple[_Field, ...]) -> list[int]:
        """The items with a value of each field, in order. Many items ask this of the same common fields."""
        if fields and fields not in self._having:
            self._having[fields] = sorted(set.intersection(*map(self._having_any, fields)))
        return self._having.get(fields, [])

    def _having_any(self, values: _Field) -> set[int]:
        if values not in self._holders_of_any:
            self._holders_of_any[values] = set().union(*(self.holders.get(each, ()) for each in values))
        return self._holders_of_any[values]


@dataclass(frozen=True, eq=False)
class ItemFinder:
    """The `EntityFinder` of some records."""

    overlay: Overlay
    _items: dict[int, _Items] = field(default_factory=dict)

    def describe(self, entity: str) -> str:
        places, steps, item = self.overlay.places, [], self._place[entity]
        while places.number[item] >= 0:
            owner = int(places.owner[places.parent[item]])
            steps.append(self._items_of(owner).describe(item))
            item = owner
        return "_".join(reversed(steps))

    def find(self, entity: str, description: str) -> str | None:
        starts = (self._place.get(entity[:end]) for end in reversed(range(len(entity))) if entity[end] == "/")
        found = next((place for place in starts if place is not None and place < len(self.overlay.roots)), None)
        for step in description.split("_"):
            found = None if found is None else self._items_of(found).find(step)
        return None if found is None else self.overlay.entity[found]

    @cached_property
    def _place(self) -> dict[str, int]:
        owners = np.unique(self.overlay.places.owner)
        return dict(zip(self.overlay.entity.gather(owners), owners.tolist(), strict=True))

    def _items_of(self, owner: int) -> _Items:
        if owner in self._items:
            return self._items[owner]
        overlay, places, items = self.overlay, self.overlay.places, _Items()
        own = [each for each in overlay.subtree(owner)[1:] if places.number[each] >= 0]
        own = [each for each in own if places.owner[places.parent[each]] == owner]
        entries = np.concatenate([np.zeros(0, np.intp), *map(overlay.entries_of, own)])
        entries = entries[overlay.entries.is_own[entries]]
        leaves = overlay.nodes.leaves(overlay.entries.node[entries])
        holders = overlay.entries.place[entries][leaves.holder].tolist()
        for item, name, text in zip(holders, leaves.field.tolist(), overlay.nodes.text_of(leaves.node), strict=True):
            checksum = f"{zlib.crc32(repr((overlay.path_of(item).name, leaves.fields[name], text)).encode()):x}"
            items.fields[item][name].add(checksum)
            items.holders[checksum].add(item)
        return self._items.setdefault(owner, items)
