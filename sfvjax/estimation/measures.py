"""The number that each slot adds to a rate or a mean: as the fused probabilities predict it, and as a label has it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl

from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.layout import SLOT
from sfvjax.data.spelling import likeness
from sfvjax.errors import SettingError
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.numbers import slot_estimates
from sfvjax.grouping.numerals import read_numbers
from sfvjax.io.tables.table import as_text, cleaned, from_python
from sfvjax.types import Number
from sfvjax.types.closed_sets import MOST_VALUES
from sfvjax.types.equivalence import Equivalence
from sfvjax.types.readings import parse_values, slot_is_in

_LEAST_FREQUENCY = 1e-6  # Less than this is left of a slot's unclaimed values only by rounding.
_STRAY_SHARE = 0.01  # Of the slots. The sources name a true level more often than that.
_VALUES_SHOWN = 8

Limits = tuple[float, float]


class Measure(Protocol):
    """What is averaged. `candidates` are rows of `candidates_of`, and `truths` have `entity`, `slot` and `value`."""

    def limits(self, candidates: pl.DataFrame, truths: pl.DataFrame, /) -> Limits:
        """The ends of the scale, which are infinite if it has none. It refuses slots that it cannot measure."""

    def predictions(self, candidates: pl.DataFrame, /) -> pl.DataFrame:
        """`entity`, `slot`, the `prediction`, and the `variance` of the number around it."""

    def labels(self, truths: pl.DataFrame, /) -> pl.DataFrame:
        """`entity`, `slot` and the `label` of each slot in the truths. One with no answer has a null `value` there."""


def candidates_of(fused: Fused, slots: Sequence[str]) -> pl.DataFrame:
    """The rows of `values` with these slots' names.

    Each gains its `slot_id`; its `class`, which is the same for one value in all the slots; and the probability that is
    `unclaimed` in its slot. That is 0 in a list, and where the sources can say that there is no answer.
    """
    table = fused.table
    has_answer = ~table.is_list & (table.abstentions is None)
    candidates = fused.values.with_columns(
        likeness(pl.lit(table.short_value)).alias("class"),
        slot_id=table.slot,
        unclaimed=has_answer * fused.inference.beliefs.none[table.slot],
    )
    return candidates.filter(slot_is_in(slots), ~table.is_refusal)


def as_value(given: Any, key: str) -> str:
    """A value that a caller names, as a reader would spell it."""
    if (text := cleaned(as_text(from_python("value", [given]), setting(key))).item()) is None:
        raise SettingError(f"{setting(key)} must name a value, not {given!r}.")
    return text


@dataclass(frozen=True, eq=False)
class Rate:
    """1 for a slot that has the `value`, in any spelling, and otherwise 0."""

    value: str
    equivalence: Equivalence

    def limits(self, candidates: pl.DataFrame, truths: pl.DataFrame) -> Limits:
        """A value that occurs nowhere is probably mistyped."""
        known = pl.concat([rows.select("slot", "value") for rows in (candidates, truths)]).drop_nulls()
        if not self._scored(known)["score"].any():
            commonest = known["value"].value_counts().sort("count", "value", descending=[True, False])["value"]
            raise SettingError(
                f"No claim or label has the value {quoted(self.value)}. "
                f"Ask for the rate of one that occurs: {listed(commonest.to_list(), _VALUES_SHOWN)}."
            )
        return 0, 1

    def predictions(self, candidates: pl.DataFrame) -> pl.DataFrame:
        """What is left of a slot's probability goes to the values that it lacks, by how common they are elsewhere.

        If it has all of several values, it goes to those. Where there is only one value, it is the chance of none.
        """
        probability, score, unclaimed = pl.col("probability"), pl.col("score"), pl.col("unclaimed").first()
        total = probability.sum().over("slot").clip(_LEAST_FREQUENCY)
        rows = self._scored(candidates).with_columns(
            frequency=probability.sum().over("slot", "class") / total,
            base_rate=(probability * score).sum().over("slot") / total,
        )
        claimed, lacking = (probability * score).sum(), 1 - pl.col("frequency").sum()
        among_lacking = (pl.col("base_rate").first() / lacking).clip(0, 1) * ~score.any()
        among_claimed = (pl.len() > 1) * claimed / probability.sum().clip(_LEAST_FREQUENCY)
        share_of_unclaimed = pl.when(lacking > _LEAST_FREQUENCY).then(among_lacking).otherwise(among_claimed)
        prediction = claimed + unclaimed * share_of_unclaimed
        return _with_binary_variance(rows.group_by(SLOT).agg(prediction=prediction.clip(0, 1)))

    def labels(self, truths: pl.DataFrame) -> pl.DataFrame:
        return self._scored(truths).group_by(SLOT).agg(label=pl.col("score").any().cast(pl.Float64))

    def _scored(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each distinct spelling is compared with the value by itself, as if it had a slot of its own."""
        spellings = rows.select("slot", "value").drop_nulls().unique()
        spellings = spellings.with_columns(entity=pl.int_range(pl.len()).cast(pl.String))
        matches = self.equivalence.matches(spellings.with_columns(value=pl.lit(self.value)), spellings)
        matches = matches.select("slot", "value", score=True).unique()
        rows = rows.join(matches, on=["slot", "value"], how="left", maintain_order="left")
        return rows.with_columns(pl.col("score").fill_null(False))


@dataclass(frozen=True, eq=False)
class Win:
    """1 if a verdict is `won`, 0 if it is `lost`, and a half for any other, which is a tie."""

    won: Rate
    lost: Rate

    def limits(self, candidates: pl.DataFrame, truths: pl.DataFrame) -> Limits:
        self.won.limits(candidates, truths)
        return self.lost.limits(candidates, truths)

    def predictions(self, candidates: pl.DataFrame) -> pl.DataFrame:
        both = self.won.predictions(candidates), self.lost.predictions(candidates)
        return _with_binary_variance(_lead(*both, "prediction"))

    def labels(self, truths: pl.DataFrame) -> pl.DataFrame:
        return _lead(self.won.labels(truths), self.lost.labels(truths), "label")


@dataclass(frozen=True, eq=False)
class Mean:
    """A slot's number. Levels with names count from 0, and a slot with no type is read as a `Number`."""

    equivalence: Equivalence

    @classmethod
    def of(cls, equivalence: Equivalence, slots: Sequence[str]) -> "Mean":
        return cls(replace(equivalence, types={**dict.fromkeys(slots, Number()), **equivalence.types}))

    def limits(self, candidates: pl.DataFrame, truths: pl.DataFrame) -> Limits:
        read, true, slots = self._read(candidates), self._read(truths), candidates["slot"].unique().sort()
        is_numeric = pl.col("probability").filter(pl.col("number").is_not_null()).sum() > pl.sum("probability") / 2
        unfit = read.filter(~is_numeric.over("slot") | (pl.col("kind") == "list"))["slot"].unique().sort()
        if len(unfit):
            raise SettingError(
                f"The slot {quoted(unfit[0])} has no one number to average. If its values are levels, give it a type "
                f"as in {setting('data.types.' + unfit[0], 'ordinal:low<high')}. Otherwise ask for a rate."
            )
        likeliest = read.sort("probability", descending=True, maintain_order=True).unique(SLOT, keep="first")
        units = pl.concat([likeliest["unit"], true["unit"]]).drop_nulls().unique().sort()
        if len(units) > 1:
            raise SettingError(f"A mean needs numbers in one unit, and these are in {listed(units.to_list())}.")
        if not (read := self._without_strays(read))["is_level"].all():
            return -math.inf, math.inf
        declared = [(slot, level) for slot in slots for level in self._levels(slot)]
        levels = self._read(pl.DataFrame(declared, {"slot": pl.String, "value": pl.String}, orient="row"))
        numbers = pl.concat([rows["number"] for rows in (levels, read, true)]).drop_nulls().sort()
        return numbers[0], numbers[-1]

    def predictions(self, candidates: pl.DataFrame) -> pl.DataFrame:
        """The expected one of a few levels. Among other numbers one may be wild, so it is their median."""
        read = self._without_strays(self._read(candidates))
        number, share = pl.col("number"), pl.col("probability") / pl.sum("probability")
        expected = (share * number).sum()
        levels = read.filter("is_level").group_by(SLOT)
        of_levels = levels.agg(prediction=expected, variance=(share * (number - expected) ** 2).sum())

        others = read.filter(~pl.col("is_level")).with_columns(estimate=pl.coalesce("^estimate$", "number"))
        medians = others.select(*SLOT, "slot_id").unique().join(slot_estimates(others), on="slot_id")
        return pl.concat([of_levels, medians.select(*SLOT, prediction="estimate", variance=0.0)]).fill_nan(None)

    def labels(self, truths: pl.DataFrame) -> pl.DataFrame:
        return self._read(truths).group_by(SLOT).agg(label=pl.col("number").mean())

    def _read(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with their `number` and its `unit`. A level or a final answer such as "4" is that number."""
        spellings = parse_values(rows.select("slot", "value").drop_nulls().unique(), self.equivalence.types)
        named = [slot for slot in spellings["slot"].unique() if self._has_named_levels(slot)]
        spelt = read_numbers(spellings["reading"].fill_null(""))["number"]
        number = pl.when(slot_is_in(named)).then("rank").otherwise(pl.coalesce("number", spelt, "rank"))
        numbers = spellings.select("slot", "value", "unit", number=number)
        return rows.drop("unit", strict=False).join(numbers, on=["slot", "value"], how="left", maintain_order="left")

    def _levels(self, slot: str) -> Sequence[str]:
        return getattr(self.equivalence.types[slot], "levels", ())

    def _has_named_levels(self, slot: str) -> bool:
        levels = self._levels(slot)
        return bool(levels) and read_numbers(pl.Series(levels))["number"].has_nulls()

    def _without_strays(self, read: pl.DataFrame) -> pl.DataFrame:
        """The candidates that have numbers, each with whether its slot's name `is_level`.

        It is if its type lists its levels, or if it has only a few numbers, which recur. There, a rare number that is
        not the likeliest of its slot is a stray, such as a year in the place of a rating.
        """
        probability, slots = pl.col("probability"), pl.col("slot_id").n_unique().over("slot")
        is_common = pl.len().over("slot", "number") > (_STRAY_SHARE * slots).clip(1)
        is_declared = slot_is_in([slot for slot in self.equivalence.types if self._levels(slot)])
        is_likeliest = probability == probability.max().over("slot_id")
        rows = read.drop_nulls("number").with_columns(is_kept=is_declared | is_common | is_likeliest)
        numbers = pl.col("number").filter("is_kept").n_unique().over("slot")
        rows = rows.with_columns(is_level=is_declared | ((numbers <= MOST_VALUES) & (numbers < slots)))
        return rows.filter(pl.col("is_kept") | ~pl.col("is_level"))


def _with_binary_variance(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(variance=pl.col("prediction") * (1 - pl.col("prediction")))


def _lead(won: pl.DataFrame, lost: pl.DataFrame, column: str) -> pl.DataFrame:
    both = won.join(lost, on=SLOT, suffix="_lost")
    return both.select(*SLOT, ((1 + pl.col(column) - pl.col(f"{column}_lost")) / 2).alias(column))
