"""Build the fused records from the `Choices`, as trees whose plain values are `Leaf`s."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sfvjax._util.segments import examples, members, pair_ranks, ranks, sums
from sfvjax.shapes.records.choices import NONE, Choices
from sfvjax.shapes.records.lists import TUPLE
from sfvjax.shapes.records.nodes import JsonType
from sfvjax.shapes.records.order import majority_order
from sfvjax.shapes.records.overlay import NO_LIST, Overlay
from sfvjax.shapes.records.paths import FieldPath
from sfvjax.shapes.records.values import DISALLOWED, conformed, json_reading

_DECIMALS = 9  # Mean positions that agree this far tie.


class Leaf(NamedTuple):
    value: Any
    probability: float


def plain(tree: Any) -> Any:
    """A tree as JSON."""
    return _mapped(tree, lambda leaf: leaf.value)


def with_probabilities(tree: Any) -> Any:
    """The same, with a dict of its `value` and its `probability` for each plain value."""
    return _mapped(tree, lambda leaf: {"value": leaf.value, "probability": leaf.probability})


@dataclass(frozen=True, eq=False)
class Assembly:
    """A *part* is a place or, numbered after all of those, a candidate that is a member of a set.

    Attributes:
        has_leaves: If not, the trees are plain JSON, which takes half the time.
    """

    choices: Choices
    has_leaves: bool

    @property
    def overlay(self) -> Overlay:
        return self.choices.values.overlay

    @cached_property
    def trees(self) -> list[Any]:
        """That of each part. The records come first."""
        choices, trees = self.choices, self._leaves()
        is_container = (choices.json_type <= JsonType.LIST) & (choices.is_kept | (self.overlay.places.parent == NONE))
        for place in np.flatnonzero(is_container)[::-1].tolist():
            trees[place] = self.composed(place, trees.__getitem__)
        return trees

    def composed(self, place: int, tree_of: Callable[[int], Any]) -> Any:
        """A list or an object, from a tree for each of its parts."""
        if place in self.choices.corrected.lists:
            return self._certain(self.choices.corrected.lists[place])
        parts, start, end = self._parts[0], self._parts[1][place], self._parts[1][place + 1]
        if self._is_list[place]:
            return [tree_of(part) for part in parts[start:end]]
        return self.completed(place, {self.keys[part]: tree_of(part) for part in parts[start:end]})

    def completed(self, place: int, fields: dict[str, Any]) -> dict[str, Any]:
        """An object's fields, with those that only a correction gives or the schema asks for, in its order."""
        for steps, content in self.choices.corrected.fields.get(place, ()):
            fields = _with_field(fields, steps, self._certain(content))
        if not (path := self._paths[place]).schema:
            return fields
        missing = (key for key in path.schema.required if key not in fields)
        fields = fields | {key: self._certain(empty) for key in missing for empty in path.inner(key).empty_forms[:1]}
        return {key: fields[key] for key in (*path.schema.keys, *fields) if key in fields}

    def has_parts(self, part: int) -> bool:
        return part < len(self.overlay.kind) and not isinstance(self.trees[part], Leaf)

    @cached_property
    def keys(self) -> list[str]:
        """[places], for those that are fields."""
        return np.array([*self.overlay.nodes.keys, ""], object)[self.choices.key].tolist()

    @cached_property
    def _is_list(self) -> list[bool]:
        return (self.choices.json_type == JsonType.LIST).tolist()

    @cached_property
    def _paths(self) -> list[FieldPath]:
        return np.array(self.overlay.paths, object)[self.overlay.places.path].tolist()

    def _certain(self, content: Any) -> Any:
        return _mapped(content, lambda value: Leaf(value, 1.0) if self.has_leaves else value)

    def _leaves(self) -> list[Any]:
        """For each part, its value if it is a plain one. An empty one has the probability that its slot is empty."""
        choices, fused = self.choices, self.choices.fused
        content = np.append(choices.values.content, np.array([None]))
        literals = content[choices.literal]
        for candidate in np.flatnonzero(fused.inference.beliefs.is_settled & fused.verdicts.accepted).tolist():
            spelling = choices.place[candidate], fused.table.value[candidate]
            literals[candidate] = self.choices.corrected.literals.get(spelling, literals[candidate])
        answers = choices.answer[choices.answer != NONE]
        for candidate in answers[(choices.literal == NONE)[answers] & ~fused.inference.beliefs.is_settled[answers]]:
            literals[candidate] = self._unclaimed(int(candidate))
        value, probability = content[choices.blank], np.ones(len(choices.blank) + 1)
        probability[choices.place] = fused.inference.beliefs.none[fused.table.slot]
        answered = np.flatnonzero(choices.answer != NONE)
        value[answered] = literals[choices.answer[answered]]
        probability[answered] = fused.x[choices.answer[answered]]
        values = np.append(value, literals[choices.members])
        probability = np.append(probability[:-1], fused.x[choices.members])
        return list(map(Leaf, values, probability.tolist())) if self.has_leaves else values.tolist()

    def _unclaimed(self, candidate: int) -> Any:
        """An answer that no source gave. It is text if the sources' values there are, unless the schema objects."""
        choices, table = self.choices, self.choices.fused.table
        rivals = choices.literal[members(table.slot, table.slot[[candidate]])]
        is_text = (choices.values.type[rivals[rivals != NONE]] == JsonType.TEXT).all()
        text, row = table.value[candidate], int(table.first_row[candidate])
        reading = (table.rows["reading"][row], table.rows["number"][row]) if table.is_typed else ()
        schema = self._paths[choices.place[candidate]].schema
        literal = conformed(schema, text if is_text else json_reading(text), *reading)
        return None if literal is DISALLOWED else literal

    @cached_property
    def _parts(self) -> tuple[list[int], list[int]]:
        """The parts of all the places in their order, and where those of each place start."""
        choices, overlay = self.choices, self.overlay
        holder = np.append(overlay.places.parent, choices.place[choices.members])
        is_kept = np.append(choices.is_kept, np.ones(len(choices.members), bool)) & (holder != NONE)
        is_listed = (overlay.kind != NO_LIST)[holder]
        is_kept &= is_listed == (choices.json_type == JsonType.LIST)[holder]
        is_positioned = (overlay.kind == TUPLE)[holder]

        part, version, position = self._mentions(is_kept)
        weight = np.append(overlay.weight, 1)[version]
        mean = sums(position * weight, part, len(holder)) / sums(weight, part, len(holder)).clip(np.finfo(float).tiny)
        fields = np.flatnonzero(is_kept & (~is_listed | is_positioned))
        fields = fields[np.argsort((mean.round(_DECIMALS) * ~is_positioned)[fields], kind="stable")]
        own = (is_listed & ~is_positioned)[part]
        elements = np.unique(part[own])
        order = majority_order(holder[elements], ranks(part[own]), version[own], position[own], weight[own])

        parts = np.append(fields, elements[order])
        parts = parts[np.argsort(holder[parts], kind="stable")]
        return parts.tolist(), np.searchsorted(holder[parts], np.arange(len(overlay.kind) + 1)).tolist()

    def _mentions(self, is_kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The part, the version and the position of each first mention of a kept part.

        A member that only a correction gives is mentioned last, by a further version.
        """
        choices, entries, places = self.choices, self.overlay.entries, len(self.overlay.kind)
        member_part = np.full(len(choices.place) + 1, NONE)
        member_part[choices.members] = places + np.arange(len(choices.members))
        part = np.where(entries.is_own, entries.place, member_part[choices.candidate])
        mention = np.flatnonzero((part != NONE) & is_kept[part])
        mention = mention[examples(pair_ranks(part[mention], entries.version[mention]))]
        unclaimed = member_part[choices.members[choices.literal[choices.members] == NONE]]
        version = np.append(entries.version[mention], np.full(len(unclaimed), len(self.overlay.versions)))
        return (
            np.append(part[mention], unclaimed),
            version,
            np.append(entries.position[mention], np.ones(len(unclaimed))),
        )


def _mapped(tree: Any, function: Callable[[Any], Any]) -> Any:
    if type(tree) is dict:
        return {key: _mapped(part, function) for key, part in tree.items()}
    return [_mapped(part, function) for part in tree] if type(tree) is list else function(tree)


def _with_field(fields: Any, steps: Sequence[str], tree: Any) -> dict[str, Any]:
    fields, (key, *rest) = fields if isinstance(fields, dict) else {}, steps
    return fields | {key: _with_field(fields.get(key), rest, tree) if rest else tree}
