"""Hierarchies of values."""

from dataclasses import replace

import polars as pl

from sfvjax.io.tables.columns import Columns, missing_column
from sfvjax.io.tables.reader import TableLike, read_tables, refuse_conflicts
from sfvjax.io.tables.table import Table

_COLUMNS = Columns(required=("parent",), optional=("child", "id", "name"))
_ROOT_MARKERS = ["-1", "0", "-", "na", "n/a", "nan", "nil", "none", "null", "root"]


def read_hierarchy(source: TableLike, encoding: str | None = None) -> pl.DataFrame:
    """Read a hierarchy as `id, name, parent`: a row for each parent of a node, or a null one for a root.

    In `child, parent` tables names are ids, and a parent that is never a child is a root. In
    `id, name, parent` tables a parent is an id, or is empty or a marker such as -1 for a root. Cycles are
    not looked for.

    >>> read_hierarchy(pl.DataFrame({"child": ["Lyon"], "parent": ["France"]})).rows()
    [('Lyon', 'Lyon', 'France'), ('France', 'France', None)]
    """
    tables = read_tables(source, replace(_COLUMNS, encoding=encoding))
    rows = _from_ids(tables) if tables[0].has("id") and tables[0].has("name") else _from_names(tables)
    has_parent = pl.col("parent").is_not_null()
    return rows.unique(maintain_order=True).filter(has_parent | ~has_parent.any().over("id"))


def _from_names(tables: list[Table]) -> pl.DataFrame:
    _require(tables, "child")
    edges = pl.concat([table.rows.select(id="child", name="child", parent="parent") for table in tables])
    parents = edges.drop_nulls("parent").select(id="parent", name="parent")
    return pl.concat([edges, parents], how="diagonal")


def _from_ids(tables: list[Table]) -> pl.DataFrame:
    _require(tables, "id", "name")
    refuse_conflicts(tables, ["id"], "name")
    rows = pl.concat([table.rows.select("id", "name", "parent") for table in tables])
    parent = pl.col("parent")
    is_id = parent.is_in(rows["id"].implode())
    for table in tables:
        unknown = table.rows.select(~is_id & ~parent.str.to_lowercase().is_in(_ROOT_MARKERS)).to_series()
        table.refuse(unknown, "parent", "is no node's id", "Add that node, or leave the cell empty for a root.")
    return rows.with_columns(pl.when(is_id).then(parent))


def _require(tables: list[Table], *columns: str) -> None:
    for table in tables:
        for column in columns:
            if not table.has(column):
                remedy = "Use the header child,parent or id,name,parent, the same in every file."
                raise missing_column(table.name, table.header, column, remedy)
        table.require_filled(*columns)
