"""Rates, means and win rates as a user asks for them: by the groups that the context names, in a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number
from sfvjax._util.segments import ranks
from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.layout import as_tuple, column_key
from sfvjax.data.spelling import natural_order
from sfvjax.errors import SettingError
from sfvjax.estimation.groups import GroupMeans
from sfvjax.estimation.intervals import critical_value
from sfvjax.estimation.measures import Limits, Mean, Measure, Rate, Win, as_value
from sfvjax.estimation.population import Population
from sfvjax.estimation.prediction_powered import Outcomes
from sfvjax.io.tables.columns import FACT
from sfvjax.metrics.slots.key import scoring_equivalence
from sfvjax.types.equivalence import Equivalence

MOST_GROUPS = 1000  # More would be a list of the entities, and no summary of them.
SYSTEM = "system"  # The column that names the groups of a win rate.
MEASURE = "measure"  # The column that tells several tables apart in one file.
ESTIMATE = ("estimate", "low", "high")
DIFFERENCE = ("difference", "difference_low", "difference_high")
FIGURES = (*ESTIMATE, "labelled", *DIFFERENCE, "more_labels")
_DIGITS = 10  # Further ones depend on the order of a sum.


@dataclass(frozen=True, eq=False)
class Query:
    """The options of `Result.rate`, for one population. `slots_are_named` says whether the user chose its slots."""

    population: Population
    slots_are_named: bool
    by: str | Sequence[str] | None = None
    confidence: float = 0.95
    against: Any = None
    width: float | None = None
    paired_by: str | None = None

    def __post_init__(self) -> None:
        check_number("estimate.confidence", self.confidence, most=1, strict=True)
        if self.width is not None:
            check_number("estimate.width", self.width, strict=True)

    def rate(self, value: Any) -> pl.DataFrame:
        rate = Rate(as_value(value, "estimate.rate"), self._equivalence)
        population = replace(self.population, counts_empty=True)
        return self._table(*self._outcomes(population, rate, self._equivalence), self._by)

    def mean(self) -> pl.DataFrame:
        mean = Mean.of(self._equivalence, self.population.slots)
        return self._table(*self._outcomes(self.population, mean, mean.equivalence), self._by)

    def win_rate(self, sides: Mapping[Any, str]) -> pl.DataFrame:
        """A slot counts once for each of its two systems."""
        if not isinstance(sides, Mapping) or len(sides) != 2:
            raise SettingError(
                "A win rate needs the two verdicts, each with the column of the context that names its winner, as in "
                f"{{A: system_A, B: system_B}}, not {quoted(sides)}."
            )
        first, second = (Rate(as_value(verdict, "estimate.win_rate"), self._equivalence) for verdict in sides)
        rows, limits = self._outcomes(self.population, Win(first, second), self._equivalence)
        turned = rows.with_columns(prediction=1 - pl.col("prediction"), label=1 - pl.col("label"))
        by_side = (
            own.with_columns(self._column(rows, column, "estimate.win_rate").alias(FACT + SYSTEM))
            for own, column in zip((rows, turned), sides.values(), strict=True)
        )
        return self._table(pl.concat(by_side), limits, [SYSTEM, *self._by])

    @property
    def _equivalence(self) -> Equivalence:
        return scoring_equivalence(self.population.fused.model, frozenset())

    @property
    def _by(self) -> list[str]:
        return [] if self.by is None else list(as_tuple(self.by))

    def _outcomes(
        self, population: Population, measure: Measure, equivalence: Equivalence
    ) -> tuple[pl.DataFrame, Limits]:
        """As `Population.outcomes`, with each fact of the context under a name of its own; and the limits."""
        if not self.slots_are_named and "slot" not in self._by:
            population.check_one_scale()
        limits = population.limits(measure)
        population.check_gold(equivalence)
        if "slot" not in self._by:
            population.check_all_sampled()
        rows = population.outcomes(measure)
        facts = population.table.structure.facts(rows["entity"]).drop("entity")
        return rows.hstack(facts.rename(lambda name: FACT + name.removeprefix(FACT))), limits

    def _column(self, rows: pl.DataFrame, name: str, key: str) -> pl.Series:
        """The slots' names, or a fact about their entities."""
        facts = [column.removeprefix(FACT) for column in rows.columns if column.startswith(FACT)]
        found = [name] if name in facts else [fact for fact in facts if column_key(fact) == column_key(str(name))]
        if name != "slot" and not found:
            known = f"It has {listed(facts)}." if facts else f"Give one in {setting('data.context')}."
            raise SettingError(f"{setting(key)} names {quoted(name)}, which is no column of the context. {known}")
        return (rows["slot"] if name == "slot" else rows[FACT + found[0]]).alias(name)

    def _independent_units(self, rows: pl.DataFrame) -> np.ndarray:
        """int[rows]. Entities that share a question may err together, so they are one unit.

        A `question` that is the same for very many of them is only their task, such as "Is this spam?".
        """
        question = rows.get_column(FACT + "question", default=rows["unit"])
        if self.paired_by is not None:
            question = self._column(rows, self.paired_by, "estimate.paired_by")
        elif question.n_unique() < np.sqrt(rows["unit"].n_unique()):
            question = rows["unit"]
        keys = rows.select(question=question, unit=pl.when(question.is_null()).then("unit"))
        return ranks(keys.to_struct())

    def _table(self, rows: pl.DataFrame, limits: Limits, by: Sequence[str]) -> pl.DataFrame:
        names, group = self._groups(rows, by)
        outcomes = Outcomes(
            group=group,
            entity=ranks(rows["unit"]),
            unit=self._independent_units(rows),
            prediction=rows["prediction"].to_numpy(),
            variance=rows["variance"].to_numpy(),
            label=_labels_of_whole_sample(rows.with_columns(group=group)),
            limits=limits,
        )
        means = GroupMeans(outcomes, critical_value(self.confidence))
        columns = dict(zip(ESTIMATE, means.interval, strict=True), labelled=outcomes.count_entities(outcomes.in_sample))
        if self.against is not None:
            columns |= zip(DIFFERENCE, means.differences(self._reference(names)), strict=True)
        if self.width is not None:
            columns["more_labels"] = means.more_labels(self.width)
        table = pl.DataFrame(columns).fill_nan(None).with_columns(pl.col("^more_labels$").cast(pl.Int64))
        table = table.with_columns(pl.col(pl.Float64).round_sig_figs(_DIGITS))
        return names.hstack(table) if by else table

    def _groups(self, rows: pl.DataFrame, by: Sequence[str]) -> tuple[pl.DataFrame, np.ndarray]:
        """The groups' names, in their natural order and with unnamed ones last; and int[rows], each one's group."""
        if not by:
            return pl.DataFrame(), np.zeros(len(rows), np.intp)
        for name in (name for name in by if name in (*FIGURES, MEASURE) or by.count(name) > 1):
            raise SettingError(f"The table would have two columns called {quoted(name)}. Rename that of the context.")
        keys = pl.DataFrame([self._column(rows, name, "estimate.by") for name in by])
        names = keys.unique()
        if len(names) > MOST_GROUPS:
            raise SettingError(
                f"{listed(by)} would make {len(names):,} groups, and there may be {MOST_GROUPS:,}. "
                f"Name a column with fewer values in {setting('estimate.by')}."
            )
        ordered = sorted(names.rows(), key=lambda key: [(name is None, natural_order(name or "")) for name in key])
        names = pl.DataFrame(ordered, names.schema, orient="row")
        found = keys.join(names.with_row_index(MEASURE), on=by, nulls_equal=True, maintain_order="left")
        return names, found[MEASURE].to_numpy().astype(np.intp)

    def _reference(self, names: pl.DataFrame) -> int:
        wanted = tuple(as_value(name, "estimate.against") for name in as_tuple(self.against))
        if not names.width:
            raise SettingError(
                f"{setting('estimate.against')} compares groups. Name those in {setting('estimate.by')}."
            )
        if wanted not in names.rows():
            known = [", ".join(map(str, key)) for key in names.rows()]
            raise SettingError(
                f"{setting('estimate.against')} is {quoted(', '.join(wanted))}, which is no group. "
                f"Give a name for each of {listed(names.columns)}, from among {listed(known)}."
            )
        return names.rows().index(wanted)


def _labels_of_whole_sample(rows: pl.DataFrame) -> np.ndarray:
    """float[rows]: the labels, or NaN outside the sample.

    A mean is of the slots that have a number. A sampled slot with none must stay in the sample, since others like it
    are among the predictions. So it takes its group's mean, and the rest deviate that much more (the delta method).
    """
    label = pl.col("label")
    mean, share = label.mean().over("group"), (label.count() / pl.sum("in_sample")).over("group")
    completed = pl.when("in_sample").then(mean + (label - mean).fill_null(0) / share)
    return rows.select(completed).to_series().to_numpy()
