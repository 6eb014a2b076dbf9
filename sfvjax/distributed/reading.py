"""Read the input a piece at a time, with the steps of `io.tables.read_claims`, and check the pieces together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import polars as pl

from sfvjax.data.layout import TableLayout
from sfvjax.distributed.partitions import Partition, store
from sfvjax.errors import InputError, SettingError
from sfvjax.io.files import format_of
from sfvjax.io.kbp.layouts import holds_kbp
from sfvjax.io.paths import Paths, expand, is_paths
from sfvjax.io.tables.claims import (
    RowCounts,
    check_input,
    check_names_used,
    checked_claims,
    claim_columns,
    passed_over,
    table_claims,
)
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.frames import scan_parquet
from sfvjax.io.tables.reader import check_selection, have_column, read_table, task_names, with_slots, with_task
from sfvjax.io.tables.sources import check_exports, replies_in, source_names, with_sources
from sfvjax.io.tables.table import Table
from sfvjax.notes import Note, collecting_notes

SLICE_ROWS = 1_000_000
_ROW = "row in piece"  # A column that the stored copy adds.


@dataclass(frozen=True)
class Piece:
    """A file, or some `rows` of a Parquet file.

    Attributes:
        source: For a file that has no column of sources.
        task: For one among the evaluation logs of several tasks.
        columns: Those to read.
        has_others: Whether the input has other files.
    """

    number: int
    path: Path
    rows: slice
    source: str | None
    task: str | None
    columns: Columns
    layout: TableLayout
    has_others: bool

    @property
    def names(self) -> dict[Path, str]:
        return {self.path: self.source} if self.source else {}

    def table(self) -> Table:
        return with_task(read_table(self.path, self.columns, self.rows), self.task)


@dataclass(frozen=True, eq=False)
class Stored:
    """What became of a piece.

    Attributes:
        file: Its claims.
        as_read: Its rows before any was named or set aside, if there are other files to check them against.
        outline: Its table as it was read, without the rows.
        lists: A row for each list in its cells, for `check_input`.
    """

    piece: Piece
    file: Path
    as_read: Path
    outline: Table
    slots: pl.Series
    sources: pl.Series
    lists: pl.DataFrame | None
    counts: RowCounts
    notes: list[Note]


@dataclass(frozen=True)
class Replies:
    """What `check_exports` finds in one partition."""

    are_single_rows: bool
    refusal: InputError | None = None


def pieces(paths: Paths, layout: TableLayout) -> list[Piece]:
    if not is_paths(paths):
        raise SettingError("Dask reads files. Write the table to Parquet, or fuse it without Dask.")
    if holds_kbp(paths):
        raise SettingError("Dask reads claim tables, not KBP runs. Fuse those without Dask.")
    names, files, columns = source_names(paths), expand(paths), claim_columns(layout)
    tasks = task_names(files)
    parts = [(file, rows) for file in files for rows in _slices(file)]
    if len(parts) > 1:  # They have no one numbering, so each needs `entity`.
        columns = replace(columns, numbered=False)
    return [
        Piece(
            number, file.absolute(), rows, names.get(file), tasks.get(file), columns, layout, has_others=len(files) > 1
        )
        for number, (file, rows) in enumerate(parts)
    ]


def read(piece: Piece, scratch: Path, list_slots: frozenset[str]) -> Stored:
    """The task that checks a piece and stores its claims."""
    with collecting_notes() as notes:
        as_read = piece.table()
    (table,) = with_slots(with_sources([as_read], piece.names))
    claims = table_claims(table, piece.layout, unit_scores=True, list_slots=list_slots)
    file, copy = scratch / f"piece-{piece.number}.parquet", scratch / f"as-read-{piece.number}.parquet"
    store(claims.rows, file)
    if piece.has_others:
        store(as_read.rows.with_row_index(_ROW).drop_nulls("entity"), copy)
    outline = replace(table, rows=as_read.rows.clear(), place=str)
    slots, sources = claims.rows["slot"].unique(), claims.rows["source"].unique()
    return Stored(piece, file, copy, outline, slots, sources, claims.lists, claims.counts, notes)


def check_together(partition: Partition, stored: Sequence[Stored]) -> Replies:
    """The task that names the sources of all the files at once, as the local engine does, on a partition's entities.

    That step refuses files that would be one source in the same slots, and a slot never spans two partitions.
    """
    files = [list(own) for _, own in groupby(stored, lambda each: each.piece.path)]
    names = {path: name for own in files for path, name in own[0].piece.names.items()}
    tables = with_slots(with_sources([_part_of_file(partition, own) for own in files], names))
    layout = stored[0].piece.layout
    if "source" not in layout.columns:
        return Replies(are_single_rows=False)
    exports = []
    for table, own in zip(tables, files, strict=True):
        is_alone = pl.concat(each.sources for each in own).n_unique() == 1  # In the whole file.
        exports.append(replies_in(checked_claims(table, layout, unit_scores=True)[0]).with_columns(is_alone=is_alone))
    are_single_rows = all(replies["is_one_row"].all() for replies in exports)
    try:
        check_exports(exports)
    except InputError as refusal:
        return Replies(are_single_rows, refusal)
    return Replies(are_single_rows)


def refuse_shared_ids(partitions: Sequence[Replies]) -> None:
    """`check_exports` refuses only an input in which every reply is one row, which no partition can tell alone."""
    refusals = [replies.refusal for replies in partitions if replies.refusal]
    if refusals and all(replies.are_single_rows for replies in partitions):
        raise refusals[0]


def _part_of_file(partition: Partition, stored: Sequence[Stored]) -> Table:
    """The rows of one file's pieces that lie in the partition, in their first order."""
    scans = [partition.scan(each.as_read).sort(_ROW).with_columns(piece=number) for number, each in enumerate(stored)]
    rows, outline = pl.concat(scans, how="diagonal_relaxed").collect(), stored[0].outline

    def place(row: int) -> str:
        return stored[rows["piece"][row]].piece.table().place(rows[_ROW][row])

    return replace(outline, rows=rows.drop(_ROW, "piece", "hash"), place=place)


def combine(stored: Sequence[Stored], list_slots: frozenset[str], layout: TableLayout) -> tuple[Partition, list[Note]]:
    """All the claims as one partition, and the notes on them."""
    outlines = list({piece.outline.name: piece.outline for piece in stored}.values())
    notes = [note for piece in stored for note in piece.notes]
    notes += check_selection([piece.outline for piece in stored])
    notes += check_input(outlines, [piece.counts for piece in stored], [piece.lists for piece in stored], layout)
    check_names_used(passed_over(outlines, layout), layout)
    have_column(outlines, "slot")
    return Partition(tuple(piece.file for piece in stored if piece.counts.claims), list_slots), notes


def _slices(file: Path) -> list[slice]:
    try:
        count = scan_parquet(file).select(pl.len()).collect().item() if format_of(file) == "parquet" else 0
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        count = 0  # The reader will say what is wrong with it.
    return [slice(start, start + SLICE_ROWS) for start in range(0, count, SLICE_ROWS)] or [slice(None)]
