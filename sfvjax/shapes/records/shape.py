"""Nested records as a shape. A record, or an item of one of its lists, is an entity, and a field is a slot."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from sfvjax._util.checks import check_encoding
from sfvjax._util.parts import collect_iterators
from sfvjax._util.threads import require_threads
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.claims import Claims, Gold, Origin, Structure
from sfvjax.data.layout import ColumnNames, as_tuple
from sfvjax.data.spelling import natural_order, normal_name
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Evidence
from sfvjax.fusion.fused import Fused
from sfvjax.io.conditions import Selection
from sfvjax.io.files import format_of
from sfvjax.io.folder import write_json_lines
from sfvjax.io.paths import expand, files_in, is_paths
from sfvjax.io.tables.sources import by_source
from sfvjax.method import Method
from sfvjax.notes import Kind, Note, collecting_notes
from sfvjax.shapes.protocol import Shape, View
from sfvjax.shapes.records.assembly import Assembly, plain, with_probabilities
from sfvjax.shapes.records.choices import Choices
from sfvjax.shapes.records.corrections import Corrected, place_corrections
from sfvjax.shapes.records.layers import lay_over, with_guests
from sfvjax.shapes.records.lists import SET, ListKind
from sfvjax.shapes.records.nodes import text_of
from sfvjax.shapes.records.overlay import NO_LIST, Overlay, OverlaySettings, Root, Version
from sfvjax.shapes.records.paths import FieldPath
from sfvjax.shapes.records.reading import RecordLayout, RecordsById, as_json, by_id, files_of, read_sources, replies_of
from sfvjax.shapes.records.recognition import ItemFinder
from sfvjax.shapes.records.schema import Schema, read_schema
from sfvjax.shapes.records.validity import Repair
from sfvjax.shapes.records.values import DISALLOWED, Values, conformed
from sfvjax.types.readings import Types

Keys = Mapping[str, str | Sequence[str]]


class _Read(NamedTuple):
    """What the way back needs of the sources.

    Attributes:
        ids: For each record, the field that identifies it, if there is one.
        files: Those that were read.
    """

    values: Values
    ids: list[dict[str, Any]]
    files: frozenset[Path]
    corrected: Corrected


@dataclass(frozen=True, eq=False)
class Records(Shape):
    """Each source's nested records. The output gains `records.jsonl`.

    Its settings are the arguments of `aggregate_records` that have their names. A model stores `keys`, `schema`,
    `no_answer`, and whether each list is a set, a sequence or a tuple.

    >>> Records(id="doc").encode({"llm": [{"doc": 7, "total": 12.5}]}).rows.select("entity", "slot", "value").rows()
    [('7', 'total', '12.5')]
    """

    id: str | None = "id"
    keys: Keys | None = None
    schema: Any = None
    no_answer: Sequence[Any] = ()
    encoding: str | None = None
    record: str | None = None
    where: Mapping[str, Any] | None = None
    _fitted: OverlaySettings = field(default=OverlaySettings(), repr=False)
    _types: Types = field(default_factory=dict, repr=False)
    _read: _Read | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        collect_iterators(self)
        check_encoding(self.encoding)

    def encode(self, sources: Any) -> Claims:
        schema = read_schema(self.schema, self.encoding)
        path = FieldPath(Schema.of(schema))
        with collecting_notes() as notes:
            roots, ids = _roots(read_sources(sources, self._layout), path, self._layout.id_key)
        overlay = lay_over(roots, self._settings)
        new_keys = {name: own for name, own in _key_fields(self.keys).items() if own != self._fitted.keys.get(name)}
        _check_keys(overlay, new_keys)  # A model's own need not occur.
        values = Values.of(overlay, self._types)

        sets = (each.name for each in overlay.paths if overlay.settings.lists.get(each.address) == SET)
        files = frozenset(file.resolve() for own in by_source(sources).values() for file in files_of(own))
        return Claims(
            values.rows(),
            list_slots=frozenset(sets),
            notes=(*notes, *values.notes()),
            origin=Origin(
                tables=frozenset((file, "") for file in files | files_in(self.schema)), entity_column=self.id
            ),
            types=values.types,
            structure=_structure(overlay),
            unclaimed_slots=frozenset(each.name for each in overlay.paths) - {""},
            shape=replace(self, schema=schema, _fitted=overlay.settings, _read=_Read(values, ids, files, Corrected())),
        )

    def encode_gold(self, gold: Any, columns: ColumnNames | None) -> Gold | None:
        """True records are aligned with the claims' items, which stay as they are.

        A true record covers all its slots, so a field or an item that it lacks is false.
        """
        if not self._holds_records(gold):
            return None
        replies = replies_of(gold, "the gold", self.encoding)
        records, faults = by_id(replies, RecordLayout(self._layout.id_key), Selection())
        faults += [f"the different records with the id {quoted(name)}" for name, own in records.items() if len(own) > 1]
        if faults or not records:
            raise InputError(f"The gold must be records{f', but see {faults[0]}' if faults else ''}. Correct it.")
        overlay = self._sources.values.overlay
        place = {root.entity: number for number, root in enumerate(overlay.roots)}
        true = {name: own[0].fields for name, own in sorted(records.items())}
        unclaimed = [Root(name, overlay.path_of(0), [Version(true[name])]) for name in true if name not in place]
        both = with_guests(overlay, {place[name]: true[name] for name in true if name in place}, unclaimed)
        return Gold(*Values.of(both, self._types).true_rows(), is_whole=True)

    def normalise_corrections(self, corrections: Gold) -> Gold:
        corrections, corrected = place_corrections(self._sources.values, corrections)
        return replace(corrections, shape=replace(self, _read=self._sources._replace(corrected=corrected)))

    def decode(self, fused: Fused) -> list[dict[str, Any]]:
        return self.records(fused, probabilities=False)

    def records(self, fused: Fused, probabilities: bool) -> list[dict[str, Any]]:
        """What `Result.records` gives."""
        ids = self._sources.ids
        if self.schema is None and not probabilities:
            records = self._assembly(fused, has_leaves=False).trees
        else:
            trees = map(Repair(self._assembly(fused, has_leaves=True), ids).valid, range(len(ids)))
            records = list(map(with_probabilities if probabilities else plain, trees))
        # The id comes first, and overrides a default that the schema has for it.
        return [own | record | own for own, record in zip(ids, records, strict=False)]

    def write(self, fused: Fused, folder: Path, asked: pl.DataFrame) -> None:
        write_json_lines(folder / "records.jsonl", self.decode(fused))

    def view(self, fused: Fused) -> View:
        return View(slot="field", entity="record")

    def hints(self, fused: Fused) -> Iterable[str]:
        return (*super().hints(fused), *self._on_invalid_records(fused))

    def settings(self) -> dict[str, Any]:
        settings = self._settings
        keys, lists = (dict(sorted(own.items())) for own in (settings.keys, settings.lists))
        return {"no_answer": sorted(settings.no_answer), "keys": keys, "schema": self.schema, "lists": lists}

    def with_model(self, model: Method) -> Self:
        """Keys, and values that mean no answer, add to the model's. Records that were read keep to their own lists."""
        lists = model.shape.get("lists", dict.fromkeys(model.list_slots or (), SET))
        lists = msgspec.convert(lists, dict[str, ListKind])
        if self._read is not None:
            lists = {address: lists.get(address, kind) for address, kind in self._fitted.lists.items()}
        fitted = OverlaySettings(
            keys=msgspec.convert(model.shape.get("keys", {}), dict[str, list[str]]),
            lists=lists,
            is_fitted=not isinstance(model.evidence, Evidence),
            no_answer=msgspec.convert(model.shape.get("no_answer", []), frozenset[str]),
        )
        return replace(self, schema=model.shape.get("schema") if self.schema is None else self.schema, _fitted=fitted)

    def with_types(self, types: Types) -> Self:
        return replace(self, _types=types)

    @property
    def _sources(self) -> _Read:
        assert self._read is not None, "This is for the shape that `encode` puts in its claims."
        return self._read

    @property
    def _layout(self) -> RecordLayout:
        return RecordLayout(self.id, self.record, self.encoding, self.where, self._fitted.is_fitted)

    @property
    def _settings(self) -> OverlaySettings:
        """The given ones, together with a model's."""
        no_answer = self._fitted.no_answer.union(text_of(as_json(token)) for token in as_tuple(self.no_answer))
        return replace(self._fitted, keys={**self._fitted.keys, **_key_fields(self.keys)}, no_answer=no_answer)

    def _assembly(self, fused: Fused, has_leaves: bool) -> Assembly:
        return Assembly(Choices(self._sources.values, fused, self._sources.corrected), has_leaves)

    def _on_invalid_records(self, fused: Fused) -> Iterator[Note]:
        if self.schema is None:
            return
        repair = Repair(self._assembly(fused, has_leaves=True), self._sources.ids)
        roots = self._sources.values.overlay.roots
        faults = ((root.entity, repair.fault(place, repair.valid(place))) for place, root in enumerate(roots))
        invalid = [(name, fault) for name, fault in faults if fault]
        for name, fault in invalid[:1]:
            yield Note(
                f"The sources give too little to satisfy the schema in {counted(len(invalid), 'record')}. The first is "
                f"{quoted(name)}, where {quoted(fault.json_path)} breaks {quoted(fault.validator)}. Give a correction.",
                Kind.INEXACT,
            )

    def _holds_records(self, gold: Any) -> bool:
        if not is_paths(gold) or gold == []:
            return isinstance(gold, list | tuple | Mapping) or hasattr(gold, "model_dump")
        files = expand(gold)
        if both := sorted({file.resolve() for file in files} & self._sources.files):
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
    record: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> Claims:
    """The claims that records make, which `aggregate` and `cross_validate` take. See `aggregate_records`.

    >>> read_records({"llm": [{"id": 7, "buyer": {"name": "Ada"}}]}).rows.select("entity", "slot", "value").rows()
    [('7', 'buyer.name', 'Ada')]
    """
    require_threads()
    return Records(id, keys, schema, no_answer, encoding, record, where).encode(sources)


def _roots(
    sources: Mapping[str, RecordsById], path: FieldPath, id_key: str | None
) -> tuple[list[Root], list[dict[str, Any]]]:
    """The records, in the natural order of their ids, and for each the field with its id as most sources give it."""
    roots, ids = [], []
    for name in sorted({name for records in sources.values() for name in records}, key=natural_order):
        samples = {source: records[name] for source, records in sources.items() if name in records}
        versions = [
            Version(record.fields, source, number, 1 / len(own))
            for source, own in samples.items()
            for number, record in enumerate(own)
        ]
        roots.append(Root(name, path, versions))
        ids.append(
            {} if id_key is None else {id_key: _id([own[0].id for own in samples.values()], path.inner(id_key).schema)}
        )
    return roots, ids


def _id(given: list[Any], schema: Schema) -> Any:
    counts = Counter(map(repr, given))
    usual = max(given, key=lambda each: (counts[repr(each)], repr(each)))
    return usual if not schema or (form := conformed(schema, usual)) is DISALLOWED else form


def _structure(overlay: Overlay) -> Structure:
    places, items = overlay.places, np.flatnonzero(overlay.places.number >= 0)
    names, records, owners = (
        overlay.entity.gather(own).to_list() for own in (items, places.root[items], places.parent[items])
    )
    return Structure(
        units=dict(zip(names, records, strict=True)),
        owners=dict(zip(names, owners, strict=True)),
        finder=ItemFinder(overlay),
    )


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


def _check_keys(overlay: Overlay, keys: Mapping[str, Sequence[str]]) -> None:
    """Refuse a name that the records do not have, since it is probably mistyped."""
    for name, fields in keys.items():
        if name not in (lists := overlay.slot.filter(overlay.kind != NO_LIST).unique().sort().to_list()):
            raise SettingError(
                f"{setting('data.keys')} names {name!r}, but no record has that list. "
                f"They have {listed(lists) or 'none'}."
            )
        is_item = (overlay.slot == name).to_numpy() & (overlay.places.number >= 0)
        leaves = overlay.nodes.leaves(overlay.entries.node[is_item[overlay.entries.place]])
        present = {leaves.fields[field] for field in np.unique(leaves.field)}
        if present and (unknown := sorted(set(fields) - present)):
            raise SettingError(
                f"{setting('data.keys')} names {unknown[0]!r}, but no item of {name!r} has that field. "
                f"They have {listed(sorted(present))}."
            )
