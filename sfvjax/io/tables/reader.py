"""The one way in for every table: choose the format, then tidy the cells."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import polars as pl

from sfvjax._util.wording import counted, listed
from sfvjax.errors import InputError
from sfvjax.io.compressed import plain_name
from sfvjax.io.paths import Paths, expand
from sfvjax.io.tables.cells import as_text, trimmed
from sfvjax.io.tables.delimited import read_delimited
from sfvjax.io.tables.excel import WORKBOOK_MARKS, read_excel
from sfvjax.io.tables.jsonl import read_jsonl
from sfvjax.io.tables.limits import refuse_long_fields
from sfvjax.io.tables.memory import Frame, is_frame, read_frame
from sfvjax.io.tables.parquet import read_parquet
from sfvjax.io.tables.table import Columns, Table, missing_column, no_rows
from sfvjax.io.text import read_bytes
from sfvjax.notes import Kind, Note

TableLike = Paths | Frame
ONLY_SLOT = "value"


def read_tables(source: TableLike, columns: Columns) -> list[Table]:
    """A table for each file, or one for a frame.

    Each has the required columns and at least one row, and no row that is wholly empty. Cells are trimmed
    text, or null where empty; a numeric column that came as numbers keeps them.
    """
    if is_frame(source):
        return [_tidy(read_frame(source, columns), columns)]
    named = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    for item in named:
        if not isinstance(item, str | os.PathLike):
            raise InputError(
                f"Cannot read a table from {'' if item is source else 'a list of '}{type(item).__name__}. "
                "Give a path, a list of paths, or one pandas, Polars or Arrow table."
            )
    return [_tidy(_read_file(path, columns), columns) for path in expand(cast(Paths, source))]


def with_slots(tables: list[Table]) -> list[Table]:
    """The tables with one slot for each entity, if none of them has a slot column."""
    if have_column(tables, "slot"):
        return tables
    return [table.with_columns(slot=pl.lit(ONLY_SLOT)) for table in tables]


def have_column(tables: Sequence[Table], column: str) -> bool:
    """Whether all the tables have a column. It is an error if only some do."""
    having = [table for table in tables if table.has(column)]
    lacking = [table for table in tables if not table.has(column)]
    if having and lacking:
        remedy = f"{having[0].name} has one: give it to all the files, or to none."
        raise missing_column(lacking[0].name, lacking[0].header, column, remedy)
    return bool(having)


def refuse_conflicts(tables: Sequence[Table], key: Sequence[str], column: str) -> None:
    """Refuse a row that repeats the `key` of an earlier one, in any table, and differs in `column`."""
    rows = pl.concat([table.rows.select(*key, column) for table in tables])
    differs = rows.select(pl.col(column) != pl.col(column).first().over(key)).to_series()
    cause = f"is repeated with another {column}"
    for table in tables:
        table.refuse(differs.head(table.rows.height), key[0], cause, f"Give it one {column}.")
        differs = differs.slice(table.rows.height)


def notes_on(tables: Sequence[Table]) -> tuple[Note, ...]:
    """The tables' notes, each once however many tables it applies to."""
    names: dict[Note, list[str]] = {}
    for table in tables:
        for note in table.notes:
            names.setdefault(note, []).append(table.name)
    notes = []
    for note, (first, *others) in names.items():
        subject = f"{first} and {counted(len(others), 'other file')}" if others else first
        notes.append(Note(f"{subject}: {note}", note.kind))
    return tuple(notes)


def _read_file(path: Path, columns: Columns) -> Table:
    start, suffix = read_bytes(path, 64), plain_name(path).suffix.lower()
    if start.startswith(WORKBOOK_MARKS):
        return read_excel(path, columns)
    if suffix == ".parquet" or start.startswith(b"PAR1\x15"):
        return read_parquet(path, columns)
    if suffix in (".jsonl", ".ndjson", ".json") or start.lstrip().startswith(b'{"'):
        return read_jsonl(path, columns)
    return read_delimited(path, columns)


def _tidy(table: Table, columns: Columns) -> Table:
    cells = [
        column if column.name in columns.numeric and column.dtype.is_numeric() else as_text(column, table.name)
        for column in table.rows
    ]
    table = replace(table, rows=trimmed(pl.DataFrame(cells)))
    refuse_long_fields(table)
    empty = table.rows.select(pl.all_horizontal(pl.all().is_null())).to_series()
    if empty.all():
        raise no_rows(table.name)
    names = columns.names(table.header)
    if ignored := [cell.strip() for cell, name in zip(table.header, names, strict=True) if not name]:
        table = table.noting(f"ignored the column{'s' if len(ignored) > 1 else ''} {listed(ignored)}.", Kind.SET_ASIDE)
        if empty.any():
            table = table.noting(
                f"skipped {counted(int(empty.sum()), 'row')} with nothing in the others.", Kind.SET_ASIDE
            )
    return table.without(empty)
