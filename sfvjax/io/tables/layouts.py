"""Claims under the user's column names, or with a column for each source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.errors import InputError, SettingError
from sfvjax.io.tables.table import SOURCE_PREFIX, Table, column_name, missing_column
from sfvjax.notes import Kind


def checked_names(columns: Mapping[str, str] | None, allowed: Sequence[str]) -> dict[str, str]:
    """A mapping from our column names to the user's, each of which may be used once."""
    if columns is None:
        return {}
    argument, example = setting("data.columns"), setting("data.columns.source", "model")
    if not isinstance(columns, Mapping):
        raise SettingError(f"{argument} must map our names to yours, as in {example}, not {quoted(columns)}.")
    names = {column_name(str(ours)): str(theirs) for ours, theirs in columns.items() if theirs is not None}
    folded = [column_name(theirs) for theirs in names.values()]
    for ours, theirs in names.items():
        if ours not in allowed:
            raise SettingError(
                f"{argument} has the key {ours!r}. Its keys are among {listed(allowed)}, "
                f"and its values are your names, as in {example}."
            )
        if folded.count(column_name(theirs)) > 1:
            raise SettingError(f"{argument} names {theirs!r} twice. Give each column one meaning.")
    return names


def require_named(table: Table, renamed: Mapping[str, str]) -> None:
    """Refuse a table that has a mapped column under neither name, rather than go on without it."""
    for ours, theirs in renamed.items():
        if not table.has(ours):
            raise missing_column(table.name, table.header, theirs, f"Correct {setting('data.columns.' + ours)}.")


def lengthened(table: Table) -> Table:
    """A wide table with a row for each filled cell of a source's column, row by row."""
    sources = [name for name in table.rows.columns if name.startswith(SOURCE_PREFIX)]
    if not sources:
        raise InputError(f"{table.name}: there is no column for any source. Add one for each, headed by its name.")
    for name in (source.removeprefix(SOURCE_PREFIX) for source in sources):
        if column_name(name) in ("source", "value", "confidence"):
            raise InputError(
                f"{table.name}: {setting('data.wide', True)} would read the column {name!r} as a source. "
                f"Remove that column, or leave {setting('data.wide')} out if each row is one claim."
            )
    table.require_filled("entity", "slot")
    index = ["row", *filter(table.has, ["entity", "slot"])]
    cells = table.rows.with_row_index("row").unpivot(sources, index=index, variable_name="source")
    rows = cells.drop_nulls("value").sort("row", maintain_order=True)
    if empty := cells.height - rows.height:
        table = table.noting(f"took {counted(empty, 'empty cell')} as no claim.", Kind.ASSUMED)
    origins, place = rows["row"], table.place
    rows = rows.drop("row").with_columns(pl.col("source").str.strip_prefix(SOURCE_PREFIX))
    return replace(table, rows=rows, place=lambda row: place(origins[row]))
