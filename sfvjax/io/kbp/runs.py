"""Read KBP runs."""

from dataclasses import dataclass

import polars as pl

from sfvjax._util.wording import first_few, quoted
from sfvjax.data.claims import Claims, Structure
from sfvjax.errors import InputError
from sfvjax.io.kbp import provenance
from sfvjax.io.kbp.inventory import LIST_SLOTS, SINGLE_SLOTS, slot_type
from sfvjax.io.kbp.layouts import RUN_LAYOUTS, RUN_START, Layout
from sfvjax.io.kbp.lines import (
    detect_layout,
    field,
    names_query_slot,
    parse,
    read_lines,
    reject,
    take_columns,
)
from sfvjax.io.kbp.sources import identify
from sfvjax.io.paths import Paths, expand
from sfvjax.notes import Kind, Note

_CLAIM_COLUMNS = (
    "source",
    "entity",
    "slot",
    "value",
    "confidence",
    "provenance",
    "document",
    "claim_id",
    "line",
)


@dataclass(frozen=True, eq=False)
class RunLines:
    """All that run files hold, which is more than their claims.

    Attributes:
        answers: The lines that are not NIL, in the files' order: as `Claims.rows`, with `file` and `number`.
        slots: `entity` and `slot` of every slot that has a line, NIL or not.
        layout: None when there are no answers to tell it from.
        notes: As in `Claims`.
    """

    answers: pl.DataFrame
    slots: pl.DataFrame
    layout: str | None
    notes: tuple[Note, ...]

    @property
    def list_slots(self) -> frozenset[str]:
        """KBP's list-valued slots, and any name in these runs that KBP does not define."""
        return LIST_SLOTS | (frozenset(self.slots["slot"].unique()) - SINGLE_SLOTS)


def read_runs(paths: Paths, encoding: str | None = None) -> Claims:
    r"""Read runs of one layout, which is detected. Every line but the NIL lines becomes a claim.

    Args:
        paths: A file, a folder, a glob or a list of them.
        encoding: That of the files that are not Unicode.

    Raises:
        InputError: A line is malformed, the layouts differ, or no run makes a claim.

    >>> from pathlib import Path
    >>> _ = Path("run.tsv").write_text("Q1\tper:title\tteam\tD2:100-140\tpotter\tD2:10-15\t0.5")
    >>> read_runs("run.tsv").rows.select("entity", "slot", "value", "confidence").rows()
    [('Q1', 'per:title', 'potter', 0.5)]
    """
    runs = read_run_lines(paths, encoding)
    if runs.answers.is_empty():
        files = first_few([str(file) for file in expand(paths)])
        raise InputError(f"{files}: no claims, only NIL or blank lines. Give a run that has an answer.")
    rows = runs.answers.sort("source", "number").select(_CLAIM_COLUMNS)
    structure = Structure(slot_type=slot_type(pl.col("slot")), rows_are_mentions=True)
    return Claims(rows, runs.list_slots, runs.layout, runs.notes, structure=structure)


def read_run_lines(paths: Paths, encoding: str | None = None) -> RunLines:
    """Read runs as `read_runs` does, but keep the slots of NIL lines and allow runs with no answer."""
    files = expand(paths)
    lines = read_lines(files, encoding).with_columns(nil=field(3) == "NIL")
    reject(lines, names_query_slot(), lambda _: "this is a line of a key, not of a run. Name only runs here.")
    reject(
        lines.filter("nil"),
        field(4) != "",
        lambda row: (
            f"column 4 is NIL, yet column 5 holds the filler {quoted(row['fields'][4])}. "
            "Cite its document, or remove the filler."
        ),
    )
    answered = lines.filter(~pl.col("nil"))
    layout = detect_layout(answered, RUN_LAYOUTS, "run") if answered.height else None
    answers = _parse_answers(answered, layout or RUN_LAYOUTS[0])
    nil_lines = take_columns(lines.filter("nil"), RUN_START, "a NIL line")
    lines, notes = identify(pl.concat([answers, nil_lines], how="diagonal"), files)

    if silent := {str(file) for file in files} - set(answers["file"].unique()):
        notes.append(Note(f"Runs with no claims are not sources: {first_few(sorted(silent))}.", Kind.SET_ASIDE))
    if unknown := set(answers["slot"].unique()) - SINGLE_SLOTS - LIST_SLOTS:
        text = f"Slots that KBP does not define are taken as list-valued: {first_few(sorted(unknown))}."
        notes.append(Note(text, Kind.ASSUMED))
    return RunLines(
        answers=lines.filter(~pl.col("nil")).select(*_CLAIM_COLUMNS, "file", "number"),
        slots=lines.select("entity", "slot").unique().sort("entity", "slot"),
        layout=layout.name if layout else None,
        notes=tuple(notes),
    )


def _parse_answers(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    lines = parse(lines, layout, "run")
    confidence = pl.col("confidence").cast(pl.Float64, strict=False)
    reject(
        lines,
        ~confidence.is_between(0, 1).fill_null(False),
        lambda row: (
            f"the confidence in column {layout.names.index('confidence') + 1} is "
            f"{quoted(row['confidence'])}. Give a number from 0 to 1."
        ),
    )
    return lines.with_columns(
        confidence=confidence,
        provenance=provenance.canonical(layout.name),
        document=provenance.first_document(layout.name),
    )
