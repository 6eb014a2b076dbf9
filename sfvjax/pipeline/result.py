"""What `aggregate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import sums, winners
from sfvjax.data.table import Table
from sfvjax.decide import Threshold
from sfvjax.decide.accept import Verdicts
from sfvjax.decide.reasons import binding, reasons
from sfvjax.evidence.pooled.model import ByClaim, Pooled
from sfvjax.evidence.pooled.pool import places
from sfvjax.fusion.inference import Inference
from sfvjax.io.folder import check_out, staged
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import TableLike
from sfvjax.io.tables.table import counted
from sfvjax.method import Method
from sfvjax.metrics.baselines import compare
from sfvjax.metrics.evaluation import DEFAULT, Evaluation, Metric, measure
from sfvjax.metrics.slots.counts import check_overlap, warn_of_inflated_recall
from sfvjax.metrics.slots.key import load_key
from sfvjax.report.explanation import explain
from sfvjax.report.files import write_run
from sfvjax.weights import Fixed
from sfvjax.weights.feedback import source_weights


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Probabilities and decisions. The frames are Polars frames, with the columns of the output files.

    Attributes:
        model: The fitted method, which `aggregate(..., model=result.model)` applies to other claims.
        notes: What was assumed, set aside or replaced by a fallback, a sentence each.
    """

    model: Method
    notes: tuple[str, ...]
    _table: Table
    _inference: Inference

    def __repr__(self) -> str:
        table = self._table
        return (
            f"{counted(len(table.rows), 'claim')} from {counted(len(table.sources), 'source')} on "
            f"{counted(len(table.slots), 'slot')}: accepted {self._verdicts.accepted.sum():,} of "
            f"{counted(len(table.slot), 'candidate')}."
        )

    @cached_property
    def values(self) -> pl.DataFrame:
        """A row for each candidate."""
        table = self._table
        assert isinstance(self.model.decision, Threshold)
        cut = self.model.decision(table.slots)[table.slot]
        values = table.candidates.select(
            "entity",
            "slot",
            "value",
            probability=self._inference.x,
            accepted=self._verdicts.accepted,
            kind=pl.when("is_list").then(pl.lit("list")).otherwise(pl.lit("single")),
            supporters="supporters",
            evidence=self._inference.evidence,
            constraints=binding(self._inference),
            threshold=pl.Series(cut).replace(-1, None),
            reason=reasons(self._inference, self._verdicts, cut),
        )
        if "provenance" in table.rows.columns:
            cited = table.rows.select("value", "provenance")[self._best_row]  # The spelling goes with its source.
            values = values.with_columns(cited.cast(pl.String))
        return values

    @cached_property
    def claims(self) -> pl.DataFrame:
        """A row for each input claim, with its candidate's probability and its verdict."""
        return self._claims().collect()

    @cached_property
    def sources(self) -> pl.DataFrame:
        """A row for each source."""
        table, count = self._table, len(self._table.sources)
        assert isinstance(self.model.weights, Fixed)
        responses = sums(table.is_response, table.source, count)
        agreed = sums(table.is_response & self._verdicts.holds[table.candidate], table.source, count)
        return pl.DataFrame(
            {
                "source": table.sources,
                "weight": source_weights(self.model.weights, table.sources),
                "claims": np.bincount(table.source),
                "mean_confidence": sums(table.confidence, table.source) / np.bincount(table.source),
                "agreement": agreed / np.where(responses > 0, responses, np.nan),
                **_estimates(self.model.evidence, table.sources),
            }
        ).fill_nan(None)

    def score(
        self,
        gold: TableLike,
        *,
        slots: PathLike | None = None,
        metrics: Mapping[str, Metric] | None = None,
        **matching: bool,
    ) -> dict[str, Any]:
        """The content of `metrics.json`: each metric's scores, and a `comparison` with the baselines.

        Args:
            gold: A gold table or a KBP key.
            slots: The slots to score, as for `score_slots`.
            metrics: Functions of a `sfvjax.metrics.Evaluation`, by name. Default: all the built-in ones.
            matching: `anydoc`, `ignoreoffsets`, `nocase` and `answerable`, as for `score_slots`.
        """
        return self._scores(self._evaluation(gold, slots, **matching), DEFAULT if metrics is None else metrics)

    def explain(self, entity: str, slot: str | None = None) -> str:
        """Who claimed what with what weight, what was merged, which constraints bound, and what was decided."""
        return explain(self.values.lazy(), self._claims(), entity, slot)

    def write(self, out: PathLike, gold: TableLike | None = None, *, slots: PathLike | None = None) -> None:
        """Write the output files into a folder, all or none. `gold` and `slots` are as for `score`."""
        check_out(Path(out))
        evaluation = None if gold is None else self._evaluation(gold, slots)
        with staged(Path(out)) as folder:
            write_run(folder, self, self._scores(evaluation, DEFAULT) if evaluation else {}, evaluation, None)

    def _claims(self) -> pl.LazyFrame:
        table, rows = self._table, self._table.rows.drop("line", strict=False)
        candidate = table.candidate[table.claim]
        return (
            rows.with_columns(
                candidate=self.values["value"].gather(candidate),
                weight=self._inference.terms.say[table.claim],
                probability=self._inference.x[candidate],
                accepted=self._verdicts.accepted[candidate],
                verdict=self._valid[candidate],
            )
            .lazy()
            .cast({pl.Enum: pl.String})
        )

    def _scores(self, evaluation: Evaluation, metrics: Mapping[str, Metric]) -> dict[str, Any]:
        return {**measure(evaluation, metrics), "comparison": compare(self._table, evaluation)}

    def _evaluation(self, gold: TableLike, slots: PathLike | None = None, **matching: bool) -> Evaluation:
        asked = self._table.slots
        key = load_key(gold, slots=slots, list_slots=asked.filter("is_list")["slot"].unique(), **matching)
        check_overlap(key, asked, "The claims")
        if key.slots is None:
            warn_of_inflated_recall(key, stacklevel=4)
        return Evaluation(key, self.values, asked, self._table.spelled)

    @cached_property
    def _verdicts(self) -> Verdicts:
        assert isinstance(self.model.decision, Threshold)
        return self._inference.decide(self.model.decision)

    @cached_property
    def _valid(self) -> np.ndarray:
        """bool[candidates]: whether the claims for each pass validation."""
        assert isinstance(self.model.decision, Threshold)
        verdicts, cut = self._verdicts, self.model.decision.verdict
        likely = self._inference.x > (np.inf if cut is None else cut)
        return verdicts.holds | verdicts.echoes | (likely & ~verdicts.overruled)

    @cached_property
    def _best_row(self) -> np.ndarray:
        """int[candidates]: the input row that speaks for each candidate, from its strongest supporter."""
        table = self._table
        return winners(table.candidate[table.claim], self._inference.terms.trust)


def _estimates(evidence: ByClaim | Pooled, sources: pl.Series) -> dict[str, pl.Series]:
    """What pooling learned about each source, with nulls for one that the model has not seen."""
    if not isinstance(evidence, Pooled) or evidence.fitted is None:
        return {}
    fitted, known = evidence.fitted, places(evidence.fitted["sources"], sources)
    family = [fitted["sources"][k] for k in fitted["family"]]
    columns = {"precision": fitted["precision"], "support": fitted["support"], "family": family}
    return {name: pl.Series([*column, None]).gather(known) for name, column in columns.items()}
