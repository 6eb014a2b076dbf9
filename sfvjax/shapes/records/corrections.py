"""Find the places that corrections name, and what they put there."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.columns import take
from sfvjax._util.segments import sums
from sfvjax._util.wording import listed, quoted
from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError
from sfvjax.io.json import parse_json
from sfvjax.io.tables.sheets import NO_ANSWER
from sfvjax.shapes.records.layers import with_guests
from sfvjax.shapes.records.lists import SET
from sfvjax.shapes.records.nodes import JsonType
from sfvjax.shapes.records.overlay import NO_LIST, Overlay
from sfvjax.shapes.records.paths import FieldPath
from sfvjax.shapes.records.reading import as_json
from sfvjax.shapes.records.values import DISALLOWED, Values, claim_text, conformed, json_reading
from sfvjax.types.readings import parse_values


@dataclass(frozen=True)
class Corrected:
    """What corrections put into the records, beyond what their claims say.

    Attributes:
        places: Those whose slots are corrected, also as a part of a list that is.
        literals: For a place and a corrected text that no source has there, its value in JSON.
        lists: For the place of a list that is replaced as a whole, its content.
        fields: For a record or an item, the keys that lead to each field that no source has there, and its content.
    """

    places: list[int] = field(default_factory=list)
    literals: dict[tuple[int, str], Any] = field(default_factory=dict)
    lists: dict[int, list[Any]] = field(default_factory=dict)
    fields: dict[int, list[tuple[list[str], Any]]] = field(default_factory=dict)


class _Target(NamedTuple):
    """A corrected slot.

    Attributes:
        place: Its own, or if no source has the field there, that of its entity.
        keys: In the second case, those that lead from the entity to the field.
        claimed: The texts that the sources have in it.
    """

    entity: str
    path: FieldPath
    place: int
    keys: list[str]
    claimed: set[str]


def place_corrections(values: Values, corrections: Gold) -> tuple[Gold, Corrected]:
    """The corrections as claims spell them, and the rest of what they say.

    The correction of a list or an object also settles all that lies within it, apart from what has its own.
    """
    overlay, placer = values.overlay, _Placer(values)
    members = corrections.rows.join(corrections.covered, on=SLOT, how="anti").group_by(SLOT).agg(pl.col("value").sort())
    named = pl.concat([corrections.covered, members.select(SLOT)])
    named = overlay.slots.with_row_index().join(named, on=SLOT, how="semi")
    places = {(entity, slot): place for place, entity, slot in named.iter_rows()}

    def target(entity: str, slot: str) -> _Target:
        if (place := places.get((entity, slot))) is None:
            return _missing_field(overlay, entity, slot)
        claimed = set(values.text.gather(overlay.entries_of(place))) - {""}
        return _Target(entity, overlay.path_of(place), place, [], claimed)

    for (entity, slot), texts in sorted(_given_lists(corrections).items()):
        placer.add(target(entity, slot), texts)
    for entity, slot, texts in members.sort(SLOT).iter_rows():
        placer.add_members(target(entity, slot), texts)

    corrected = placer.corrected
    replaced = {part for whole in corrected.lists for part in overlay.subtree(whole)[1:]}
    for place in sorted(replaced.intersection(places.values())):
        entity, slot = map(quoted, overlay.slots.row(place))
        raise InputError(f"The corrections give {entity}, {slot}, and also the whole list that it lies in. Keep one.")

    rows = pl.DataFrame(placer.rows, dict.fromkeys([*SLOT, "value"], pl.String), orient="row")
    settled = take(overlay.slots, np.intersect1d(corrected.places, overlay.entries.place[values.claiming]))
    if corrected.lists:
        true, _ = Values.of(with_guests(overlay, corrected.lists), values.types).true_rows()
        rows = pl.concat([rows, true.join(settled, on=SLOT, how="semi")])
    covered = pl.concat([settled, rows.select(SLOT)]).unique().join(members, on=SLOT, how="anti").sort(SLOT)
    return replace(corrections, rows=rows.unique().sort(pl.all()), covered=covered), corrected


@dataclass(frozen=True, eq=False)
class _Placer:
    """Gathers the corrections' `rows` of entity, slot and value, and what else they have `corrected`."""

    values: Values
    rows: list[tuple[str, str, str]] = field(default_factory=list)
    corrected: Corrected = field(default_factory=Corrected)

    def add(self, target: _Target, texts: list[str]) -> None:
        overlay, path = self.values.overlay, target.path
        written = _json_list(texts[0]) if len(texts) == 1 and texts[0] not in target.claimed else None
        if not target.keys and overlay.kind[target.place] != NO_LIST:
            is_list = True
        elif written is not None or len(set(texts)) > 1:
            is_list = path in self._list_paths
        else:
            is_list = bool(
                texts and not target.claimed and (path.takes_lists or path.address in overlay.settings.lists)
            )
        if is_list:
            self._add_list(target, texts, written)
        else:
            self._add_value(target, sorted(set(texts)))

    def add_members(self, target: _Target, texts: list[str]) -> None:
        """Values of a set, whose other members stay open. Where no source has a list, several values make one."""
        if target.keys or (len(texts) > 1 and self.values.overlay.kind[target.place] == NO_LIST):
            self._add_list(target, texts, written=None)
            return
        self._claim(target, dict(self._value(target, target.path.inner(None), text) for text in texts))
        self.corrected.places.append(target.place)

    def _add_value(self, target: _Target, texts: list[str]) -> None:
        if len(texts) > 1:
            raise InputError(
                f"The corrections give {' and '.join(map(quoted, texts))} for {quoted(target.entity)}, "
                rf"{quoted(target.path.name)}, which is single-valued. Keep one. A | within a value is written \|."
            )
        if not texts and target.path.needs_value:
            raise _contradiction(target, NO_ANSWER, target.path)
        literals = dict(self._value(target, target.path, text) for text in texts)
        self._claim(target, literals)
        if target.keys:
            for literal in literals.values():
                self.corrected.fields.setdefault(target.place, []).append((target.keys, literal))
        elif target.claimed and not texts:  # If some sources have an object there, this says nothing of it.
            self.corrected.places.append(target.place)
        else:
            self.corrected.places.extend(self.values.overlay.subtree(target.place))

    def _add_list(self, target: _Target, texts: list[str], written: list[Any] | None) -> None:
        """Distinct values of a set are the claims of its slot. Any other list takes the place of the fused one."""
        overlay, path = self.values.overlay, target.path
        steps = range(len(texts)) if path.schema.is_tuple else [None] * len(texts)
        elements = zip(steps, texts, strict=True) if written is None else ()
        pairs = [self._value(target, path.inner(step), text) for step, text in elements]
        content = [literal for _, literal in pairs] if written is None else written
        if not path.schema.accepts(content):
            raise _contradiction(target, " | ".join(texts) or NO_ANSWER, path)
        are_members = overlay.settings.lists.get(path.address) == SET and len(dict(pairs)) == len(content)
        if are_members:
            self._claim(target, dict(pairs))
        if target.keys:
            self.corrected.fields.setdefault(target.place, []).append((target.keys, content))
            return
        self.corrected.places.extend(overlay.subtree(target.place))
        if not are_members or overlay.kind[target.place] == NO_LIST:
            self.corrected.lists[target.place] = content

    def _claim(self, target: _Target, literals: Mapping[str, Any]) -> None:
        for text, literal in literals.items():
            self.rows.append((target.entity, target.path.name, text))
            if text not in target.claimed and not target.keys:
                self.corrected.literals[target.place, text] = literal

    def _value(self, target: _Target, path: FieldPath, text: str) -> tuple[str, Any]:
        """A corrected text as a claim and as JSON."""
        types = self.values.types
        read = parse_values(pl.DataFrame({"slot": [path.name], "value": [text]}), types)
        given = text if self._takes_text(target) else json_reading(text)
        literal = conformed(path.schema, given, *read["reading", "number"].row(0))
        if literal is DISALLOWED:
            raise _contradiction(target, text, path)
        return claim_text(text, literal, is_typed=path.name in types) if path.schema else text, literal

    def _takes_text(self, target: _Target) -> bool:
        """Whether half of the values there are texts, or if there are none, half of those of its slot's name."""
        overlay = self.values.overlay
        leads = [self._text_lead[place] for place in ([] if target.keys else overlay.subtree(target.place))]
        if not any(leads):
            leads = self._text_lead[(overlay.slot == target.path.name).to_numpy()].tolist()
        return sum(leads) >= 0

    @cached_property
    def _text_lead(self) -> np.ndarray:
        """float[places]: how many more of its claims are texts than not."""
        overlay, claiming = self.values.overlay, self.values.claiming
        is_text = self.values.type[claiming] == JsonType.TEXT
        return sums(2 * is_text - 1, overlay.entries.place[claiming], len(overlay.kind))

    @cached_property
    def _list_paths(self) -> set[FieldPath]:
        overlay = self.values.overlay
        seen = {overlay.paths[path] for path in np.unique(overlay.places.path[overlay.kind != NO_LIST])}
        return seen | {path for path in overlay.paths if path.takes_lists or path.address in overlay.settings.lists}


def _missing_field(overlay: Overlay, entity: str, slot: str) -> _Target:
    if not (paths := [path for path in overlay.paths if path.name == slot]):
        names = sorted({path.name for path in overlay.paths} - {""})
        raise InputError(f"A correction names the field {quoted(slot)}. Choose among {listed(names)}.")
    for owner in (overlay.entity == entity).arg_true().head(1):
        for path in paths:
            if keys := path.keys_from(overlay.path_of(owner)):
                return _Target(entity, path, owner, keys, set())
    example = overlay.entity.filter(overlay.slot == slot).min()
    raise InputError(
        f"A correction names {quoted(entity)}, but no record or item of that name can have the field {quoted(slot)}. "
        f"Name one as `answers` does, such as {quoted(example)}."
    )


def _given_lists(corrections: Gold) -> Mapping[tuple[str, str], list[str]]:
    """The values for each slot, in their order and with their repeats. Several sheets that say the same count once."""
    rows = corrections.table.with_columns(source=pl.lit("")) if corrections.as_given is None else corrections.as_given
    lists = rows.group_by(*SLOT, "source", maintain_order=True).agg(pl.col("value").drop_nulls())
    lists = lists.unique([*SLOT, "value"]).sort(*SLOT, "value").group_by(SLOT, maintain_order=True).agg("value")
    return {(entity, slot): [text for each in own for text in each] for entity, slot, own in lists.iter_rows()}


def _json_list(text: str) -> list[Any] | None:
    """The list that a correction writes in JSON, if it does."""
    try:
        content = as_json(parse_json(text))
    except (ValueError, RecursionError):
        return None
    return content if isinstance(content, list) else None


def _contradiction(target: _Target, text: str, path: FieldPath) -> InputError:
    allowed = f", which allows {listed(sorted(set(map(str, path.schema.members))))}" if path.schema.members else ""
    return InputError(
        f"The correction of {quoted(target.entity)}, {quoted(target.path.name)} to {quoted(text)} contradicts the "
        f"schema{allowed}. Change one of the two."
    )
