"""Put the accepted values back into the shape of the records."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
import polars as pl

from sfvjax._util.segments import starts
from sfvjax.data.table import ClaimTable
from sfvjax.shapes.records.alignment import majority_order, relative_position
from sfvjax.shapes.records.places import FieldPath, Place, elements, plain_values
from sfvjax.shapes.records.reading import InnerList, json_type, text_of


class _Answer(NamedTuple):
    """An accepted value. The `reading` and the `number` are those of its type."""

    value: str
    probability: float
    spellings: list[str]
    reading: str | None
    number: float | None
    is_correction: bool


class _Built(NamedTuple):
    """A part of a record, and whether anything in it was accepted."""

    content: Any
    is_filled: bool


class _Entry(NamedTuple):
    """An item of a fused list, with its relative position in each source that has it."""

    content: Any
    positions: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Assembly:
    """Builds records from one result.

    Attributes:
        values, answers: As in `Result`.
        probabilities: Whether each plain value becomes a dict of its `value` and its `probability`.
    """

    table: ClaimTable
    values: pl.DataFrame
    answers: pl.DataFrame
    probabilities: bool

    def record(self, root: FieldPath, place: Place) -> dict[str, Any]:
        return self._object(root, place).content

    def _field(self, path: FieldPath, place: Place) -> _Built:
        """Where the sources disagree on the shape, accepted fields come before an accepted plain value."""
        if path.is_list:
            return self._list(path, place)
        inner = self._object(path, place) if self._inner_places(path, place) else _Built({}, False)
        if inner.is_filled:
            return inner
        if accepted := self._accepted.get((place.entity, path.name)):
            likeliest = max(accepted, key=lambda answer: answer.probability)
            return _Built(self._plain(path, likeliest, _by_text(place)), True)
        if _is_mostly_objects(place):
            return inner
        return _Built(self._shown(None, self._chance_of_none.get((place.entity, path.name), 1.0)), False)

    def _object(self, path: FieldPath, place: Place) -> _Built:
        """An empty field is kept if the schema has it, or if half of the sources that have the object do."""
        objects = [each for values in place.given.values() for each in elements(values) if isinstance(each, dict)]
        positions = defaultdict(list)
        for each in objects:
            for position, name in enumerate(each):
                positions[name].append(position)

        fields = {name: self._absent(path.schema.field(name).is_list) for name in path.schema.names}
        is_filled = False
        places = self._inner_places(path, place)
        for name in sorted(places, key=lambda name: fmean(positions[name] or [math.inf])):
            built = self._field(path.fields[name], places[name])
            is_filled |= built.is_filled
            if built.is_filled or name in fields or 2 * len(positions[name]) >= max(len(objects), 1):
                fields[name] = built.content
        is_row = bool(objects) and all(isinstance(each, InnerList) for each in objects)
        return _Built(list(fields.values()) if is_row else fields, is_filled)

    def _inner_places(self, path: FieldPath, place: Place) -> dict[str, Place]:
        """Its fields. A correction may fill one that no source has there."""
        if place.entity not in self._corrected_entities:
            return place.fields
        return {name: place.fields.get(name) or Place(place.entity, {}) for name in path.fields}

    def _list(self, path: FieldPath, place: Place) -> _Built:
        entries = []
        if accepted := self._accepted.get((place.entity, path.name)):
            positions, by_text = _first_positions(place), _by_text(place)
            for answer in accepted:
                own = {source: at for text in answer.spellings for source, at in positions[text.lower()].items()}
                entries.append(_Entry(self._plain(path, answer, by_text), own))
        for item in place.items:
            if path.item and (built := self._field(path.item, item)).is_filled:
                own = {member.source: relative_position(member.position, member.length) for member in item.members}
                entries.append(_Entry(built.content, own))
        order = majority_order([entry.positions for entry in entries])
        return _Built([entries[k].content for k in order], bool(entries))

    def _plain(self, path: FieldPath, answer: _Answer, by_text: Mapping[str, list[Any]]) -> Any:
        """The answer in the JSON type that the schema asks for, or else as the sources gave it."""
        if path.schema.members is not None:
            return self._shown(path.schema.members[answer.value], answer.probability)
        if path.schema.value_type is not None and answer.reading is not None:
            return self._shown(_in_standard_form(answer), answer.probability)
        spellings = [answer.value] if answer.is_correction else answer.spellings
        given = [each for text in spellings for each in by_text[text]] or _json_readings(answer.value)
        best = max(given, key=lambda each: (path.json_types[json_type(each)], text_of(each) == answer.value))
        return self._shown(best, answer.probability)

    def _absent(self, is_list: bool | None) -> Any:
        return [] if is_list else self._shown(None, 1.0)

    def _shown(self, value: Any, probability: float) -> Any:
        return {"value": value, "probability": probability} if self.probabilities else value

    @cached_property
    def _accepted(self) -> dict[tuple[str, str], list[_Answer]]:
        table = self.table
        values = self.values.select("entity", "slot", "value", "probability").with_columns(spellings=table.spellings())
        typed: dict[str, Any] = {"reading": None, "number": None}
        if "reading" in table.rows.columns:
            own_rows = table.rows.with_columns(id=table.row_candidate)
            own_rows = own_rows.filter(pl.col("value").cast(pl.String) == table.value.gather(table.row_candidate))
            typed = own_rows.select(*typed)[starts(own_rows["id"].to_numpy())].to_dict()
        values = values.with_columns(**typed, is_correction=self.values["reason"] == "corrected")
        accepted = defaultdict(list)
        for entity, slot, *answer in values.filter(self.values["accepted"]).iter_rows():
            accepted[entity, slot].append(_Answer(*answer))
        return accepted

    @cached_property
    def _corrected_entities(self) -> set[str]:
        return set(self.values.filter(reason="corrected")["entity"])

    @cached_property
    def _chance_of_none(self) -> dict[tuple[str, str], float]:
        unanswered = self.answers.filter(pl.col("value").is_null()).select("entity", "slot", "probability")
        return {(entity, slot): probability for entity, slot, probability in unanswered.iter_rows()}


def _first_positions(place: Place) -> dict[str, dict[str, float]]:
    """For each plain value of a list, in lower case, its relative position in each source that has it."""
    positions: dict[str, dict[str, float]] = defaultdict(dict)
    for source, values in place.given.items():
        version = elements(values)
        for position, each in enumerate(version):
            if not isinstance(each, dict):
                positions[text_of(each).lower()].setdefault(source, relative_position(position, len(version)))
    return positions


def _by_text(place: Place) -> dict[str, list[Any]]:
    by_text = defaultdict(list)
    for values in place.given.values():
        for each in plain_values(values):
            by_text[text_of(each)].append(each)
    return by_text


def _json_readings(text: str) -> list[Any]:
    """A text, and the number or the boolean that it may stand for."""
    try:
        return [text, msgspec.json.decode(text.lower(), type=bool | int | float)]
    except msgspec.DecodeError:
        return [text]


def _is_mostly_objects(place: Place) -> bool:
    values = [each for own in place.given.values() for each in own]
    return 2 * sum(isinstance(each, dict) for each in values) > len(values)


def _in_standard_form(answer: _Answer) -> Any:
    """A number as JSON has it, and a whole date in ISO form."""
    if answer.number is None:
        return answer.value if "X" in str(answer.reading) else answer.reading
    digits = str(answer.reading).removesuffix(".0")  # They are exact, where a long number is not.
    return int(digits) if digits.removeprefix("-").isdecimal() else answer.number
