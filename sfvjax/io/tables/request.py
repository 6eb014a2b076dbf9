"""A shortcut for the claims of one request, when there is nothing in them to rename, reshape or tidy."""

from typing import Any

import polars as pl

from sfvjax._util.columns import FEW, stacked
from sfvjax.data.layout import TableLayout
from sfvjax.io.tables.reader import is_clean
from sfvjax.io.tables.table import IN_MEMORY, Table

_REQUIRED = {"entity", "value"}
_TEXTS = {*_REQUIRED, "source", "slot"}


def plain_request(source: Any, layout: TableLayout) -> Table | None:
    """What `read_tables` gives for a few dicts of clean texts and float confidences. None for any other input."""
    if layout.columns or layout.wide or not isinstance(source, list) or not 0 < len(source) <= FEW:
        return None
    first = source[0]
    if not all(isinstance(row, dict) and row.keys() == first.keys() for row in source):
        return None
    columns = {name: [row[name] for row in source] for name in first}
    if not all(_is_plain(name, cells) for name, cells in columns.items()) or not _REQUIRED.issubset(columns):
        return None
    rows = stacked([pl.Series(name, cells) for name, cells in columns.items()])
    return Table(IN_MEMORY, list(columns), rows, value_names=frozenset(["value"]))


def _is_plain(name: str, cells: list[Any]) -> bool:
    if name == "confidence":
        return all(type(cell) is float for cell in cells)
    return name in _TEXTS and all(type(cell) is str and is_clean(cell) for cell in cells)
