"""Which claimed spellings say a true value, by the rules that made the claims into candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from sfvjax._util.columns import as_enum
from sfvjax._util.segments import ranks
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.grouping import Grouping
from sfvjax.types.protocol import READING_COLUMNS, ValueType
from sfvjax.types.readings import read_values
from sfvjax.types.scales import Scale, are_near, with_tolerances

SPELLING = [*SLOT, "value"]
_MATCH = [*SPELLING, "truth"]
# 2 for the same text, 1 for the same but for case, and otherwise 0.
_CLOSENESS = pl.sum_horizontal(
    pl.col("value") == pl.col("truth"), pl.col("value").str.to_lowercase() == pl.col("truth").str.to_lowercase()
)


def claimed_spellings(table: ClaimTable) -> pl.DataFrame:
    """Each distinct spelling in each slot, with its candidate's `id`, its `supporters` and any reading."""
    readings = [name for name in READING_COLUMNS if name in table.rows.columns]
    rows = table.rows.select(*SPELLING, *readings, id=table.row_candidate)
    return rows.group_by(rows.columns).len("supporters").cast({pl.Enum: pl.String})


@dataclass(frozen=True, eq=False)
class Equivalence:
    """When two spellings in a slot are one value: by their readings if their type parses them, or else by the grouping.

    Attributes:
        scales: Numbers within these tolerances are one value.
    """

    grouping: Grouping
    list_slots: frozenset[str] = frozenset()
    types: Mapping[str, ValueType] = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)

    def matches(self, truths: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
        """`entity`, `slot`, a claimed `value`, and a `truth` that it spells. A value's closest truth comes first.

        A truth that is also claimed is read as that claim was, in the light of its slot.

        Args:
            truths: `entity`, `slot` and `value`.
            claimed: The same, and any of the other columns of `claimed_spellings`.
        """
        truths = self.read(truths.select(SPELLING).unique())
        claimed = self.read(claimed.join(truths, on=SLOT, how="semi"))
        truths = truths.update(claimed.select(*SPELLING, "reading", "number", "unit").unique(SPELLING), on=SPELLING)
        is_text = pl.col("reading").is_null()
        by_reading = self._by_reading(truths.filter(~is_text), claimed.filter(~is_text))
        by_grouping = self._by_grouping(truths.filter(is_text), claimed.filter(is_text))
        return pl.concat([by_reading, by_grouping]).unique().sort(2 - _CLOSENESS, *_MATCH)

    def read(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with the columns of a `ValueType`, which are null where there is no type or it does not parse."""
        if "reading" in rows.columns:
            return rows
        if self.types:
            return read_values(rows, self.types)
        return rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in READING_COLUMNS.items())

    def _by_reading(self, truths: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
        """Each number is judged alone, since a candidate's may stretch further than the tolerance."""
        pairs = truths.rename({"value": "truth"}).join(claimed, on=SLOT, suffix="_claimed")
        is_equal = pl.col("reading") == pl.col("reading_claimed")
        is_near = are_near(pl.col("number"), pl.col("number_claimed"))
        return with_tolerances(pairs, self.scales).filter(is_equal | is_near, units_agree()).select(_MATCH)

    def _by_grouping(self, truths: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
        """The truths are grouped with the claims as if they were claimed too, but the candidates stay as they are.

        Where a group holds several candidates, as `CO` and `Co` in a list, a truth belongs to the closest.
        """
        if truths.is_empty() or claimed.is_empty():
            return pl.DataFrame(schema=dict.fromkeys(_MATCH, pl.String))
        groups = self._groups(pl.concat([claimed, truths], how="diagonal"))
        claimed = claimed.join(groups, on=SPELLING)
        claimed = claimed if "id" in claimed.columns else claimed.with_columns(id="group")
        pairs = truths.join(groups, on=SPELLING).select(*SLOT, "group", truth="value")
        pairs = pairs.join(claimed, on=[*SLOT, "group"]).with_columns(closeness=_CLOSENESS)
        closest = pairs.filter(pl.col("closeness") == pl.col("closeness").max().over(*SLOT, "truth"))
        return closest.select(*SLOT, "id", "truth").unique().join(claimed, on=[*SLOT, "id"]).select(_MATCH)

    def _groups(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each distinct spelling with the `group` that the grouping gives it."""
        supporters = pl.col("supporters").fill_null(1).max() if "supporters" in rows.columns else pl.lit(1)
        distinct = rows.group_by(SPELLING).agg(supporters=supporters.cast(pl.Int64)).sort(SPELLING)
        spellings = distinct.select(
            slot_id=pl.struct(SLOT).rle_id().cast(pl.Int64),
            value=as_enum(distinct["value"]),
            is_list=pl.col("slot").is_in(sorted(self.list_slots)),
            supporters="supporters",
        )
        return distinct.select(*SPELLING, group=ranks(pl.Series(self.grouping(spellings))))


def units_agree() -> pl.Expr:
    """Whether a row's `unit` and `unit_claimed` can be the same."""
    return (pl.col("unit") == pl.col("unit_claimed")).fill_null(True)
