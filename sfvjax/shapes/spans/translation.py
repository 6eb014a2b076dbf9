"""Spans as claims, with the way back, and the way for their gold.

A document is an entity, a label is a list-valued slot, and a span is a value such as "12-15". A source that read the
document and did not mark the span has an `empty` row for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.checks import check_flag
from sfvjax._util.fork import require_threads
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.claims import Claims, Gold, Origin, Structure
from sfvjax.data.layout import SPAN_COLUMNS, ColumnNames, column_mapping
from sfvjax.data.reading import PLAIN, Reading
from sfvjax.data.spans import SPAN_TEXT, Spans, with_offsets
from sfvjax.data.spelling import natural_order
from sfvjax.errors import InputError
from sfvjax.io.text import recording_reads, using_encoding
from sfvjax.notes import Kind, Note, add_note, collecting_notes
from sfvjax.shapes.spans.reading import checked_spans, read_sources, tables_of
from sfvjax.shapes.spans.tags import tags_of

# Where the sources confirm fewer of each other's spans than this, most true spans lose a vote. On real annotations
# that were thinned at random, it was then better to ignore silence.
_LEAST_CONFIRMED = 0.4
_PRIOR_CONFIRMATIONS = 20  # So a few spans cannot show that the sources are not exhaustive.
_FROM_WITHIN, _FROM_BEYOND = 1 / 2, 1 / 4  # See `_near_misses`.
_SPAN = ["document", "start", "end", "label"]

_Pairs = tuple[np.ndarray, np.ndarray]  # Of rows, as from `Spans.overlapping`.


@dataclass(frozen=True, eq=False)
class SpanTranslation:
    """How spans became claims.

    Attributes:
        slots: The labels.
        extents: For each document, in their natural order, its number of tokens or else the last end of a span.
        is_tagged: Whether every document came with tags, and so with its number of tokens.
        files: Those that were read.
    """

    slots: frozenset[str]
    extents: Mapping[str, int]
    is_tagged: bool
    columns: Mapping[str, str]
    encoding: str | None
    files: frozenset[Path]

    def spans(self, values: pl.DataFrame) -> pl.DataFrame:
        """`Result.spans`, from `Result.values`."""
        rows = with_offsets(values).rename({"entity": "document", "slot": "label"})
        rows = rows.sort(pl.col("document").cast(pl.Enum(list(self.extents))), *_SPAN[1:])
        return rows.select(*_SPAN, "probability", "accepted", "supporters")

    def tags(self, spans: pl.DataFrame) -> dict[str, list[str]]:
        accepted: dict[str, list[Any]] = {document: [] for document in self.extents}
        for document, *span in spans.filter("accepted").select(_SPAN).iter_rows():
            accepted[document].append(span)
        return {document: tags_of(own, self.extents[document]) for document, own in accepted.items()}

    def gold(self, source: Any, columns: ColumnNames | None) -> Gold | None:
        """True spans as gold, or None for a table of slots. They cover every label in the documents that they name."""
        with recording_reads() as files, using_encoding(self.encoding):
            tables = tables_of(source, {**self.columns, **_mapping(columns)}, "The gold")
        if all(table.has("entity") and not table.has("document") for table in tables):
            return None
        has_sources = any(table.has("source") and table.rows["source"].n_unique() > 1 for table in tables)
        if has_sources or {file.resolve() for file in files} & self.files:
            raise InputError(
                f"{tables[0].name} holds the sources' spans, so it cannot be their gold. Give the true ones."
            )

        rows = checked_spans([table.with_columns(source=pl.lit("the gold")) for table in tables])
        self._check_lengths(rows)
        true = _as_claims(rows.drop_nulls("start")).select("entity", "slot", "value").unique()
        if len(true) and self.slots.isdisjoint(true["slot"]):
            raise InputError(
                f"The gold has the labels {listed(sorted(set(true['slot'])))}, and the sources have "
                f"{listed(sorted(self.slots))}. Name the gold's column of labels, and spell them alike."
            )
        labels = pl.DataFrame({"slot": sorted({*self.slots, *true["slot"]})})
        covered = rows.select(entity="document").unique().join(labels, how="cross")
        return Gold(true.sort(true.columns), covered.sort(covered.columns), self._notes_on(covered))

    def fitting(self, corrections: Gold) -> Gold:
        for document in sorted(set(corrections.covered["entity"]) - self.extents.keys()):
            raise InputError(f"A correction names {quoted(document)}, which no source read. Name it as `spans` does.")
        for label in sorted(set(corrections.covered["slot"]) - self.slots):
            raise InputError(
                f"A correction names the label {quoted(label)}. Choose among {listed(sorted(self.slots))}."
            )
        rows = with_offsets(corrections.rows)
        extent = pl.col("entity").replace_strict(self.extents) if self.is_tagged else pl.col("end")
        for entity, value in rows.filter(pl.col("end").is_null() | (pl.col("end") > extent))["entity", "value"].rows():
            raise InputError(
                f"The correction {quoted(value)} is not a span of {quoted(entity)}. Write its start and its exclusive "
                "end, as in 12-15. A spreadsheet may turn that into a date, so 12:15 and [12, 15] will do too."
            )
        return Gold(rows.select("entity", "slot", value=SPAN_TEXT).unique(), corrections.covered, corrections.notes)

    def wholes(self, entities: pl.Series) -> pl.Series:
        return entities

    def _check_lengths(self, gold: pl.DataFrame) -> None:
        for document, length in gold.drop_nulls("length").sort("document")["document", "length"].iter_rows():
            if self.is_tagged and self.extents.get(document, length) != length:
                raise InputError(
                    f"The gold has tags for {length:,} tokens of the document {quoted(document)}, and the sources for "
                    f"{self.extents[document]:,}. Give both the same tokens."
                )

    def _notes_on(self, covered: pl.DataFrame) -> tuple[Note, ...]:
        if not (unlabelled := len(self.extents.keys() - set(covered["entity"]))):
            return ()
        text = f"The gold says nothing of {counted(unlabelled, 'document')}. One with no spans needs a row with none."
        return (Note(text, Kind.COVERAGE),)


def read_spans(
    sources: Any,
    *,
    nested: bool = False,
    exhaustive: bool | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    remembered: Reading = PLAIN,
) -> Claims:
    """Translate spans or tags to claims. See `aggregate_spans`."""
    require_threads()
    if exhaustive is not None:
        check_flag("data.exhaustive", exhaustive)
    nested = nested or remembered.nested
    exhaustive = remembered.exhaustive if exhaustive is None else exhaustive
    mapping = _mapping(columns)
    with recording_reads() as files, collecting_notes() as notes, using_encoding(encoding):
        rows = read_sources(sources, mapping)
        marks = rows.drop_nulls("start").group_by("source", *_SPAN).agg(pl.max("confidence"))
        if marks.is_empty():
            raise InputError("No source marks any span, so there is nothing to fuse. Add some.")
        readers = _readers(rows, marks)
        overlaps = Spans.of(marks, "document").overlapping()
        exhaustive = _are_exhaustive(marks, overlaps, readers) if exhaustive is None else exhaustive

    passed_over = [marks.select("source", *_SPAN).clear()]
    if exhaustive:
        passed_over.append(marks.select(_SPAN).unique().join(readers, on=["document", "label"]))
    if not nested:
        passed_over.append(_within_marks(marks, overlaps))
    silent = pl.concat(passed_over, how="diagonal").unique().join(marks, on=["source", *_SPAN], how="anti")
    silent = silent.with_columns(confidence=0.0, empty=True)
    claims = _as_claims(pl.concat([marks.with_columns(empty=False), silent], how="diagonal"))

    documents = rows.group_by("document").agg(pl.coalesce("length", "end", 0).max(), is_tagged=pl.count("length") > 0)
    extents = dict(sorted(documents["document", "length"].rows(), key=lambda row: natural_order(row[0])))
    labels, files_read = frozenset(marks["label"].unique()), frozenset(file.resolve() for file in files)
    translation = SpanTranslation(labels, extents, documents["is_tagged"].all(), mapping, encoding, files_read)
    reading = remembered.updated(Reading(nested=bool(nested), exhaustive=bool(exhaustive)))
    origin = Origin(tables=frozenset((file, "") for file in files_read), translation=translation, reading=reading)
    rows = claims.select("source", "entity", "slot", "value", "confidence", "empty", "start", "end")
    structure = Structure(rival_slots=True, near_misses=_near_misses(marks))
    return Claims(rows, list_slots=labels, notes=tuple(notes), origin=origin, structure=structure)


def _near_misses(marks: pl.DataFrame) -> pl.DataFrame:
    """A mark is also a part of a claim for each span that it overlaps with the same label:

        share = positions in both / positions in either * (1/2 if the mark lies within that span, else 1/4)

    A part of a long span is often all that a source finds. A mark that reaches beyond a span says more plainly that the
    span's bounds are wrong.
    """
    spans = _as_claims(marks.select(_SPAN).unique().sort(_SPAN))
    _, start, end = offsets = Spans.of(spans, "entity", "slot")
    other, mark = offsets.overlapping()
    in_both = np.minimum(end[other], end[mark]) - np.maximum(start[other], start[mark])
    in_either = np.maximum(end[other], end[mark]) - np.minimum(start[other], start[mark])
    is_within = in_both == (end - start)[mark]
    share = in_both / in_either * np.where(is_within, _FROM_WITHIN, _FROM_BEYOND)
    return spans[mark].select("entity", "slot", "value", other=spans["value"].gather(other), share=share)


def _mapping(columns: ColumnNames | None) -> dict[str, str]:
    return column_mapping(columns, SPAN_COLUMNS)


def _as_claims(spans: pl.DataFrame) -> pl.DataFrame:
    return spans.rename({"document": "entity", "label": "slot"}).with_columns(value=SPAN_TEXT)


def _readers(rows: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """Each `source` with the documents that it read and the labels that it gives. If it gives none, it has them all."""
    given = marks.select("source", "label").unique()
    blank = rows.select("source").unique().join(given, on="source", how="anti")
    given = pl.concat([given, blank.join(given.select("label").unique(), how="cross")])
    return rows.select("source", "document").unique().join(given, on="source")


def _within_marks(marks: pl.DataFrame, overlaps: _Pairs) -> pl.DataFrame:
    """Each `source` with the shorter spans that lie within its own. Even a specialist has seen those as mere parts."""
    inner, outer = overlaps
    start, end = marks["start", "end"].to_numpy().T
    length = end - start
    is_within = (start[outer] <= start[inner]) & (end[inner] <= end[outer])
    is_part = is_within & (length[inner] < length[outer])
    return marks[inner[is_part]].select(*_SPAN, source=marks["source"][outer[is_part]])


def _are_exhaustive(marks: pl.DataFrame, overlaps: _Pairs, readers: pl.DataFrame) -> bool:
    """Whether a span is often overlapped by one from another source that could have marked it."""
    readers = readers.join(marks, on="source", how="semi")
    mark, other = overlaps
    confirmations = marks[mark].select("document", "label", mark=mark, source=marks["source"][other], own="source")
    confirmations = confirmations.filter(pl.col("source") != pl.col("own")).unique(["mark", "source"])
    confirmed = len(confirmations.join(readers, on=readers.columns, how="semi"))
    chances = len(marks.join(readers, on=["document", "label"])) - len(marks)
    if confirmed + _PRIOR_CONFIRMATIONS >= _LEAST_CONFIRMED * (chances + _PRIOR_CONFIRMATIONS):
        return True
    add_note(
        f"The sources confirm only {confirmed / chances:.0%} of each other's spans, as labelling rules do, so a source "
        f"that leaves a span unmarked does not count against it. If it should, set {setting('data.exhaustive', True)}.",
        Kind.ASSUMED,
    )
    return False
