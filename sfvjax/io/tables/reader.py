"""The one way in for every table: choose the format, then tidy and reshape the cells."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.wording import counted, listed, setting
from sfvjax.data.layout import column_key
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.conditions import Selection
from sfvjax.io.files import format_of
from sfvjax.io.paths import Paths, expand, is_paths, partitions
from sfvjax.io.tables import reshape
from sfvjax.io.tables.columns import BY_SOURCE, FACT, TEXT, Columns, missing_column
from sfvjax.io.tables.delimited import read_delimited
from sfvjax.io.tables.excel import read_excel
from sfvjax.io.tables.frames import ArrowStream, read_in_memory, read_parquet
from sfvjax.io.tables.json import evaluation_of, read_inspect_log, read_json
from sfvjax.io.tables.nested import follow_paths
from sfvjax.io.tables.selection import selected
from sfvjax.io.tables.sheets import IDENTITY
from sfvjax.io.tables.table import IN_MEMORY, Table, as_text, cleaned, from_python, no_rows
from sfvjax.notes import Kind, Note

TableLike = Paths | pl.DataFrame | pl.LazyFrame | ArrowStream | np.ndarray | Sequence[Any] | Mapping[Any, Any]
ONLY_SLOT = "value"
LONGEST_FIELD = 10_000_000

_NAME_OF_IDS = re.compile(r"(.*[\W_])?(id|idx|index|key|item|question|text)|unnamed: 0", re.IGNORECASE)
_FEWEST_IDS = 3  # Fewer distinct answers than this say nothing about a column.
_SAVED_BY_NUMPY = r"^(?:nan|-?[0-9]\.[0-9]{18}e[+-][0-9]+)$"


def read_tables(source: TableLike, columns: Columns) -> list[Table]:
    """A table for each file, or one for a table in memory.

    Each has the required columns and at least one row, unless `where` drops them all, and no row that is wholly empty.
    Cells are clean text, or null where empty; a numeric column that came as numbers keeps them.
    """
    if columns.may_be_empty and _is_nothing(source):
        names = dict.fromkeys([*columns.required, "source", "slot", "value"], pl.String)
        return [Table(IN_MEMORY, list(names), pl.DataFrame(schema=names))]
    if not is_paths(source):
        return [tidy(read_in_memory(source, columns), columns)]
    files = expand(source)
    # The rows of several files have no one numbering.
    tables = [read_table(file, columns if len(files) == 1 else replace(columns, numbered=False)) for file in files]
    tasks = task_names(files) if "slot" in columns.optional else {}
    return [with_task(table, tasks.get(file)) for table, file in zip(tables, files, strict=True)]


def read_table(path: Path, columns: Columns, rows: slice = slice(None)) -> Table:
    """One file. `name=value` folders supply the columns that it lacks. Of Parquet, only the `rows` are read."""
    readers: dict[str, Callable[[Path, Columns], Table]]
    readers = {
        "workbook": read_excel,
        "json": read_json,
        "inspect": read_inspect_log,
        "parquet": partial(read_parquet, rows=rows),
    }
    folders = partitions(path)
    in_folders = columns.named(list(folders)) | columns.conditioned(list(folders))
    supplied = {name: list(folders.values())[field.position] for name, field in in_folders.items()}
    columns = replace(
        columns,
        required=tuple(name for name in columns.required if name not in supplied),
        optional=(*columns.optional, *supplied),
    )
    table = readers.get(format_of(path), read_delimited)(path, columns)
    for name in (name for name in supplied if not table.has(name)):
        table = table.with_columns(pl.lit(supplied[name], pl.String).alias(name))
    return tidy(table, columns)


def task_names(files: Sequence[Path]) -> dict[Path, str]:
    """The task of each evaluation log, if there are several tasks."""
    tasks = {file: normal_name(task) for file in files if (task := evaluation_of(file).task)}
    return tasks if len(set(tasks.values())) > 1 else {}


def with_task(table: Table, task: str | None) -> Table:
    """The table with its task as the slot, or before it. Each task numbers its questions anew."""
    if task is None:
        return table
    return table.with_columns(slot=f"{task}/" + pl.col("slot") if table.has("slot") else pl.lit(task))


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


def check_selection(tables: Sequence[Table], name: str = "the input", may_be_empty: bool = False) -> list[Note]:
    """Refuse conditions that do not fit the tables of an input, and return the notes on what they dropped."""
    selection = Selection.total(table.selection for table in tables)
    selection.check(name, may_be_empty)
    return selection.notes()


def _is_nothing(source: TableLike) -> bool:
    """An empty list or frame has no columns to look for."""
    return (isinstance(source, list | tuple) and not source) or getattr(source, "shape", None) == (0, 0)


def tidy(table: Table, columns: Columns) -> Table:
    """A table as its format gave it, made into one as `read_tables` describes."""
    fields = columns.fields(table.name, table.header)
    rows_read, positions = len(table.rows), None
    if columns.where:
        table, positions = selected(table, columns, fields)
    table = follow_paths(table, columns, fields)
    table = _without_other_than_text(table, columns)
    table = _with_clean_cells(table, columns)
    empty = table.rows.select(pl.all_horizontal(pl.exclude(columns.untouched).is_null())).to_series()
    if empty.all() and len(table.rows) == rows_read and not columns.may_be_empty:
        raise no_rows(table.name)
    if columns.wide:
        _check_wide_sources(table, columns)
    if columns.numbered and not table.has("entity"):
        table = replace(_with_numbered_rows(table, positions), numbered_rows=rows_read)
    read = {field.position for field in fields.values()}
    ignored = [cell.strip() for position, cell in enumerate(table.header) if position not in read]
    if ignored and not table.has(IDENTITY):  # A sheet's other columns are there for its reader.
        table = table.noting(f"ignored the column{'s' if len(ignored) > 1 else ''} {listed(ignored)}.", Kind.SET_ASIDE)
        if empty.any():
            note = f"skipped {counted(int(empty.sum()), 'row')} with nothing in the others."
            table = table.noting(note, Kind.SET_ASIDE)
    values = [field for name, field in fields.items() if name.startswith(("value", BY_SOURCE))]
    paths = frozenset(column_key(".".join([table.header[field.position], *field.steps])) for field in values)
    table = reshape.join_options(replace(table.without(empty), value_names=paths))
    if columns.of_claims:
        reshape.refuse_options_as_slots(table, columns)
    table = reshape.unpivot(table)
    if pl.Object not in table.rows.dtypes:
        return table
    return _with_clean_cells(reshape.explode_lists(table, columns, fields), columns)


def _without_other_than_text(table: Table, columns: Columns) -> Table:
    """A column that only happens to have the name of an untouched one may hold anything, such as a list of tokens."""
    by_chance = [name for name in columns.untouched if table.has(name) and name not in columns.renamed]
    return replace(table, rows=table.rows.drop(name for name in by_chance if table.rows[name].dtype != pl.String))


def _with_clean_cells(table: Table, columns: Columns) -> Table:
    """Lists and objects are left for later, as Python values. Text that is surely clean is not copied."""
    table = replace(table, rows=pl.DataFrame([_as_text_or_number(cells, table, columns) for cells in table.rows]))
    for name in _doubtful_columns(table.rows.drop(columns.untouched, strict=False)):
        cells = cleaned(table.rows[name], verbatim=name in columns.verbatim)
        cause = f"is longer than the limit of {LONGEST_FIELD:,} bytes"
        table.refuse(cells.str.len_bytes() > LONGEST_FIELD, cells.name, cause, "Shorten it, or mend a quote.")
        if column_key(name) == FACT + TEXT:  # The offsets of spans count its characters, so each must stay.
            cells = table.rows[name].set(cells.is_null(), None)
        table = table.with_columns(cells)
    return table


def _doubtful_columns(rows: pl.DataFrame) -> list[str]:
    """The columns with any text that is empty, too long, padded or not ASCII."""
    text = pl.col(pl.String)
    length = text.str.len_bytes()
    is_doubtful = ~length.is_between(1, LONGEST_FIELD) | (text.str.strip_chars().str.len_chars() < length)
    return [doubt.name for doubt in rows.lazy().select(is_doubtful.any()).collect(engine="streaming") if doubt.any()]


def _as_text_or_number(cells: pl.Series, table: Table, columns: Columns) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        cells = from_python(cells.name, cells.to_list())
    if cells.dtype == pl.Object and cells.name.startswith(FACT):
        return pl.Series(cells.name, list(map(_as_json, cells)), pl.String)
    is_number = cells.name in columns.numeric and cells.dtype.is_numeric()
    if is_number or cells.name in reshape.TRACE or cells.dtype in (pl.Object, pl.String):
        return cells
    return as_text(cells, table.name)


def _as_json(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    return json.dumps(cell.tolist() if isinstance(cell, np.ndarray) else cell, ensure_ascii=False, default=str)


def _check_wide_sources(table: Table, columns: Columns) -> None:
    """Refuse a wide table in which a column that is something else would be read as a source."""
    choose = f"List the columns that are sources in {setting('data.sources')}"
    for name, field in columns.named(table.header).items():
        if name.startswith("value") or name == "source" or (name == "confidence" and name not in columns.renamed):
            raise InputError(
                f"{table.name}: {setting('data.wide', True)} would read the column {table.header[field.position]!r} "
                f"as a source. {choose}. If each row has one source, leave {setting('data.wide')} out, and list any "
                f"columns for questions in {setting('data.columns.value')}."
            )
    sources = [cells for cells in table.rows if cells.name.startswith(BY_SOURCE)]
    if not sources:
        raise InputError(f"{table.name}: there is no column for any source. Add one for each, headed by its name.")
    for cells in () if table.has("entity") else sources:
        name = cells.name.removeprefix(BY_SOURCE)
        if _NAME_OF_IDS.fullmatch(name) or (cells is sources[0] and _holds_ids(cells, sources[1:])):
            raise InputError(
                f"{table.name}: there is no 'entity' column, and {name!r} looks like one. "
                f"{choose}, or set {setting('data.columns.entity', name)}"
                + (f" and {setting('data.header', False)}." if name == "0" else ".")
            )


def _with_numbered_rows(table: Table, positions: pl.Series | None) -> Table:
    """The table with each row's position in the input as its entity, and with plain numbers if NumPy wrote them."""
    for cells in table.rows.select(pl.col(pl.String)):
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.count() == cells.count() and cells.str.contains(_SAVED_BY_NUMPY).any():
            table = table.with_columns(as_text(numbers, table.name))
    entity = pl.int_range(pl.len()) if positions is None else positions
    return table.with_columns(entity=entity.cast(pl.String))


def _holds_ids(cells: pl.Series, others: list[pl.Series]) -> bool:
    """Ids are distinct, are not fractions, and are mostly no other column's answer."""
    texts = [other for other in others if other.dtype == pl.String]
    if cells.dtype != pl.String or not texts or not _FEWEST_IDS <= cells.drop_nulls().n_unique() == len(cells):
        return False
    is_answer = cells.is_in(pl.concat(texts).implode()) | cells.str.contains(r"^-?[0-9]*\.[0-9]")
    return is_answer.sum() < len(cells) / 2
