"""What each source is worth: the score that is lost without it, and the best subset for each budget."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.wording import STAGES, setting
from sfvjax.analysis.influence import ByExpectation, ByGold, Estimate, Judge, Scorer, accuracy_with_interval
from sfvjax.analysis.subsets import Costs, Points, Subset, checked_costs, cost_of, frontier
from sfvjax.data.claims import Claims, Gold
from sfvjax.data.layout import SLOT
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.io.tables.reader import TableLike
from sfvjax.pipeline.loading import encode_labels, encode_once
from sfvjax.pipeline.result import Local, Result
from sfvjax.pipeline.run import Labels, run, split_options


def source_value(
    claims: TableLike | Claims, gold: TableLike | None = None, *, costs: Costs | None = None, **options: Any
) -> pl.DataFrame:
    """A row for each source, from the most valuable. It takes a fit without each one.

    `accuracy` is the share of its `answers` that are right, and `loss_without` is the F1 that the result loses without
    it. Each has a 95% interval, in columns that end in `_low` and `_high`. `basis` is "gold"; or with no gold
    "expected", which takes the probabilities from all the sources for the truth, and gives no intervals.

    Args:
        claims, options: As for `aggregate`.
        gold: As for `Result.score`.
        costs: Each source's, as a dict or a table of `source, cost`. The rows then also have the `cost`, and the
            `budgets` among those of `best_subsets` at which the source is in the best subset.

    >>> from sfvjax.io.simulate import simulate
    >>> claims, gold = simulate(entities=20, teams=2)
    >>> source_value(claims, gold.table).select("source", "accuracy", "loss_without", "basis").row(0)[-1]
    'gold'
    """
    return SourceStudy(claims, gold, costs, options).sources


def best_subsets(
    claims: TableLike | Claims, gold: TableLike | None = None, *, costs: Costs, **options: Any
) -> pl.DataFrame:
    """A row for each `budget` at which a better subset of the `sources` can be had, with its `f1` and an interval.

    The arguments are as for `source_value`. Up to 7 sources, every subset is tried. Beyond that, a local search takes
    two fits for each source and at most 186 more. The best of many scores is a little too high.

    >>> claims = [{"source": source, "entity": "Ada", "value": "London"} for source in ("llm", "parser")]
    >>> best_subsets(claims, {"Ada": "London"}, costs={"llm": 5, "parser": 1}).select("budget", "sources", "f1").rows()
    [(1.0, ['parser'], 1.0)]
    """
    return SourceStudy(claims, gold, costs, options).subsets


class SourceStudy:
    """Fits subsets of the sources, each once, and scores all of them on the slots of the whole pool."""

    def __init__(
        self, claims: TableLike | Claims, gold: TableLike | None, costs: Costs | None, options: Mapping[str, Any]
    ) -> None:
        shape, self._choice, self._labels = split_options(options)
        read = encode_once(claims, shape, self._choice)
        self._pool = frozenset(read.rows["source"].unique())
        self._costs = None if costs is None else checked_costs(costs, self._pool, read.origin.layout.encoding)
        self._whole = self._fused(read, self._labels)
        # A subset need not have every slot that is named as typed.
        self._claims = replace(read, unclaimed_slots=frozenset(self._whole.model.types))
        judge: Judge = ByExpectation(self._whole.values, self._whole.claims)
        if gold is not None:
            evaluation = self._whole.evaluate(gold)
            if evaluation.key.gold is not None:
                evaluation.key.gold.require_sample("An interval for a source's worth")
            judge = ByGold(evaluation)
        self._scorer = Scorer(judge, read.structure)
        self._basis = "expected" if gold is None else "gold"
        self._scores = {self._pool: self._scorer.f1(self._whole.values.filter("accepted"))}

    @cached_property
    def sources(self) -> pl.DataFrame:
        names, whole = sorted(self._pool), self._score(self._pool)
        losses = [whole.less(self._score(self._pool - {name})).with_interval(least=-1) for name in names]
        rows = pl.DataFrame(losses, ["loss_without", "loss_without_low", "loss_without_high"], orient="row")
        rows = self._with_basis(self._accuracies(names).hstack(rows))
        if self._costs is not None:
            budgets = [[budget for budget, subset, *_ in self.subsets.iter_rows() if name in subset] for name in names]
            costs = pl.Series("cost", [self._costs[name] for name in names], pl.Float64)
            rows = rows.with_columns(costs, budgets=pl.Series(budgets, dtype=pl.List(pl.Float64)))
        return rows.sort("loss_without", descending=True, maintain_order=True)

    @cached_property
    def subsets(self) -> pl.DataFrame:
        if (costs := self._costs) is None:
            raise SettingError(f"Subsets are compared by their cost. Give {setting('costs')}.")

        def point(subset: Subset) -> Points:
            return np.array([[cost_of(subset, costs), self._score(subset).value]])

        rows = [
            (cost_of(subset, costs), sorted(subset), *self._score(subset).with_interval(least=0))
            for subset in frontier(costs, lambda subsets: map(point, subsets))
        ]
        return self._with_basis(pl.DataFrame(rows, ["budget", "sources", "f1", "f1_low", "f1_high"], orient="row"))

    def _score(self, subset: Subset) -> Estimate:
        if subset not in self._scores:
            STAGES.info("Fitting subset %s of the sources", len(self._scores))
            self._scores[subset] = self._scorer.f1(self._accepted(subset))
        return self._scores[subset]

    def _accepted(self, subset: Subset) -> pl.DataFrame:
        """Nothing, if the subset has no claims, or none that the training labels cover."""
        rows = self._claims.rows.cast({pl.Enum: pl.String}).filter(pl.col("source").is_in(sorted(subset)))
        if "empty" in rows.columns:  # An abstention stands beside a value that some other source gave.
            rows = rows.filter(~pl.col("empty").all().over(*SLOT, "value"))
        gold = self._own_training_gold
        trained = rows if gold is None else rows.join(gold.covered, on=gold.covered.columns, how="semi")
        if trained.is_empty():
            return self._whole.values.clear()
        labels = self._labels if gold is None else replace(self._labels, train_gold=gold)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SfvjaxWarning)  # Those about the whole pool have been given.
            return self._fused(replace(self._claims, rows=rows), labels).values.filter("accepted")

    def _fused(self, claims: Claims, labels: Labels) -> Result:
        return run(claims, claims.shape, self._choice, labels, Local())

    @cached_property
    def _own_training_gold(self) -> Gold | None:
        """The training labels, if they belong to these claims. The fit of the whole pool has checked them."""
        if self._labels.train_gold is None or self._labels.train_claims is not None:
            return None
        gold = encode_labels(
            self._labels.train_gold, self._claims.shape, self._claims.origin, self._labels.gold_columns
        )
        return replace(gold, is_checked=True)

    def _accuracies(self, names: list[str]) -> pl.DataFrame:
        """A source's answer to a single-valued slot is its most confident claim."""
        claims = self._whole.claims.filter(pl.col("confidence") > 0).sort(
            "confidence", descending=True, maintain_order=True
        )
        in_list = pl.col("slot").is_in(sorted(self._whole.model.list_slots or ()))
        responses = claims.unique(["source", *SLOT, "candidate"], keep="first", maintain_order=True)
        responses = responses.filter(in_list | pl.struct("source", *SLOT).is_first_distinct())
        credited = self._scorer.judge.credited(responses)
        credited = credited.with_columns(
            pl.col("correct").cast(float), unit=self._claims.structure.sampling_unit(credited["entity"])
        )
        by_source, rows = credited.partition_by("source", as_dict=True), []
        for name in names:
            own = by_source.get((name,), credited.clear())
            _, low, high = accuracy_with_interval(own["correct"], own["unit"])
            rows.append((name, len(own), own["correct"].mean(), low, high))
        schema = {"source": str, "answers": int, "accuracy": float, "accuracy_low": float, "accuracy_high": float}
        counted = pl.DataFrame(rows, schema, orient="row")
        if self._basis == "gold" or "precision" not in self._whole.sources:
            return counted
        # The evidence's own estimates allow for what it cannot know without labels.
        return counted.update(self._whole.sources.select("source", accuracy="precision"), on="source")

    def _with_basis(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without gold no interval holds, since it cannot allow for the errors that the sources share."""
        ends = pl.when(self._basis == "gold").then(pl.col("^.*_(low|high)$"))
        return rows.with_columns(ends, basis=pl.lit(self._basis))
