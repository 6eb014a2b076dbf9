"""The small tables beside claims and gold: answers to score, weights, costs, hierarchies, aliases and facts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from sfvjax.io.tables.columns import Columns, missing_column
from sfvjax.io.tables.delimited import unguard_formulas
from sfvjax.io.tables.reader import TableLike, have_column, read_tables, refuse_conflicts, with_slots
from sfvjax.io.tables.table import Table, booleans, numbers

_SCORES = ("probability", "confidence")

_ROOT_MARKERS = ["-1", "0", "-", "na", "n/a", "nan", "nil", "none", "null", "root"]


@dataclass(frozen=True, eq=False)
class StoredTable:
    """A table that a part has read and keeps, so that a model does not depend on a file.

    Attributes:
        rows: Checked and sorted. Their reader gives the same rows when it reads them again.
    """

    rows: pl.DataFrame


def read_values(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read answers as `entity, slot, value, accepted, probability`, and `kind` and `spellings` if the input has them.

    Without `accepted` every row is accepted. The probability comes from `probability`, or else from
    `confidence`, and is null without either. A row with an empty value is no answer and is left out.

    >>> read_values(pl.DataFrame({"entity": ["Ada"], "slot": ["born_in"], "value": ["London"]})).rows()
    [('Ada', 'born_in', 'London', True, None)]
    """
    columns = Columns(
        required=("entity", "value"),
        optional=("slot", "accepted", "status", "kind", "spellings", *_SCORES),
        numeric=_SCORES,
        verbatim=("value",),  # A KBP key compares values strictly, so it is for the scorer to normalise them.
        encoding=encoding,
    )
    return pl.concat([_answers(table) for table in with_slots(read_tables(source, columns))], how="diagonal")


def read_weights(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read `source, weight`, and `slot` if the input has it, with one row for each source and slot.

    A null slot gives the source's weight in the slots that have no row of their own.

    >>> read_weights(pl.DataFrame({"source": ["parser"], "weight": ["80%"]})).rows()
    [('parser', 0.8)]
    """
    return read_by_source(source, "weight", ("slot",), encoding)


def read_by_source(
    source: TableLike, column: str, optional: tuple[str, ...] = (), encoding: str | None = None
) -> pl.DataFrame:
    """Read `source`, a column of numbers that are not negative, and those `optional` keys that the input has."""
    columns = Columns(required=("source", column), optional=optional, numeric=(column,), encoding=encoding)
    tables = [_with_numbers(table, column) for table in read_tables(source, columns)]
    keys = [key for key in optional if have_column(tables, key)]
    refuse_conflicts(tables, ["source", *keys], column)
    return pl.concat([table.rows.select("source", column, *keys) for table in tables]).unique(maintain_order=True)


def read_hierarchy(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read a hierarchy as `id, name, parent`: a row for each parent of a node, or a null one for a root.

    In `child, parent` tables names are ids, and a parent that is never a child is a root. In
    `id, name, parent` tables a parent is an id, or is empty or a marker such as -1 for a root. Cycles are
    not looked for.

    >>> read_hierarchy(pl.DataFrame({"child": ["Lyon"], "parent": ["France"]})).rows()
    [('Lyon', 'Lyon', 'France'), ('France', 'France', None)]
    """
    tables = read_tables(source, Columns(required=("parent",), optional=("child", "id", "name"), encoding=encoding))
    rows = _hierarchy_of_ids(tables) if tables[0].has("id") and tables[0].has("name") else _hierarchy_of_names(tables)
    has_parent = pl.col("parent").is_not_null()
    return rows.unique(maintain_order=True).filter(has_parent | ~has_parent.any().over("id"))


def read_aliases(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read `alias, value`, with one row for each alias."""
    tables = read_tables(source, Columns(required=("alias", "value"), encoding=encoding))
    for table in tables:
        table.require_filled("alias", "value")
    refuse_conflicts(tables, ["alias"], "value")
    return pl.concat([table.rows.select("alias", "value") for table in tables]).unique(maintain_order=True)


def read_facts(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read `entity, slot, value, truth`. Without `truth`, every row is true."""
    columns = Columns(required=("entity", "value"), optional=("slot", "truth"), encoding=encoding)
    tables = with_slots(read_tables(source, columns))
    for table in tables:
        table.require_filled("entity", "slot", "value")
    return pl.concat([t.rows.select("entity", "slot", "value", truth=booleans(t, "truth")) for t in tables])


def stored(
    source: TableLike | StoredTable, read: Callable[[TableLike, str | None], pl.DataFrame], encoding: str | None = None
) -> StoredTable:
    """The table as `read` gives it, unless it is stored already."""
    if isinstance(source, StoredTable):
        return source
    return StoredTable(read(source, encoding).unique().sort(pl.all()))


def _answers(table: Table) -> pl.DataFrame:
    table.require_filled("entity", "slot")
    table = table.without(table.rows["value"].is_null())
    rows = table.rows.with_columns(accepted=booleans(table, "accepted"), probability=_probability(table))
    rows = rows.select("entity", "slot", "value", "accepted", "probability", *filter(table.has, ["kind", "spellings"]))
    is_from_a_run = table.has("accepted") or table.has("status")
    return unguard_formulas(rows) if table.delimited and is_from_a_run else rows


def _probability(table: Table) -> pl.Series | pl.Expr:
    if not (column := next(filter(table.has, _SCORES), None)):
        return pl.lit(None, pl.Float64)
    remedy = "Write a number from 0 to 1, or remove the column."
    probability = numbers(table, column, remedy, fractions=True)
    table.refuse(~probability.is_between(0, 1), column, "is outside [0, 1]", remedy)
    return probability


def _with_numbers(table: Table, column: str) -> Table:
    table.require_filled("source", column)
    remedy = "Write a number that is 0 or more."
    parsed = numbers(table, column, remedy)
    table.refuse(parsed < 0, column, "is negative", remedy)
    rows = table.rows.with_columns(parsed)
    return replace(table, rows=unguard_formulas(rows) if table.delimited else rows)


def _hierarchy_of_names(tables: list[Table]) -> pl.DataFrame:
    _require_hierarchy_columns(tables, "child")
    edges = pl.concat([table.rows.select(id="child", name="child", parent="parent") for table in tables])
    parents = edges.drop_nulls("parent").select(id="parent", name="parent")
    return pl.concat([edges, parents], how="diagonal")


def _hierarchy_of_ids(tables: list[Table]) -> pl.DataFrame:
    _require_hierarchy_columns(tables, "id", "name")
    refuse_conflicts(tables, ["id"], "name")
    rows = pl.concat([table.rows.select("id", "name", "parent") for table in tables])
    parent = pl.col("parent")
    is_id = parent.is_in(rows["id"].implode())
    for table in tables:
        unknown = table.rows.select(~is_id & ~parent.str.to_lowercase().is_in(_ROOT_MARKERS)).to_series()
        table.refuse(unknown, "parent", "is no node's id", "Add that node, or leave the cell empty for a root.")
    return rows.with_columns(pl.when(is_id).then(parent))


def _require_hierarchy_columns(tables: list[Table], *columns: str) -> None:
    for table in tables:
        for column in columns:
            if not table.has(column):
                remedy = "Use the header child,parent or id,name,parent, the same in every file."
                raise missing_column(table.name, table.header, column, remedy)
        table.require_filled(*columns)
