"""Find the slot types whose values are a closed set, from the claims and the labels together."""

import numpy as np
import polars as pl

from sfvjax._util.segments import starts
from sfvjax.data.claims import Gold
from sfvjax.data.closed_sets import ClosedSet
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.types.equivalence import Equivalence
from sfvjax.types.readings import parse_values

MOST_VALUES = 32  # Each is a candidate of every slot, and each pair of them has parameters.
_LEAST_SLOTS = 10  # Values may recur by chance in fewer.
_LEAST_COVERAGE = 0.9  # Of the claims, and of the labels. The rest are stray answers, such as a refusal.


def find_closed_sets(table: ClaimTable, gold: Gold, equivalence: Equivalence) -> dict[str, ClosedSet]:
    """The closed sets of the labelled, single-valued slot types.

    A type's set is its commonest values, of those that occur in more than one slot. It is closed if they cover nearly
    all the claims and the labels. A value that must be cited, as in a KBP key, needs a source, so then there are none.
    """
    if table.layout or "provenance" in gold.rows.columns:
        return {}
    mentions = _mentions(table, gold, equivalence)
    if mentions.is_empty():
        return {}
    mentions = mentions.join(_spellings(mentions, equivalence), on=["type", "value"])
    values = mentions.group_by("type", "group").agg(
        slots=pl.col("slot_id").n_unique(),
        claims=pl.col("claims").sum(),
        labels=(pl.col("claims") == 0).sum(),
        value=pl.col("value").mode().min(),
        spellings=pl.col("value").append(pl.col("reading")).drop_nulls().str.to_lowercase().unique().sort(),
        level=pl.col("level").min(),
    )
    values = values.sort("slots", "value", descending=[True, False])
    is_member = (pl.col("slots") > 1) & (pl.int_range(pl.len()).over("type") < MOST_VALUES)
    values = values.with_columns(is_member=is_member)

    def is_covered(count: str) -> pl.Expr:
        return pl.col(count).filter("is_member").sum() >= _LEAST_COVERAGE * pl.col(count).sum()

    is_closed = is_covered("claims") & is_covered("labels") & (pl.col("is_member").sum() > 1)
    members = values.filter(is_closed.over("type"), "is_member").sort("type", "level", "value")
    return {name: _closed_set(own) for (name,), own in members.group_by("type", maintain_order=True)}


def _mentions(table: ClaimTable, gold: Gold, equivalence: Equivalence) -> pl.DataFrame:
    """`slot_id`, `slot`, `type` and `value` of each candidate with its number of `claims`, and of each label with 0."""
    measured = [slot for slot, scale in equivalence.scales.items() if scale.tolerance]
    slots = table.slots.with_row_index("slot_id").filter(
        ~pl.col("is_list"), ~pl.col("slot").is_in([*measured, *equivalence.styles])
    )
    slots = slots.filter(pl.len().over("type") >= _LEAST_SLOTS)
    truths = slots.join(gold.rows, on=SLOT).select("slot_id", "slot", "type", "value", claims=pl.lit(0, pl.Int64))
    claims = np.diff(starts(table.candidate), append=len(table.candidate))
    candidates = pl.DataFrame({"slot_id": table.slot.astype(np.uint32), "value": table.short_value, "claims": claims})
    candidates = candidates.join(slots.join(truths, on="type", how="semi"), on="slot_id").select(truths.columns)

    # Grouping all the spellings of an open type would be slow. No closed set has as many values as it has slots.
    is_repetitive = pl.col("value").n_unique() < pl.col("slot_id").n_unique()
    return pl.concat([truths, candidates]).filter(is_repetitive.over("type"))


def _spellings(mentions: pl.DataFrame, equivalence: Equivalence) -> pl.DataFrame:
    """Each type's spellings with their `reading`, their `level`, and the `group` that they would have in one slot."""
    spellings = mentions.group_by("type", "value").agg(pl.col("slot").min(), supporters=pl.len())
    spellings = parse_values(spellings, equivalence.types).with_columns(entity="type")
    spellings = spellings.join(equivalence.groups(spellings), on=[*SLOT, "value"])
    group = pl.coalesce(pl.format("={}", "reading"), pl.col("group").cast(pl.String))
    return spellings.select("type", "value", "reading", level=pl.coalesce("rank", "number"), group=group)


def _closed_set(members: pl.DataFrame) -> ClosedSet:
    """Two values that differ only in case cannot be told apart later, so the first stands for both."""
    members = members.filter(pl.col("value").str.to_lowercase().is_first_distinct())
    spellings = {text: place for place, texts in enumerate(members["spellings"]) for text in texts}
    spellings |= {value: place for place, value in enumerate(members["value"].str.to_lowercase())}
    levels = None if members["level"].has_nulls() else members["level"].to_list()
    return ClosedSet(members["value"].to_list(), spellings, levels)
