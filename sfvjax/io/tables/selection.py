"""Apply `where` to a table as it came from its file, before any path is followed."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from sfvjax._util.wording import quoted, setting
from sfvjax.errors import SettingError
from sfvjax.io.conditions import DROPPED, Condition, Selection, occurs
from sfvjax.io.json import EACH
from sfvjax.io.tables.columns import WHERE, Columns, Field
from sfvjax.io.tables.table import Table, as_text, from_python
from sfvjax.notes import Kind

_POSITION = "position as read"


def selected(table: Table, columns: Columns, fields: Mapping[str, Field]) -> tuple[Table, pl.Series]:
    """The table with only the rows and the items that match; and the position that each of those rows had."""
    conditions = Selection.of(columns.where).conditions
    for condition in conditions:
        condition.occurs = _occurs(table, WHERE + condition.path, fields)
    if columns.is_gold:
        conditions = tuple(condition for condition in conditions if condition.occurs)

    table = table.with_columns(pl.int_range(pl.len()).alias(_POSITION))
    for condition in conditions:
        name = WHERE + condition.path
        if not table.has(name):
            table = _without_column(table, condition)
        elif name in fields and EACH in fields[name].steps:
            table = _with_matching_items(table, condition, fields, must_act=not columns.is_gold)
        else:
            table = table.without(~_matching(table.rows[name], condition, _steps(name, fields)))
    own = [name for name in table.rows.columns if name.startswith(WHERE)]
    return replace(table, rows=table.rows.drop(_POSITION, *own), selection=Selection(conditions)), table.rows[_POSITION]


def _steps(name: str, fields: Mapping[str, Field]) -> tuple[str, ...]:
    """A column that a folder's name supplies has no field."""
    return fields[name].steps if name in fields else ()


def _occurs(table: Table, name: str, fields: Mapping[str, Field]) -> bool:
    if not table.has(name):
        return False
    steps = _steps(name, fields)
    return not steps or any(occurs(cell, steps) for cell in table.rows[name].to_list())


def _without_column(table: Table, condition: Condition) -> Table:
    """Each row of a table that lacks the column has nothing there."""
    if condition.is_within_list or condition.matches(None, times=len(table.rows)):
        return table
    note = f"there is no column for {condition.path!r}, so {setting('data.where')} dropped all its rows. "
    note += "To keep them, list an empty value beside the others."
    return table.without(pl.repeat(True, len(table.rows), eager=True)).noting(note, Kind.SET_ASIDE)


def _matching(cells: pl.Series, condition: Condition, steps: tuple[str, ...]) -> pl.Series:
    """Whether each row matches. In a plain column, each distinct text is judged once."""
    if steps or cells.dtype.is_nested() or cells.dtype == pl.Object:
        return pl.Series([condition.applied(cell, steps) is not DROPPED for cell in cells.to_list()], dtype=pl.Boolean)
    texts = as_text(cells, setting("data.where")).fill_null("")
    counts = texts.value_counts().sort(texts.name)
    wanted = [text for text, times in counts.iter_rows() if condition.matches(text, times)]
    return texts.is_in(pl.Series(wanted, dtype=pl.String).implode())


def _with_matching_items(table: Table, condition: Condition, fields: Mapping[str, Field], must_act: bool) -> Table:
    """Each of our columns that is read from the condition's cells gets them without the items that do not match."""
    name = WHERE + condition.path
    position, steps = fields[name]
    sharing = {ours: field.steps for ours, field in fields.items() if field.position == position}
    is_read = any(_meets_list(path, steps) for ours, path in sharing.items() if not ours.startswith(WHERE))
    if must_act and condition.occurs and not is_read:
        raise SettingError(
            f"{table.name}: {setting('data.where')} names {quoted(condition.path)}, which would drop items of a list "
            f"that is not read. Name a list that {setting('data.columns')} reads, or a position in place of the `*`."
        )
    cells = [condition.applied(cell, steps) for cell in table.rows[name].to_list()]
    return table.with_columns(*(from_python(ours, cells) for ours in sharing))


def _meets_list(path: tuple[str, ...], condition: tuple[str, ...]) -> bool:
    """Whether a path leads into the last list of a condition, or to something that holds it."""
    last = max(place for place, step in enumerate(condition) if step == EACH)
    return all(ours == theirs or EACH in (ours, theirs) for ours, theirs in zip(path, condition[:last], strict=False))
