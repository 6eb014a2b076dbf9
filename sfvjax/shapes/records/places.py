"""Lay the sources' records over each other, so that each field has one place with what every source says there."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.shapes.records.alignment import UNALIGNED, align
from sfvjax.shapes.records.content import joined, json_type, leaves, text_of
from sfvjax.shapes.records.order import relative_position
from sfvjax.shapes.records.schema import Schema
from sfvjax.shapes.records.similarity import Item


@dataclass(eq=False, slots=True)
class Place:
    """A record, one of its fields, or an item of one of its lists.

    Attributes:
        entity: The id of the record, or within an item, a name such as "17/items[0]".
        given: The values of each source that has the record. A source that leaves the place out has none.
        counterpart: For gold, the same place among the claims.
        members: For an item, the sources' own.
    """

    entity: str
    given: dict[str, list[Any]]
    counterpart: "Place | None" = None
    members: Sequence[Item] = ()
    fields: dict[str, "Place"] = field(default_factory=dict)
    items: Sequence["Place"] = ()

    def entities(self) -> Iterator[str]:
        """Its own, and those of all the items within it."""
        yield self.entity
        pending = [self]
        while pending:
            place = pending.pop()
            pending += [*place.fields.values(), *place.items]
            yield from (item.entity for item in place.items)


@dataclass(eq=False)
class Path:
    """All the places of one field, in every record.

    Attributes:
        name: The dotted path, which is the name of the slot.
        schema: That of one value, or of one item if it is a list.
        item: The path of its aligned items, which has the same name.
    """

    name: str
    schema: Schema
    is_list: bool
    places: list[Place]
    fields: dict[str, "Path"] = field(default_factory=dict)
    item: "Path | None" = None

    @cached_property
    def json_types(self) -> Counter[type]:
        """How often its plain values have each type."""
        given = (values for place in self.places for values in place.given.values())
        return Counter(json_type(each) for values in given for each in plain_values(values) if each != "")

    def walk(self) -> Iterator["Path"]:
        """This path and all those within it."""
        yield self
        for inner in (*self.fields.values(), *([self.item] if self.item else [])):
            yield from inner.walk()


@dataclass(frozen=True)
class Layout:
    """The settings that say how to lay records over each other.

    Attributes:
        keys: For the path of a list, the fields that identify its items.
        lists: For gold, whether each path of the claims is a list.
    """

    keys: Mapping[str, Sequence[str]]
    lists: Mapping[str, bool] = field(default_factory=dict)


def lay_out(records: list[Place], schema: Schema, layout: Layout) -> Path:
    """The root of the paths, with `fields` and `items` filled in throughout the places."""
    root = _with_fields(Path("", schema, is_list=False, places=records), layout)
    names = Counter(inner.name for path in root.walk() for inner in path.fields.values())
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two fields have the path {quoted(repeated[0])}, because a key has a dot. Rename that key.")
    return root


def elements(values: list[Any]) -> list[Any]:
    """The values, with the items of any list in its place."""
    found: list[Any] = []
    for value in values:
        found += value if isinstance(value, list) else (value,)
    return found


def plain_values(values: list[Any]) -> list[Any]:
    """Those `elements` that are no objects."""
    return [element for element in elements(values) if not isinstance(element, dict)]


def _with_fields(path: Path, layout: Layout) -> Path:
    by_name: dict[str, list[Place]] = defaultdict(list)
    for place in path.places:
        for source, values in place.given.items():
            for element in elements(values):
                for name, value in element.items() if isinstance(element, dict) else ():
                    if name not in place.fields:
                        counterpart = place.counterpart and place.counterpart.fields.get(name)
                        place.fields[name] = Place(place.entity, {each: [] for each in place.given}, counterpart)
                        by_name[name].append(place.fields[name])
                    place.fields[name].given[source].append(value)
    for name, places in by_name.items():
        path.fields[name] = _field(joined(path.name, name), path.schema.field(name), places, layout)
    return path


def _field(name: str, schema: Schema, places: list[Place], layout: Layout) -> Path:
    is_list = layout.lists.get(name, schema.is_list)
    if not (_is_mostly_lists(places) if is_list is None else is_list):
        return _with_fields(Path(name, schema, is_list=False, places=places), layout)
    schema = schema.items if schema.is_list else schema
    path = Path(name, schema, is_list=True, places=places)
    if items := _aligned_items(path, layout.keys.get(name, ())):
        path.item = _with_fields(Path(name, schema, is_list=False, places=items), layout)
    return path


def _is_mostly_lists(places: list[Place]) -> bool:
    values = [value for place in places for own in place.given.values() for value in own if value not in (None, "")]
    return 2 * sum(isinstance(value, list) for value in values) >= max(len(values), 1)


def _aligned_items(path: Path, key_fields: Sequence[str]) -> list[Place]:
    """Give each of the path's places its `items`, and return them all."""
    new = [item for list_id, place in enumerate(path.places) for item in _items_to_align(list_id, place)]
    if not new:
        return []
    known = [(list_id, item) for list_id, place in enumerate(path.places) for item in _known_items(place)]
    old = [(k, member._replace(list_id=list_id)) for k, (list_id, item) in enumerate(known) for member in item.members]
    settled = [cluster for cluster, _ in old] + [UNALIGNED] * len(new)
    clusters = align([member for _, member in old] + new, key_fields, settled)[len(old) :]

    members: dict[int, list[Item]] = defaultdict(list)
    for cluster, item in zip(clusters.tolist(), new, strict=True):
        members[cluster].append(item)
    by_list: dict[int, list[int]] = defaultdict(list)
    for cluster in sorted(members, key=lambda cluster: (_mean_position(members[cluster]), cluster)):
        by_list[members[cluster][0].list_id].append(cluster)

    for list_id, own in by_list.items():
        place, items = path.places[list_id], []
        for number, cluster in enumerate(own, len(_known_items(place))):
            counterpart = known[cluster][1] if cluster < len(known) else None
            entity = counterpart.entity if counterpart else f"{place.entity}/{path.name}[{number}]"
            given: dict[str, list[Any]] = {source: [] for source in place.given}
            given |= {item.source: [item.content] for item in members[cluster]}
            items.append(Place(entity, given, counterpart, members[cluster]))
        place.items = items
    return [item for place in path.places for item in place.items]


def _items_to_align(list_id: int, place: Place) -> Iterator[Item]:
    """The objects of a list, and the repeats of its plain values, which a slot cannot hold."""
    for source, values in place.given.items():
        version, seen = elements(values), set()
        for position, content in enumerate(version):
            is_object = isinstance(content, dict)
            if (is_object or text_of(content) in seen) and (filled := sorted(leaves(content))):
                yield Item(list_id, source, position, len(version), content, tuple(filled))
            if not is_object:
                seen.add(text_of(content))


def _known_items(place: Place) -> Sequence[Place]:
    return place.counterpart.items if place.counterpart else ()


def _mean_position(members: Sequence[Item]) -> float:
    return fmean([relative_position(item.position, item.length) for item in members])
