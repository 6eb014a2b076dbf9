"""The paths of a pilot: the ways in which its slots could have gone.

A source's samples could have come in any order, so a small pilot with samples has several paths for each slot.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import copy_numbers, pair_ranks, ranges
from sfvjax.analysis.plans.calls import REPLY, Calls
from sfvjax.data.layout import SLOT

_MOST_TURNS = 2**32  # Keeps the places of the sources apart.
_SEED = 0


@dataclass(frozen=True, eq=False)
class Paths:
    """A *sighting* is one of the pilot's rows on one path. Its *turn* is that of its call among its source's there.

    Attributes:
        slots: `entity`, `slot` and `slot_id`.
        slot: int[paths].
        sources: Their names, sorted.
        rows: Those of the claims.
        place: int[sightings], ascending: by source, and then by turn.
        row, path: int[sightings].
    """

    slots: pl.DataFrame
    slot: np.ndarray
    sources: list[str]
    rows: pl.DataFrame
    place: np.ndarray
    row: np.ndarray
    path: np.ndarray

    @classmethod
    def of(cls, pilot: Calls, sources: list[str], enough: int) -> "Paths":
        """With samples, the slots are repeated until there are `enough` paths."""
        keys, rows = pilot.made.columns, pilot.claims.rows
        slots = pilot.made.select(SLOT).unique().sort(SLOT).with_row_index("slot_id").cast({"slot_id": int})
        has_samples = "sample" in keys and pilot.made.select(REPLY).is_duplicated().any()
        repeats = math.ceil(enough / len(slots)) if has_samples else 1

        # Failed calls have no sample, so without samples a source's first call is the one that it answered.
        calls = pilot.made if has_samples else pilot.made.unique(REPLY, keep="first")
        calls = calls.join(slots, on=SLOT).sort(keys, nulls_last=True).with_row_index("call")
        call = rows.join(calls.unique(keys, keep="first"), on=keys, nulls_equal=True, maintain_order="left")["call"]
        slot, source = calls["slot_id"].to_numpy(), positions(sources, calls["source"])
        turn = _random_turns(pair_ranks(slot, source), repeats)

        place = (source * _MOST_TURNS + turn)[:, call].ravel()
        path = (np.arange(repeats)[:, None] * len(slots) + slot[call]).ravel()
        order = np.argsort(place, kind="stable")
        path_slot = np.tile(np.arange(len(slots)), repeats)
        return cls(slots, path_slot, sources, rows, place[order], order % max(len(rows), 1), path[order])

    def __len__(self) -> int:
        return len(self.slot)

    def seen(self, calls: Sequence[str]) -> np.ndarray:
        """The sightings that these calls give. A call beyond a slot's last reply gives none, as if it had failed."""
        counts = Counter(calls)
        first = np.array([self.sources.index(source) for source in counts]) * _MOST_TURNS
        return ranges(self.place.searchsorted(first), self.place.searchsorted(first + list(counts.values())))[1]


def _random_turns(reply: np.ndarray, repeats: int) -> np.ndarray:
    """int[repeats, calls]: each call's place in a random order of those of its reply."""
    generator, turn = np.random.default_rng(_SEED), np.empty((repeats, len(reply)), np.int64)
    for own in turn:
        order = generator.permutation(len(reply))
        own[order] = copy_numbers(reply[order])
    return turn
