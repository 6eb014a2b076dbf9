"""Find the places that corrections name, and what they put there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, take
from sfvjax._util.wording import listed, quoted
from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError
from sfvjax.io.json import parse_json
from sfvjax.io.tables.sheets import NO_ANSWER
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
    """

    entity: str
    path: FieldPath
    place: int
    keys: list[str]


def place_corrections(values: Values, corrections: Gold) -> tuple[Gold, Corrected]:
    """The corrections as claims spell them, and the rest of what they say.

    The correction of a list or an object also settles all that lies within it, apart from what has its own.
    """
    overlay, placer = values.overlay, _Placer(values)
    slots = frame_of(entity=overlay.entity, slot=overlay.slot)
    named = slots.with_row_index().join(corrections.covered, on=SLOT, how="semi")
    places = {(entity, slot): place for place, entity, slot in named.iter_rows()}
    for (entity, slot), texts in sorted(_given_lists(corrections).items()):
        place = places.get((entity, slot))
        target = (
            _missing_field(overlay, entity, slot)
            if place is None
            else _Target(entity, overlay.path_of(place), place, [])
        )
        placer.add(target, texts)

    corrected = placer.corrected
    for place in sorted(
        {each for whole in corrected.lists for each in overlay.subtree(whole)[1:]} & {*places.values()}
    ):
        entity, slot = map(quoted, slots.row(place))
        raise InputError(f"The corrections give {entity}, {slot}, and also the whole list that it lies in. Keep one.")
    rows = pl.DataFrame(placer.rows, dict.fromkeys([*SLOT, "value"], pl.String), orient="row")
    claimed = take(slots, np.intersect1d(corrected.places, overlay.entries.place[values.claiming]))
    if corrected.lists:
        true, _ = Values.of(overlay.with_guests(corrected.lists), values.types).true_rows()
        rows = pl.concat([rows, true.join(claimed, on=SLOT, how="semi")])
    covered = pl.concat([claimed, rows.select(SLOT)]).unique().sort(SLOT)
    return replace(corrections, rows=rows.unique().sort(pl.all()), covered=covered), corrected


@dataclass(frozen=True, eq=False)
class _Placer:
    """Gathers the corrections' `rows` of entity, slot and value, and what else they have `corrected`."""

    values: Values
    rows: list[tuple[str, str, str]] = field(default_factory=list)
    corrected: Corrected = field(default_factory=Corrected)

    def add(self, target: _Target, texts: list[str]) -> None:
        overlay, (entity, path, place, keys) = self.values.overlay, target
        kind = overlay.settings.lists.get(path.address)
        is_list = bool(kind or path.takes_lists) if keys else overlay.kind[place] != NO_LIST
        texts = texts if is_list else _one_at_most(target, texts)
        as_written = _json_list(texts) if is_list else None
        steps = [position if path.schema.is_tuple else None for position in range(len(texts))]
        pairs = (
            []
            if as_written is not None
            else [
                self._value(target, path.inner(step) if is_list else path, text)
                for step, text in zip(steps, texts, strict=True)
            ]
        )
        literals = [literal for _, literal in pairs] if as_written is None else as_written
        if not path.schema.accepts(literals) if is_list else path.needs_value and not texts:
            raise _contradiction(target, " | ".join(texts) or NO_ANSWER, path)

        fits_the_slot = not is_list or (kind == SET and len(dict(pairs)) == len(literals) and as_written is None)
        if fits_the_slot:
            self.rows.extend((entity, path.name, text) for text, _ in pairs)
        if keys:
            if texts:
                self.corrected.fields.setdefault(place, []).append((keys, literals if is_list else literals[0]))
            return
        claimed = set(self.values.text.gather(overlay.entries_of(place))) - {""}
        if fits_the_slot:
            self.corrected.literals.update(((place, text), literal) for text, literal in pairs if text not in claimed)
        else:
            self.corrected.lists[place] = literals
        # Where the sources give both a plain value and an object, no answer speaks only of the plain value.
        self.corrected.places.extend([place] if claimed and not is_list and not texts else overlay.subtree(place))

    def _value(self, target: _Target, path: FieldPath, text: str) -> tuple[str, Any]:
        """A corrected text as a claim and as JSON. It is a number or a boolean if the values around it mostly are."""
        overlay, types = self.values.overlay, self.values.types
        entries = np.concatenate([overlay.entries_of(place) for place in overlay.subtree(target.place)])
        around = self._is_text[entries if not target.keys else entries[:0]]
        if np.isnan(around).all():
            around = self._is_text[(overlay.slot == target.path.name).to_numpy()[overlay.entries.place]]
        is_text = np.nansum(2 * around - 1) >= 0
        read = parse_values(pl.DataFrame({"slot": [path.name], "value": [text]}), types)
        literal = conformed(path.schema, text if is_text else json_reading(text), *read["reading", "number"].row(0))
        if literal is DISALLOWED:
            raise _contradiction(target, text, path)
        return claim_text(text, literal, is_typed=path.name in types) if path.schema else text, literal

    @cached_property
    def _is_text(self) -> np.ndarray:
        """float[entries]: 1 for a text, 0 for another plain value, and NaN for one that claims nothing."""
        return np.where(self.values.text == "", np.nan, self.values.type == JsonType.TEXT)


def _missing_field(overlay: Overlay, entity: str, slot: str) -> _Target:
    if not (paths := [path for path in overlay.paths if path.name == slot]):
        names = sorted({path.name for path in overlay.paths} - {""})
        raise InputError(f"A correction names the field {quoted(slot)}. Choose among {listed(names)}.")
    for owner in (overlay.entity == entity).arg_true().head(1):
        for path in paths:
            if keys := path.keys_from(overlay.path_of(owner)):
                return _Target(entity, path, owner, keys)
    example = overlay.entity.filter(overlay.slot == slot).min()
    raise InputError(
        f"A correction names {quoted(entity)}, but no record or item of that name can have the field {quoted(slot)}. "
        f"Name one as `answers` does, such as {quoted(example)}."
    )


def _one_at_most(target: _Target, texts: list[str]) -> list[str]:
    if len(distinct := sorted(set(texts))) > 1:
        raise InputError(
            f"The corrections give {' and '.join(map(quoted, distinct))} for {quoted(target.entity)}, "
            rf"{quoted(target.path.name)}, which is single-valued. Keep one. A | that is part of a value is written \|."
        )
    return distinct


def _given_lists(corrections: Gold) -> Mapping[tuple[str, str], list[str]]:
    """The values for each slot, in their order and with their repeats. Several sheets that say the same count once."""
    rows = (
        corrections.as_given if corrections.as_given is not None else corrections.table.with_columns(source=pl.lit(""))
    )
    lists = rows.group_by(*SLOT, "source", maintain_order=True).agg(pl.col("value").drop_nulls())
    lists = lists.unique([*SLOT, "value"]).sort(*SLOT, "value").group_by(SLOT, maintain_order=True).agg("value")
    return {(entity, slot): [text for each in own for text in each] for entity, slot, own in lists.iter_rows()}


def _json_list(texts: Sequence[str]) -> list[Any] | None:
    """The list that a correction writes in JSON, if it does."""
    try:
        content = as_json(parse_json(texts[0])) if len(texts) == 1 else None
    except (ValueError, RecursionError):
        return None
    return content if isinstance(content, list) else None


def _contradiction(target: _Target, text: str, path: FieldPath) -> InputError:
    allowed = f", which allows {listed(sorted(set(map(str, path.schema.members))))}" if path.schema.members else ""
    return InputError(
        f"The correction of {quoted(target.entity)}, {quoted(target.path.name)} to {quoted(text)} contradicts the "
        f"schema{allowed}. Change one of the two."
    )
