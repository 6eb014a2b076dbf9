"""The claims that an overlay makes, of the values that its schema allows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, take
from sfvjax._util.segments import examples, pair_ranks, ranges, ranks
from sfvjax._util.wording import counted, listed, quoted
from sfvjax.notes import Kind, Note
from sfvjax.shapes.records.lists import SET
from sfvjax.shapes.records.nodes import TYPE_OF, JsonType, text_of
from sfvjax.shapes.records.overlay import NO_LIST, Overlay
from sfvjax.shapes.records.schema import Schema
from sfvjax.types import ValueType
from sfvjax.types.readings import Types, parse_claimed_values

DISALLOWED = object()  # In place of a value that the schema allows in no form.
_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class Values:
    """What each entry of an overlay says.

    Attributes:
        types: Those of the slots, from the user or else from the schema.
        content: [entries], in the form that the schema asks for.
        type: [entries], the JSON type of that.
        text: [entries], what it claims. It is empty for a container, an empty value, or one that is not allowed.
        is_allowed: bool[entries].
    """

    overlay: Overlay
    types: Types
    content: np.ndarray
    type: np.ndarray
    text: pl.Series
    is_allowed: np.ndarray

    @classmethod
    def of(cls, overlay: Overlay, given_types: Types) -> "Values":
        nodes, entries = overlay.nodes, overlay.entries
        types = _slot_types(overlay, given_types)
        content, json_type, text = nodes.content[entries.node], nodes.type[entries.node], nodes.text_of(entries.node)
        # A plain value that stands in the place of a list is judged, and claimed, as that list's element.
        is_wrapped = (overlay.kind != NO_LIST)[entries.place] & entries.is_own & (nodes.text[entries.node] > 0)
        json_type[is_wrapped] = JsonType.LIST
        text = text.set(pl.Series(is_wrapped), "")

        is_allowed = np.ones(len(content), bool)
        has_schema = np.array([bool(path.schema) for path in overlay.paths], bool)[overlay.places.path]
        if len(judged := np.flatnonzero(has_schema[entries.place] & ~is_wrapped)):
            case, forms, texts = _conformed_cases(overlay, judged, types)
            content[judged] = np.fromiter(forms, object)[case]
            json_type[judged] = np.array([TYPE_OF.get(type(form), JsonType.NULL) for form in forms])[case]
            is_allowed[judged] = np.array([form is not DISALLOWED for form in forms])[case]
            text = text.scatter(judged, take(pl.Series(texts, dtype=pl.String), case))
        return cls(overlay, types, content, json_type, text, is_allowed)

    @cached_property
    def claiming(self) -> np.ndarray:
        """The entries that claim a value."""
        return np.flatnonzero(self.text != "")

    def rows(self) -> pl.DataFrame:
        """The sources' claims. A version that leaves a slot `empty` gives each of its values the confidence 0.

        A version has said nothing where the schema allows neither its value, nor its leaving the field empty.
        """
        overlay, entries = self.overlay, self.overlay.entries
        value = ranks(self.text)
        spelling = pair_ranks(entries.place[self.claiming], value[self.claiming])
        claims = self.claiming[examples(pair_ranks(spelling, entries.version[self.claiming]))]
        spellings = self.claiming[examples(spelling)]
        asked, version = self._silences(entries.place[spellings])

        entry, version = np.append(claims, spellings[asked]), np.append(entries.version[claims], version)
        is_empty = np.arange(len(entry)) >= len(claims)
        rows = frame_of(
            source=take(pl.Series([each.source for each in overlay.versions], dtype=pl.String), version),
            entity=take(overlay.entity, entries.place[entry]),
            slot=take(overlay.slot, entries.place[entry]),
            value=take(self.text, entry),
            empty=is_empty,
            confidence=1.0 - is_empty,
        )
        if any(samples := [each.sample for each in overlay.versions]):
            rows = rows.with_columns(sample=take(pl.Series(samples).cast(pl.String), version))
        return rows

    def true_rows(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """`entity`, `slot` and `value` of the guests' values, and `entity` and `slot` of all that have any value.

        A guest's value is true even if the schema does not allow it.
        """
        overlay, entries = self.overlay, self.overlay.entries
        is_guest = np.array([version.source is None for version in overlay.versions], bool)[entries.version]
        text = overlay.nodes.text_of(entries.node).zip_with(pl.Series(is_guest & self.is_refused), self.text)
        filled = np.flatnonzero(text != "")
        rows = take(overlay.slots, entries.place[filled]).with_columns(value=take(text, filled))
        true = rows.filter(is_guest[filled])
        return true.unique().sort(pl.all()), rows.drop("value").unique().sort(pl.all())

    def notes(self) -> Iterator[Note]:
        refused = frame_of(
            slot=take(self.overlay.slot, self.overlay.entries.place[self.is_refused]),
            value=self.overlay.nodes.text_of(self.overlay.entries.node[self.is_refused]),
        )
        plain = refused.filter(pl.col("value") != "")  # An object is told by the values in it.
        for slot, values in plain.group_by("slot").agg("value").sort("slot").iter_rows():
            yield Note(
                f"Set aside {counted(len(values), 'value')} of {quoted(slot)} that the schema does not allow: "
                f"{listed(sorted(set(values)), _EXAMPLES)}.",
                Kind.SET_ASIDE,
            )

    @cached_property
    def is_refused(self) -> np.ndarray:
        """bool[entries]: a filled value that the schema does not allow. A list's elements are judged by themselves."""
        nodes, node = self.overlay.nodes, self.overlay.entries.node
        return ~self.is_allowed & (nodes.signature[node] != 0) & (nodes.type[node] != JsonType.LIST)

    def _silences(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of an index into these places and a version of its record that leaves it empty."""
        overlay, entries, count = self.overlay, self.overlay.entries, len(self.overlay.versions)
        ends = np.cumsum([0, *(len(root.versions) for root in overlay.roots)])
        root = overlay.places.root[place]
        asked, version = ranges(ends[root], ends[root + 1])

        def has_entry(places: np.ndarray, among: np.ndarray) -> np.ndarray:
            pairs = pl.Series(entries.place[among] * count + entries.version[among])
            return pl.Series(places[asked] * count + version).is_in(pairs.implode()).to_numpy()

        is_silent = ~has_entry(place, (self.text != "").to_numpy() | self.is_refused)
        is_due = np.array([path.needs_value for path in overlay.paths], bool)[overlay.places.path[place]]
        if is_due.any():
            has_object = has_entry(overlay.places.parent[place], self.type == JsonType.OBJECT)
            is_silent &= ~(is_due[asked] & has_object)
        return asked[is_silent], version[is_silent]


def conformed(schema: Schema, value: Any, reading: str | None = None, number: float | None = None) -> Any:
    """The first form of a value that the schema accepts, or `DISALLOWED`. The last two are as its slot's type reads it.

    Of a list or an object only the type is judged, since its contents have places of their own.
    """
    if isinstance(value, dict | list):
        return value if schema.allows("object" if isinstance(value, dict) else "array") else DISALLOWED
    return next((form for form in _forms(schema, value, reading, number) if schema.accepts(form)), DISALLOWED)


def claim_text(text: str, form: Any, is_typed: bool) -> str:
    """What a text claims, given its `conformed` value. A typed slot keeps the words, where its type finds the unit."""
    if form is DISALLOWED or not text:
        return ""
    return text if is_typed else text_of(form)


def json_reading(text: str) -> Any:
    """The number or the boolean that a text spells in JSON, in any case, or else the text."""
    try:
        return msgspec.json.decode(text.lower(), type=bool | int | float)
    except msgspec.DecodeError:
        return text


def _forms(schema: Schema, value: Any, reading: str | None, number: float | None) -> Iterator[Any]:
    if not (text := text_of(value)):
        yield value
        return
    if reading is not None and number is None and "date" in schema.values("format"):
        yield reading
    if isinstance(value, float) and not schema.allows("number"):  # JSON Schema takes 2.0 for an integer.
        value = json_reading(text)
    yield from (value, text)
    yield from (
        member for member in schema.members if isinstance(member, str) and text_of(member).lower() == text.lower()
    )
    if number is None:
        yield json_reading(text)
    else:
        digits = str(reading).removesuffix(".0")  # They are exact, where a long number is not.
        yield int(digits) if digits.removeprefix("-").isdecimal() else number


def _conformed_cases(overlay: Overlay, judged: np.ndarray, types: Types) -> tuple[np.ndarray, list[Any], list[str]]:
    """The distinct case that each of these entries is; and for each case, its `conformed` value and its claim."""
    nodes, node, place = overlay.nodes, overlay.entries.node[judged], overlay.entries.place[judged]
    rows = take(overlay.slots, place).with_columns(value=nodes.text_of(node), confidence=1.0)
    rows = parse_claimed_values(rows, types).select("value", "reading", "number")
    rows = rows.with_columns(path=overlay.places.path[place], is_member=overlay.is_member[judged])
    case = ranks(rows.select(pl.struct(pl.all(), written=take(nodes.written, node), type=nodes.type[node])).to_series())
    forms, texts = [], []
    for content, row in zip(nodes.content[node[examples(case)]], take(rows, examples(case)).iter_rows(), strict=True):
        text, reading, number, path_number, is_member = row
        path = overlay.paths[path_number]
        forms.append(conformed((path.inner(None) if is_member else path).schema, content, reading, number))
        texts.append(claim_text(text, forms[-1], is_typed=path.name in types))
    return case, forms, texts


def _slot_types(overlay: Overlay, given: Types) -> dict[str, ValueType]:
    """The user's types, of which a tuple's holds for each of its positions, and else those of the schema."""
    types: dict[str, ValueType] = {}
    for path in overlay.paths:
        in_tuple = given.get(path.parent.name) if path.parent and isinstance(path.step, int) else None
        declared = (path.inner(None) if overlay.settings.lists.get(path.address) == SET else path).schema.value_type
        if value_type := given.get(path.name) or in_tuple or declared:
            types[path.name] = value_type
    return types
