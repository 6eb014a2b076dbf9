"""Give each value a row of its own: values in several columns, in lists, or ticked."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.wording import listed, setting
from sfvjax.data.layout import FALSE, TRUE
from sfvjax.errors import InputError
from sfvjax.io.json import EACH, LISTS, REPEATED
from sfvjax.io.tables.columns import BY_SLOT, BY_SOURCE, OPTION, Columns, Field
from sfvjax.io.tables.table import Table, from_python

# Columns that trace a claim back to a list in a cell: the number of its row, that of its list, its position in the
# list (the outermost, if lists are nested), and whether a list of confidences stood beside it. A row that stands for
# an empty list has the number of lists around that one.
TRACE = ROW, LIST, POSITION, IS_RATED, EMPTY_AT = "row", "list", "position in list", "is rated", "empty at"
_KEYS = frozenset({"source", "entity", "slot", "sample"})


class _ItemPosition(NamedTuple):
    """Where an item was in a cell.

    Attributes:
        keyed: Its positions in the lists that also give a source, an entity, a slot or a sample for each item.
        plain: Its positions in the other lists.
        is_rated: Whether one of those others gives a confidence for each item.
        empty_at: If there is no item but an empty list, how many lists are around that.
    """

    keyed: tuple[int, ...] = ()
    plain: tuple[int, ...] = ()
    is_rated: bool = False
    empty_at: int | None = None

    def within(self, index: int, names: Collection[str]) -> "_ItemPosition":
        """One level down, in lists of these columns."""
        if _KEYS.isdisjoint(names):
            return _ItemPosition(self.keyed, (*self.plain, index), self.is_rated or "confidence" in names)
        return _ItemPosition((*self.keyed, *self.plain, index))


def unpivot(table: Table) -> Table:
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


def explode_lists(table: Table, columns: Columns, fields: Mapping[str, Field]) -> Table:
    """A table with a row for each item of a list in the `listed` columns. Confidences, and paths with `*`, go in step.

    If those are `traced`, it also has the columns of `TRACE`.
    """
    names = [cells.name for cells in table.rows if cells.dtype == pl.Object]
    in_step = {*columns.listed, "confidence", *(name for name, field in fields.items() if EACH in field.steps)}
    origins, rows, places = [], [], []
    for origin, cells in enumerate(zip(*(table.rows[name].to_list() for name in names), strict=True)):
        whole = dict(zip(names, cells, strict=True))
        for row, place in _items(table, origin, whole, columns.listed, in_step, _ItemPosition()):
            origins.append(origin)
            rows.append(row)
            places.append(place)
    table = table.taking(pl.Series(origins)).with_columns(*(from_python(n, [row[n] for row in rows]) for n in names))
    if columns.traced:
        table = table.with_columns(*_trace(origins, places))
    for name in (name for name in names if table.rows[name].dtype == pl.Object):
        for position, cell in enumerate(table.rows[name].to_list()):
            if from_python(name, [cell]).dtype == pl.Object:
                raise table.error(position, name, _fault(cell))
    return table


def join_options(table: Table) -> Table:
    """The table with one column in place of each question's options, which has the list of those that are ticked.

    A form's radio buttons and checkboxes give a column of true or false for each option.
    """
    for question, names in _by_prefix(table.rows.columns, OPTION).items():
        options = [name.removeprefix(question + OPTION) for name in names]
        ticks = [_ticks(table, name) for name in names]
        chosen = [
            [option for option, tick in zip(options, row, strict=True) if tick] for row in zip(*ticks, strict=True)
        ]
        table = replace(table, rows=table.rows.drop(names).with_columns(from_python(question, chosen)))
    return table


def refuse_options_as_slots(table: Table, columns: Columns) -> None:
    """Fused one by one, each of three or more options can lose its own vote, so that none is chosen."""
    slots = [name for name in table.rows.columns if name == BY_SLOT + columns.renamed.get(name, "")]
    for question, names in _by_prefix(slots, ".").items():
        cells = table.rows.select(names)
        if set(cells.dtypes) != {pl.String}:
            continue
        words = cells.filter(pl.any_horizontal(pl.all().is_not_null())).select(pl.all().str.to_lowercase())
        ticks = words.select(pl.all().is_in(TRUE).fill_null(False))
        are_boolean = all(words.select(pl.all().is_in(TRUE + FALSE).all()).row(0))
        if are_boolean and (ticks.sum_horizontal() == 1).all() and sum(column.any() for column in ticks) > 2:
            raise InputError(
                f"{table.name}: each row ticks one of {listed([name.removeprefix(BY_SLOT) for name in names])}, so "
                f"they are the options of one question. Name {question.removeprefix(BY_SLOT)!r} in their place in "
                f"{setting('data.columns.value')}. To fuse them apart, give a dict with a slot name for each."
            )


def _items(
    table: Table, origin: int, row: dict[str, Any], leading: Iterable[str], in_step: set[str], place: _ItemPosition
) -> Iterator[tuple[dict[str, Any], _ItemPosition]]:
    row = {name: _unwrapped(name, cell) for name, cell in row.items()}
    values = next((row[name] for name in leading if isinstance(row.get(name), LISTS)), None)
    if values is None:
        yield row, place
        return
    lists = {name: cell for name, cell in row.items() if name in in_step and isinstance(cell, LISTS)}
    for name, cell in lists.items():
        if len(cell) != len(values):
            raise table.error(origin, name, f"{len(cell)} items stand beside {len(values)} values. Give one for each.")
    for index in range(len(values)):
        item = row | {name: cell[index] for name, cell in lists.items()}
        yield from _items(table, origin, item, leading, in_step, place.within(index, lists))
    if not len(values):
        yield row | dict.fromkeys(lists), place._replace(empty_at=len(place.keyed) + len(place.plain))


def _unwrapped(column: str, cell: Any) -> Any:
    """An object that describes a source stands for its id, and one of true and false for the options that it ticks."""
    if not isinstance(cell, dict):
        return cell
    if column == "source":
        return cell.get("id", cell)
    if column == "value" and {type(tick) for tick in cell.values() if tick is not None} == {bool}:
        return [option for option, tick in cell.items() if tick]
    return cell


def _trace(origins: list[int], places: list[_ItemPosition]) -> list[pl.Series]:
    numbers: dict[tuple[int, ...], int] = {}
    lists = [(origin, *place.keyed) for origin, place in zip(origins, places, strict=True)]
    return [
        pl.Series(ROW, origins),
        pl.Series(LIST, [numbers.setdefault(one, len(numbers)) for one in lists]),
        pl.Series(POSITION, [place.plain[0] if place.plain else None for place in places], pl.Int64),
        pl.Series(IS_RATED, [place.is_rated for place in places]),
        pl.Series(EMPTY_AT, [place.empty_at for place in places], pl.Int64),
    ]


def _fault(cell: Any) -> str:
    if cell is REPEATED:
        return "its key occurs twice. Keep one of them."
    if isinstance(cell, dict):
        return f"this is an object, with the fields {listed(list(cell))}. Name one of them after a dot."
    if isinstance(cell, LISTS):
        return "this is a list. Name a position in it after a dot, from 0."
    if isinstance(cell, str):
        return "a \\u escape is half a character. Mend or remove it."
    return f"this {type(cell).__name__} cannot be read. Convert it to text."


def _by_prefix(names: Iterable[str], separator: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in (name for name in names if separator in name):
        groups.setdefault(name.rpartition(separator)[0], []).append(name)
    return groups


def _ticks(table: Table, name: str) -> pl.Series:
    question, _, option = name.rpartition(OPTION)
    words = pl.Series([None if cell is None else str(cell).lower() for cell in table.rows[name]], dtype=pl.String)
    for row in (~words.is_in(TRUE + FALSE)).arg_true().head(1):
        problem = f"the option {option!r} is neither true nor false here."
        raise table.error(row, question, f"{problem} If its column holds the answers, name that column in full.")
    return words.is_in(TRUE)
