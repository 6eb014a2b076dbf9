"""The table of answers: what was decided for each slot."""

import numpy as np
import polars as pl

from sfvjax._util.segments import sums
from sfvjax.decide.accept import Beliefs
from sfvjax.types.estimates import COVERAGE

_DECIMALS = 9  # Probabilities that agree this far are equal.


def answers(beliefs: Beliefs, values: pl.DataFrame) -> pl.DataFrame:
    """A row for each accepted value, and one for each slot that has none. `values` has a row for each candidate."""
    table, slot, none = beliefs.table, beliefs.table.slot, beliefs.none
    is_tied = sums((values["reason"] == "tied").to_numpy(), slot) > 0

    slots = table.slots.select("entity", "slot", slot_id=np.arange(len(none)), none=none, is_tied=is_tied)
    values = values.with_columns(slot_id=slot)
    accepted = values.filter("accepted").select("slot_id", "value", "probability")
    rows = slots.join(accepted, on="slot_id", how="left", maintain_order="left_right")
    status = pl.when(pl.col("value").is_null()).then(pl.lit("no answer")).when("is_tied").then(pl.lit("tie"))
    rows = rows.with_columns(
        pl.col("probability").fill_null(pl.col("none")), status=status.otherwise(pl.lit("accepted"))
    )
    if beliefs.is_settled.any():
        rows = rows.with_columns(corrected=(sums(beliefs.is_settled, slot) > 0)[rows["slot_id"]])
    if "estimate" in values.columns:
        rows = rows.join(_estimates(values), on="slot_id", how="left", maintain_order="left")
    return rows.drop("slot_id", "none", "is_tied")


def _estimates(values: pl.DataFrame) -> pl.DataFrame:
    """An estimate and an interval from each single-valued slot's numbers, in the unit of the likeliest.

    The estimate is their median, which minimises the expected absolute error however wild the others are. The interval
    spans the fewest candidates that have most of the probability.
    """
    probability = pl.col("probability").round(_DECIMALS)
    numbers = values.filter(pl.col("estimate").is_not_null(), pl.col("kind") == "single")
    numbers = numbers.sort("slot_id", "accepted", probability, descending=[False, True, True], maintain_order=True)
    if "unit" in numbers.columns:
        numbers = numbers.filter(pl.col("unit").eq_missing(pl.col("unit").first().over("slot_id")))

    share_so_far = (probability.cum_sum() / probability.sum()).over("slot_id").round(_DECIMALS)
    numbers = numbers.with_columns(is_enough=share_so_far >= COVERAGE)
    numbers = numbers.with_columns(is_spanned=probability >= probability.filter("is_enough").first().over("slot_id"))
    numbers = numbers.sort("slot_id", "estimate").with_columns(reaches_half=share_so_far >= 1 / 2)
    return numbers.group_by("slot_id").agg(
        pl.col("estimate").filter("reaches_half").first(),
        pl.col("low").filter("is_spanned").min(),
        pl.col("high").filter("is_spanned").max(),
        pl.col("^unit$").first(),
    )
