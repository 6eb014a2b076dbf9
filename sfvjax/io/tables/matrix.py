"""Wide tables, in which nothing marks a column as a source, and matrices, whose rows have no names."""

import re
from dataclasses import replace

import polars as pl

from sfvjax._util.wording import setting
from sfvjax.errors import InputError
from sfvjax.io.tables.cells import as_text
from sfvjax.io.tables.columns import BY_SOURCE, Columns
from sfvjax.io.tables.table import Table

_NAME_OF_IDS = re.compile(r"(.*[\W_])?(id|idx|index|key|item|question|text)|unnamed: 0", re.IGNORECASE)
_FEWEST_IDS = 3  # Fewer distinct answers than this say nothing about a column.
_SAVED_BY_NUMPY = r"^(?:nan|-?[0-9]\.[0-9]{18}e[+-][0-9]+)$"


def check_sources(table: Table, columns: Columns) -> None:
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


def numbered(table: Table) -> Table:
    """The table with each row's position as its entity, and with plain numbers if NumPy wrote them."""
    for cells in table.rows.select(pl.col(pl.String)):
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.count() == cells.count() and cells.str.contains(_SAVED_BY_NUMPY).any():
            table = table.with_columns(as_text(numbers, table.name))
    return replace(table.with_columns(entity=pl.int_range(pl.len()).cast(pl.String)), numbered_rows=len(table.rows))


def _holds_ids(cells: pl.Series, others: list[pl.Series]) -> bool:
    """Ids are distinct, are not fractions, and are mostly no other column's answer."""
    texts = [other for other in others if other.dtype == pl.String]
    if cells.dtype != pl.String or not texts or not _FEWEST_IDS <= cells.drop_nulls().n_unique() == len(cells):
        return False
    is_answer = cells.is_in(pl.concat(texts).implode()) | cells.str.contains(r"^-?[0-9]*\.[0-9]")
    return is_answer.sum() < len(cells) / 2
