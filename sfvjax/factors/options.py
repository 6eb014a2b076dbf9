"""What factors score: the options of each question.

A *question* is a single-valued slot, or one value of a list. Its options are its candidates, "none of them", and any
values of a closed set that no source gave. They are numbered in that order, so a candidate's option is its own index.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from sfvjax._util.columns import as_enum, filled, frame_of, take
from sfvjax._util.segments import starts, sums
from sfvjax._util.threads import cached_property
from sfvjax.data.closed_sets import ClosedSets
from sfvjax.data.table import ClaimTable

NONE = ""  # As a label. No value is empty.


@dataclass(frozen=True, eq=False)
class Questions:
    """Which option belongs where.

    Attributes:
        in_list: bool[candidates], whether it is true or false by itself.
    """

    table: ClaimTable
    in_list: np.ndarray
    closed_sets: ClosedSets

    @cached_property
    def first(self) -> np.ndarray:
        """int[questions], the first candidate of each."""
        return starts(self.of_candidate)

    @cached_property
    def slot(self) -> np.ndarray:
        """int[questions]."""
        return self.table.slot[self.first]

    @cached_property
    def of_candidate(self) -> np.ndarray:
        """int[candidates], ascending."""
        is_first = self.in_list.copy()
        is_first[starts(self.table.slot)] = True
        return np.cumsum(is_first) - 1

    @cached_property
    def of_option(self) -> np.ndarray:
        """int[options]."""
        of_unclaimed = self.slot.searchsorted(self.unclaimed[0])
        return np.concatenate([self.of_candidate, np.arange(len(self.first)), of_unclaimed])

    @cached_property
    def unclaimed(self) -> tuple[np.ndarray, np.ndarray]:
        """As `ClosedSets.unclaimed`."""
        return self.closed_sets.unclaimed(self.table) if self.closed_sets.sets else (self.slot[:0], self.slot[:0])

    @property
    def nones(self) -> slice:
        """The options that stand for "none of them". The candidates come before, and the unclaimed values after."""
        return slice(len(self.in_list), len(self.in_list) + len(self.first))


@dataclass(frozen=True, eq=False)
class Options:
    """What a factor makes its features from: the Polars frames `frame` and `claims`, and the claim `table`.

    Attributes:
        questions: The options' layout, as arrays.
        posterior: What the likelihood says of each option, as the columns that `Recalibration` reads.
        vote, rank: float[claims], as in `claims`.
        reply_weight: float[replies], how much of an independent source each comes from.
        trust: float[rows], how far each input row is believed for its provenance.
    """

    questions: Questions
    posterior: Mapping[str, np.ndarray]
    vote: np.ndarray
    rank: np.ndarray
    reply_weight: np.ndarray
    trust: np.ndarray

    def __len__(self) -> int:
        return len(self.questions.of_option)

    @property
    def table(self) -> ClaimTable:
        """The claims."""
        return self.questions.table

    @cached_property
    def is_open(self) -> np.ndarray:
        """bool[slots]: whether it has no closed set."""
        return self.questions.closed_sets.of_slots(self.table) < 0

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A row for each option:

        option      its index
        question    its question's index
        slot_id     its slot's index
        entity, slot, type, is_list
        value       null for "none of them"
        label       in a closed set, the value as the set spells it, or "" for none; elsewhere null
        level       in a closed set of numbers or ranks, from -1 for the lowest to 1 for the highest; elsewhere null
        share       its share of the question's votes
        """
        questions, closed_sets, table = self.questions, self.questions.closed_sets, self.table
        slot, count = questions.slot[questions.of_option], len(questions.first)
        unclaimed = questions.unclaimed[1]
        own_class = np.concatenate([closed_sets.of_candidates(table), np.full(count, -1), unclaimed])
        labels = as_enum(pl.Series([*closed_sets.value, NONE])).extend_constant(None, 1)
        label = own_class % len(labels)
        label[questions.nones][~self.is_open[questions.slot]] = len(closed_sets.value)
        return frame_of(
            option=np.arange(len(self)),
            question=questions.of_option,
            slot_id=slot,
            entity=take(table.slots["entity"], slot),
            slot=take(table.slots["slot"], slot),
            type=take(self._types, slot),
            is_list=table.slots["is_list"].to_numpy()[slot],
            value=pl.concat([table.value, filled(None, count, pl.String), take(closed_sets.value, unclaimed)]),
            label=take(labels, label),
            level=pl.Series(closed_sets.level[own_class], nan_to_null=True),
            share=sums(self._share, table.candidate, len(self)),
        )

    @cached_property
    def claims(self) -> pl.DataFrame:
        """A row for each claim:

        claim       its index
        option      its candidate's
        slot_id, type, source, confidence
        vote        how much of an independent answer it is
        share       that, over all the votes that the slot's sources could give one value
        rank        of its confidence among its source's, from -1 to 1
        """
        table = self.table
        return frame_of(
            claim=np.arange(len(table.source)),
            option=table.candidate,
            slot_id=table.claim_slot,
            type=take(self._types, table.claim_slot),
            source=take(as_enum(table.sources), table.source),
            confidence=table.confidence,
            vote=self.vote,
            share=self._share,
            rank=self.rank,
        )

    @cached_property
    def _share(self) -> np.ndarray:
        voters = sums(self.reply_weight, self.table.reply_slot)
        return self.vote / (voters + (voters == 0))[self.table.claim_slot]

    @cached_property
    def _types(self) -> pl.Series:
        return as_enum(self.table.slots["type"])
