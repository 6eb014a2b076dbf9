"""Records as claims, with the way back, and the way for their gold."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path as File
from typing import Any, NamedTuple

import polars as pl

from sfvjax._util.fork import require_threads
from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.claims import Claims, Gold, Origin, Structure
from sfvjax.data.layout import SLOT, ColumnNames, as_tuple
from sfvjax.data.reading import PLAIN, Reading
from sfvjax.data.spelling import natural_order, normal_name
from sfvjax.errors import InputError, SettingError
from sfvjax.io.formats import format_of
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.text import recording_reads, using_encoding
from sfvjax.notes import collecting_notes
from sfvjax.shapes.records.assembly import Assembly
from sfvjax.shapes.records.claims import claim_rows
from sfvjax.shapes.records.content import cleaned, text_of
from sfvjax.shapes.records.places import Layout, Path, Place, lay_out
from sfvjax.shapes.records.reading import Records, by_id, read_sources, replies_of
from sfvjax.shapes.records.schema import Schema

Keys = Mapping[str, str | Sequence[str]]

_GOLD = ""  # As a source's name, which no real one has.


@dataclass(frozen=True, eq=False)
class RecordTranslation:
    """How records became claims.

    Attributes:
        root: Its places are the records, without their ids.
        ids: Each record's id, as most sources give it.
        claimed: `entity` and `slot` of every slot that has a claim.
        files: Those that were read.
    """

    root: Path
    ids: Mapping[str, Any]
    id_field: str | None
    layout: Layout
    no_answer: frozenset[str]
    encoding: str | None
    claimed: pl.DataFrame
    files: frozenset[File]

    @cached_property
    def slots(self) -> frozenset[str]:
        return frozenset(path.name for path in self.root.walk()) - {""}

    def records(self, assembly: Assembly) -> list[dict[str, Any]]:
        records = []
        for place in self.root.places:
            record = assembly.record(self.root, place)
            if self.id_field is not None:
                record.pop(self.id_field, None)  # A schema may name it.
                record = {self.id_field: self.ids[place.entity], **record}
            records.append(record)
        return records

    def gold(self, source: Any, columns: ColumnNames | None) -> Gold | None:
        """True records as gold, or None for a table. They are aligned with the claims' items, which stay as they are.

        A true record covers all its slots, so a field or an item that it lacks is false.
        """
        if not self._holds_records(source):
            return None
        with using_encoding(self.encoding):
            records, faults = by_id(replies_of(source, "the gold"), self.id_field)
        if faults or not records:
            raise InputError(f"The gold must be records{f', but see {faults[0]}' if faults else ''}. Correct it.")
        claimed = {place.entity: place for place in self.root.places}
        places = [
            Place(name, {_GOLD: [_without(record, self.id_field)]}, claimed.get(name))
            for name, record in sorted(records.items())
        ]
        lists = {inner.name: inner.is_list for path in self.root.walk() for inner in path.fields.values()}
        rows = claim_rows(lay_out(places, Schema(), replace(self.layout, lists=lists)), self.no_answer)
        entities = [entity for name in records.keys() & claimed.keys() for entity in claimed[name].entities()]
        covered = pl.concat([rows.select(SLOT), self.claimed.filter(pl.col("entity").is_in(entities))])
        return Gold(rows.select(*SLOT, "value"), covered.unique().sort(SLOT))

    def fitting(self, corrections: Gold) -> Gold:
        fields = dict(_fields(self.root, owner=self.root))
        for entity, slot in corrections.covered.sort(SLOT).iter_rows():
            if slot not in fields:
                raise InputError(f"A correction names the field {quoted(slot)}. Choose among {listed(sorted(fields))}.")
            if entity not in fields[slot].entities:
                raise InputError(
                    f"A correction names {quoted(entity)}, but no record or item of that name can have the field "
                    f"{quoted(slot)}. Name one as `answers` does, such as {quoted(min(fields[slot].entities))}."
                )
        values = [_member(fields[slot].schema, entity, slot, value) for entity, slot, value in corrections.rows.rows()]
        rows = corrections.rows.with_columns(value=pl.Series(values, dtype=pl.String))
        return replace(corrections, rows=rows.unique())

    def wholes(self, entities: pl.Series) -> pl.Series:
        return entities.replace({entity: place.entity for place in self.root.places for entity in place.entities()})

    def _holds_records(self, source: Any) -> bool:
        if not is_paths(source) or source == []:
            return isinstance(source, list | tuple | Mapping) or hasattr(source, "model_dump")
        files = expand(source)
        if both := sorted({file.resolve() for file in files} & {file.resolve() for file in self.files}):
            raise InputError(f"{both[0]} is one of the sources, so it cannot be their gold. Move it away from them.")
        return all(format_of(file) == "json" for file in files)


class _Field(NamedTuple):
    """The schema of a field's values, and the records or items that can have it."""

    schema: Schema
    entities: set[str]


def _fields(path: Path, owner: Path) -> Iterator[tuple[str, _Field]]:
    """Each field within a path, by its name. The `owner` is the path of the nearest items, or of the records."""
    entities = {place.entity for place in owner.places}
    for inner in path.fields.values():
        yield inner.name, _Field(inner.schema, entities)
        yield from _fields(inner, owner)
        if inner.item:
            yield from _fields(inner.item, inner.item)


def _member(schema: Schema, entity: str, slot: str, value: str) -> str:
    """A corrected value, as the schema's closed set spells it if there is one."""
    if (members := schema.members) is None:
        return value
    if value.lower() not in members:
        raise InputError(
            f"The correction of {quoted(entity)}, {quoted(slot)} to {quoted(value)} contradicts the schema, which "
            f"allows {listed(sorted(set(map(text_of, members.values()))))}. Change one of the two."
        )
    return text_of(members.get(value, members[value.lower()]))


def read_records(
    sources: Any,
    *,
    id: str | None = "id",
    keys: Keys | None = None,
    schema: Any = None,
    no_answer: Sequence[Any] = (),
    encoding: str | None = None,
    remembered: Reading = PLAIN,
) -> Claims:
    """Translate records to claims, which `aggregate` and `cross_validate` take. See `aggregate_records`.

    >>> read_records({"llm": [{"id": 7, "buyer": {"name": "Ada"}}]}).rows.select("entity", "slot", "value").rows()
    [('7', 'buyer.name', 'Ada')]
    """
    require_threads()
    id_field, given_keys = None if id is None else normal_name(id), _key_fields(keys)
    tokens = frozenset(text_of(cleaned(token)) for token in as_tuple(no_answer))
    reading = remembered.updated(Reading(tokens, keys={path: tuple(fields) for path, fields in given_keys.items()}))
    layout, tokens = Layout(reading.keys), reading.no_answer
    with recording_reads() as files, collecting_notes() as notes, using_encoding(encoding):
        described = Schema.of(reading.schema if schema is None else schema)
        places, ids = _record_places(read_sources(sources, id_field), id_field)
        root = lay_out(places, described, layout)
        rows = claim_rows(root, tokens)
    _check_keys(root, Layout(given_keys))  # A model's own need not occur.
    _check_entities(root)

    claimed = rows.select(SLOT).unique()
    reading = replace(reading, schema=described.root)
    translation = RecordTranslation(root, ids, id_field, layout, tokens, encoding, claimed, frozenset(files))
    return Claims(
        rows,
        list_slots=frozenset(path.name for path in root.walk() if path.is_list),
        notes=tuple(notes),
        origin=Origin(tables=frozenset((file, "") for file in files), translation=translation, reading=reading),
        types={path.name: path.schema.value_type for path in root.walk() if path.schema.value_type},
        structure=Structure(units={entity: place.entity for place in root.places for entity in place.entities()}),
    )


def _record_places(sources: Mapping[str, Records], id_field: str | None) -> tuple[list[Place], dict[str, Any]]:
    """A place for each record, in the natural order of the ids, and the ids."""
    places, ids = [], {}
    for name in sorted({name for records in sources.values() for name in records}, key=natural_order):
        versions = {source: records[name] for source, records in sources.items() if name in records}
        places.append(Place(name, {source: [_without(record, id_field)] for source, record in versions.items()}))
        if id_field is not None:
            ids[name] = Counter(record[id_field] for record in versions.values()).most_common(1)[0][0]
    return places, ids


def _without(record: dict[str, Any], id_field: str | None) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name != id_field}


def _key_fields(keys: Any, within: str = "") -> dict[str, Sequence[str]]:
    """The keys of nested dicts join into a dotted path."""
    if not isinstance(keys, Mapping | None):
        example = setting("data.keys.items", "sku")
        raise SettingError(f"{setting('data.keys')} must map lists to fields, as in {example}, not {quoted(keys)}.")
    fields: dict[str, Sequence[str]] = {}
    for name, given in (keys or {}).items():
        path = within + normal_name(name)
        is_nested = isinstance(given, Mapping)
        fields |= (
            _key_fields(given, f"{path}.") if is_nested else {path: [normal_name(each) for each in as_tuple(given)]}
        )
    return fields


def _check_keys(root: Path, layout: Layout) -> None:
    """Refuse a name that the records do not have, since it is probably mistyped."""
    lists = {path.name: path for path in root.walk() if path.is_list}
    for name, fields in layout.keys.items():
        if name not in lists:
            raise SettingError(
                f"{setting('data.keys')} names {name!r}, but no record has that list. "
                f"They have {listed(sorted(lists)) or 'none'}."
            )
        items = [member for place in lists[name].places for item in place.items for member in item.members]
        present = {field for item in items for field, _ in item.leaves}
        if items and (unknown := sorted(set(fields) - present)):
            raise SettingError(
                f"{setting('data.keys')} names {unknown[0]!r}, but no item of {name!r} has that field. "
                f"They have {listed(sorted(present))}."
            )


def _check_entities(root: Path) -> None:
    names = Counter(entity for place in root.places for entity in place.entities())
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"The id {quoted(repeated[0])} is also the name of an item in another record. Change it.")
