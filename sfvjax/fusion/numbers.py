"""Each numeric slot's estimate, how far its sources disagree, and the interval that labels make of that.

The sources' disagreement cannot show an error that they share. So its range is widened, or narrowed, by the least
margin that takes in enough of the true numbers, as in conformalised quantile regression (Romano, Patterson and Candès,
2019). Each true number is set against a prediction that has not seen it.
"""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from sfvjax.data.layout import SLOT
from sfvjax.types.readings import units_agree
from sfvjax.types.scales import COVERAGE, Margin, Scale

LEAST_UNITS = round(COVERAGE / (1 - COVERAGE))  # With fewer labels, even the worst of their errors covers too little.
_DECIMALS = 9  # Probabilities that agree this far are equal.
_DIGITS = 12  # Further ones are rounding error.


def slot_estimates(candidates: pl.DataFrame) -> pl.DataFrame:
    """For each `slot_id` with numbers: the `estimate` and any disagreement, in the unit of the likeliest candidate.

    The estimate is their median, which minimises the expected absolute error however wild the others are. The
    disagreement spans the fewest candidates that have most of the probability.
    """
    probability = pl.col("probability").round(_DECIMALS)
    numbers = candidates.drop_nulls("estimate")
    numbers = numbers.sort("slot_id", "accepted", probability, descending=[False, True, True], maintain_order=True)
    if "unit" in numbers.columns:
        numbers = numbers.filter(pl.col("unit").eq_missing(pl.col("unit").first().over("slot_id")))

    share_so_far = (probability.cum_sum() / probability.sum()).over("slot_id").round(_DECIMALS)
    numbers = numbers.with_columns(is_enough=share_so_far >= COVERAGE)
    numbers = numbers.with_columns(is_spanned=probability >= probability.filter("is_enough").first().over("slot_id"))
    numbers = numbers.sort("slot_id", "estimate").with_columns(reaches_half=share_so_far >= 1 / 2)
    return numbers.group_by("slot_id").agg(
        pl.col("estimate").filter("reaches_half").first(),
        pl.col("^disagreement_low$").filter("is_spanned").min(),
        pl.col("^disagreement_high$").filter("is_spanned").max(),
        pl.col("^unit$").first(),
    )


def interval_ends(scales: Mapping[str, Scale], is_corrected: pl.Expr) -> list[pl.Expr]:
    """`low` and `high` for rows of `slot_estimates` with their `slot`. They are null where its scale has no margin."""
    margins = {slot: scale.margin for slot, scale in scales.items() if scale.margin is not None}
    amounts = {slot: margin.amount for slot, margin in margins.items()}
    amount = pl.col("slot").replace_strict(amounts, default=None, return_dtype=pl.Float64)
    is_relative = pl.col("slot").is_in([slot for slot, margin in margins.items() if margin.relative])
    margin = amount * pl.when(is_corrected).then(0).when(is_relative).then(pl.col("estimate").abs()).otherwise(1)
    low = (pl.col("disagreement_low") - margin).clip(upper_bound="estimate").round_sig_figs(_DIGITS)
    high = (pl.col("disagreement_high") + margin).clip(lower_bound="estimate").round_sig_figs(_DIGITS)
    return [low.alias("low"), high.alias("high")]


def fit_margins(answers: pl.DataFrame, truths: pl.DataFrame) -> dict[str, Margin | None]:
    """The margin of each slot's name, or None if its labels are too few.

    Args:
        answers: Held-out rows of `Fused.answers`, each with its `sampling_unit`.
        truths: `entity`, `slot`, `number` and `unit`.
    """
    pairs = truths.select(*SLOT, "number", "unit").join(answers.drop_nulls("estimate"), on=SLOT, suffix="_claimed")
    is_comparable = units_agree("unit_claimed") if "unit" in answers.columns else pl.lit(True)
    outside = pl.max_horizontal(
        pl.col("disagreement_low") - pl.col("number"), pl.col("number") - pl.col("disagreement_high")
    )
    pairs = pairs.with_columns(miss=pl.when(is_comparable).then(outside).otherwise(math.inf))
    nearest = pairs.sort("miss").unique(SLOT, keep="first")
    return {slot: _margin(own) for (slot,), own in nearest.partition_by("slot", as_dict=True).items()}


def _margin(misses: pl.DataFrame) -> Margin | None:
    """As an amount or as a share of the estimate, whichever gives a typical slot the narrower interval."""
    units = misses["sampling_unit"].n_unique()
    if units < LEAST_UNITS:
        return None
    level = min(COVERAGE * (units + 1) / units, 1)  # The slots of one unit may err together, so they count as one.
    size = pl.col("estimate").abs()
    ratio = (pl.col("miss") / size).fill_nan(0)
    amount, share = (np.quantile(each, level, method="inverted_cdf") for each in misses.select("miss", ratio=ratio))
    is_relative = np.isfinite(share) and share * misses.select(size.median()).item() < amount
    margin = pl.Series([share if is_relative else amount]).round_sig_figs(_DIGITS).item()
    return Margin(margin, bool(is_relative)) if math.isfinite(margin) else None
