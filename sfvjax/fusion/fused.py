"""The fused tables: a row for each slot, each candidate, each input row and each source."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, is_in, take, with_columns
from sfvjax._util.segments import sums, winners
from sfvjax._util.wording import counted
from sfvjax.constraints.equations.posterior import UNMET, unmet_notes
from sfvjax.data.table import ClaimTable
from sfvjax.decide.accept import Beliefs, Verdicts, accept, binding_constraints, conflicts, reasons
from sfvjax.decide.thresholds import NO_THRESHOLD
from sfvjax.evidence.consistency import self_agreement
from sfvjax.fusion.inference import Inference
from sfvjax.fusion.numbers import interval_ends, slot_estimates
from sfvjax.fusion.sources import with_precision_intervals
from sfvjax.method import Model
from sfvjax.notes import Note
from sfvjax.types.scales import estimates
from sfvjax.weights.fixed import source_weights

_KINDS = pl.Series(["single", "list"])
_SOURCE_SUMS = ("claims", "confidence_sum", "responses", "agreed", "repeats", "repeats_agreed")


@dataclass(frozen=True, eq=False)
class Totals:
    """The counts of a fused table, which add up over partitions of the entities.

    Attributes:
        by_source: `source`, `weight`, the sums behind its statistics, and what the evidence says of it.
        unmet: As in `Fused`.
    """

    rows: int
    slots: int
    candidates: int
    accepted: int
    by_source: pl.DataFrame
    unmet: pl.DataFrame

    @classmethod
    def of_partitions(cls, parts: Sequence["Totals"]) -> "Totals":
        by_source = pl.concat([part.by_source for part in parts], how="vertical_relaxed").group_by("source")
        from_the_model = pl.exclude(_SOURCE_SUMS).first()  # All partitions agree on these.
        return cls(
            rows=sum(part.rows for part in parts),
            slots=sum(part.slots for part in parts),
            candidates=sum(part.candidates for part in parts),
            accepted=sum(part.accepted for part in parts),
            by_source=by_source.agg(pl.col(_SOURCE_SUMS).sum(), from_the_model).sort("source"),
            unmet=pl.concat([part.unmet for part in parts]),
        )

    @property
    def notes(self) -> list[Note]:
        return unmet_notes(self.unmet)

    @property
    def sources(self) -> pl.DataFrame:
        """A row for each source."""
        return self.by_source.select(
            "source",
            "weight",
            "claims",
            (pl.col("confidence_sum") / pl.col("claims")).alias("mean_confidence"),
            (pl.col("agreed") / pl.col("responses")).alias("agreement"),
            (pl.col("repeats_agreed") / pl.col("repeats")).alias("consistency"),
            pl.exclude("source", "weight", *_SOURCE_SUMS),
        ).fill_nan(None)

    def headline(self, partitions: int | None = None) -> str:
        where = "" if partitions is None else f", in {counted(partitions, 'partition')}"
        return (
            f"{counted(self.rows, 'claim')} from {counted(len(self.by_source), 'source')} on "
            f"{counted(self.slots, 'slot')}{where}: accepted {self.accepted:,} of "
            f"{counted(self.candidates, 'candidate')}."
        )


@dataclass(frozen=True, eq=False)
class Fused:
    """A model applied to a table. Each of its tables is computed when it is first needed."""

    model: Model
    inference: Inference

    @property
    def table(self) -> ClaimTable:
        return self.inference.beliefs.table

    @property
    def x(self) -> np.ndarray:
        """float[candidates]."""
        return self.inference.beliefs.x

    @cached_property
    def verdicts(self) -> Verdicts:
        return accept(self.inference.beliefs, self.model.decision)

    @cached_property
    def unmet(self) -> pl.DataFrame:
        """Rows of `UNMET`, for the candidates of the equations that are broken or were not searched in full."""
        posterior = self.inference.beliefs.posterior
        if posterior is None:
            return UNMET.to_frame()
        return posterior.unmet(self.verdicts.holds, self.verdicts.forbidden)

    @property
    def notes(self) -> list[Note]:
        return unmet_notes(self.unmet)

    @property
    def holds_among_claimed(self) -> np.ndarray:
        """`Verdicts.holds`, for the candidates of the table without the corrections."""
        corrections = self.inference.corrections
        return self.verdicts.holds if corrections is None else self.verdicts.holds[corrections.is_claimed]

    @cached_property
    def best_row(self) -> np.ndarray:
        """int[candidates]: the most trusted input row of each. Among replies, it has the one that speaks for them."""
        table, trust = self.table, self.inference.terms.trust
        if not self.model.styles and table.final is None:
            return winners(table.row_candidate, trust)
        is_reply = is_in(table.rows["slot"], self.model.styles)
        if table.final is not None:
            is_reply |= table.rows["final"].is_not_null().to_numpy()
        return winners(table.row_candidate, is_reply & table.is_shown, trust)

    @cached_property
    def values(self) -> pl.DataFrame:
        """A row for each candidate."""
        table, beliefs, terms = self.table, self.inference.beliefs, self.inference.terms
        threshold = self.model.decision.in_table(table)[table.slot]
        values = frame_of(
            entity=take(table.slots["entity"], table.slot),
            slot=take(table.slots["slot"], table.slot),
            value=table.value,
            probability=self.x,
            accepted=self.verdicts.accepted,
            kind=take(_KINDS, table.is_list),
            supporters=table.supporters,
            evidence=beliefs.evidence,
            constraints=binding_constraints(beliefs),
            threshold=pl.Series(np.where(threshold == NO_THRESHOLD, np.nan, threshold), nan_to_null=True),
            reason=reasons(beliefs, self.verdicts, threshold),
            spellings=table.merged_spellings(),
            conflicts=conflicts(beliefs, self.verdicts),
        )
        if table.final is not None:
            values.insert_column(values.columns.index("value") + 1, table.final)
        if terms.base_rate is not None:
            values = with_columns(values, base_rate=pl.Series(np.asarray(terms.base_rate, float), nan_to_null=True))
        if self.model.scales:
            estimate, *others = self._candidate_numbers
            of_slots = take(self._slot_numbers.select("low", "high"), table.slot)
            values = values.hstack([estimate, *of_slots, *others])
        if "provenance" in table.rows.columns:
            cited = table.rows.select("value", "provenance")[self.best_row].cast(pl.String)
            # The spelling goes with its source, unless a person gave it.
            spelling = table.value.zip_with(pl.Series(self._is_given), cited["value"])
            values = values.with_columns(value=spelling, provenance=cited["provenance"])
        return values

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A row for each slot, or for each accepted value of a list."""
        return _answers(self.inference.beliefs, self.values, self._slot_numbers if self.model.scales else None)

    @cached_property
    def facts(self) -> pl.DataFrame | None:
        """A row for each entity with what the context says of it, or None if there is no context."""
        structure = self.table.structure
        return None if structure.context is None else structure.facts(self.table.slots["entity"].unique().sort())

    def claims(self, rows: np.ndarray | None = None) -> pl.LazyFrame:
        """A row for each input row, or for some of the table's `rows` that sources gave.

        It is lazy, so that a large one can be written without all its text in memory.
        """
        table, corrections = self.table, self.inference.corrections
        if rows is None and corrections is not None:
            rows = np.flatnonzero(~corrections.is_own[table.claim])
        claims, claim, candidate = table.rows, table.claim, table.row_candidate
        if rows is not None:
            claims, claim, candidate = take(claims, rows), claim[rows], candidate[rows]
        claims = claims.drop("line", strict=False).with_columns(
            candidate=take(self.values["value"], candidate) if table.is_merged.any() else pl.col("value"),
            weight=self.inference.terms.contribution[claim],
            probability=self.x[candidate],
            accepted=self.verdicts.accepted[candidate],
            verdict=self._is_valid()[candidate],
        )
        return claims.lazy().cast({pl.Enum: pl.String})

    @cached_property
    def totals(self) -> Totals:
        table, holds = self.inference.claimed, self.holds_among_claimed
        from_evidence, (repeats, repeats_agreed) = self.inference.terms.sources, self_agreement(table)
        by_source = pl.DataFrame(
            {
                "source": table.sources,
                "weight": source_weights(self.model.weights, table.sources),
                "claims": np.bincount(table.source[~table.is_abstention], minlength=len(table.sources)),
                "confidence_sum": sums(table.confidence, table.source),
                "responses": sums(table.is_response, table.source),
                "agreed": sums(table.is_response & holds[table.candidate], table.source),
                "repeats": repeats,
                "repeats_agreed": repeats_agreed,
            }
        )
        by_source = by_source if from_evidence is None else by_source.hstack(from_evidence.get_columns())
        return Totals(
            rows=len(table.rows) - int(table.is_abstention[table.claim].sum()),
            slots=len(self.table.slots),
            candidates=len(self.table.slot),
            accepted=int(self.verdicts.accepted.sum()),
            by_source=with_precision_intervals(by_source, self.model.precision_intervals),
            unmet=self.unmet,
        )

    @cached_property
    def _candidate_numbers(self) -> pl.DataFrame:
        return estimates(self.table, self.model.scales, self.inference.terms.source_weight, self._is_given)

    @cached_property
    def _slot_numbers(self) -> pl.DataFrame:
        """A row for each slot: its `estimate`, `low` and `high`, and the other columns of `slot_estimates`."""
        table = self.table
        candidates = with_columns(self._candidate_numbers, slot_id=table.slot, probability=self.x)
        found = slot_estimates(with_columns(candidates, accepted=self.verdicts.accepted).filter(~table.is_list))
        slots = table.slots.select("slot", slot_id=np.arange(len(table.slots)))
        slots = slots.join(found, on="slot_id", how="left", maintain_order="left")
        ends = interval_ends(self.model.scales, is_corrected=pl.lit(pl.Series(sums(self._is_given, table.slot) > 0)))
        return slots.select("estimate", *ends, pl.exclude("slot", "slot_id", "estimate"))

    @property
    def _is_given(self) -> np.ndarray:
        """bool[candidates]: whether a correction gives it."""
        return self.verdicts.accepted & self.inference.beliefs.is_settled

    def _is_valid(self) -> np.ndarray:
        """bool[candidates]: whether the claims for each pass validation."""
        verdicts, threshold = self.verdicts, self.model.decision.verdict
        likely = self.x > (np.inf if threshold is None else threshold)
        return verdicts.holds | verdicts.respelling | (likely & ~verdicts.overruled)


def _answers(beliefs: Beliefs, values: pl.DataFrame, numbers: pl.DataFrame | None) -> pl.DataFrame:
    """A row for each accepted value, and one for each slot that has none.

    `values` has a row for each candidate, and `numbers` one for each slot.
    """
    table, slot, none = beliefs.table, beliefs.table.slot, beliefs.none
    is_tied = sums((values["reason"] == "tied").to_numpy(), slot) > 0

    slots = table.slots.select("entity", "slot", slot_id=np.arange(len(none)), none=none, is_tied=is_tied)
    values = values.with_columns(slot_id=slot, is_settled=beliefs.is_settled)
    accepted = values.filter("accepted").select("slot_id", "value", "^final$", "probability", "is_settled")
    rows = slots.join(accepted, on="slot_id", how="left", maintain_order="left_right")
    status = pl.when(pl.col("value").is_null()).then(pl.lit("no answer")).when("is_tied").then(pl.lit("tie"))
    rows = rows.with_columns(
        pl.col("probability").fill_null(pl.col("none")), status=status.otherwise(pl.lit("accepted"))
    )
    if beliefs.is_settled.any():
        is_all_settled = pl.Series(sums(~beliefs.is_settled, slot) == 0).gather(rows["slot_id"])
        rows = rows.with_columns(corrected=pl.col("is_settled").fill_null(is_all_settled))
    if numbers is not None:
        rows = rows.hstack(take(numbers, rows["slot_id"].to_numpy()))
    return rows.drop("slot_id", "none", "is_tied", "is_settled")
