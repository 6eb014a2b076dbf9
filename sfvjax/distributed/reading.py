"""Read the input a piece at a time, with the steps of `io.tables.read_claims`, and check the pieces together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sfvjax.data.claims import ListSlots
from sfvjax.data.layout import TableLayout
from sfvjax.distributed.scratch import Partition, store
from sfvjax.errors import SettingError
from sfvjax.io.formats import format_of
from sfvjax.io.inputs import holds_kbp
from sfvjax.io.paths import Paths, expand, is_paths
from sfvjax.io.tables.claims import (
    RowCounts,
    check_slots_exist,
    checked_claims,
    claim_columns,
    notes_on_claims,
    require_claims,
)
from sfvjax.io.tables.frames import scan_parquet
from sfvjax.io.tables.reader import have_column, read_table, with_slots
from sfvjax.io.tables.sources import source_names, with_sources
from sfvjax.io.tables.table import Table
from sfvjax.io.text import using_encoding
from sfvjax.notes import Note, collecting_notes

SLICE_ROWS = 1_000_000


@dataclass(frozen=True)
class Piece:
    """A file, or some `rows` of a Parquet file. `source` is for a file that has no column of sources."""

    number: int
    path: Path
    rows: slice
    source: str | None
    layout: TableLayout


@dataclass(frozen=True, eq=False)
class Stored:
    """What became of a piece. `outline` is its table as it was read, without the rows."""

    file: Path
    outline: Table
    slots: pl.Series
    counts: RowCounts
    notes: list[Note]


def pieces(paths: Paths, layout: TableLayout) -> list[Piece]:
    if not is_paths(paths):
        raise SettingError("Dask reads files. Write the table to Parquet, or fuse it without Dask.")
    if holds_kbp(paths):
        raise SettingError("Dask reads claim tables, not KBP runs. Fuse those without Dask.")
    names = source_names(paths)
    parts = [(file, rows) for file in expand(paths) for rows in _slices(file)]
    return [Piece(k, file.absolute(), rows, names.get(file), layout) for k, (file, rows) in enumerate(parts)]


def read(piece: Piece, scratch: Path) -> Stored:
    """The task that checks a piece and stores its claims. Pieces have no one numbering, so each needs `entity`."""
    with using_encoding(piece.layout.encoding), collecting_notes() as notes:
        as_written = read_table(piece.path, replace(claim_columns(piece.layout), numbered=False), piece.rows)
    (table,) = with_slots(with_sources([as_written], {piece.path: piece.source} if piece.source else {}))
    table, counts = checked_claims(table, piece.layout, unit_scores=True)
    file = scratch / f"piece-{piece.number}.parquet"
    store(table.rows, file)
    outline = Table(table.name, table.header, as_written.rows.clear(), path=piece.path, notes=table.notes)
    return Stored(file, outline, table.rows["slot"].unique(), counts, notes)


def combine(stored: Sequence[Stored], lists: ListSlots, layout: TableLayout) -> tuple[Partition, list[Note]]:
    """All the claims as one partition, and the notes on them."""
    outlines = list({piece.outline.name: piece.outline for piece in stored}.values())
    notes = [note for piece in stored for note in piece.notes]
    counts = [piece.counts for piece in stored]
    require_claims(outlines, counts)
    notes += notes_on_claims(outlines, counts, layout)
    have_column(outlines, "slot")
    check_slots_exist("data.list_slots", lists.unconfirmed, pl.concat([piece.slots for piece in stored]))
    return Partition(tuple(piece.file for piece in stored if piece.counts.claims), lists.all), notes


def _slices(file: Path) -> list[slice]:
    try:
        count = scan_parquet(file).select(pl.len()).collect().item() if format_of(file) == "parquet" else 0
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        count = 0  # The reader will say what is wrong with it.
    return [slice(start, start + SLICE_ROWS) for start in range(0, count, SLICE_ROWS)] or [slice(None)]
