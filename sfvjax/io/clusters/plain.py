"""Clusterings in no corpus's own format: JSON Lines, tables, and Python collections."""

import os
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.wording import counted, quoted
from sfvjax.errors import InputError
from sfvjax.io.clusters.jsonl import holds_clusters, read_clusters
from sfvjax.io.clusters.memberships import Memberships, is_collection, is_missing
from sfvjax.io.clusters.pair import Pair, check_documents
from sfvjax.io.paths import expand
from sfvjax.io.tables.cells import as_text, numbers, trimmed
from sfvjax.io.tables.memory import is_frame
from sfvjax.io.tables.reader import have_column, read_tables
from sfvjax.io.tables.table import Columns, Table

_COLUMNS = Columns(required=("item", "cluster"), optional=("document", "score"), numeric=("score",))
_FORMS = "Give files, a table of item and cluster, a list of sets, a dict from item to label, or a list of labels."


def read_pair(key: Any, response: Any) -> Pair:
    """Read both sides, each in any of the plain forms.

    A side is a list of `Path`s to JSON Lines or tables, a frame, a list of sets, a dict from item to label, or
    an array or list of labels, whose items are the positions. Items and labels are compared as text.
    """
    key_rows, key_length = _read(key, "key")
    response_rows, response_length = _read(response, "response")
    if key_length is not None and response_length is not None and key_length != response_length:
        raise InputError(
            f"The key has {counted(key_length, 'label')} and the response has {response_length:,}. "
            "Give each side one label for each item, in the same order."
        )
    check_documents(key_rows["document"].unique().to_list(), response_rows["document"].unique().to_list())
    response_rows = response_rows.filter(pl.col("document").is_in(key_rows["document"].unique().implode()))
    if response_rows.join(key_rows, on=["document", "item"], how="semi").is_empty():
        raise InputError(
            f"The key and the response have no item in common: the key has {quoted(key_rows['item'][0])}, and the "
            f"response {quoted(response_rows['item'][0])}. Name the items in the same way on both sides."
        )
    return Pair(key_rows.drop("score", strict=False), response_rows)


def _read(source: Any, side: str) -> tuple[pl.DataFrame, int | None]:
    """One side's rows, and its length if it is a sequence of labels."""
    name, length = f"The {side}", None
    if isinstance(source, str | os.PathLike):
        rows = _from_files(expand(source))
    elif isinstance(source, Mapping):
        rows = _from_labels(source.items(), name)
    elif is_frame(source) and not _is_column(source):
        rows = _from_tables(read_tables(source, _COLUMNS))
    else:
        rows, length = _from_sequence(source, name)
    if rows.is_empty():
        raise InputError(f"{name} has no item in any cluster. {_FORMS}")
    membership = ["document", "item", "cluster"]
    if "score" in rows.columns:
        rows = rows.with_columns(pl.col("score").max().over(membership))
    rows = rows.unique(membership, keep="first", maintain_order=True)
    return rows.select(*membership, pl.col("item").alias("text"), pl.exclude(membership)), length


def _is_column(source: Any) -> bool:
    """Whether this is a Polars, pandas or Arrow column, which has the same stream interface as a table."""
    return isinstance(source, pl.Series) or getattr(source, "ndim", None) == 1 or hasattr(source, "num_chunks")


def _from_files(paths: list[Path]) -> pl.DataFrame:
    found, tables = Memberships(), []
    for path in paths:
        if holds_clusters(path):
            read_clusters(path, found)
        else:
            tables += read_tables(path, _COLUMNS)
    parts = [rows for rows in (found.frame(), _from_tables(tables) if tables else pl.DataFrame()) if rows.height]
    if len({rows.width for rows in parts}) > 1:
        raise InputError(f"{tables[0].name} has scores, and JSON Lines of clusters have none. Give only tables.")
    return pl.concat(parts) if parts else pl.DataFrame()


def _from_tables(tables: list[Table]) -> pl.DataFrame:
    document = pl.col("document") if have_column(tables, "document") else pl.lit("").alias("document")
    scored, parts = have_column(tables, "score"), []
    for table in tables:
        table.require_filled("document", "item", "cluster", "score")
        rows = table.rows.select(document, "item", "cluster")
        parts.append(rows.with_columns(score=numbers(table, "score", "Write a number.")) if scored else rows)
    return pl.concat(parts)


def _from_sequence(source: Any, name: str) -> tuple[pl.DataFrame, int | None]:
    if hasattr(source, "__array__"):
        array = np.asarray(source)
        if array.ndim != 1:
            raise InputError(f"{name} is an array of shape {array.shape}. Give one label for each item, in one axis.")
        if array.dtype.kind in "iufU":
            labels = as_text(pl.Series("cluster", array), name).to_frame().with_row_index("item")
            rows = labels.select(document=pl.lit(""), item=pl.col("item").cast(pl.String), cluster="cluster")
            return rows.with_columns(trimmed(rows.select("cluster"))).drop_nulls(), len(array)
        source = array.tolist()
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(f"{name} is of type {type(source).__name__}. {_FORMS}")
    entries = list(source)
    if entries and all(isinstance(entry, os.PathLike) for entry in entries):
        return _from_files(expand(entries)), None
    kinds = {is_collection(entry) for entry in entries}
    if kinds == {False} and not isinstance(source, Set):
        return _from_labels(enumerate(entries), name), len(entries)
    if False in kinds:
        raise InputError(f"{name} is neither a list of clusters nor a list of labels. {_FORMS}")
    found = Memberships()
    for number, items in enumerate(entries):
        found.add("", number, items, name)
    return found.frame(), None


def _from_labels(labelled: Iterable[tuple[Any, Any]], name: str) -> pl.DataFrame:
    """A set or list of labels puts an item in several clusters, and None or NaN in none."""
    found = Memberships()
    for item, labels in labelled:
        for label in labels if isinstance(labels, list | Set) else [labels]:
            if not is_missing(label):
                found.add("", label, [item], name)
    return found.frame()
