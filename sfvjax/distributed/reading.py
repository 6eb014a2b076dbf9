"""Read the input a piece at a time, with the steps of `io.tables.read_claims`, and check the pieces together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sfvjax.data.claims import ListSlots
from sfvjax.distributed.scratch import Partition, store
from sfvjax.errors import InputError, SettingError
from sfvjax.io.inputs import holds_kbp, is_paths
from sfvjax.io.paths import Paths, expand
from sfvjax.io.tables.claims import (
    CLAIM_COLUMNS,
    RowCounts,
    check_list_slots,
    checked_claims,
    claim_tables,
    notes_on_claims,
    source_name,
    with_sources,
)
from sfvjax.io.tables.layouts import checked_names
from sfvjax.io.tables.reader import have_column, with_slots
from sfvjax.io.tables.table import Table
from sfvjax.notes import Note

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
    counts: RowCounts


def pieces(paths: Paths, columns: Mapping[str, str] | None, wide: bool) -> list[Piece]:
    if not is_paths(paths):
        raise SettingError("Dask reads files. Write the table to Parquet, or fuse it without Dask.")
    if holds_kbp(paths):
        raise SettingError("Dask reads claim tables, not KBP runs. Fuse those without Dask.")
    files = expand(paths)
    renamed = checked_names(columns, CLAIM_COLUMNS)
    parts = [(file.absolute(), rows) for file in files for rows in _slices(file)]
    return [Piece(k, file, rows, len(files) == 1, renamed, wide) for k, (file, rows) in enumerate(parts)]


def read(piece: Piece, scratch: Path) -> Stored:
    """The task that checks a piece and stores its claims."""
    table = as_written = _table(piece)
    if piece.alone:
        (table,) = with_sources([table])
    elif not table.has("source"):
        table = table.with_columns(source=pl.lit(source_name(piece.path)))
    (table,) = with_slots([table])
    table, counts = checked_claims(table, unit_scores=True)
    file = scratch / f"piece-{piece.number}.parquet"
    store(table.rows, file)
    outline = Table(str(piece.path), as_written.header, as_written.rows.clear(), path=piece.path, notes=table.notes)
    return Stored(file, outline, table.rows["slot"].unique(), counts)


def combine(stored: Sequence[Stored], lists: ListSlots) -> tuple[Partition, tuple[Note, ...]]:
    """All the claims as one partition, and the notes on them."""
    outlines = list({piece.outline.name: piece.outline for piece in stored}.values())
    notes = notes_on_claims(with_sources(outlines), [piece.counts for piece in stored])
    have_column(outlines, "slot")
    check_list_slots(lists.unconfirmed, pl.concat([piece.slots for piece in stored]))
    return Partition(tuple(piece.file for piece in stored if piece.counts.claims), lists.all), notes


def _table(piece: Piece) -> Table:
    if piece.rows is None:
        return claim_tables(piece.path, piece.renamed, piece.wide)[0]
    name = f"{piece.path} after its first {piece.rows.start:,} rows" if piece.rows.start else str(piece.path)
    try:
        (table,) = claim_tables(_scan(piece.path).slice(piece.rows.start, len(piece.rows)), piece.renamed, piece.wide)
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
