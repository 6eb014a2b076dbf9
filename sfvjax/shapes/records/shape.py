"""Nested records as a shape. A record, or an item of one of its lists, is an entity, and a field is a slot."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import polars as pl

from sfvjax._util.checks import check_encoding
from sfvjax._util.parts import collect_iterators
from sfvjax._util.threads import require_threads
from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.claims import Claims, Gold, Origin, Structure
from sfvjax.data.layout import SLOT, ColumnNames, as_tuple
from sfvjax.data.spelling import natural_order, normal_name
from sfvjax.errors import InputError, SettingError
from sfvjax.fusion.fused import Fused
from sfvjax.io.files import format_of
from sfvjax.io.folder import write_json_lines
from sfvjax.io.paths import expand, files_in, is_paths
from sfvjax.io.tables.sources import by_source
from sfvjax.method import Method
from sfvjax.notes import collecting_notes
from sfvjax.shapes.protocol import Shape
from sfvjax.shapes.records.assembly import Assembly
from sfvjax.shapes.records.places import FieldPath, ListSettings, Place, claim_rows, lay_out
from sfvjax.shapes.records.reading import by_id, files_of, normal_content, read_sources, replies_of, text_of
from sfvjax.shapes.records.schema import Schema

Keys = Mapping[str, str | Sequence[str]]

_GOLD = ""  # As a source's name, which no real one has.


class _Overlay(NamedTuple):
    """The sources' records, laid over each other.

    Attributes:
        root: Its places are the records, without their ids.
        ids: Each record's id, as most sources give it.
        claimed: `entity` and `slot` of every slot that has a claim.
        files: Those that were read.
    """

    root: FieldPath
    ids: Mapping[str, Any]
    claimed: pl.DataFrame
    files: frozenset[Path]


class _Field(NamedTuple):
    """The schema of a field's values, and the records or items that can have it."""

    schema: Schema
    entities: set[str]


@dataclass(frozen=True, eq=False)
class Records(Shape):
    """Each source's nested records. The output gains `records.jsonl`.

    Its settings are the arguments of `aggregate_records` that have their names. A model stores `keys`, `schema` and
    `no_answer`.

    >>> Records(id="doc").encode({"llm": [{"doc": 7, "total": 12.5}]}).rows.select("entity", "slot", "value").rows()
    [('7', 'total', '12.5')]
    """

    id: str | None = "id"
    keys: Keys | None = None
    schema: Any = None
    no_answer: Sequence[Any] = ()
    encoding: str | None = None
    _model_keys: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    _overlay: _Overlay | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        collect_iterators(self)
        check_encoding(self.encoding)

    def encode(self, sources: Any) -> Claims:
        given_keys = _key_fields(self.keys)
        with collecting_notes() as notes:
            schema = Schema.of(self.schema, self.encoding)
            places, ids = _record_places(read_sources(sources, self._id_field, self.encoding), self._id_field)
            root = lay_out(places, schema, ListSettings(self._keys))
            rows = claim_rows(root, self._no_answer)
        _check_keys(root, given_keys)  # A model's own need not occur.
        _check_entities(root)

        files = frozenset(file.resolve() for own in by_source(sources).values() for file in files_of(own))
        overlay = _Overlay(root, ids, rows.select(SLOT).unique(), files)
        return Claims(
            rows,
            list_slots=frozenset(path.name for path in root.walk() if path.is_list),
            notes=tuple(notes),
            origin=Origin(tables=frozenset((file, "") for file in files | files_in(self.schema))),
            types={path.name: path.schema.value_type for path in root.walk() if path.schema.value_type},
            structure=Structure(
                units={entity: place.entity for place in root.places for entity in place.entities()},
                owners={item.entity: at.entity for path in root.walk() for at in path.places for item in at.items},
            ),
            unclaimed_slots=frozenset(path.name for path in root.walk()) - {""},
            shape=replace(self, schema=schema.root, _overlay=overlay),
        )

    def encode_gold(self, gold: Any, columns: ColumnNames | None) -> Gold | None:
        """True records are aligned with the claims' items, which stay as they are.

        A true record covers all its slots, so a field or an item that it lacks is false.
        """
        if not self._holds_records(gold):
            return None
        records, faults = by_id(replies_of(gold, "the gold", self.encoding), self._id_field)
        if faults or not records:
            raise InputError(f"The gold must be records{f', but see {faults[0]}' if faults else ''}. Correct it.")
        root = self._read.root
        claimed = {place.entity: place for place in root.places}
        places = [
            Place(name, {_GOLD: [_without(record, self._id_field)]}, claimed.get(name))
            for name, record in sorted(records.items())
        ]
        lists = {inner.name: inner.is_list for path in root.walk() for inner in path.fields.values()}
        rows = claim_rows(lay_out(places, Schema(), ListSettings(self._keys, lists)), self._no_answer)
        entities = [entity for name in records.keys() & claimed.keys() for entity in claimed[name].entities()]
        covered = pl.concat([rows.select(SLOT), self._read.claimed.filter(pl.col("entity").is_in(entities))])
        return Gold(rows.select(*SLOT, "value"), covered.unique().sort(SLOT))

    def normalise_corrections(self, corrections: Gold) -> Gold:
        fields = dict(_fields(self._read.root, owner=self._read.root))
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

    def decode(self, fused: Fused) -> list[dict[str, Any]]:
        return self.records(fused, probabilities=False)

    def records(self, fused: Fused, probabilities: bool) -> list[dict[str, Any]]:
        """What `Result.records` gives."""
        assembly = Assembly(fused.table, fused.values, fused.answers, probabilities)
        root, id_field = self._read.root, self._id_field
        records = []
        for place in root.places:
            record = assembly.record(root, place)
            if id_field is not None:
                record.pop(id_field, None)  # A schema may name it.
                record = {id_field: self._read.ids[place.entity], **record}
            records.append(record)
        return records

    def write(self, fused: Fused, folder: Path, asked: pl.DataFrame) -> None:
        write_json_lines(folder / "records.jsonl", self.decode(fused))

    def settings(self) -> dict[str, Any]:
        return {"no_answer": sorted(self._no_answer), "keys": dict(sorted(self._keys.items())), "schema": self.schema}

    def with_model(self, model: Method) -> Self:
        """Keys, and values that mean no answer, add to the model's."""
        no_answer = (*msgspec.convert(model.shape.get("no_answer", []), list[str]), *as_tuple(self.no_answer))
        keys = msgspec.convert(model.shape.get("keys", {}), dict[str, list[str]])
        schema = model.shape.get("schema") if self.schema is None else self.schema
        return replace(self, no_answer=no_answer, schema=schema, _model_keys=keys)

    @property
    def _read(self) -> _Overlay:
        assert self._overlay is not None, "This is for the shape that `encode` puts in its claims."
        return self._overlay

    @property
    def _id_field(self) -> str | None:
        return None if self.id is None else normal_name(self.id)

    @property
    def _keys(self) -> dict[str, Sequence[str]]:
        return {**self._model_keys, **_key_fields(self.keys)}

    @property
    def _no_answer(self) -> frozenset[str]:
        return frozenset(text_of(normal_content(token)) for token in as_tuple(self.no_answer))

    def _holds_records(self, gold: Any) -> bool:
        if not is_paths(gold) or gold == []:
            return isinstance(gold, list | tuple | Mapping) or hasattr(gold, "model_dump")
        files = expand(gold)
        if both := sorted({file.resolve() for file in files} & self._read.files):
            raise InputError(f"{both[0]} is one of the sources, so it cannot be their gold. Move it away from them.")
        return all(format_of(file) == "json" for file in files)


def read_records(
    sources: Any,
    *,
    id: str | None = "id",
    keys: Keys | None = None,
    schema: Any = None,
    no_answer: Sequence[Any] = (),
    encoding: str | None = None,
) -> Claims:
    """The claims that records make, which `aggregate` and `cross_validate` take. See `aggregate_records`.

    >>> read_records({"llm": [{"id": 7, "buyer": {"name": "Ada"}}]}).rows.select("entity", "slot", "value").rows()
    [('7', 'buyer.name', 'Ada')]
    """
    require_threads()
    return Records(id, keys, schema, no_answer, encoding).encode(sources)


def _fields(path: FieldPath, owner: FieldPath) -> Iterator[tuple[str, _Field]]:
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


def _record_places(
    sources: Mapping[str, Mapping[str, dict[str, Any]]], id_field: str | None
) -> tuple[list[Place], dict[str, Any]]:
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
        if isinstance(given, Mapping):
            fields |= _key_fields(given, f"{path}.")
        else:
            fields[path] = [normal_name(each) for each in as_tuple(given)]
    return fields


def _check_keys(root: FieldPath, keys: Mapping[str, Sequence[str]]) -> None:
    """Refuse a name that the records do not have, since it is probably mistyped."""
    lists = {path.name: path for path in root.walk() if path.is_list}
    for name, fields in keys.items():
        if name not in lists:
            raise SettingError(
                f"{setting('data.keys')} names {name!r}, but no record has that list. "
                f"They have {listed(sorted(lists)) or 'none'}."
            )
        items = [member for place in lists[name].places for item in place.items for member in item.members]
        present = {leaf for item in items for leaf, _ in item.leaves}
        if items and (unknown := sorted(set(fields) - present)):
            raise SettingError(
                f"{setting('data.keys')} names {unknown[0]!r}, but no item of {name!r} has that field. "
                f"They have {listed(sorted(present))}."
            )


def _check_entities(root: FieldPath) -> None:
    names = Counter(entity for place in root.places for entity in place.entities())
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"The id {quoted(repeated[0])} is also the name of an item in another record. Change it.")
