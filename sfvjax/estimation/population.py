"""A result's slots as a population, with a prediction for each and labels for a random sample."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.estimation.measures import Limits, Measure, candidates_of
from sfvjax.fusion.dataset import InMemory
from sfvjax.fusion.folds import CrossFit
from sfvjax.fusion.fused import Fused
from sfvjax.notes import Kind
from sfvjax.types.equivalence import Equivalence, claimed_spellings, true_spellings
from sfvjax.types.readings import slot_is_in

_LEAST_CHANCE = 0.01  # A random sample misses the common names of slots less often than this.


@dataclass(frozen=True, eq=False)
class Population:
    """The slots that some source answered. Corrections play no part in it, since no chance chose them.

    Attributes:
        fused: The result, as it would be with no slot pinned by a correction.
        cross_fit: That of its model, if labels or corrections taught it.
        slots: The names of the slots to count.
        gold: The labels, if there are any.
        counts_empty: Whether a list or a record's field also counts where all the sources left it empty.
    """

    fused: Fused
    cross_fit: CrossFit | None
    slots: Sequence[str]
    gold: Gold | None
    counts_empty: bool = False

    @property
    def table(self) -> ClaimTable:
        return self.fused.inference.claimed

    def check_gold(self, equivalence: Equivalence) -> None:
        """Refuse labels that are no random sample of these slots, or that contradict themselves."""
        if self.gold is None:
            return
        self.gold.require_sample("An interval")
        if self._truths.is_empty():
            raise InputError(
                f"The labels cover none of the claimed slots named {listed(self.slots)}. "
                "Check that their entities and slots are spelt as in the claims."
            )
        labelled = self.table.select(self.table.slots_among(self._truths))
        true_spellings(self.gold, claimed_spellings(labelled), equivalence)
        self._check_empty_slots_labelled(self.gold)
        covered = self.gold.covered
        counted_names = covered.filter(slot_is_in(self.slots)) if "slot" in covered.columns else self._truths
        if unclaimed := len(counted_names.join(self._truths, on=SLOT, how="anti")):
            message = (
                f"The labels have {counted(unclaimed, 'slot')} that no source answered. The estimate leaves those out, "
                "and holds for the slots that have claims."
            )
            warnings.warn(SfvjaxWarning(message, kind=Kind.COVERAGE), stacklevel=5)

    def check_one_scale(self) -> None:
        """Slots of several names are counted together unasked only if they share their values, as ratings do."""
        if len(self.slots) == 1:
            return
        rows = self._candidates.with_columns(is_shared=pl.col("slot").n_unique().over("class") > len(self.slots) / 2)
        shares = rows.group_by("slot").agg(share=pl.col("probability").dot("is_shared") / pl.sum("probability"))
        if not (shares["share"] > 1 / 2).all():
            raise SettingError(
                f"The slots {listed(self.slots)} have different values, so it is not clear which to count. "
                f"Name one or several in {setting('estimate.slot')}."
            )

    def check_all_sampled(self) -> None:
        """Labels for only some of the slots' names say nothing of the bias in the others."""
        labelled = self._truths.unique(SLOT)
        shares = self._counted["slot"].value_counts(normalize=True).join(labelled, on="slot", how="anti")
        is_avoided = (1 - pl.col("proportion")) ** len(labelled) < _LEAST_CHANCE / len(self.slots)
        if avoided := shares.filter(is_avoided)["slot"].sort().to_list():
            raise InputError(
                f"The labels have no slot named {listed(avoided)}, so they are no sample of all that are counted. "
                f"Label those too, or name the others in {setting('estimate.slot')}."
            )

    def limits(self, measure: Measure) -> Limits:
        return measure.limits(self._candidates, self._truths)

    def outcomes(self, measure: Measure) -> pl.DataFrame:
        """A row for each slot, with the measure's columns and whether it is `in_sample`."""
        labels = measure.labels(self._truths).with_columns(in_sample=True)
        rows = self._counted.join(self._predictions(measure), on=SLOT, how="left", maintain_order="left")
        rows = rows.join(labels, on=SLOT, how="left", maintain_order="left")
        predicted = pl.col("prediction", "variance")
        rows = rows.with_columns(predicted.fill_null(pl.when("is_empty").then(0.0)))
        return rows.with_columns(predicted.fill_null(predicted.mean()), pl.col("in_sample").fill_null(False))

    def _check_empty_slots_labelled(self, gold: Gold) -> None:
        """A sample that skips the empty slots of its entities cannot show what the sources miss there."""
        empty = self._counted.filter("is_empty").join(gold.covered, on="entity", how="semi")
        skipped = empty.join(self._truths, on=SLOT, how="anti")
        for entity, slot in skipped.select(SLOT).head(1).iter_rows():
            raise InputError(
                f"The labels skip {counted(len(skipped), 'slot')} that all the sources left empty, such as "
                f"{quoted(entity)}, {quoted(slot)}. A rate counts those too. Give each a row, with an empty value if "
                "it has no answer."
            )

    @cached_property
    def _counted(self) -> pl.DataFrame:
        """`entity`, `slot`, whether it `is_empty`, and the sampling `unit`."""
        slots = self.table.slots.filter(slot_is_in(self.slots)).select(*SLOT, is_empty=False)
        if self.counts_empty:
            slots = pl.concat([slots, _empty_slots(self.table, self.slots).with_columns(is_empty=True)]).sort(SLOT)
        return slots.with_columns(unit=self.table.structure.sampling_unit(slots["entity"]))

    @cached_property
    def _truths(self) -> pl.DataFrame:
        """`entity`, `slot` and `value` of the labelled slots. The value is null where there is no answer."""
        if self.gold is None:
            return pl.DataFrame(schema=dict.fromkeys((*SLOT, "value"), pl.String))
        keys = ["entity"] if self.gold.is_whole else self.gold.covered.columns
        labelled = self._counted.join(self.gold.covered, on=keys, how="semi")
        return labelled.join(self.gold.rows, on=SLOT, how="left").select(*SLOT, "value")

    @cached_property
    def _candidates(self) -> pl.DataFrame:
        return candidates_of(self.fused, self.slots)

    def _predictions(self, measure: Measure) -> pl.DataFrame:
        """A model is too right about what taught it, so that must be held out if it is in the sample.

        Each such unit is then predicted by its own fold, and any other by the folds' mean (Zrnic and Candès, 2024).
        """
        sampled = self._counted.join(self._truths, on=SLOT, how="semi")
        if self.cross_fit is None or self.cross_fit.taught.join(sampled, on="unit").is_empty():
            return measure.predictions(self._candidates)
        by_fold = []
        for units, model in self.cross_fit.folds:
            candidates = candidates_of(InMemory(self.table).apply(model), self.slots)
            rows = measure.predictions(candidates).join(self._counted, on=SLOT)
            by_fold.append(rows.with_columns(is_held=pl.col("unit").is_in(units.implode())))
        is_used = pl.col("is_held") | ~pl.col("is_held").any()
        return pl.concat(by_fold).group_by(SLOT).agg(pl.col("prediction", "variance").filter(is_used).mean())


def _empty_slots(table: ClaimTable, names: Sequence[str]) -> pl.DataFrame:
    """`entity` and `slot` where silence is an answer: in a list, or where the sources can say that there is none.

    An entity could have had the slot if it has another that goes with it elsewhere. So a field of a list's items is
    not counted for the records, nor a person's for a company.
    """
    slots = table.slots.select(SLOT)
    optional = table.slots.filter(slot_is_in(names), pl.col("is_list") | (table.abstentions is not None)).select(SLOT)
    companions = optional.join(slots, on="entity", suffix="_beside").select("slot", "slot_beside").unique()
    possible = companions.join(slots, left_on="slot_beside", right_on="slot").select(SLOT).unique()
    return possible.join(slots, on=SLOT, how="anti")
