"""What `aggregate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.deferred import Deferred
from sfvjax._util.fork import require_threads
from sfvjax._util.progress import STAGES
from sfvjax._util.wording import setting
from sfvjax.data.claims import Origin
from sfvjax.data.layout import ColumnNames
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.held_out import HeldOut, needs_held_out
from sfvjax.fusion.inference import Inference
from sfvjax.io.folder import staged, write_json, write_json_lines
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import TableLike, guard_formulas
from sfvjax.io.text import recording_reads
from sfvjax.metrics.baselines import compare, with_measured_precision
from sfvjax.metrics.evaluation import Metrics, by_name, measure
from sfvjax.metrics.slots.evaluation import Evaluation, checked
from sfvjax.metrics.slots.key import load_key, slot_frame
from sfvjax.metrics.spans import span_scores
from sfvjax.notes import Note
from sfvjax.pipeline.model import FittedModel
from sfvjax.report import files
from sfvjax.report.explanation import explain
from sfvjax.report.page import render, render_for_notebook
from sfvjax.report.review import REVIEWED_SLOTS, audit_sample, queue
from sfvjax.shapes.records.assembly import Assembly
from sfvjax.shapes.records.translation import RecordTranslation
from sfvjax.shapes.spans.translation import SpanTranslation
from sfvjax.types.equivalence import claimed_spellings
from sfvjax.types.gold import estimate_errors


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Probabilities and decisions. The frames are Polars frames, with the columns of the output files.

    Attributes:
        model: The fitted method, which can be saved and applied to other claims.
        notes: What was assumed, set aside or replaced by a fallback. Each is a sentence with a `kind`.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b", "c"], "entity": "Ada", "value": ["London", "London", "Paris"]})
    >>> gold = pl.DataFrame({"entity": ["Ada"], "value": ["London"]})
    >>> result = sfvjax.aggregate(claims)
    >>> result
    3 claims from 3 sources on 1 slot: accepted 1 of 2 candidates.
    >>> result.explain("Ada").splitlines()[2]
    "'London' has probability 0.717: accepted."
    >>> result.evaluate(gold).judged["correct"].to_list()
    [True, False]
    >>> result.score(gold, metrics=["f1"])["f1"]
    1.0
    >>> result.write("results", gold)["f1"]
    1.0
    """

    model: FittedModel
    # This is a descriptor, which ruff and mypy take for a default.
    notes: Deferred[tuple[Note, ...]] = Deferred()  # noqa: RUF009
    _table: ClaimTable  # type: ignore[misc]
    _inference: Inference  # type: ignore[misc]
    _files_read: frozenset[Path] = frozenset()
    _origin: Origin = field(default_factory=Origin)
    _held_out: HeldOut | None = None
    _gold_columns: ColumnNames | None = None

    def __repr__(self) -> str:
        return self._fused.totals.headline()

    def _repr_html_(self) -> str:
        return render_for_notebook(self._fused, self.notes)

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A row for each slot, with its `value`, `probability` and `status`. A list has a row for each of its answers.

        The status is "accepted", "no answer" or "tie". Numeric slots also have an `estimate`, `low` and `high`.
        """
        return self._fused.answers

    @cached_property
    def values(self) -> pl.DataFrame:
        """A row for each candidate."""
        return self._fused.values

    @cached_property
    def claims(self) -> pl.DataFrame:
        """A row for each input claim, with its candidate's probability and its verdict."""
        return self._fused.claims().collect()

    @cached_property
    def sources(self) -> pl.DataFrame:
        """A row for each source."""
        return self._fused.totals.sources

    @cached_property
    def held_out(self) -> pl.DataFrame:
        """The candidates that `train_gold` labels, each with its `probability` from a fit without its fold's labels.

        `label` is 1 or 0, and `eligible` says whether a low enough threshold accepts it. `matched_probability` has the
        same rank among this model's probabilities, so it can be compared with a threshold. Those of one `unit`, an
        entity or a record, are in the same of five folds. Corrected slots are left out.
        """
        if self._held_out is None:
            raise SettingError(f"Held-out predictions need labels. Give them in {setting('train.gold')}.")
        return self._held_out.candidates

    def review(self, slots: int = REVIEWED_SLOTS) -> pl.DataFrame:
        """The slots most worth a person's time, each with its `answer`, its `doubt` and its `choices`.

        Fill in the empty `correction` column, and give the table to `aggregate` as `corrections`. Write a value, or
        several with | between them, or (none) for no answer, or (ok) for the one shown. An empty cell means nothing.
        """
        return queue(self._fused, slots)

    def audit(self, entities: int, seed: int = 0) -> pl.DataFrame:
        """The slots of a random sample of the entities, as `review` shows them but with an empty `verified` column.

        Fill that in from the top in the same way, and give the table to `aggregate` as `train_gold`.
        """
        return audit_sample(self._fused, self._origin, entities, seed)

    def records(self, probabilities: bool = False) -> list[dict[str, Any]]:
        """For a result of `aggregate_records`, the accepted values in the shape of the input, in the order of the ids.

        With `probabilities`, each plain value becomes a dict of its `value` and its `probability`.
        """
        if (translation := self._record_translation) is None:
            raise SettingError("These claims are a table, so there are no records. Use `answers`.")
        return translation.records(Assembly(self._table, self.values, self.answers, probabilities))

    @cached_property
    def spans(self) -> pl.DataFrame:
        """For a result of `aggregate_spans`, a row for each span that a source marked, in the order of the text.

        It has the `document`, `start`, `end`, `label`, `probability`, `accepted` and the number of `supporters`.
        """
        return self._of_spans().spans(self.values)

    def tags(self) -> dict[str, list[str]]:
        """For a result of `aggregate_spans`, each document's accepted spans as BIO tags. Nested ones are left out.

        If the input has no tags, it does not say how long a document is, and these end with its last marked span.
        """
        return self._of_spans().tags(self.spans)

    def explain(self, entity: str, slot: str | None = None) -> str:
        """Who claimed what with what weight, what was merged, which constraints bound, and what was decided."""
        return explain(self.values.lazy(), self._fused.claims(), entity, slot)

    def evaluate(
        self,
        gold: TableLike,
        *,
        slots: PathLike | None = None,
        columns: ColumnNames | None = None,
        **matching: bool,
    ) -> Evaluation:
        """The values beside the gold, which is what a metric takes.

        Args:
            gold: A gold table or a KBP key; or a Series, a dict or an array of values; or records, spans or tags.
            slots: The slots to score, as for `score_slots`.
            columns: The gold table's names for our columns, as in `{"value": "answer"}`, where they differ from
                the claims'.
            matching: `anydoc`, `ignoreoffsets`, `nocase` and `answerable`, as for `score_slots`.
        """
        require_threads()
        asked = self._table.slots
        list_slots = asked.filter("is_list")["slot"].unique()
        key = load_key(
            gold,
            slots=slots,
            list_slots=list_slots,
            columns=columns or self._gold_columns,
            origin=self._origin,
            method=self.model,
            **matching,
        )
        key = key if key.layout else key.with_matches(claimed_spellings(self._table))
        return checked(Evaluation(key, self.values, asked, self._table.spelled), "The claims")

    def score(
        self,
        gold: TableLike,
        *,
        slots: PathLike | None = None,
        metrics: Metrics | None = None,
        columns: ColumnNames | None = None,
        **matching: bool,
    ) -> dict[str, Any]:
        """The content of `metrics.json`: each metric's scores, and a `comparison` with the baselines.

        Args:
            gold, slots, columns, matching: As for `evaluate`.
            metrics: A list of `sfvjax.metrics.Metric`s or their names, or a dict of them by the name of their score.
                Default: "f1", "brier", "log_loss" and "calibration_error".
        """
        return self._scores(self.evaluate(gold, slots=slots, columns=columns, **matching), metrics)

    def write(
        self,
        out: PathLike,
        gold: TableLike | None = None,
        *,
        slots: PathLike | None = None,
        metrics: Metrics | None = None,
        columns: ColumnNames | None = None,
        review: int = REVIEWED_SLOTS,
        audit: int = 0,
        seed: int = 0,
        extra_scores: Mapping[str, Any] | None = None,
        extra_files: Mapping[str, str] | None = None,
        **matching: bool,
    ) -> dict[str, Any]:
        """Write the output files into a folder, all or none, and return the content of `metrics.json`.

        Args:
            out: The folder. An earlier run's files there are replaced, but never one that was changed or is an input.
            gold, slots, metrics, columns, matching: As for `score`. A merged KBP run answers all the `slots`.
            review: How many slots `review.csv` lists. A sheet that has been filled in is never replaced.
            audit, seed: With a number of entities, the folder also gets `audit.csv`.
            extra_scores: Further entries for `metrics.json`.
            extra_files: The text of further files, by name.
        """
        out, fused, layout = Path(out).expanduser(), self._fused, self._table.layout
        claimed = self._inference.claimed
        with recording_reads() as files_read:
            evaluation = None if gold is None else self.evaluate(gold, slots=slots, columns=columns, **matching)
            answered = slot_frame(slots, layout) if layout and slots is not None else self._table.slots
        scores = {} if evaluation is None else self._scores(evaluation, metrics)
        scores |= extra_scores or {}
        sources = self.sources if evaluation is None else with_measured_precision(self.sources, claimed, evaluation)
        sheets = {"review.csv": self.review(review)} | ({"audit.csv": self.audit(audit, seed)} if audit else {})
        tested = self._held_out if self._held_out and needs_held_out(self._held_out.method.decision) else None

        STAGES.info("Writing the results")
        with staged(out, self._files_read | files_read, sheets=sheets) as folder:
            files.write_tables(fused, folder / files.VALUES, folder / files.CLAIMS)
            files.write_csv_tables(folder, fused)
            if tested is not None:
                guard_formulas(tested.candidates).write_csv(folder / "held_out.csv")
            if self._record_translation:
                write_json_lines(folder / "records.jsonl", self.records())
            if self._span_translation:
                files.write_spans(folder, self.spans, self.tags() if self._span_translation.is_tagged else None)
            files.write_sources_and_model(folder, sources, self.model)
            if layout:
                files.write_kbp(folder, fused, answered)
            write_json(folder / "metrics.json", scores)
            report = render(fused, self._origin, sources, self.notes, scores, evaluation, tested)
            for name, text in {"report.html": report, **(extra_files or {})}.items():
                (folder / name).write_text(text, encoding="utf-8")
            files.write_sheets(folder, sheets)
        return scores

    @property
    def _fused(self) -> Fused:
        require_threads()
        return self._tables

    @cached_property
    def _tables(self) -> Fused:
        return Fused(self.model, self._inference)

    @property
    def _record_translation(self) -> RecordTranslation | None:
        translation = self._origin.translation
        return translation if isinstance(translation, RecordTranslation) else None

    @property
    def _span_translation(self) -> SpanTranslation | None:
        translation = self._origin.translation
        return translation if isinstance(translation, SpanTranslation) else None

    def _of_spans(self) -> SpanTranslation:
        if self._span_translation is None:
            raise SettingError("These claims are not spans. Use `answers`, or fuse with `aggregate_spans`.")
        return self._span_translation

    def _scores(self, evaluation: Evaluation, metrics: Metrics | None) -> dict[str, Any]:
        scores = {**measure(evaluation, by_name(metrics)), "comparison": compare(self._inference.claimed, evaluation)}
        if self._span_translation:
            scores["spans"] = span_scores(evaluation)
        if self.model.scales:
            scored = evaluation.key.truths.join(evaluation.judged, on=["entity", "slot"], how="semi")
            scores["estimates"] = estimate_errors(scored, self.answers, self.model.types)
        return scores
