"""Give each value a row of its own: values at the end of a path, in several columns, or in lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.wording import listed, quoted, setting
from sfvjax.errors import InputError
from sfvjax.io.json import EACH, REPEATED, follow
from sfvjax.io.tables.cells import from_python
from sfvjax.io.tables.columns import BY_SLOT, BY_SOURCE, Field
from sfvjax.io.tables.table import Table
from sfvjax.notes import Kind

_LISTS = (list, tuple, np.ndarray)


def followed(table: Table, name: str, steps: Sequence[str]) -> pl.Series:
    """What a path leads to in each cell of a column."""
    written, path, cells = table.rows[name].to_list(), ".".join(steps), []
    for row, cell in enumerate(written):
        try:
            cells.append(follow(cell, steps))
        except (ValueError, RecursionError):
            problem = f"the path {path!r} meets text that is not JSON in {quoted(cell)}."
            raise table.error(row, name, f"{problem} Shorten the path, or mend the cell.") from None
    if cells and all(cell is None for cell in cells):
        problem = f"no cell has anything at {path!r}, and this one is {quoted(written[0])}."
        raise table.error(0, name, f"{problem} Correct the path.")
    return from_python(name, cells)


def stacked(table: Table) -> Table:
    """A table that has a column for each source or for each slot, with a row for each of those cells, row by row."""
    names = [name for name in table.rows.columns if name.startswith((BY_SOURCE, BY_SLOT))]
    if not names or table.has("value"):
        return replace(table, rows=table.rows.drop(names)) if names else table
    role = "source" if names[0].startswith(BY_SOURCE) else "slot"
    if table.has(role):
        raise InputError(f"{table.name}: it has a {role!r} column, and also a column for each {role}. Use only one.")
    columns = [table.rows[name] for name in names]
    if any(cells.dtype == pl.Object for cells in columns):
        values = pl.Series(list(chain.from_iterable(cells.to_list() for cells in columns)), dtype=pl.Object)
    else:
        values = pl.concat(columns, rechunk=True)
    row, column = np.divmod(np.arange(len(values), dtype=np.uint32), len(names))
    labels = pl.Series(role, [name.partition(": ")[2] for name in names])
    others = replace(table, rows=table.rows.drop(names).rechunk()).taking(pl.Series(row))
    return others.with_columns(labels.gather(column), value=values.gather(column * len(table.rows) + row))


def unnested(table: Table, fields: Mapping[str, Field], column: str) -> Table:
    """A table with a row for each item of a list in one column. Confidences, and paths with `*`, go in step."""
    names = [cells.name for cells in table.rows if cells.dtype == pl.Object]
    in_step = {column, "confidence", *(name for name, field in fields.items() if EACH in field.steps)}
    origins, rows = [], []
    for origin, cells in enumerate(zip(*(table.rows[name].to_list() for name in names), strict=True)):
        for row in _items(table, origin, dict(zip(names, cells, strict=True)), column, in_step):
            origins.append(origin)
            rows.append(row)
    if column == "value" and len(rows) > len(table.rows):
        remedy = f"If a slot can have several, name it in {setting('data.list_slots')}."
        table = table.noting(f"took each item of a list as a value. {remedy}", Kind.ASSUMED)
    table = table.taking(pl.Series(origins)).with_columns(*(from_python(n, [row[n] for row in rows]) for n in names))
    for name in (name for name in names if table.rows[name].dtype == pl.Object):
        for position, cell in enumerate(table.rows[name].to_list()):
            if from_python(name, [cell]).dtype == pl.Object:
                raise table.error(position, name, _fault(cell))
    return table


def _items(table: Table, origin: int, row: dict[str, Any], column: str, in_step: set[str]) -> Iterator[dict[str, Any]]:
    if not isinstance(values := row.get(column), _LISTS):
        yield row
        return
    lists = {name: cell for name, cell in row.items() if name in in_step and isinstance(cell, _LISTS)}
    for name, cell in lists.items():
        if len(cell) != len(values):
            raise table.error(origin, name, f"{len(cell)} items stand beside {len(values)} values. Give one for each.")
    for index in range(len(values)):
        yield from _items(table, origin, row | {name: cell[index] for name, cell in lists.items()}, column, in_step)
    if not len(values):
        yield row | dict.fromkeys(lists)


def _fault(cell: Any) -> str:
    if cell is REPEATED:
        return "its key occurs twice. Keep one of them."
    if isinstance(cell, dict):
        return f"this is an object, with the fields {listed(list(cell))}. Name one of them after a dot."
    if isinstance(cell, _LISTS):
        return "this is a list. Name a position in it after a dot, from 0."
    if isinstance(cell, str):
        return "a \\u escape is half a character. Mend or remove it."
    return f"this {type(cell).__name__} cannot be read. Convert it to text."
