"""The tables of an input of spans or tags, whatever its form."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sfvjax._util.wording import setting
from sfvjax.data.layout import SPAN_COLUMNS, Conditions
from sfvjax.io.paths import is_paths
from sfvjax.io.spans import brat
from sfvjax.io.spans.headerless import has_numbered_columns, read_token_lines
from sfvjax.io.spans.lists import lists_in, read_lists
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.reader import read_table, read_tables
from sfvjax.io.tables.sources import source_names, with_sources
from sfvjax.io.tables.table import Table


def span_columns(renamed: Mapping[str, str], where: Conditions, encoding: str | None, is_gold: bool) -> Columns:
    return Columns(
        required=(),
        optional=("document", *(name for name in SPAN_COLUMNS if name != "document"), "entity"),
        numeric=("start", "end", "position", "confidence"),
        untouched=("text",),
        listed=("tags", "label", "start", "end"),
        traced=True,
        renamed=renamed,
        fallback={"tags": "tag"},
        encoding=encoding,
        where=where,
        is_gold=is_gold,
        broken_json="nothing" if is_gold else "row",
        hint=(
            "Spans need document, start and end, and tags need document and tags. Give your names for them, as in "
            f"{setting('data.columns.document', 'yours')}. If the file has a line for each token and no header, give "
            f"the position of its tags, from 0, as in {setting('data.columns.tags', '2')}."
        ),
    )


def tables_of_one(given: Any, columns: Columns, name: str) -> tuple[list[Table], list[Path]]:
    """The tables of one source or of the gold, and the files that they were read from. `name` is for messages."""
    if not is_paths(given):
        return _tables_in_memory(given, columns, name), []
    annotations, others = brat.split_files(given)
    tables = [brat.read_brat(annotations, columns)] if annotations else []
    return tables + [_table_in_file(file, columns) for file in others], annotations + others


def tables_of_all(given: Any, columns: Columns) -> tuple[list[Table], list[Path]]:
    """As `tables_of_one`, for one input of all the sources. Each table gets its `source`."""
    if not is_paths(given):
        return with_sources(_tables_in_memory(given, columns, "The table"), {}), []
    annotations, others = brat.split_files(given)
    tables = [_table_in_file(file, columns) for file in others]
    names = source_names(given)
    for annotator, files in brat.by_annotator(annotations).items():
        tables.append(brat.read_brat(files, columns))
        names[files[0]] = annotator
    return with_sources(tables, names), annotations + others


def _tables_in_memory(given: Any, columns: Columns, name: str) -> list[Table]:
    is_numbered = isinstance(given, list | tuple) and not any(isinstance(row, Mapping) for row in given)
    if is_numbered or isinstance(given, Mapping):
        return [read_lists(given, columns, name)]
    return [replace(table, name=name) for table in read_tables(given, columns)]


def _table_in_file(file: Path, columns: Columns) -> Table:
    if (lists := lists_in(file, columns.encoding)) is not None:
        return replace(read_lists(lists, columns, str(file)), path=file)
    if has_numbered_columns(file, columns):
        return read_table(file, replace(columns, header=False))
    return read_token_lines(file, columns) or read_table(file, columns)
