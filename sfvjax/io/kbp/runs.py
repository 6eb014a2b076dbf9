"""Read KBP runs, and write the merged run and the verdicts on the input runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sfvjax._util.wording import first_few, quoted
from sfvjax.data.claims import Claims, Structure
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError, SettingError
from sfvjax.io.kbp import provenance
from sfvjax.io.kbp.layouts import (
    RUN_LAYOUTS,
    RUN_START,
    LineLayout,
    detect_layout,
    field,
    names_query_slot,
    parse,
    read_lines,
    reject,
    take_columns,
)
from sfvjax.io.kbp.slots import LIST_SLOTS, SINGLE_SLOTS, is_single, slot_type
from sfvjax.io.paths import PathLike, Paths, expand
from sfvjax.notes import Kind, Note

_CLAIM_COLUMNS = ("source", "entity", "slot", "value", "confidence", "provenance", "document", "claim_id", "line")

_SFV_ID = r"^(SFV.*_[0-9]+_[0-9]+)_[0-9]+$"
_MANY_IDS = 10  # A file is unlikely to hold this many runs.

RUN_ID = "sfvjax"  # That of the merged run.
_ROUNDING = 1e-6  # How far a solver's probability may lie outside [0, 1].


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
    lines, notes = _with_sources_and_ids(pl.concat([answers, nil_lines], how="diagonal"), files)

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


def write_ensemble(path: PathLike, chosen: pl.DataFrame, layout: str | None, slots: pl.DataFrame) -> None:
    """Write accepted values as a run, sorted by query, slot and falling probability.

    Args:
        path: The file to write.
        chosen: A row of `Claims.rows` for each accepted value, with its `probability`. The filler and the
            provenance are those of the claim's own `line`.
        layout: The layout that the claims came in.
        slots: `entity` and `slot` of the slots that get a NIL line if they have no answer.
    """
    columns = {known.name: known.names for known in RUN_LAYOUTS}
    if layout is None or layout not in columns:
        raise SettingError(f"{layout!r} is not a KBP run layout. Choose from {', '.join(columns)}.")
    _check_chosen(chosen)
    rounded = pl.col("probability").cast(pl.Float64).clip(0, 1).abs().round(6)
    ours = {"run_id": pl.lit(RUN_ID), "confidence": _fixed_point(rounded)}
    fields = [ours.get(name, field(index)) for index, name in enumerate(columns[layout])]
    slot = pl.col("entity", "slot").cast(pl.String)
    lines = chosen.with_columns(fields=pl.col("line").str.split("\t")).select(
        slot, probability=rounded, line=pl.concat_str(fields, separator="\t")
    )
    unanswered = slots.select(slot).unique().join(lines, on=["entity", "slot"], how="anti")
    nil = pl.concat_str("entity", "slot", pl.lit(RUN_ID), pl.lit("NIL"), separator="\t")
    lines = pl.concat([lines, unanswered.with_columns(line=nil)], how="diagonal")
    _write_lines(path, lines.sort("entity", "slot", -pl.col("probability"), "line")["line"])


def write_filter(path: PathLike, claims: pl.DataFrame) -> None:
    """Write `claim_id<TAB>1` or `claim_id<TAB>-1` for each claim, sorted by source and id.

    Args:
        path: The file to write.
        claims: `Claims.rows` with a boolean `accepted`.
    """
    claim_id = pl.col("claim_id")
    if undecided := claims["accepted"].null_count():
        raise InputError(f"{undecided:,} claims have no verdict. Set `accepted` to true or false on each.")
    verdict = pl.when("accepted").then(pl.lit("1")).otherwise(pl.lit("-1"))
    # Sorting by length first puts ..._9 before ..._10.
    ordered = claims.sort("source", claim_id.str.len_bytes(), claim_id)
    _write_lines(path, ordered.select(pl.concat_str(claim_id, verdict, separator="\t")).to_series())


def _parse_answers(lines: pl.DataFrame, layout: LineLayout) -> pl.DataFrame:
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


def _with_sources_and_ids(lines: pl.DataFrame, files: Sequence[Path]) -> tuple[pl.DataFrame, list[Note]]:
    """Add `source` and `claim_id` to lines that have `file`, `number`, `run_id` and `nil`; with notes.

    Column 3 holds either a run id, the same on all of a run's lines, or a candidate id, different on each.
    """
    names = _distinct_names(files)
    run_id = pl.col("run_id")
    lines = lines.with_columns(
        name=pl.col("file").replace_strict(names, return_dtype=pl.String),
        sfv_run=run_id.str.extract(_SFV_ID),
    )
    lines = lines.with_columns(candidate_ids=_has_candidate_ids().over("file"))
    run = pl.when("candidate_ids").then("sfv_run").otherwise(run_id)
    lines = lines.with_columns(run=run.fill_null(pl.col("name")))
    lines = lines.with_columns(split=pl.col("run").n_unique().over("file") > 1)
    lines = lines.with_columns(source=pl.when("split").then("run").otherwise("name"))
    clash = pl.col("split") & (pl.col("file").n_unique().over("source") > 1)
    lines = lines.with_columns(source=pl.when(clash).then(pl.format("{}:{}", "name", "run")).otherwise("source"))
    lines = lines.with_columns(own_id=pl.col("candidate_ids") & run_id.is_unique())
    made_id = pl.format("{}:{}", "source", "number")
    lines = lines.with_columns(claim_id=pl.when("own_id").then(run_id).otherwise(made_id))
    return lines, _notes_on_split_files(lines)


def _has_candidate_ids() -> pl.Expr:
    """Whether one file's ids are of candidates. A few repeated lines must not turn each id into a source."""
    distinct = pl.col("run_id").n_unique()
    all_distinct = (distinct == pl.len()) & (distinct > 1)
    mostly_distinct = 2 * distinct > pl.len()
    return all_distinct | mostly_distinct & ((distinct >= _MANY_IDS) | pl.col("sfv_run").is_not_null().all())


def _distinct_names(files: Sequence[Path]) -> dict[str, str]:
    """Each file's name, after as many of its folders as tell it from the others."""
    parts = {str(file): file.absolute().parts for file in files}
    names: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values())) + 1):
        tails = {file: normal_name(Path(*whole[-depth:]).as_posix()) for file, whole in parts.items()}
        uses = Counter(tails.values())
        names = {file: tail for file, tail in tails.items() if uses[tail] == 1} | names
    return names


def _notes_on_split_files(lines: pl.DataFrame) -> list[Note]:
    split = lines.filter("split").group_by("name").agg(pl.col("source").n_unique()).sort("name")
    return [Note(f"{name} holds {count} runs; each is a source.", Kind.ASSUMED) for name, count in split.iter_rows()]


def _check_chosen(chosen: pl.DataFrame) -> None:
    valid = pl.col("probability").is_between(-_ROUNDING, 1 + _ROUNDING).fill_null(False)
    if (bad := chosen.filter(~valid)).height:
        row = bad.row(0, named=True)
        raise InputError(
            f"{row['entity']}:{row['slot']}: the probability of {row['value']!r} is {row['probability']}. "
            "A run needs a number from 0 to 1."
        )
    crowded = is_single(pl.col("slot").cast(pl.String)) & (pl.len().over("entity", "slot") > 1)
    if (bad := chosen.filter(crowded)).height:
        raise InputError(
            f"{bad['entity'][0]}:{bad['slot'][0]} is single-valued, but several values are chosen. Choose at most one."
        )


def _fixed_point(probability: pl.Expr) -> pl.Expr:
    """Six decimals and never an exponent, which a plain cast gives to small numbers."""
    millionths = (probability * 10**6).round().cast(pl.Int64)
    return pl.format("{}.{}", millionths // 10**6, (millionths % 10**6).cast(pl.String).str.zfill(6))


def _write_lines(path: PathLike, lines: pl.Series) -> None:
    Path(path).write_text((lines + "\n").str.join("").item(), encoding="utf-8", newline="\n")
