"""Read the input a piece at a time, with the steps of `io.tables.read_claims`, and check the pieces together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sfvjax.distributed.scratch import Partition, store
from sfvjax.errors import InputError, SettingError
from sfvjax.io.inputs import holds_kbp, is_paths
from sfvjax.io.paths import Paths, expand
from sfvjax.io.tables import claims as steps
from sfvjax.io.tables.layouts import checked_names
from sfvjax.io.tables.reader import have_column, notes_on, with_slots
from sfvjax.io.tables.table import Table, counted

SLICE_ROWS = 1_000_000


@dataclass(frozen=True)
class Piece:
    """A file, or some `rows` of a Parquet file. Unless it is `alone`, the file's name may stand for its source."""

    number: int
    path: Path
    rows: range | None
    alone: bool
    renamed: dict[str, str]
    wide: bool


@dataclass(frozen=True, eq=False)
class Stored:
    """What became of a piece. `outline` is its table as it was read, without the rows."""

    file: Path
    outline: Table
    slots: pl.Series
    claims: int
    valueless: int
    unrated: int


def pieces(paths: Paths, columns: Mapping[str, str] | None, wide: bool) -> list[Piece]:
    if not is_paths(paths):
        raise SettingError("engine=dask reads files. Write the table to Parquet, or use engine=local.")
    if holds_kbp(paths):
        raise SettingError("engine=dask reads claim tables, not KBP runs. Use engine=local for those.")
    files, renamed = expand(paths), checked_names(columns, steps.CLAIM_COLUMNS)
    parts = [(file.absolute(), rows) for file in files for rows in _slices(file)]
    return [Piece(k, file, rows, len(files) == 1, renamed, wide) for k, (file, rows) in enumerate(parts)]


def read(piece: Piece, scratch: Path) -> Stored:
    """The task that checks a piece and stores its claims."""
    table = found = _table(piece)
    if not table.has("source"):
        named = table.with_columns(source=pl.lit(steps._stem(piece.path)))
        table = steps._with_sources([table])[0] if piece.alone else named  # The first is refused.
    (table,) = with_slots([table])
    table.require_filled("source", "entity", "slot")
    empty = table.rows["value"].is_null()
    table = steps._with_confidences(table.without(empty), unit_scores=True)
    rows, file = table.rows, scratch / f"piece-{piece.number}.parquet"
    store(rows.with_columns(pl.col("confidence").fill_null(1.0)), file)
    outline = Table(str(piece.path), found.header, found.rows.clear(), path=piece.path, notes=table.notes)
    return Stored(file, outline, rows["slot"].unique(), len(rows), int(empty.sum()), rows["confidence"].null_count())


def combine(stored: Sequence[Stored], list_slots: Sequence[str]) -> tuple[Partition, int, list[str]]:
    """All the claims as one partition, their number, and the notes on them."""
    outlines = list({piece.outline.name: piece.outline for piece in stored}.values())
    notes = list(notes_on(steps._with_sources(outlines)))
    have_column(outlines, "slot")
    if not (claims := sum(piece.claims for piece in stored)):
        raise InputError(f"{outlines[0].name}: every value is empty, so there are no claims. Fill in 'value'.")
    if valueless := sum(piece.valueless for piece in stored):
        notes.append(f"Set aside {counted(valueless, 'row')} with an empty value.")
    if unrated := sum(piece.unrated for piece in stored):
        notes.append(f"Counted {counted(unrated, 'claim')} with an empty confidence as 1.")
    lists = steps._checked_slots(list_slots, pl.concat([piece.slots for piece in stored]))
    return Partition(tuple(piece.file for piece in stored if piece.claims), lists), claims, notes


def _table(piece: Piece) -> Table:
    if piece.rows is None:
        return steps._tables(piece.path, piece.renamed, piece.wide)[0]
    name = f"{piece.path} after its first {piece.rows.start:,} rows" if piece.rows.start else str(piece.path)
    try:
        (table,) = steps._tables(_scan(piece.path).slice(piece.rows.start, len(piece.rows)), piece.renamed, piece.wide)
    except InputError as error:
        raise InputError(str(error).replace("The table", name, 1)) from None
    return replace(table, name=name)


def _slices(file: Path) -> Sequence[range | None]:
    """None stands for the whole file."""
    try:
        count = _scan(file).select(pl.len()).collect().item() if file.suffix.lower() == ".parquet" else 0
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        count = 0  # The reader will say what is wrong with it.
    if count <= SLICE_ROWS:
        return [None]
    return [range(start, min(start + SLICE_ROWS, count)) for start in range(0, count, SLICE_ROWS)]


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file.resolve(), glob=False, hive_partitioning=False)
