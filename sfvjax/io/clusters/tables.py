"""Tables with a row for each item in each of its clusters."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import Clustering
from sfvjax.io.clusters.json import DOCUMENT_FIELD
from sfvjax.io.clusters.layout import ClusterLayout
from sfvjax.io.tables.cells import numbers
from sfvjax.io.tables.columns import Columns, missing_column
from sfvjax.io.tables.reader import have_column, read_tables
from sfvjax.io.tables.table import Table

# What a column beside `cluster` is called if it holds the true clusters, or the predicted ones.
_MARKS = {"key": "gold|true|truth", "response": "pred|predicted|prediction"}
_RIVAL = r"(clusters?[ _]?)?({})([ _]?(cluster|label)s?)?([ _]?id)?"


def cluster_columns(layout: ClusterLayout, also: tuple[str, ...] = ()) -> Columns:
    items = [name for name in layout.columns if name.startswith("item: ")] or ["item"]
    hint = f"Add it, or give your name for it, as in {layout.setting('columns.item', 'id')}."
    optional = ("document", "score", *also)
    return Columns((*items, "cluster"), optional, ("score",), renamed=layout.columns, may_be_empty=True, hint=hint)


def read_cluster_tables(source: Any, side: str, layout: ClusterLayout, also: tuple[str, ...] = ()) -> Clustering:
    """The "key" or the "response", from a frame or from files. `also` are further columns to keep."""
    named = layout.fields.get(side)
    columns = cluster_columns(layout, also)
    if named:
        columns = replace(columns, renamed={**columns.renamed, "cluster": named})
    tables = read_tables(source, columns)
    for table in tables:
        if named and table.header and not _has(table, named) and len(table.rows):
            raise missing_column(table.name, table.header, named, f"Correct {layout.setting(side + '_field')}.")
    rows, cells = _memberships(tables, also)

    unread = list(dict.fromkeys(name for table in tables for name in _unread(table, columns)))
    if not tables[0].has("document"):
        for name in filter(DOCUMENT_FIELD.fullmatch, unread):
            tables_by_document = read_tables(source, replace(columns, renamed={**columns.renamed, "document": name}))
            _check_one_document(tables_by_document, name, layout)
    used = {ours for ours, theirs in columns.renamed.items() if any(t.has(ours) and _has(t, theirs) for t in tables)}
    settings = {f"{side}_field" if named and ours == "cluster" else f"columns.{ours}" for ours in used}
    rival = re.compile(_RIVAL.format(_MARKS[side]), re.IGNORECASE)
    return Clustering(
        rows,
        rows["document"].unique().to_list(),
        is_labelled=True,
        field=columns.renamed["cluster"] if "cluster" in used else "cluster",
        rival_fields=[] if "cluster" in used else list(filter(rival.fullmatch, unread)),
        other_fields=unread,
        settings=settings,
        files=frozenset(table.path.resolve() for table in tables if table.path),
        cells=cells,
    )


def _memberships(tables: list[Table], also: tuple[str, ...]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `rows` and the `cells` of a `Clustering`."""
    document = pl.col("document") if have_column(tables, "document") else pl.lit("").alias("document")
    is_scored, parts, cells = have_column(tables, "score"), [], []
    for table in tables:
        items = [name for name in table.rows.columns if name.startswith("item")]
        table.require_filled("document", *items, "cluster", *also)
        item = pl.format("[{}]", pl.concat_str(items, separator=", ")) if len(items) > 1 else pl.col(items[0])
        rows = table.rows.with_columns(document, item=item)
        cells.append(rows.select("^item.*$"))
        rows = rows.select("document", "item", "cluster", *filter(table.has, also))
        parts.append(rows.with_columns(score=numbers(table, "score", "Write a number.")) if is_scored else rows)
    return pl.concat(parts), pl.concat(cells)


def _has(table: Table, name: str) -> bool:
    """Whether the header has this name, or the start of this dotted path."""
    return bool(Columns((name,)).named(table.header))


def _unread(table: Table, columns: Columns) -> list[str]:
    read = {field.position for field in columns.named(table.header).values()}
    return [name.strip() for position, name in enumerate(table.header) if position not in read and name.strip()]


def _check_one_document(tables: list[Table], name: str, layout: ClusterLayout) -> None:
    """Refuse to pass over a column of documents that would tell namesakes apart, among the items or the clusters."""
    rows = pl.concat(table.rows for table in tables if table.has("document"))
    item, documents = pl.struct("^item.*$"), pl.col("document").n_unique()
    has_several_items = (item.n_unique().over("document") > 1).any()  # If not, it is only another name for the item.
    is_shared = (documents.over(item) > 1).any() | ((documents.over("cluster") > 1).any() & has_several_items)
    if rows.select(is_shared).item():
        raise InputError(
            f"{tables[0].name}: some items or clusters have the same name under several values of {quoted(name)}. "
            f"If that column names the documents, set {layout.setting('columns.document', name)}, and also "
            f"{layout.setting('level', 'cross')} if the clusters reach across them. Otherwise rename it."
        )
