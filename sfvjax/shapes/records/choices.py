"""Decide what each place of the fused records holds.

The method's verdicts choose the plain values. What it has no claims about, such as a null against a missing field, or
`1` against `"1"`, goes to a vote of the versions.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, take
from sfvjax._util.segments import maxima, pair_ranks, ranks, sums, winners
from sfvjax.data.layout import SLOT
from sfvjax.fusion.fused import Fused
from sfvjax.shapes.records.corrections import Corrected
from sfvjax.shapes.records.lists import SEQUENCE, TUPLE
from sfvjax.shapes.records.nodes import JsonType
from sfvjax.shapes.records.overlay import NO_LIST
from sfvjax.shapes.records.values import Values

NONE = -1  # In place of an index.
_PLAIN_TYPES = ("string", "integer", "boolean")
_ROUNDING = 1e-9  # Of a sum of weights.


@dataclass(frozen=True, eq=False)
class Choices:
    """The choices for one result."""

    values: Values
    fused: Fused
    corrected: Corrected

    @cached_property
    def place(self) -> np.ndarray:
        """int[candidates], or `NONE` for a correction of a field that no version has."""
        places = self.values.overlay.slots.with_row_index()
        found = self.fused.table.slots.join(places, on=SLOT, how="left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(NONE).to_numpy()[self.fused.table.slot]

    @cached_property
    def candidate(self) -> np.ndarray:
        """int[entries], the one that each claims."""
        values, table = self.values, self.fused.table
        claimed = frame_of(place=values.overlay.entries.place, value=values.text)
        spelled = frame_of(place=self.place[table.row_candidate], value=table.rows["value"].cast(pl.String))
        spelled = spelled.with_columns(id=table.row_candidate).unique()
        found = claimed.join(spelled, on=["place", "value"], how="left", maintain_order="left")
        return found["id"].fill_null(NONE).to_numpy()

    @cached_property
    def literal(self) -> np.ndarray:
        """int[candidates]: the entry to write it as. That has the place's usual JSON type, and else its spelling."""
        values, overlay = self.values, self.values.overlay
        entry = np.flatnonzero(self.candidate != NONE)
        candidate, json_type, weight = self.candidate[entry], values.type[entry], self._weight[entry]
        rivals = np.where(overlay.is_member[entry], len(overlay.kind) + candidate, overlay.entries.place[entry])
        is_spelling = (take(values.text, entry) == take(self.fused.values["value"], candidate)).to_numpy()
        usual_type = _support(rivals, json_type, weight)
        return self._commonest(entry, candidate, len(self.place), usual_type, is_spelling)

    @cached_property
    def answer(self) -> np.ndarray:
        """int[places]: the candidate that a place which is no list gets.

        That is its likeliest accepted one. It needs none to be accepted if it must have a value: by the schema, to keep
        later elements in their positions, or to complete an item that only a constraint or a correction has brought in.
        """
        overlay, verdicts = self.values.overlay, self.fused.verdicts
        is_positional = np.isin(self._holder_kind, [SEQUENCE, TUPLE]) & self._is_majority(self.candidate != NONE)
        is_required = self._of_path("is_required") & ~self._of_path("takes_null") & (self.blank == NONE)
        is_due = is_positional | is_required | (self._is_in_forced_item & self._is_majority(self.candidate != NONE))
        is_due &= ~self.is_corrected
        is_open = (self.place != NONE) & (overlay.kind == NO_LIST)[self.place]
        eligible = np.flatnonzero(is_open & (verdicts.accepted | (is_due[self.place] & ~verdicts.overruled)))
        scores = verdicts.accepted, self.fused.x, self.fused.inference.beliefs.support
        best = eligible[winners(self.fused.table.slot[eligible], *(score[eligible] for score in scores))]
        answer = np.full(len(overlay.kind), NONE)
        answer[self.place[best]] = best
        return answer

    @cached_property
    def members(self) -> np.ndarray:
        """The accepted candidates of the sets."""
        is_in_list = (self.place != NONE) & (self.values.overlay.kind != NO_LIST)[self.place]
        return np.flatnonzero(is_in_list & self.fused.verdicts.accepted)

    @cached_property
    def blank(self) -> np.ndarray:
        """int[places]: the commonest allowed entry that claims nothing itself: a null, a blank text or a container."""
        overlay = self.values.overlay
        entry = np.flatnonzero(overlay.entries.is_own & self.values.is_allowed & (self.candidate == NONE))
        return self._commonest(entry, overlay.entries.place[entry], len(overlay.kind))

    @cached_property
    def json_type(self) -> np.ndarray:
        """[places]: an object or a list if it is one, and otherwise any plain type."""
        overlay = self.values.overlay
        json_type = np.where(self.blank == NONE, JsonType.NULL, np.append(self.values.type, 0)[self.blank])
        json_type[self.answer != NONE] = JsonType.TEXT
        json_type[overlay.places.parent[self.is_filled & (overlay.places.parent != NONE)]] = JsonType.OBJECT
        json_type[self.is_filled & (overlay.kind != NO_LIST)] = JsonType.LIST
        json_type[list(self.corrected.lists)] = JsonType.LIST
        json_type[list(self.corrected.fields)] = JsonType.OBJECT
        return json_type

    @cached_property
    def is_filled(self) -> np.ndarray:
        """bool[places]: whether anything in it is accepted."""
        by_hand = [*self.corrected.fields, *(place for place, content in self.corrected.lists.items() if content)]
        return self._holding(np.append(self.place[self.fused.verdicts.accepted], by_hand))

    @cached_property
    def is_corrected(self) -> np.ndarray:
        """bool[places]."""
        return np.isin(np.arange(len(self.values.overlay.kind)), self.corrected.places)

    @cached_property
    def holds_a_correction(self) -> np.ndarray:
        """bool[places]."""
        return self._holding(np.array([*self.corrected.places, *self.corrected.fields]))

    @cached_property
    def is_kept(self) -> np.ndarray:
        """bool[places]: whether it is in the output, provided that what holds it is.

        A field with nothing accepted stays if half of the versions have it and it can be empty. An item with nothing
        accepted stays if most versions have it empty. A tuple keeps every position up to the last that stays.
        """
        values, overlay, places = self.values, self.values.overlay, self.values.overlay.places
        can_be_empty = (self.blank != NONE) | self._of_path("takes_null")
        is_usual = self._lead(values.is_allowed | values.is_refused) > -_ROUNDING
        as_field = can_be_empty & (is_usual | self._of_path("is_required")) | self.is_unreadable
        as_item = self._is_majority(values.is_allowed & (overlay.nodes.signature[overlay.entries.node] == 0))
        stays_empty = np.where(places.number >= 0, as_item & ~self.is_corrected, as_field)
        is_kept = self.is_filled | (self.answer != NONE) | stays_empty

        position = np.flatnonzero(self._holder_kind == TUPLE)
        is_wanted = self.is_filled | self._is_majority(np.ones(len(values.type), bool))
        last = maxima(np.where(is_wanted[position], position, NONE), places.parent[position])
        is_kept[position] = position <= last[places.parent[position]]
        return is_kept

    @cached_property
    def is_unreadable(self) -> np.ndarray:
        """bool[places]: a field that the schema has, and that every version fills with a value which it does not allow.

        It comes out as null, valid or not. If it were left out, a default would pass for what the sources said.
        """
        overlay = self.values.overlay
        is_known = np.array([path.schema.allows(*_PLAIN_TYPES) for path in overlay.paths], bool)[overlay.places.path]
        is_field = (overlay.places.number < 0) & (overlay.places.parent != NONE)
        return is_field & is_known & (self._weight_of(self.values.is_refused) > self._holder_weight - _ROUNDING)

    @cached_property
    def key(self) -> np.ndarray:
        """int[places]: a field's key as most versions write it, as a place in `Nodes.keys`."""
        overlay = self.values.overlay
        entry = np.flatnonzero(overlay.entries.is_own)
        entry = entry[np.argsort(overlay.entries.place[entry], kind="stable")]
        place, key = overlay.entries.place[entry], overlay.nodes.key[overlay.entries.node[entry]]
        return key[winners(place, _support(place, key + 1, self._weight[entry]), -key)]

    @cached_property
    def _is_in_forced_item(self) -> np.ndarray:
        overlay, verdicts = self.values.overlay, self.fused.verdicts
        is_chosen = verdicts.accepted & ~verdicts.overruled & ~self.fused.inference.beliefs.is_settled
        is_doubted = ~self._holding(self.place[is_chosen]) & ~self._is_majority(overlay.entries.is_own)
        is_forced = (overlay.places.number >= 0) & self.is_filled & is_doubted
        return is_forced[overlay.places.owner]

    @cached_property
    def _weight(self) -> np.ndarray:
        """float[entries]."""
        return self.values.overlay.weight[self.values.overlay.entries.version]

    @cached_property
    def _holder_kind(self) -> np.ndarray:
        """str[places]: the kind of list that holds it."""
        return np.append(self.values.overlay.kind, NO_LIST)[self.values.overlay.places.parent]

    @cached_property
    def _holder_weight(self) -> np.ndarray:
        """float[places]: that of the versions which have the object or the list that holds it."""
        overlay = self.values.overlay
        is_in_list = (overlay.kind != NO_LIST)[overlay.entries.place] & (self.values.type == JsonType.LIST)
        holds = (self.values.type == JsonType.OBJECT) | is_in_list
        weight = sums(self._weight * holds, overlay.entries.place, len(overlay.kind))
        return np.append(weight, 0)[overlay.places.parent]

    def _weight_of(self, entries: np.ndarray) -> np.ndarray:
        overlay = self.values.overlay
        return sums(self._weight * (entries & overlay.entries.is_own), overlay.entries.place, len(overlay.kind))

    def _lead(self, entries: np.ndarray) -> np.ndarray:
        """float[places]: how far the versions with an entry in the mask outweigh the others that could have one."""
        return 2 * self._weight_of(entries) - self._holder_weight

    def _is_majority(self, entries: np.ndarray) -> np.ndarray:
        return self._lead(entries) > _ROUNDING

    def _of_path(self, attribute: str) -> np.ndarray:
        """bool[places]."""
        overlay = self.values.overlay
        return np.array([getattr(path, attribute) for path in overlay.paths], bool)[overlay.places.path]

    def _holding(self, places: np.ndarray) -> np.ndarray:
        """bool[places]: these, and all that hold them."""
        parent, places = self.values.overlay.places.parent, places.astype(np.intp)
        is_holding = np.zeros(len(parent), bool)
        while len(places := places[places != NONE]):
            is_holding[places] = True
            places = parent[places]
        return is_holding

    def _commonest(self, entry: np.ndarray, group: np.ndarray, count: int, *preferences: np.ndarray) -> np.ndarray:
        """int[count]: each group's entry that is best by the preferences, and then by how many write it just so."""
        json_type = self.values.type[entry]
        written = take(self.values.overlay.nodes.written, self.values.overlay.entries.node[entry])
        length, text = written.str.len_bytes().to_numpy().astype(np.intp), ranks(written.hash())
        support = _support(group, text * len(JsonType) + json_type, self._weight[entry])
        order = np.argsort(group, kind="stable")
        scores = (score[order] for score in (*preferences, support, -json_type, -length, text))
        best = order[winners(group[order], *scores)]
        chosen = np.full(count, NONE)
        chosen[group[best]] = entry[best]
        return chosen


def _support(group: np.ndarray, option: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each element, the weight of those in its group that have its option."""
    pair = pair_ranks(group, option)
    return sums(weight, pair)[pair]
