"""Questions that have a column of true or false for each option, as a form's radio buttons and checkboxes give."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from sfvjax._util.wording import listed, setting
from sfvjax.errors import InputError
from sfvjax.io.tables.cells import FALSE, TRUE, from_python
from sfvjax.io.tables.columns import BY_SLOT, OPTION, Columns
from sfvjax.io.tables.table import Table


def ticked(table: Table) -> Table:
    """The table with one column in place of each question's options. It has the list of those that are ticked."""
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
