"""Lay the sources' records over each other, and make claims of them.

Each field then has one place, with what every source says there.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import polars as pl

from sfvjax._util.wording import counted, listed, quoted
from sfvjax.errors import InputError
from sfvjax.notes import Kind, add_note
from sfvjax.shapes.records.alignment import UNALIGNED, Item, align, relative_position
from sfvjax.shapes.records.reading import dotted_path, json_type, leaves, text_of
from sfvjax.shapes.records.schema import Schema

_CLAIM_SCHEMA = {"source": pl.String, "entity": pl.String, "slot": pl.String, "value": pl.String, "empty": pl.Boolean}
_EXAMPLES = 3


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
        """Its own entity, and those of all the items within it."""
        yield self.entity
        pending = [self]
        while pending:
            place = pending.pop()
            pending += [*place.fields.values(), *place.items]
            yield from (item.entity for item in place.items)


@dataclass(eq=False)
class FieldPath:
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
    fields: dict[str, "FieldPath"] = field(default_factory=dict)
    item: "FieldPath | None" = None

    @cached_property
    def json_types(self) -> Counter[type]:
        """How often its plain values have each type."""
        given = (values for place in self.places for values in place.given.values())
        return Counter(json_type(each) for values in given for each in plain_values(values) if each != "")

    def walk(self) -> Iterator["FieldPath"]:
        """This path and all those within it."""
        yield self
        for inner in (*self.fields.values(), *([self.item] if self.item else [])):
            yield from inner.walk()


@dataclass(frozen=True)
class ListSettings:
    """Which fields are lists, and how the items of a list are matched.

    Attributes:
        keys: For the path of a list, the fields that identify its items.
        lists: For gold, whether each path of the claims is a list.
    """

    keys: Mapping[str, Sequence[str]]
    lists: Mapping[str, bool] = field(default_factory=dict)


def lay_out(records: list[Place], schema: Schema, settings: ListSettings) -> FieldPath:
    """The root of the paths, with `fields` and `items` filled in throughout the places."""
    root = _with_fields(FieldPath("", schema, is_list=False, places=records), settings)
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
    """The `elements` of the values that are not objects."""
    return [element for element in elements(values) if not isinstance(element, dict)]


def claim_rows(root: FieldPath, no_answer: Collection[str]) -> pl.DataFrame:
    """A row for each plain value. A source that has the record but leaves a slot `empty` gives its values confidence 0.

    A value that the schema does not allow is set aside, and its source has said nothing.
    """
    rows = pl.DataFrame(
        [row for path in root.walk() for row in _claims_of_field(path, no_answer)], _CLAIM_SCHEMA, orient="row"
    )
    return rows.with_columns(confidence=(~pl.col("empty")).cast(pl.Float64))


def _with_fields(path: FieldPath, settings: ListSettings) -> FieldPath:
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
        path.fields[name] = _field(dotted_path(path.name, name), path.schema.field(name), places, settings)
    return path


def _field(name: str, schema: Schema, places: list[Place], settings: ListSettings) -> FieldPath:
    is_list = settings.lists.get(name, schema.is_list)
    if not (_is_mostly_lists(places) if is_list is None else is_list):
        return _with_fields(FieldPath(name, schema, is_list=False, places=places), settings)
    schema = schema.items if schema.is_list else schema
    path = FieldPath(name, schema, is_list=True, places=places)
    if items := _aligned_items(path, settings.keys.get(name, ())):
        path.item = _with_fields(FieldPath(name, schema, is_list=False, places=items), settings)
    return path


def _is_mostly_lists(places: list[Place]) -> bool:
    values = [value for place in places for own in place.given.values() for value in own if value not in (None, "")]
    return 2 * sum(isinstance(value, list) for value in values) >= max(len(values), 1)


def _aligned_items(path: FieldPath, key_fields: Sequence[str]) -> list[Place]:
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
        version, earlier = elements(values), set()
        for position, content in enumerate(version):
            is_object = isinstance(content, dict)
            if (is_object or text_of(content) in earlier) and (filled := sorted(leaves(content))):
                yield Item(list_id, source, position, len(version), content, tuple(filled))
            if not is_object:
                earlier.add(text_of(content))


def _known_items(place: Place) -> Sequence[Place]:
    return place.counterpart.items if place.counterpart else ()


def _mean_position(members: Sequence[Item]) -> float:
    return fmean([relative_position(item.position, item.length) for item in members])


def _claims_of_field(path: FieldPath, no_answer: Collection[str]) -> Iterator[tuple[str, str, str, str, bool]]:
    refused: list[str] = []
    for place in path.places:
        claimed: dict[str, None] = {}
        silent = []
        for source, values in place.given.items():
            texts = [text for text in map(text_of, plain_values(values)) if text and text not in no_answer]
            if not texts:
                silent.append(source)
            for text in dict.fromkeys(_allowed_values(path, texts, refused)):
                claimed[text] = None
                yield source, place.entity, path.name, text, False
        yield from ((source, place.entity, path.name, text, True) for source in silent for text in claimed)
    if refused:
        add_note(
            f"Set aside {counted(len(refused), 'value')} of {quoted(path.name)} that the schema does not allow: "
            f"{listed(sorted(set(refused)), _EXAMPLES)}.",
            Kind.SET_ASIDE,
        )


def _allowed_values(path: FieldPath, texts: list[str], refused: list[str]) -> list[str]:
    """The texts, as the path's closed set spells them. Those outside it are added to `refused`."""
    if (members := path.schema.members) is None:
        return texts
    refused += [text for text in texts if text.lower() not in members]
    return [text_of(members.get(text, members[text.lower()])) for text in texts if text.lower() in members]
