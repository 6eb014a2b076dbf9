"""Spans and tags as a shape.

A document is an entity, a label is a list-valued slot, and a span is a value such as "12-15". A source that read the
document and did not mark the span abstains on it.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from sfvjax import method as methods
from sfvjax._util import catalogue
from sfvjax._util.checks import check_encoding, check_flag
from sfvjax._util.graphs import best_matching
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.constraints import NoOverlap
from sfvjax.data.claims import Claims, Gold, Origin, Structure
from sfvjax.data.layout import SLOT, SPAN_COLUMNS, ColumnNames, column_mapping
from sfvjax.data.spans import SPAN_TEXT, Offsets, with_offsets
from sfvjax.data.spelling import natural_order
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Evidence
from sfvjax.fusion.fused import Fused
from sfvjax.io.folder import write_json_lines
from sfvjax.io.spans.tags import OUTSIDE
from sfvjax.method import Method
from sfvjax.metrics import Evaluation
from sfvjax.metrics.slots.counts import rate_columns
from sfvjax.notes import Kind, Note, add_note, collecting_notes
from sfvjax.shapes.protocol import Shape, View
from sfvjax.shapes.spans.offsets import offset_unit
from sfvjax.shapes.spans.reading import SpanLayout, read_spans, read_true_spans
from sfvjax.shapes.spans.silence import SPAN, Confirmations, Marks, checked_confirmations, were_exhaustive

_FROM_WITHIN, _FROM_BEYOND = 1 / 2, 1 / 4  # See `_near_misses`.


class _Corpus(NamedTuple):
    """What the sources read.

    Attributes:
        extents: For each document, in their natural order, its number of tokens or else the last end of a span.
        is_tagged: Whether every document came with tags, and so with its number of tokens.
    """

    labels: frozenset[str] = frozenset()
    extents: Mapping[str, int] = {}
    is_tagged: bool = False
    files: frozenset[Path] = frozenset()


@dataclass(frozen=True, eq=False)
class Spans(Shape):
    """Each source's spans or tags. The output gains `spans.csv`, and for tags `tags.jsonl`.

    Its settings are the arguments of `aggregate_spans` that have their names. A model stores `exhaustive`, and
    `nested` as it was given or judged.

    Attributes:
        confirmations: For each source and each label that it gives, how many of the others' spans it confirmed, and of
            how many. A model stores them. Default: they are counted in the data.

    >>> Spans().encode({"a": [["B-PER", "I-PER", "O"]]}).rows.select("entity", "slot", "value").rows()
    [('0', 'PER', '0-2')]
    """

    nested: bool | None = None
    exhaustive: bool | None = None
    columns: ColumnNames | None = None
    encoding: str | None = None
    where: Mapping[str, Any] | None = None
    inclusive: bool = False
    confirmations: Confirmations | None = field(default=None, kw_only=True, repr=False)
    _goes_on_counting: bool = field(default=False, repr=False)
    _has_old_model: bool = field(default=False, repr=False)
    _corpus: _Corpus = field(default=_Corpus(), repr=False)
    table_file: ClassVar[str | None] = "spans.csv"

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        check_flag("data.inclusive", self.inclusive)
        for name in ("nested", "exhaustive"):
            if getattr(self, name) is not None:
                check_flag(f"data.{name}", getattr(self, name))
        object.__setattr__(self, "confirmations", checked_confirmations(self.confirmations))

    def encode(self, sources: Any) -> Claims:
        with collecting_notes() as notes:
            rows, files = read_spans(sources, self._layout)
            marks = Marks.of(rows)
            nested = _judged_nested(marks) if self.nested is None else self.nested
        confirmations = self.confirmations
        if confirmations is None or self._goes_on_counting:
            confirmations = marks.confirmations(confirmations or {})
        exhaustive = self.exhaustive
        if exhaustive is None and self._has_old_model:
            exhaustive = were_exhaustive(confirmations)
        abstentions = _abstentions(marks, confirmations, exhaustive, nested)
        claims = _as_claims(pl.concat([marks.rows.with_columns(empty=False), abstentions], how="diagonal"))

        corpus, document = _corpus_of(rows, files), str((self.columns or {}).get("document") or "document")
        judged = replace(self, nested=nested, exhaustive=exhaustive, confirmations=confirmations)
        return Claims(
            claims.select("source", "entity", "slot", "value", "confidence", "empty", "start", "end", "recall"),
            list_slots=corpus.labels,
            notes=tuple(notes),
            origin=Origin(tables=frozenset((file, "") for file in corpus.files), entity_column=document),
            structure=Structure(rival_slots=True, near_misses=_near_misses(marks.rows)),
            shape=replace(judged, _goes_on_counting=False, _corpus=corpus),
        )

    def encode_gold(self, gold: Any, columns: ColumnNames | None) -> Gold | None:
        """True spans cover every label in the documents that they name."""
        layout = replace(self._layout, columns={**self._layout.columns, **column_mapping(columns, SPAN_COLUMNS)})
        if (rows := read_true_spans(gold, layout, self._corpus.files)) is None:
            return None
        self._check_lengths(rows)
        true = _as_claims(rows.drop_nulls("start")).select("entity", "slot", "value").unique()
        if len(true) and self._corpus.labels and self._corpus.labels.isdisjoint(true["slot"]):
            raise InputError(
                f"The gold has the labels {listed(sorted(set(true['slot'])))}, and the sources have "
                f"{listed(sorted(self._corpus.labels))}. Name the gold's column of labels, and spell them alike."
            )
        labels = pl.DataFrame({"slot": sorted({*self._corpus.labels, *true["slot"]})}, {"slot": pl.String})
        covered = rows.select(entity="document").unique().join(labels, how="cross")
        return Gold(true.sort(true.columns), covered.sort(covered.columns), self._notes_on(covered))

    def normalise_corrections(self, corrections: Gold) -> Gold:
        labels, extents, is_tagged, _ = self._corpus
        named = pl.concat([corrections.covered, corrections.rows.select(SLOT)])
        for document in sorted(set(named["entity"]) - extents.keys()):
            raise InputError(f"A correction names {quoted(document)}, which no source read. Name it as `spans` does.")
        for label in sorted(set(named["slot"]) - labels):
            remedy = f"Choose among {listed(sorted(labels))}." if labels else "No source gives any, so leave it out."
            raise InputError(f"A correction names the label {quoted(label)}. {remedy}")
        rows = with_offsets(corrections.rows)
        extent = pl.col("entity").replace_strict(extents, return_dtype=pl.Int64) if is_tagged else pl.col("end")
        for entity, value in rows.filter(pl.col("end").is_null() | (pl.col("end") > extent))["entity", "value"].rows():
            raise InputError(
                f"The correction {quoted(value)} is not a span of {quoted(entity)}. Write its start and its exclusive "
                "end, as in 12-15. A spreadsheet may turn that into a date, so 12:15 and [12, 15] will do too."
            )
        return Gold(rows.select("entity", "slot", value=SPAN_TEXT).unique(), corrections.covered, corrections.notes)

    def decode(self, fused: Fused) -> pl.DataFrame:
        return self.spans(fused)

    def spans(self, fused: Fused) -> pl.DataFrame:
        """What `Result.spans` gives."""
        rows = with_offsets(fused.values).rename({"entity": "document", "slot": "label"})
        rows = rows.sort(pl.col("document").cast(pl.Enum(list(self._corpus.extents))), *SPAN[1:])
        return rows.select(*SPAN, "probability", "accepted", "supporters")

    def tags(self, fused: Fused) -> dict[str, list[str]]:
        """What `Result.tags` gives."""
        extents = self._corpus.extents
        accepted: dict[str, list[Any]] = {document: [] for document in extents}
        for document, *span in self.spans(fused).filter("accepted").select(SPAN).iter_rows():
            accepted[document].append(span)
        return {document: tags_of(own, extents[document]) for document, own in accepted.items()}

    def write(self, fused: Fused, folder: Path, asked: pl.DataFrame) -> None:
        if self._corpus.is_tagged:
            documents = ({"document": name, "tags": tags} for name, tags in self.tags(fused).items())
            write_json_lines(folder / "tags.jsonl", documents)

    def view(self, fused: Fused) -> View:
        view = View(slot="label", entity="document", nested=bool(self.nested))
        if self._corpus.is_tagged:
            return replace(view, offsets="tokens", lengths=self._corpus.extents)
        return replace(view, offsets=offset_unit(fused.table))

    def score(self, evaluation: Evaluation) -> dict[str, Any]:
        """Precision, recall and F1 by `exact` bounds and by `overlap`. Both need the right label.

        An accepted span and a true one that share a position count once: the pairs are those of a largest matching.
        """
        accepted = evaluation.judged.filter("accepted")
        true = evaluation.key.truths.join(evaluation.key.answers, on=SLOT, how="semi")
        both = with_offsets(pl.concat([side.select(*SLOT, "value") for side in (accepted, true)]))
        ours, theirs = Offsets.of(both, *SLOT).overlapping()
        is_pair = (ours < len(accepted)) & (theirs >= len(accepted))
        overlapping = best_matching(ours[is_pair], theirs[is_pair], np.ones(is_pair.sum()))

        def rates(correct: int) -> dict[str, float | None]:
            counts = pl.select(correct=correct, responses=len(accepted), answers=len(true))
            return counts.select(rate_columns()).row(0, named=True)

        return {"spans": {"exact": rates(int(accepted["correct"].sum())), "overlap": rates(int(overlapping.sum()))}}

    def adapt(self, method: Method, given: Collection[str]) -> Method:
        """A preset gets the parts that `data=spans` selects, and a `nested` that is given overrules a model's."""
        if method.types:
            raise SettingError(f"{setting('data.types')} describes a table of claims, and not spans. Leave it out.")
        if not method.shape:
            selected = catalogue.selections("data/spans")
            parts = {group: selected.get(group) for group in catalogue.PARTS if group not in given}
            method = methods.with_parts(method, methods.resolved(parts))
        if self.nested is None or self.nested == method.shape.get("nested"):
            return method
        if "constraints" not in given:
            return _with_nesting(method, NoOverlap(not self.nested), self.nested)
        if self.nested and NoOverlap(nested=False) in method.constraints:
            raise SettingError(
                f"{setting('data.nested', True)} allows what the constraint forbids. Give NoOverlap(nested=True)."
            )
        return method

    def settle(self, method: Method) -> Method:
        return _with_nesting(method, NoOverlap(), nested=True) if self.nested else method

    def settings(self) -> dict[str, Any]:
        return {"nested": self.nested, "exhaustive": self.exhaustive, "confirmations": self.confirmations}

    def with_model(self, model: Method) -> Self:
        """If the evidence is to be fitted again, as under a prior, the data's confirmations add to the model's."""
        is_old = model.shape.get("confirmations", {}) is None
        shape = super().with_model(model)
        return replace(shape, _goes_on_counting=isinstance(model.evidence, Evidence), _has_old_model=is_old)

    @property
    def _layout(self) -> SpanLayout:
        return SpanLayout(column_mapping(self.columns, SPAN_COLUMNS), self.where, self.inclusive, self.encoding)

    def _check_lengths(self, gold: pl.DataFrame) -> None:
        _, extents, is_tagged, _ = self._corpus
        for document, length in gold.drop_nulls("length").sort("document")["document", "length"].iter_rows():
            if is_tagged and extents.get(document, length) != length:
                raise InputError(
                    f"The gold has tags for {length:,} tokens of the document {quoted(document)}, and the sources for "
                    f"{extents[document]:,}. Give both the same tokens."
                )

    def _notes_on(self, covered: pl.DataFrame) -> tuple[Note, ...]:
        if not (unlabelled := len(self._corpus.extents.keys() - set(covered["entity"]))):
            return ()
        text = f"The gold says nothing of {counted(unlabelled, 'document')}. One with no spans needs a row with none."
        return (Note(text, Kind.COVERAGE),)


def tags_of(spans: Iterable[tuple[int, int, str]], length: int) -> list[str]:
    """BIO tags for spans of `start`, `end` and `label`. Of those that overlap, the first and longest is written.

    >>> tags_of([(0, 2, "PER"), (2, 3, "PER")], length=4)
    ['B-PER', 'I-PER', 'B-PER', 'O']
    """
    tags: list[str] = []
    for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if start >= len(tags):
            tags += [OUTSIDE] * (start - len(tags)) + [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags + [OUTSIDE] * (length - len(tags))


def _abstentions(marks: Marks, confirmations: Confirmations, exhaustive: bool | None, nested: bool) -> pl.DataFrame:
    """A row for each span that a source counts against, with its `recall` unless it counts in full."""
    passed_over = marks.passed_over(confirmations)
    if exhaustive is not None:
        passed_over = passed_over.filter(exhaustive).with_columns(recall=pl.lit(None, pl.Float64))
    if not nested:
        passed_over = pl.concat([passed_over, marks.parts()], how="diagonal")
    rows = passed_over.unique(["source", *SPAN], keep="last")
    return rows.join(marks.rows, on=["source", *SPAN], how="anti").with_columns(confidence=0.0, empty=True)


def _judged_nested(marks: Marks) -> bool:
    if are_nested := marks.are_nested:
        text = "The sources mark spans within others of their own, so accepted spans may nest."
        add_note(f"{text} If they may not, set {setting('data.nested', False)}.", Kind.ASSUMED)
    return are_nested


def _with_nesting(method: Method, replaced: NoOverlap, nested: bool) -> Method:
    if replaced not in method.constraints:
        return method
    constraints = (NoOverlap(nested) if part == replaced else part for part in method.constraints)
    return replace(method, constraints=tuple(constraints))


def _corpus_of(rows: pl.DataFrame, files: frozenset[Path]) -> _Corpus:
    documents = rows.group_by("document").agg(pl.coalesce("length", "end", 0).max(), is_tagged=pl.count("length") > 0)
    extents = dict(sorted(documents["document", "length"].rows(), key=lambda row: natural_order(row[0])))
    return _Corpus(frozenset(rows["label"].drop_nulls()), extents, documents["is_tagged"].all(), files)


def _near_misses(marks: pl.DataFrame) -> pl.DataFrame:
    """A mark is also a part of a claim for each span that it overlaps with the same label:

        share = positions in both / positions in either * (1/2 if the mark lies within that span, else 1/4)

    A part of a long span is often all that a source finds. A mark that reaches beyond a span says more plainly that the
    span's bounds are wrong.
    """
    spans = _as_claims(marks.select(SPAN).unique().sort(SPAN))
    _, start, end = offsets = Offsets.of(spans, "entity", "slot")
    other, mark = offsets.overlapping()
    in_both = np.minimum(end[other], end[mark]) - np.maximum(start[other], start[mark])
    in_either = np.maximum(end[other], end[mark]) - np.minimum(start[other], start[mark])
    is_within = in_both == (end - start)[mark]
    share = in_both / in_either * np.where(is_within, _FROM_WITHIN, _FROM_BEYOND)
    return spans[mark].select("entity", "slot", "value", other=spans["value"].gather(other), share=share)


def _as_claims(spans: pl.DataFrame) -> pl.DataFrame:
    return spans.rename({"document": "entity", "label": "slot"}).with_columns(value=SPAN_TEXT)
