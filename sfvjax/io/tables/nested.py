"""Follow the dotted paths into a table's cells, and set aside the replies on the way that hold no whole JSON."""

from collections.abc import Mapping, Sequence

import polars as pl

from sfvjax._util.wording import counted, quoted
from sfvjax.io.json import follow
from sfvjax.io.tables.columns import WHERE, Columns, Field
from sfvjax.io.tables.table import Table, from_python
from sfvjax.notes import Kind, add_note

_Broken = set[tuple[int, str]]  # Each text that is no whole JSON, after the number of its row.


def follow_paths(table: Table, columns: Columns, fields: Mapping[str, Field]) -> Table:
    """The table with what each path leads to, in place of the cell in which it starts."""
    broken: _Broken = set()
    for name, field in fields.items():
        if field.steps and not name.startswith(WHERE):
            cells, own = _followed(table, name, field.steps, columns)
            table = table.with_columns(cells)
            broken |= own
    if not broken:
        return table
    first, text = min(broken)
    add_note(
        f"{table.name}: set aside {counted(len(broken), 'text')} in which the JSON is missing, cut short or ambiguous. "
        f"The first is at {table.place(first)}: {quoted(text)}.",
        Kind.SET_ASIDE,
    )
    if columns.broken_json == "cell":
        return table
    return table.without(pl.int_range(len(table.rows), eager=True).is_in([row for row, _ in broken]))


def _followed(table: Table, name: str, steps: Sequence[str], columns: Columns) -> tuple[pl.Series, _Broken]:
    written, path = table.rows[name].to_list(), ".".join(steps)
    cells = []
    broken: _Broken = set()
    for row, cell in enumerate(written):
        texts: list[str] = []
        cells.append(follow(cell, steps, texts))
        broken.update((row, text) for text in texts)

    # Where no cell has anything, the path is at fault, unless replies that began their JSON were cut short.
    is_cut_short = any("{" in text or "[" in text for _, text in broken)
    is_astray = bool(cells) and all(cell is None for cell in cells) and not is_cut_short
    if broken and (is_astray or columns.broken_json == "nothing"):
        row, text = min(broken)
        problem = f"the path {path!r} meets text that is not JSON in {quoted(text)}."
        raise table.error(row, name, f"{problem} Shorten the path, or mend the cell.")
    if is_astray:
        problem = f"no cell has anything at {path!r}, and this one is {quoted(written[0])}."
        raise table.error(0, name, f"{problem} Correct the path.")
    return from_python(name, cells), broken
