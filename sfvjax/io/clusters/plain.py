"""Clusterings in no corpus's own format: JSON, tables, and Python collections."""

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import Clustering, Memberships, is_collection, name_of
from sfvjax.io.clusters.json import read_clusters
from sfvjax.io.clusters.layout import ClusterLayout
from sfvjax.io.clusters.tables import cluster_columns, read_cluster_tables
from sfvjax.io.formats import CORPUS_FORMATS, format_of
from sfvjax.io.json import each_value
from sfvjax.io.tables.cells import as_text, cleaned
from sfvjax.io.tables.frames import is_frame, is_pandas

_FORMS = "Give files, a table of item and cluster, a list of sets, a dict from item to label, or a list of labels."


def read_clustering(source: Any, side: str, layout: ClusterLayout, in_tokens: bool = False) -> Clustering:
    """Read the "key" or the "response". Items and labels become text.

    `source` is a list of `Path`s to JSON or to tables, a frame, a list of sets, a dict from item to label, or an
    array or list of labels, whose items are the positions. `in_tokens` is as for `read_clusters`.
    """
    name = f"The {side}"
    if isinstance(source, Mapping):
        return Clustering(_from_labels(source.items(), name), [""], is_labelled=True)
    if is_frame(source):
        return read_cluster_tables(source, side, layout)
    if isinstance(source, list) and source and all(isinstance(entry, os.PathLike) for entry in source):
        holding = {_holds_clusters(path, layout) for path in source}
        if len(holding) > 1:
            raise InputError(f"{name} has both tables and JSON of clusters. Give files of one kind.")
        if True in holding:
            return read_clusters(source, side, layout, in_tokens)
        return read_cluster_tables(source, side, layout)
    return _from_sequence(source, name)


def read_by_source(table: Any, layout: ClusterLayout) -> dict[str, Clustering]:
    """The clusterings in a frame or in a list of one `Path`, if that is a table with a `source` column. Else none."""
    if not is_frame(table) and (format_of(table[0]) in CORPUS_FORMATS or _holds_clusters(table[0], layout)):
        return {}
    whole = read_cluster_tables(table, "response", layout, also=("source",))
    if "source" not in whole.rows.columns:
        return {}
    parts = whole.rows.partition_by("source", as_dict=True, include_key=False)
    return {
        str(name): replace(whole, rows=rows, documents=rows["document"].unique().to_list())
        for (name,), rows in parts.items()
    }


def _holds_clusters(path: Path, layout: ClusterLayout) -> bool:
    """Whether a file is JSON other than a table, each of whose records has one item."""
    if format_of(path) not in ("json", "empty"):
        return False
    first = next((value for value, _ in each_value(path)), None)
    record = first[0] if isinstance(first, list) and first else first
    if not isinstance(record, dict):
        return True
    found, cells = cluster_columns(layout).named(list(record)), list(record.values())
    items = [cells[field.position] for name, field in found.items() if name.startswith("item")]
    return not items or ("item" in layout.columns and isinstance(items[0], list))


def _from_sequence(source: Any, name: str) -> Clustering:
    index = source.index if is_pandas(source, "Series") else None
    if hasattr(source, "__array__"):
        array = np.asarray(source)
        if array.ndim != 1:
            raise InputError(f"{name} is an array of shape {array.shape}. Give one label for each item, in one axis.")
        if np.ma.is_masked(source):
            array = np.array(source.tolist(), dtype=object)
        if array.dtype.kind in "iufU":
            labels = cleaned(as_text(pl.Series("cluster", array), name)).to_frame().with_row_index("item")
            rows = labels.select(document=pl.lit(""), item=pl.col("item").cast(pl.String), cluster="cluster")
            return Clustering(rows.drop_nulls(), [""], is_labelled=True, length=len(array), index=index)
        source = array.tolist()
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(f"{name} is of type {type(source).__name__}. {_FORMS}")
    entries = list(source)
    kinds = {is_collection(entry) for entry in entries}
    if kinds == {False} and not isinstance(source, Set):
        rows = _from_labels(enumerate(entries), name)
        return Clustering(rows, [""], is_labelled=True, length=len(entries), index=index)
    if False in kinds:
        raise InputError(f"{name} is neither a list of clusters nor a list of labels. {_FORMS}")
    found = Memberships()
    for number, items in enumerate(entries):
        found.add("", number, items, name)
    return Clustering(found.frame(), [""], is_numbered=True)


def _from_labels(labelled: Iterable[tuple[Any, Any]], name: str) -> pl.DataFrame:
    """A set or list of labels puts an item in several clusters, and None or NaN in none."""
    found = Memberships()
    for item, labels in labelled:
        for label in labels if isinstance(labels, list | Set) else [labels]:
            if name_of(label):
                found.add("", label, [item], name)
    return found.frame()
