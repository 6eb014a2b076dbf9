"""Corrections: what people have settled, whatever the sources say.

A correction is grouped with the claims, as if one more source had made it. So it finds the candidate that it spells, or
makes a new one. The evidence sees the table without that source, and constraints then pin what is settled: a
whole slot, or one value of a list. That source's rows with the confidence 0 are the values that are `refuted`, and the
`unclaimed` options, which settle nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.segments import sums
from sfvjax._util.wording import counted, first_few, quoted, setting
from sfvjax.constraints.coherence import Coherence
from sfvjax.data.claims import CORRECTOR, NO_VALUES, Claims, Gold
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable, Nesting
from sfvjax.errors import InputError
from sfvjax.notes import Kind, Note
from sfvjax.solver.linear import Linear

CORRECTIONS_NAME = "corrections"  # Among the constraints.


def with_correction_rows(claims: Claims, given: Gold) -> Claims:
    """The claims, with a row from `CORRECTOR` for each corrected value."""
    is_single = ~pl.col("slot").is_in(sorted(claims.list_slots))
    list_values = pl.concat([given.rows, given.refuted]).join(given.covered, on=SLOT, how="anti")
    for entity, slot, value in list_values.filter(is_single).sort(pl.all()).head(1).iter_rows():
        raise InputError(
            f"A correction takes {quoted(value)} for one value of a list, but {quoted(entity)}, {quoted(slot)} is "
            f"single-valued. Name the slot in {setting('data.list_slots')}, or correct it in a new sheet."
        )
    singles = given.rows.filter(is_single).sort(*SLOT, "value")
    for (entity, slot), rivals in singles.filter(pl.struct(SLOT).is_duplicated()).group_by(SLOT, maintain_order=True):
        raise InputError(
            f"The corrections give {' and '.join(map(quoted, rivals['value']))} for {quoted(entity)}, {quoted(slot)}, "
            f"which is single-valued. Keep one, or name the slot in {setting('data.list_slots')}. "
            r"In a review sheet, a | that is part of a value is written \|."
        )
    added = pl.concat([given.rows.with_columns(confidence=1.0), given.refuted.with_columns(confidence=0.0)])
    added = added.with_columns(source=pl.lit(CORRECTOR))
    if "empty" in claims.rows.columns:
        added = added.with_columns(empty=False)
    return replace(claims, rows=pl.concat([claims.rows.cast({pl.Enum: pl.String}), added], how="diagonal"))


@dataclass(frozen=True, eq=False)
class Corrections:
    """Corrections in their table.

    Attributes:
        table: The claims together with the corrections' rows.
        slots: `entity` and `slot` of the slots that are corrected as a whole, also those with no answer.
        refuted: As in `Gold`.
    """

    table: ClaimTable
    slots: pl.DataFrame
    refuted: pl.DataFrame = field(default_factory=lambda: NO_VALUES)

    @cached_property
    def is_own(self) -> np.ndarray:
        """bool[claims]: whether it comes from no real source."""
        return (self.table.sources == CORRECTOR).to_numpy()[self.table.source]

    @cached_property
    def is_given(self) -> np.ndarray:
        """bool[candidates]: whether a correction gives it."""
        return sums(self.is_own * self.table.confidence, self.table.candidate) > 0

    @cached_property
    def is_claimed(self) -> np.ndarray:
        """bool[candidates]: whether a source has a row for it."""
        return sums(~self.is_own, self.table.candidate) > 0

    @cached_property
    def is_settled(self) -> np.ndarray:
        """bool[candidates]: whether it or its whole slot is corrected."""
        table = self.table
        is_settled = table.slots_among(self.slots)[table.slot] | self.is_given
        if len(self.refuted):
            is_own = self.is_own[table.claim]
            own = table.rows.filter(is_own).select(pl.col(self.refuted.columns).cast(pl.String))
            own = own.with_columns(id=table.row_candidate[is_own])
            is_settled[own.join(self.refuted, on=self.refuted.columns, how="semi")["id"]] = True
        return is_settled

    @cached_property
    def settled_slots(self) -> pl.DataFrame:
        """`entity` and `slot` of the slots in which no candidate is left open."""
        return self.table.slots.filter(self._is_slot_settled).select(SLOT)

    @cached_property
    def _is_slot_settled(self) -> np.ndarray:
        """bool[slots]."""
        return sums(~self.is_settled, self.table.slot) == 0

    @cached_property
    def claimed(self) -> ClaimTable:
        """The table of what the sources say."""
        return self.table.only(~self.is_own)

    def among_claimed(self, nesting: Nesting) -> Nesting:
        place = np.cumsum(self.is_claimed) - 1
        kept = self.is_claimed[nesting.child] & self.is_claimed[nesting.parent]
        return Nesting(place[nesting.child[kept]], place[nesting.parent[kept]])

    def pinned(self, coherence: Coherence) -> Coherence:
        """Also require `x = 1` of the given values and of those that they lie within, and `x = 0` of their rivals.

        A bound on a corrected slot's sum is only an expectation, so it is lifted. In a list that is still partly open,
        the given values do not count toward it.
        """
        is_true, nesting = self.is_given.copy(), coherence.nesting
        while not is_true[ancestors := nesting.parent[is_true[nesting.child]]].all():
            is_true[ancestors] = True
        settled = np.flatnonzero(self.is_settled)
        truth = is_true[settled].astype(float)
        # A true candidate gets the row -x <= -1, and a false one x <= 0.
        matrix = sp.csr_array((1 - 2 * truth, (np.arange(len(settled)), settled)), (len(settled), len(is_true)))
        bound = np.where(self._is_slot_settled, np.inf, coherence.bound + sums(is_true, self.table.slot))
        return replace(coherence, bound=bound, rows=(*coherence.rows, Linear(matrix, -truth, CORRECTIONS_NAME)))

    def describe(self, row: int) -> str:
        """The correction behind a row that `pinned` added."""
        table = self.table
        candidate = int(np.flatnonzero(self.is_settled)[row])
        slot = int(table.slot[candidate])
        entity, name = table.slots.select(SLOT).row(slot)
        if not self._is_slot_settled[slot]:
            verdict = "accepts" if self.is_given[candidate] else "rules out"
            return f"the correction that {verdict} {quoted(table.value[candidate])} in {quoted(entity)}, {quoted(name)}"
        values = " and ".join(map(quoted, table.value.filter(self.is_given & (table.slot == slot))))
        return f"the correction of {quoted(entity)}, {quoted(name)} to {values or 'no answer'}"

    def as_labels(self, others: Gold | None) -> Gold | None:
        """The corrections as labels of the claimed slots, in place of any others there. None if that leaves none.

        A label speaks for a whole slot, so a list gives none until all its values are settled.
        """
        claimed, settled = self.claimed, self.settled_slots
        is_true = (self.is_given & self._is_slot_settled[self.table.slot])[self.table.row_candidate]
        # A correction does not judge citations, so those of a true value count as right.
        columns = [name for name in (others.rows.columns if others else ()) if name in claimed.rows.columns]
        rows = self.table.rows.filter(is_true).select(columns or [*SLOT, "value"]).cast({pl.Enum: pl.String})
        covered = claimed.slots.select(SLOT).join(settled, on=SLOT, how="semi")
        if others is None:
            return Gold(rows, covered) if len(covered) else None
        rows = pl.concat([others.rows.join(settled, on=SLOT, how="anti"), rows], how="diagonal")
        labelled = claimed.slots.select(SLOT).join(others.covered, on=others.covered.columns, how="semi")
        return Gold(rows, pl.concat([labelled, covered]).unique(maintain_order=True))

    def notes(self) -> Iterator[Note]:
        """A mistyped name, or one that a spreadsheet has changed, looks like a slot that no source answered."""
        corrected = pl.concat([self.slots, self.settled_slots]).unique()
        unclaimed = corrected.join(self.claimed.slots, on=SLOT, how="anti").sort(SLOT)
        if len(unclaimed):
            names = first_few([f"({quoted(entity)}, {quoted(slot)})" for entity, slot in unclaimed.iter_rows()])
            yield Note(
                f"Kept the corrections of {counted(len(unclaimed), 'slot')} that no source answered: {names}. "
                "If those were meant for other slots, spell their names as the claims do.",
                Kind.UNCLAIMED,
            )
