"""Compare typed values with gold by what they mean."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.types.protocol import READING_COLUMNS, ValueType
from sfvjax.types.readings import read_values
from sfvjax.types.scales import Scale, are_near, with_tolerances


def true_spellings(
    truths: pl.DataFrame, table: ClaimTable, types: Mapping[str, ValueType], scales: Mapping[str, Scale]
) -> pl.DataFrame:
    """A row like those of `truths` for each claimed spelling that reads as a true value, or is within tolerance."""
    claimed = table.rows.select(*SLOT, "value", "reading", "number", "unit").drop_nulls("reading").unique()
    pairs = read_values(truths, types).join(claimed.cast({pl.Enum: pl.String}), on=SLOT, suffix="_claimed")
    is_same = (pl.col("reading") == pl.col("reading_claimed")) | are_near(pl.col("number"), pl.col("number_claimed"))
    true = with_tolerances(pairs, scales).filter(is_same, _units_agree("unit_claimed"))
    return true.with_columns(value="value_claimed").select(truths.columns)


def with_true_spellings(
    gold: Gold, table: ClaimTable, types: Mapping[str, ValueType], scales: Mapping[str, Scale]
) -> Gold:
    return replace(gold, rows=pl.concat([gold.rows, true_spellings(gold.rows, table, types, scales)]))


def estimate_errors(truths: pl.DataFrame, answers: pl.DataFrame, types: Mapping[str, ValueType]) -> dict[str, Any]:
    """For each numeric slot type: the number of `slots`, the `mean_absolute_error`, and the intervals' `coverage`."""
    true = read_values(truths, types).drop_nulls("number").select(*SLOT, *READING_COLUMNS)
    pairs = true.join(answers.drop_nulls("estimate"), on=SLOT, suffix="_claimed")
    if "unit" in answers.columns:
        pairs = pairs.filter(_units_agree("unit_claimed"))
    pairs = pairs.with_columns(error=(pl.col("estimate") - pl.col("number")).abs())
    nearest = pairs.sort(*SLOT, "error", "number").unique(SLOT, keep="first", maintain_order=True)
    scores = nearest.group_by("slot", maintain_order=True).agg(
        slots=pl.len(),
        mean_absolute_error=pl.col("error").mean(),
        coverage=pl.col("number").is_between("low", "high").mean(),
    )
    return dict(sorted(scores.rows_by_key("slot", named=True, unique=True).items()))


def _units_agree(other: str) -> pl.Expr:
    return (pl.col("unit") == pl.col(other)).fill_null(True)
