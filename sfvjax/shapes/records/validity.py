"""Make a fused record valid, where each of its values is but they do not fit together.

That happens where a schema ties values to each other: by a union of objects, a list's length, or a condition.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sfvjax.shapes.records.assembly import Assembly, Leaf, plain
from sfvjax.shapes.records.choices import NONE
from sfvjax.shapes.records.nodes import JsonType
from sfvjax.shapes.records.overlay import NO_LIST
from sfvjax.shapes.records.schema import Schema

_DECIMALS = 9  # Gains that agree this far tie.


@dataclass(frozen=True, eq=False)
class Repair:
    """Mends the smallest parts that are invalid, and leaves as it is any that it cannot mend.

    Attributes:
        ids: For each record, the fields that identify it.
    """

    assembly: Assembly
    ids: list[dict[str, Any]]

    def valid(self, part: int) -> Any:
        """A part's tree if that is valid, or else the likeliest valid one among its `_alternatives`."""
        assembly, tree = self.assembly, self.assembly.trees[part]
        if not assembly.has_parts(part) or not self.fault(part, tree):
            return tree
        tree = assembly.composed(part, self.valid)
        if not self.fault(part, tree) or part in assembly.choices.corrected.lists:
            return tree
        for trees in self._alternatives(part, tree):
            if valid := [each for each in trees if not self.fault(part, each)]:
                return max(valid, key=lambda each: (round(_gain(each), _DECIMALS), json.dumps(plain(each))))
        return tree

    def fault(self, place: int, tree: Any) -> Any:
        """As `Schema.fault`. A record has its id if the schema names that."""
        schema, content = self.assembly.overlay.path_of(place).schema, plain(tree)
        own_id = self.ids[place] if place < len(self.ids) else {}
        named = {key: value for key, value in own_id.items() if key in (*schema.keys, *schema.required)}
        return schema.fault(named | content if named else content)

    def _alternatives(self, place: int, tree: Any) -> Iterator[list[Any]]:
        """A list with fewer elements; then the fused values in each version's form; then each version's own values."""
        overlay = self.assembly.overlay
        if isinstance(tree, list) and not self.assembly.choices.holds_a_correction[place]:
            yield [_shortened(tree, overlay.path_of(place).schema)]
        versions = np.unique(overlay.entries.version[overlay.entries_of(place)]).tolist()
        for is_fused in (True, False):
            trees = (self._as_in(version, place, is_fused) for version in versions)
            yield [each for each in trees if each is not None]

    def _as_in(self, version: int, place: int, is_fused: bool) -> Any:
        """A place with the parts that a version has, or None if that has nothing allowed there. Corrections stay."""
        assembly, overlay, choices = self.assembly, self.assembly.overlay, self.assembly.choices
        if choices.is_corrected[place]:
            return assembly.trees[place] if choices.is_kept[place] else None
        entries = overlay.entries_of(place)
        entries = entries[(overlay.entries.version[entries] == version) & choices.values.is_allowed[entries]]
        if not len(entries):
            stays = choices.is_unreadable[place] or (choices.holds_a_correction[place] and choices.is_filled[place])
            return assembly.trees[place] if stays else None
        json_type = choices.values.type[entries[0]]
        if json_type > JsonType.LIST:
            is_answered = choices.answer[place] != NONE and choices.candidate[entries[0]] != NONE
            return assembly.trees[place] if is_fused and is_answered else self._leaf(entries[0])
        inner = {child: self._as_in(version, child, is_fused) for child in overlay.children_of(place)}
        inner = {child: tree for child, tree in inner.items() if tree is not None}
        if overlay.kind[place] == NO_LIST:
            return assembly.completed(place, {assembly.keys[child]: tree for child, tree in inner.items()})
        members = entries[overlay.is_member[entries]]
        elements = [(overlay.entries.position[entry], self._leaf(entry)) for entry in members]
        elements += [(self._position(version, child), tree) for child, tree in inner.items()]
        return [tree for _, tree in sorted(elements, key=lambda element: element[0])]

    def _position(self, version: int, place: int) -> float:
        entries, own = self.assembly.overlay.entries, self.assembly.overlay.entries_of(place)
        return entries.position[own[entries.version[own] == version]].min(initial=1)

    def _leaf(self, entry: int) -> Leaf:
        choices = self.assembly.choices
        candidate = choices.candidate[entry]
        rivals = choices.candidate[choices.values.overlay.entries_of(choices.values.overlay.entries.place[entry])]
        x = choices.fused.x
        probability = x[candidate] if candidate != NONE else 1 - x[np.unique(rivals[rivals != NONE])].sum()
        return Leaf(choices.values.content[entry], max(float(probability), 0.0))


def _shortened(elements: list[Any], schema: Schema) -> list[Any]:
    """Without the repeats and the least likely elements that the schema has no room for."""
    numbered = list(enumerate(elements))
    if any(schema.values("uniqueItems")):
        numbered = list({json.dumps(plain(each), sort_keys=True): (k, each) for k, each in reversed(numbered)}.values())
    likeliest = sorted(numbered, key=lambda pair: (-_gain(pair[1]), pair[0]))
    return [each for _, each in sorted(likeliest[: min(schema.values("maxItems"), default=None)])]


def _gain(tree: Any) -> float:
    """The expected number of its filled values that are right, less that of those that are wrong."""
    if isinstance(tree, Leaf):
        return 0.0 if tree.value in (None, "") else 2 * tree.probability - 1
    return sum(map(_gain, tree.values() if isinstance(tree, dict) else tree))
