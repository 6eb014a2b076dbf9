"""A list with an entry for each document, or a dict of them by document.

An entry is the document's tags, or its spans as dicts or as `(start, end, label)`. It may also be spaCy's pair of the
text and `{"entities": spans}`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.io.files import format_of, read_text
from sfvjax.io.json import LISTS, each_value
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.json import read_dicts
from sfvjax.io.tables.reader import read_tables, tidy
from sfvjax.io.tables.table import Table, as_text, cleaned, from_python

PAIRED_TEXT = "text of the pair"  # Unlike `text`, this column is never that of a single span.
_TRIPLE = ("start", "end", "label")
_FIELDS = (*_TRIPLE, "confidence", "position", "text")  # Those of a span that are read.
_PIPELINE_LABELS = ("entity_group", "entity")  # Hugging Face's names, for whole spans and for word pieces.

_OPENS_LIST = re.compile(r"\s*\[")
_OPENS_TABLE = re.compile(r"\s*\[\s*\{")
_NEXT_LIST = re.compile(r"\][ \t]*\n\s*\[")  # With no comma between them, these are two values.


def lists_in(file: Path, encoding: str | None) -> list[Any] | None:
    """The entries of a JSON file that has one on each line, or an array of them. For any other file, None."""
    if format_of(file) != "json":
        return None
    text = read_text(file, encoding)
    if not _OPENS_LIST.match(text) or (_OPENS_TABLE.match(text) and not _NEXT_LIST.search(text)):
        return None
    values = [value for value, _ in each_value(file, encoding)]
    is_array = len(values) == 1 and all(isinstance(entry, list | None) for entry in values[0])
    return (values[0] if is_array else values) or None


def read_lists(given: Sequence[Any] | Mapping[Any, Any], columns: Columns, name: str) -> Table:
    """In a list, positions name the documents. `name` is for messages."""
    entries = dict(given if isinstance(given, Mapping) else enumerate(given))
    if any(map(_is_tags, entries.values())):
        rows = [{"document": document, "tags": tags} for document, tags in entries.items()]
        (table,) = read_tables(rows, replace(columns, renamed={}))
    else:
        table = _read_spans(entries, columns, name)
    return replace(table, name=name, numbered_rows=None if isinstance(given, Mapping) else len(entries))


def table_of_spans(
    spans: list[dict[str, Any]], places: list[str], documents: list[Any], columns: Columns, name: str
) -> Table:
    """A table with a row for each span, and then one with no span for each document that was read."""
    table = Table(name, list(_TRIPLE), pl.DataFrame(schema=dict.fromkeys(("document", *_TRIPLE), pl.String)))
    if spans:
        table = tidy(replace(read_dicts(spans, columns, name), place=places.__getitem__), columns)
    if any(condition.dropped and not condition.occurs for condition in table.selection.conditions):
        return table  # It lost its spans only for lack of a field, and must not count against those of the others.
    read = cleaned(as_text(from_python("document", documents), name))
    count, place = len(table.rows), table.place
    rows = pl.concat([table.rows, read.to_frame()], how="diagonal")
    return replace(table, rows=rows, place=lambda row: place(row) if row < count else f"entry {row - count + 1}")


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, LISTS) and len(entry) == 2 and isinstance(entry[0], str) and isinstance(entry[1], Mapping)


def _text_of(pair: Any) -> str:
    """Half a character, which a frame cannot hold, becomes a question mark."""
    return pair[0].encode(errors="replace").decode()


def _is_tags(entry: Any) -> bool:
    if not isinstance(entry, LISTS):
        return entry is not None and not isinstance(entry, Mapping)
    return len(entry) > 0 and not _is_pair(entry) and not isinstance(entry[0], (Mapping, *LISTS))


def _read_spans(entries: dict[Any, Any], columns: Columns, name: str) -> Table:
    """An entry of None is a document that the source did not read."""
    read = {document: entry for document, entry in entries.items() if entry is not None}
    spans, places = [], []
    for document, entry in read.items():
        text, own = ({"text": _text_of(entry)}, entry[1].get("entities")) if _is_pair(entry) else ({}, entry)
        if not isinstance(own, LISTS):
            raise InputError(
                f"{name}, document {quoted(document)}: {quoted(entry)} has no list of spans. Give one, or a pair of "
                'the text and {"entities": spans}.'
            )
        for number, span in enumerate(own, 1):
            places.append(f"document {quoted(document)}, span {number}")
            spans.append({**_fields(span, f"{name}, {places[-1]}"), **text, "document": document})

    label = next((key for key in _PIPELINE_LABELS if spans and key in spans[0]), "label")
    renamed = {ours: theirs for ours, theirs in columns.renamed.items() if ours in _FIELDS}
    fallback = {"label": label, "position": "index"}
    columns = replace(columns, optional=("document", *_FIELDS), renamed=renamed, fallback=fallback)
    table = table_of_spans(spans, places, list(read), columns, name)
    texts = {str(document): _text_of(entry) for document, entry in read.items() if _is_pair(entry)}
    paired = pl.col("document").replace_strict(texts, default=None, return_dtype=pl.String)
    return table.with_columns(paired.alias(PAIRED_TEXT)) if texts else table


def _fields(span: Any, place: str) -> Mapping[str, Any]:
    if isinstance(span, Mapping):
        return span
    if not isinstance(span, LISTS) or len(span) != len(_TRIPLE):
        raise InputError(f"{place}: {quoted(span)} is not a span. Give its start, its end and its label, or a dict.")
    return dict(zip(_TRIPLE, span, strict=True))
