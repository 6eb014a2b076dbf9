"""What `aggregate` returns: a result, and a model that gives further results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from sfvjax import solver
from sfvjax._util.parts import name_of
from sfvjax._util.threads import meanwhile, require_threads
from sfvjax._util.wording import STAGES, first_few, setting
from sfvjax.data.claims import Claims, Gold, Origin
from sfvjax.data.layout import ColumnNames, as_tuple
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.estimation.agreement import agreement
from sfvjax.estimation.pairs import source_pairs
from sfvjax.estimation.population import Population
from sfvjax.estimation.queries import Query
from sfvjax.estimation.replies import compared_slots
from sfvjax.fusion import model_file
from sfvjax.fusion.dataset import InMemory
from sfvjax.fusion.fit import Fit, needs_held_out
from sfvjax.fusion.folds import CrossFit, HeldOut
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.inference import Inference
from sfvjax.io.folder import staged, write_json
from sfvjax.io.paths import PathLike, files_in, is_paths, short_name
from sfvjax.io.tables.claims import check_slots_exist, slot_names
from sfvjax.io.tables.context import CONTEXT_FILE
from sfvjax.io.tables.delimited import guard_formulas
from sfvjax.io.tables.reader import TableLike
from sfvjax.method import Model, parts_of, resolved, with_tables
from sfvjax.metrics.baselines import compare, with_measured_precision
from sfvjax.metrics.evaluation import Evaluation, Metrics, by_name, checked, measure
from sfvjax.metrics.slots.key import describe, load_key, slot_frame
from sfvjax.metrics.texts import word_error_rate
from sfvjax.notes import Note
from sfvjax.pipeline.loading import encode_labels, load
from sfvjax.pipeline.run import Job, Labels, Loaded, MethodChoice, run, split_options
from sfvjax.pipeline.serving import load_request
from sfvjax.report import files
from sfvjax.report.contents import Contents
from sfvjax.report.doubts import Doubts
from sfvjax.report.explanation import explain
from sfvjax.report.figures import Figures
from sfvjax.report.page import AUDITED_ENTITIES, render, render_for_notebook
from sfvjax.report.review import REVIEWED_SLOTS, as_sheet, audit_sample, queue
from sfvjax.shapes.protocol import Shape
from sfvjax.shapes.table import Table
from sfvjax.types.equivalence import claimed_spellings, estimate_errors

_NO_SPANS = "Use `answers`, or fuse with `aggregate_spans`."
_NAMES_IN_A_TITLE = 3


class _History(NamedTuple):
    """What a result needs to know of the run that made it.

    Attributes:
        origin, gold_columns: How its gold is read.
        files: Those that were read, which no output may replace.
        paths: Those that named the claims, if any did.
    """

    origin: Origin
    gold_columns: ColumnNames | None
    files: frozenset[Path]
    paths: tuple[PathLike, ...]
    notes: tuple[Note, ...]
    cross_fit: CrossFit | None
    held_out: HeldOut | None


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Probabilities and decisions. The frames are Polars frames, with the columns of the output files.

    Attributes:
        model: The fitted method, which can be saved and applied to other claims.
        inference: What it makes of the claims, as arrays.
        shape: The shape that the data came in.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b", "c"], "entity": "Ada", "value": ["London", "London", "Paris"]})
    >>> gold = pl.DataFrame({"entity": ["Ada"], "value": ["London"]})
    >>> result = sfvjax.aggregate(claims)
    >>> result
    3 claims from 3 sources on 1 slot: accepted 1 of 2 candidates.
    >>> result.explain("Ada").splitlines()[2]
    "'London' has probability 0.715: accepted, because it has the strongest case."
    >>> result.evaluate(gold).judged["correct"].to_list()
    [True, False]
    >>> result.score(gold, metrics=["f1"])["f1"]
    1.0
    >>> result.write("results", gold)["f1"]
    1.0
    """

    model: "FittedModel"
    inference: Inference
    shape: Shape
    _history: _History

    def __repr__(self) -> str:
        return self._fused.totals.headline()

    def _repr_html_(self) -> str:
        return render_for_notebook(self._fused, self.notes)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """What was assumed, set aside or replaced by a fallback. Each is a sentence with a `kind`."""
        corrections = self.inference.corrections
        hints = (hint if isinstance(hint, Note) else Note(hint) for hint in self.shape.hints(self._fused))
        return *self._history.notes, *(corrections.notes() if corrections else ()), *self._fused.notes, *hints

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A row for each slot, with its `value`, `probability` and `status`. A list has a row for each of its answers.

        The status is "accepted", "no answer" or "tie". Worked replies also have their `final` answer.
        Numeric slots also have an `estimate`, how far the sources disagree, and with labels a `low` and a `high`.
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
    def agreement(self) -> pl.DataFrame:
        """A row for each `slot` type, with Krippendorff's `alpha` at its `level`, and a 95% interval for that.

        It rests on the `slots` that several sources answered. Lists and spans also have the sources' pairwise `f1`.
        """
        return agreement(self._compared)

    @cached_property
    def source_pairs(self) -> pl.DataFrame:
        """A row for each `source` and `other` that share some `slots`, among the 50 most active.

        Single-valued slots give their `agreement` and Cohen's `kappa`, and lists and spans their `f1`.
        """
        return source_pairs(self._compared)

    def rate(
        self,
        value: Any,
        slot: str | Sequence[str] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        gold: TableLike | Gold | None = None,
        confidence: float = 0.95,
        against: Any = None,
        width: float | None = None,
        paired_by: str | None = None,
    ) -> pl.DataFrame:
        """The share of the slots that truly have a value: its `estimate`, and with labels a `low` and a `high`.

        The interval holds however biased the sources are. `labelled` is the number of entities that it rests on.

        Args:
            slot: One name or several. Default: all, if they share their values.
            by: Columns of the context, or "slot". There is then a row for each group.
            gold: Labels for a random sample of the entities, as for `evaluate`. Default: `train_gold`.
            against: The name of a group. The others gain their `difference` from it, with its own interval.
            width: With this, `more_labels` says about how many more entities need labels for an interval so wide.
                It is null if even all of them would be too few.
            paired_by: The column of the context that says which entities share a question. Default: `question`.

        >>> import sfvjax
        >>> verdicts = [{"source": "judge", "entity": k, "value": "yes" if k % 4 else "no"} for k in range(400)]
        >>> sample = {k: "yes" if k % 4 else "no" for k in range(40)}
        >>> [round(figure, 2) for figure in sfvjax.aggregate(verdicts).rate("yes", gold=sample).row(0)]
        [0.75, 0.67, 0.83, 40]
        """
        options = {"by": by, "confidence": confidence, "against": against, "width": width, "paired_by": paired_by}
        return self._query(slot, gold, **options).rate(value)

    def mean(self, slot: str | Sequence[str] | None = None, **options: Any) -> pl.DataFrame:
        """As `rate`, for the mean of numbers or of levels. Levels that have names count from 0."""
        return self._query(slot, **options).mean()

    def win_rate(
        self, sides: Mapping[Any, str], slot: str | Sequence[str] | None = None, **options: Any
    ) -> pl.DataFrame:
        """As `rate`, for the share of its pairwise comparisons that each `system` wins.

        `sides` has the two verdicts, each with the column of the context that names its winner, as in
        `{"A": "system_A", "B": "system_B"}`. Any other verdict is a tie, which is half a win for both.
        """
        return self._query(slot, **options).win_rate(sides)

    @cached_property
    def held_out(self) -> pl.DataFrame:
        """The candidates that `train_gold` labels, each with its `probability` from a fit without its fold's labels.

        `label` is 1 or 0, and `eligible` says whether a low enough threshold accepts it. `matched_probability` has the
        same rank among this model's probabilities, so it can be compared with a threshold. Those of one `unit`, an
        entity or a record, are in the same of five folds. Corrected slots are left out.
        """
        if self._history.held_out is None:
            raise SettingError(f"Held-out predictions need labels. Give them in {setting('train.gold')}.")
        return self._history.held_out.candidates

    def review(self, slots: int = REVIEWED_SLOTS) -> pl.DataFrame:
        """The decisions most worth a person's time, each with its `answer`, its `doubt` and its `choices`.

        A row is about a single-valued slot, or about one `list_value` of a list. Any context follows, with the
        `provenance` of the choices and the whole `reply` behind a final answer. Fill in the empty `correction` column,
        and give the table to `aggregate` as `corrections`. Write a value, or several with | between them, or (none) for
        no answer, or (ok) for the one shown. A `list_value` also takes (yes) or (no). An empty cell means nothing.
        """
        return as_sheet(self._fused, queue(self._doubts, slots))

    def audit(self, entities: int, seed: int = 0) -> pl.DataFrame:
        """The slots of a random sample of the entities, as `review` shows them but with an empty `verified` column.

        Fill that in from the top in the same way, and give the table to `aggregate` as `train_gold`.
        """
        return as_sheet(self._fused, audit_sample(self._doubts, entities, seed))

    def decode(self) -> Any:
        """The result in the data's own shape: its `records`, its `spans`, or for a table its `answers`."""
        return self.shape.decode(self._fused)

    def records(self, probabilities: bool = False) -> list[dict[str, Any]]:
        """For a result of `aggregate_records`, the accepted values in the shape of the input, in the order of the ids.

        With `probabilities`, each plain value becomes a dict of its `value` and its `probability`.
        """
        return self._of_shape("records", "Use `answers`.")(self._fused, probabilities)

    @cached_property
    def spans(self) -> pl.DataFrame:
        """For a result of `aggregate_spans`, a row for each span that a source marked, in the order of the text.

        It has the `document`, `start`, `end`, `label`, `probability`, `accepted` and the number of `supporters`.
        """
        return self._of_shape("spans", _NO_SPANS)(self._fused)

    def tags(self) -> dict[str, list[str]]:
        """For a result of `aggregate_spans`, each document's accepted spans as BIO tags. Nested ones are left out.

        If the input has no tags, it does not say how long a document is, and these end with its last marked span.
        """
        return self._of_shape("tags", _NO_SPANS)(self._fused)

    def explain(self, entity: str, slot: str | None = None) -> str:
        """Who claimed what with what weight, what was merged, which constraints bound, and what was decided."""
        facts = self._fused.facts
        return explain(self.values.lazy(), self._fused.claims(), None if facts is None else facts.lazy(), entity, slot)

    def evaluate(
        self,
        gold: TableLike | Gold,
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
        table, columns = self._fused.table, columns or self._history.gold_columns
        if not isinstance(gold, Gold) and (own := self.shape.encode_gold(gold, columns)) is not None:
            gold = replace(own, name=describe(gold, own.name))
        asked = table.slots
        list_slots = asked.filter("is_list")["slot"].unique()
        key = load_key(
            gold,
            slots=slots,
            list_slots=list_slots,
            columns=columns,
            origin=self._history.origin,
            method=self.model,
            encoding=None,
            **matching,
        )
        key = key if key.layout else key.with_matches(claimed_spellings(table))
        return checked(Evaluation(key, self.values, asked, table.spelled), "The claims")

    def score(
        self,
        gold: TableLike | Gold,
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
        estimates: Mapping[str, pl.DataFrame] | None = None,
        frontier: pl.DataFrame | None = None,
        title: str | None = None,
        commands: Mapping[str, str] | None = None,
        extra_scores: Mapping[str, Any] | None = None,
        extra_files: Mapping[str, str] | None = None,
        **matching: bool,
    ) -> dict[str, Any]:
        """Write the output files into a folder, all or none, and return the content of `metrics.json`.

        Args:
            out: The folder. An earlier run's files there are replaced, but never one that was changed or is an input.
            gold, slots, metrics, columns, matching: As for `score`. A merged KBP run answers all the `slots`.
            review: How many decisions the queue has. A sheet that has been filled in is never replaced.
            audit, seed: With a number of entities, the folder also gets `audit.csv`.
            estimates: Tables from `rate`, `mean` or `win_rate`, by their titles, for `estimates.csv` and the report.
            frontier: That of a `Plan`, for `frontier.csv` and the report.
            title: That of the report. Default: the names of the input's files, or else of its sources.
            commands: For "review" and for "audit", the command that the report tells a person to run next, with SHEET
                for the name of their sheet. Default: it names the argument that takes the sheet.
            extra_scores: Further entries for `metrics.json`.
            extra_files: The text of further files, by name.
        """
        out, fused, layout = Path(out).expanduser(), self._fused, self._fused.table.layout
        claimed, history = self.inference.claimed, self._history
        evaluation = None if gold is None else self.evaluate(gold, slots=slots, columns=columns, **matching)
        asked = fused.table.slots if slots is None else slot_frame(slots, layout, history.origin.layout.encoding)
        scores = {} if evaluation is None else self._scores(evaluation, metrics)
        scores |= extra_scores or {}
        sources = self.sources if evaluation is None else with_measured_precision(self.sources, claimed, evaluation)
        doubts = self._doubts
        tasks = {"review": queue(doubts, review), "audit": audit_sample(doubts, audit or AUDITED_ENTITIES, seed)}
        sheets = {f"{name}.csv": as_sheet(fused, tasks[name]) for name in (tasks if audit else ["review"])}
        tested = history.held_out if history.held_out and needs_held_out(history.held_out.method.decision) else None

        STAGES.info("Writing the results")
        with (
            staged(out, history.files | files_in(gold, slots), sheets=sheets) as folder,
            meanwhile(partial(files.write_large_tables, folder, fused)),
        ):
            if fused.facts is not None:
                fused.facts.write_parquet(folder / CONTEXT_FILE)
            if tested is not None:
                guard_formulas(tested.candidates).write_csv(folder / "held_out.csv")
            if self.shape.table_file is not None:
                guard_formulas(self.decode()).write_csv(folder / self.shape.table_file)
            self.shape.write(fused, folder, asked)
            files.write_sources_and_model(folder, sources, self.model)
            figures = Figures({} if estimates is None else estimates, self.agreement, self.source_pairs, frontier)
            files.write_figures(folder, figures)
            write_json(folder / "metrics.json", scores)
            report = render(
                Contents(doubts, tasks, self.shape.view(fused), evaluation),
                title=self._title if title is None else title,
                commands=commands,
                sources=sources,
                notes=self.notes,
                scores=scores,
                held_out=tested,
                figures=figures,
            )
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
        return Fused(self.model, self.inference)

    @cached_property
    def _doubts(self) -> Doubts:
        return Doubts(self._fused)

    @property
    def _title(self) -> str:
        if paths := self._history.paths:
            return first_few(sorted(map(short_name, paths)), _NAMES_IN_A_TITLE)
        return f"Claims of {first_few(sorted(self._history.origin.sources), _NAMES_IN_A_TITLE) or 'no source'}"

    @cached_property
    def _compared(self) -> ClaimTable:
        return compared_slots(self._fused.inference.claimed)

    @cached_property
    def _uncorrected(self) -> Fused:
        corrections = self.inference.corrections
        if corrections is None or not corrections.is_settled.any():
            return self._fused
        return InMemory(corrections.claimed).apply(self.model)

    def _query(self, slot: str | Sequence[str] | None, gold: Any = None, **options: Any) -> Query:
        """Training labels serve as the sample if they belong to these claims."""
        history, claimed = self._history, self._uncorrected.table.slots["slot"]
        if claimed.is_empty():
            raise SettingError("There are no claims, so there is nothing to estimate.")
        slots = slot_names(claimed.unique() if slot is None else slot)
        check_slots_exist("estimate.slot", slots, claimed)
        if gold is not None:
            gold = encode_labels(gold, self.shape, history.origin, history.gold_columns)
        elif history.held_out is not None and history.held_out.training.claims is history.held_out.training.target:
            gold = history.held_out.training.as_read
        population = Population(self._uncorrected, history.cross_fit, sorted(slots), gold)
        return Query(population, slots_are_named=slot is not None, **options)

    def _of_shape(self, name: str, remedy: str) -> Callable[..., Any]:
        """A method that only some shapes have."""
        if not hasattr(self.shape, name):
            raise SettingError(f"These claims have the shape {name_of(self.shape)}, so there are no {name}. {remedy}")
        return getattr(self.shape, name)

    def _scores(self, evaluation: Evaluation, metrics: Metrics | None) -> dict[str, Any]:
        scores = measure(evaluation, by_name(metrics))
        scores |= {"comparison": compare(self.inference.claimed, evaluation), **self.shape.score(evaluation)}
        versions = [slot for slot, style in self.model.styles.items() if style.are_versions]
        if not versions and not self.model.scales:
            return scores
        scored = evaluation.key.truths.join(evaluation.judged, on=["entity", "slot"], how="semi")
        if versions:
            scores["word_error_rate"] = word_error_rate(scored.filter(pl.col("slot").is_in(versions)), self.answers)
        if self.model.scales:
            scores["estimates"] = estimate_errors(scored, self.answers, self.model.types)
        return scores


@dataclass(frozen=True)
class FittedModel(Model):
    """What `Result.model` and `load_model` give. It never changes, so threads can share it.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> sfvjax.aggregate(simulate(entities=20)[0], preset="auto").model.save("model.json")
    >>> model = sfvjax.load_model("model.json")
    >>> model.apply([{"source": "team01_1", "entity": "Ada", "value": "London"}]).values["value"].to_list()
    ['London']
    """

    def apply(self, claims: TableLike | Claims, **options: Any) -> Result:
        """Answer claims as a batch would. With no claims, the result is empty. The options are those of `aggregate`."""
        require_threads()
        if options:
            return fuse(claims, model=self._prepared, **options)
        return run(claims, Table(), MethodChoice(model=self._prepared), Labels(), Local(load_request))

    def refit(self, claims: TableLike | Claims, **options: Any) -> Result:
        """Fit the evidence on new claims and labels, with this model as its prior. See `aggregate`."""
        return fuse(claims, prior=self, **options)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, in one step, so that a server never reads half of it. Only a model is replaced."""
        model_file.save(self, Path(path).expanduser())

    @cached_property
    def _prepared(self) -> "FittedModel":
        """The first request may need no solving, and a later one must not wait for the solver or for a table."""
        solver.solve([1.0, 1.0], candidate=[0, 1], slot=[0, 0], loss=self.loss)
        return with_tables(self)


def load_model(path: PathLike, **parts: Any) -> FittedModel:
    """Read a `model.json`. Give again, by keyword, any part that the file could not hold.

    >>> import sfvjax
    >>> sfvjax.aggregate([{"source": "a", "entity": "Ada", "value": "London"}], loss="huber").model.save("model.json")
    >>> load_model("model.json").loss
    Huber(delta=0.1)
    """
    return FittedModel(**parts_of(model_file.load(path, resolved(parts))))


@dataclass(frozen=True)
class Local:
    """The engine that keeps the claims in this process."""

    load: Callable[[Job], Loaded[InMemory]] = load

    def apply(self, loaded: Loaded[InMemory], fitted: Fit, notes: list[Note]) -> Result:
        job, model = loaded.job, FittedModel(**parts_of(fitted.model))
        inference = loaded.dataset.apply(fitted.model).inference
        history = _History(
            origin=loaded.origin,
            gold_columns=job.labels.gold_columns,
            files=job.files,
            paths=as_tuple(job.data) if is_paths(job.data) else (),
            notes=tuple(notes),
            cross_fit=fitted.cross_fit,
            held_out=fitted.held_out,
        )
        return Result(model=model, inference=inference, shape=job.shape, _history=history)


def fuse(claims: Any, **options: Any) -> Any:
    """`run` in this process, for the arguments of `aggregate`."""
    return run(claims, *split_options(options), Local())
