"""Compare claims with gold by what they mean, for training and for scoring alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.parts import name_of
from sfvjax._util.wording import counted, quoted, setting
from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError
from sfvjax.types.conflicts import refuse_conflicting_labels
from sfvjax.types.equivalence import SPELLING, Equivalence, units_agree
from sfvjax.types.protocol import READING_COLUMNS, ValueType
from sfvjax.types.readings import read_values


def true_spellings(gold: Gold, claimed: pl.DataFrame, equivalence: Equivalence) -> pl.DataFrame:
    """`Equivalence.matches` for the gold, which is refused if it does not say what is true of these claims."""
    matches = equivalence.matches(gold.rows, claimed)
    if gold.is_checked:
        return matches
    if equivalence.types:
        unmatched = gold.rows.join(matches, left_on=SPELLING, right_on=[*SLOT, "truth"], how="anti")
        _refuse_unparsed(unmatched.join(claimed, on=SLOT, how="semi"), equivalence)
    if gold.as_given is not None:
        single_valued = sorted(set(claimed["slot"].unique()) - equivalence.list_slots)
        refuse_conflicting_labels(gold.as_given.filter(pl.col("slot").is_in(single_valued)), equivalence)
    return matches


def with_true_spellings(gold: Gold, claimed: pl.DataFrame, equivalence: Equivalence) -> Gold:
    """The gold, with a row like that of a true value for each claimed spelling of it."""
    matches = true_spellings(gold, claimed, equivalence)
    respelt = gold.rows.rename({"value": "truth"}).join(matches, on=[*SLOT, "truth"]).select(gold.rows.columns)
    return replace(gold, rows=pl.concat([gold.rows, respelt]).unique().sort(gold.rows.columns))


def _refuse_unparsed(unmatched: pl.DataFrame, equivalence: Equivalence) -> None:
    """Text that its type cannot read, and that no source gave either, would make every claim in its slot wrong."""
    typed = unmatched.select(SPELLING).filter(pl.col("slot").is_in(list(equivalence.types)))
    unparsed = equivalence.read(typed).filter(pl.col("reading").is_null()).unique().sort(SPELLING)
    for entity, slot, value in unparsed.select(SPELLING).head(1).iter_rows():
        raise InputError(
            f"{name_of(equivalence.types[slot])} cannot read the gold's {quoted(value)} for {quoted(entity)}, "
            f"{quoted(slot)} ({counted(len(unparsed), 'such value')} in all). Write it as the claims do, or describe "
            f"its form in {setting('data.types')}, as date:dmy does. If it means no answer, leave its cell empty."
        )


def estimate_errors(truths: pl.DataFrame, answers: pl.DataFrame, types: Mapping[str, ValueType]) -> dict[str, Any]:
    """For each numeric slot type: the number of `slots`, the `mean_absolute_error`, and the intervals' `coverage`."""
    true = read_values(truths, types).drop_nulls("number").select(*SLOT, *READING_COLUMNS)
    pairs = true.join(answers.drop_nulls("estimate"), on=SLOT, suffix="_claimed")
    if "unit" in answers.columns:
        pairs = pairs.filter(units_agree())
    pairs = pairs.with_columns(error=(pl.col("estimate") - pl.col("number")).abs())
    nearest = pairs.sort(*SLOT, "error", "number").unique(SLOT, keep="first", maintain_order=True)
    scores = nearest.group_by("slot", maintain_order=True).agg(
        slots=pl.len(),
        mean_absolute_error=pl.col("error").mean(),
        coverage=pl.col("number").is_between("low", "high").mean(),
    )
    return dict(sorted(scores.rows_by_key("slot", named=True, unique=True).items()))
