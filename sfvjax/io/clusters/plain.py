"""Clusterings in no corpus's own format: JSON, tables, and Python collections."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.wording import listed, quoted
from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import Clustering, ClusterLayout, Memberships, is_collection, name_of
from sfvjax.io.conditions import Selection
from sfvjax.io.files import CORPUS_FORMATS, format_of
from sfvjax.io.json import each_value, follow, read_entries
from sfvjax.io.tables.columns import Columns, missing_column
from sfvjax.io.tables.frames import is_frame, is_pandas
from sfvjax.io.tables.reader import have_column, read_tables
from sfvjax.io.tables.table import Table, as_text, cleaned, numbers

_FORMS = "Give files, a table of item and cluster, a list of sets, a dict from item to label, or a list of labels."

_DOCUMENT_FIELD = re.compile(r"doc(ument)?[ _]?(key|id|name)?", re.IGNORECASE)
_NAMING_FIELD = re.compile(r".*(id|key|name|title|file|url)", re.IGNORECASE)
# Coreference systems write their prediction beside a copy of the gold, and either may be called `clusters`.
_CLUSTER_FIELDS = {
    "key": ("gold_clusters", "clusters"),
    "response": ("predicted_clusters", "pred_clusters", "clusters"),
}

# What a column beside `cluster` is called if it holds the true clusters, or the predicted ones.
_RIVAL_WORDS = {"key": "gold|true|truth", "response": "pred|predicted|prediction"}
_RIVAL = r"(clusters?[ _]?)?({})([ _]?(cluster|label)s?)?([ _]?id)?"


def read_plain(source: Any, side: str, layout: ClusterLayout, in_tokens: bool) -> Clustering:
    """Read the "key" or the "response". Items and labels become text.

    `source` is a list of `Path`s to JSON or to tables, a frame, a list of sets, a dict from item to label, or an
    array or list of labels, whose items are the positions. With `in_tokens`, the `subtoken_map` of a JSON record
    turns its offsets into tokens.
    """
    name = f"The {side}"
    if isinstance(source, Mapping):
        return Clustering(_from_labels(source.items(), name), [""], is_labelled=True)
    if is_frame(source):
        return _from_tables(source, side, layout)
    if isinstance(source, list) and source and all(isinstance(entry, os.PathLike) for entry in source):
        holding = {_holds_clusters(path, layout) for path in source}
        if len(holding) > 1:
            raise InputError(f"{name} has both tables and JSON of clusters. Give files of one kind.")
        if True in holding:
            return _from_json(source, side, layout, in_tokens)
        return _from_tables(source, side, layout)
    return _from_sequence(source, name)


def read_table_of_sources(table: Any, layout: ClusterLayout) -> dict[str, Clustering]:
    """The clusterings in a frame or in a list of one `Path`, if that is a table with a `source` column. Else none."""
    if not is_frame(table) and (format_of(table[0]) in CORPUS_FORMATS or _holds_clusters(table[0], layout)):
        return {}
    whole = _from_tables(table, "response", layout, also=("source",))
    if "source" not in whole.rows.columns:
        return {}
    files = frozenset() if is_frame(table) else frozenset([table[0].resolve()])
    parts = whole.rows.partition_by("source", as_dict=True, include_key=False)
    return {
        str(name): replace(whole, rows=rows, documents=rows["document"].unique().to_list(), files=files)
        for (name,), rows in parts.items()
    }


def _holds_clusters(path: Path, layout: ClusterLayout) -> bool:
    """Whether a file is JSON other than a table, each of whose records has one item."""
    if format_of(path) not in ("json", "empty"):
        return False
    first = next((value for value, _ in each_value(path, layout.encoding)), None)
    record = first[0] if isinstance(first, list) and first else first
    if not isinstance(record, dict):
        return True
    found, cells = _cluster_columns(layout).named(list(record)), list(record.values())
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


def _from_tables(source: Any, side: str, layout: ClusterLayout, also: tuple[str, ...] = ()) -> Clustering:
    """Tables with a row for each item in each of its clusters. `also` are further columns to keep."""
    named = layout.fields.get(side)
    columns = _cluster_columns(layout, also)
    if named:
        columns = replace(columns, renamed={**columns.renamed, "cluster": named})
    tables = read_tables(source, columns)
    layout.selections[tables[0].path or id(source)] = Selection.total(table.selection for table in tables)
    for table in tables:
        if named and table.header and not _has_field(table, named) and len(table.rows):
            raise missing_column(table.name, table.header, named, f"Correct {layout.setting(side + '_field')}.")
    rows, cells = _memberships(tables, also)

    unread = list(dict.fromkeys(name for table in tables for name in _unread_columns(table, columns)))
    if not tables[0].has("document"):
        for name in filter(_DOCUMENT_FIELD.fullmatch, unread):
            tables_by_document = read_tables(source, replace(columns, renamed={**columns.renamed, "document": name}))
            _check_one_document(tables_by_document, name, layout)
    renamed = columns.renamed.items()
    used = {ours for ours, theirs in renamed for table in tables if table.has(ours) and _has_field(table, theirs)}
    settings = {f"{side}_field" if named and ours == "cluster" else f"columns.{ours}" for ours in used}
    rival = re.compile(_RIVAL.format(_RIVAL_WORDS[side]), re.IGNORECASE)
    return Clustering(
        rows,
        rows["document"].unique().to_list(),
        is_labelled=True,
        field=columns.renamed["cluster"] if "cluster" in used else "cluster",
        rival_fields=[] if "cluster" in used else list(filter(rival.fullmatch, unread)),
        other_fields=unread,
        settings=settings,
        cells=cells,
    )


def _cluster_columns(layout: ClusterLayout, also: tuple[str, ...] = ()) -> Columns:
    items = [name for name in layout.columns if name.startswith("item: ")] or ["item"]
    hint = f"Add it, or give your name for it, as in {layout.setting('columns.item', 'id')}."
    optional = ("document", "score", *also)
    return Columns(
        (*items, "cluster"),
        optional,
        ("score",),
        renamed=layout.columns,
        may_be_empty=True,
        encoding=layout.encoding,
        where=layout.where,
        hint=hint,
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


def _has_field(table: Table, name: str) -> bool:
    """Whether the header has this name, or the start of this dotted path."""
    return bool(Columns((name,)).named(table.header))


def _unread_columns(table: Table, columns: Columns) -> list[str]:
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


@dataclass(frozen=True)
class _Record:
    fields: dict[str, Any]
    where: str
    layout: ClusterLayout

    def get(self, *names: str | None) -> Any:
        """The first of these fields, or dotted paths, that the record has."""
        for name in filter(None, names):
            with suppress(ValueError, RecursionError):
                if (value := follow(self.fields, [name] if name in self.fields else name.split("."))) is not None:
                    return value
        return None

    def items(self, value: Any, side: str) -> list[Any]:
        if not isinstance(value, list):
            raise InputError(
                f"{self.where}: a list of clusters or of items is missing; the fields found are "
                f"{listed(list(self.fields))}. Name the one that has the clusters in "
                f"{self.layout.setting(side + '_field')}, or those of a table in {self.layout.setting('columns')}."
            )
        return value


def _from_json(paths: list[Path], side: str, layout: ClusterLayout, in_tokens: bool) -> Clustering:
    """JSON with a cluster, or a document's clusters, in each record."""
    entries = [
        (entry if isinstance(entry, dict) else {"items": entry}, f"{path}, {place}")
        for path in paths
        for entry, place in zip(*read_entries(path, layout.encoding), strict=True)
    ]
    selection = layout.selections[paths[0]] = Selection.of(layout.where)
    records = [_Record(kept, place, layout) for entry, place in entries if (kept := selection.kept(entry)) is not None]
    fields = list(dict.fromkeys(chain.from_iterable(record.fields for record in records)))
    named = layout.fields.get(side)
    field = named or next((name for name in _CLUSTER_FIELDS[side] if name in fields), None)
    found = Memberships()
    if field is None:
        choices = [layout.columns.get("document"), *sorted(filter(_DOCUMENT_FIELD.fullmatch, fields), reverse=True)]
        documents = [name_of(record.get(*choices)) for record in records]
        for record, document in zip(records, documents, strict=True):
            items = record.items(record.get(layout.columns.get("item"), "items", "mentions"), side)
            found.add(document, record.get(layout.columns.get("cluster"), "id", "cluster"), items, record.where)
        return Clustering(
            found.frame(), documents, settings=_settings_used(records, layout, "item", "cluster", "document")
        )
    names = _document_names(records, fields, layout)
    if not names and 0 < len(records) < len(entries):
        raise InputError(
            f"{paths[0]}: its documents have no names and are matched in order, so {layout.setting('where')} cannot "
            f"drop any. Give the field that names them in {layout.setting('columns.document')}."
        )
    documents = names or [f"document {number}" if records[1:] else "" for number in range(1, len(records) + 1)]
    for record, document in zip(records, documents, strict=True):
        for cluster, items in _clusters(record, field, side, in_tokens):
            found.add(document, cluster, items, record.where)
    rows = found.frame()
    known = set(rows["item"])
    others = [name for name in fields if name != field]
    others = [name for name in others if any(_has_clusters(record.fields.get(name), known) for record in records)]
    is_guess = side == "response" and field == "clusters" and not named
    return Clustering(
        rows,
        documents,
        is_in_order=not names,
        has_token_map=any(record.get("subtoken_map") for record in records),
        field=field,
        rival_fields=[name for name in others if is_guess and name not in _CLUSTER_FIELDS["key"]],
        other_fields=others,
        settings=_settings_used(records, layout, "document") | ({f"{side}_field"} if named else set()),
    )


def _settings_used(records: list[_Record], layout: ClusterLayout, *columns: str) -> set[str]:
    """The settings for these columns that name a field of some record."""
    named = (ours for ours in columns if ours in layout.columns)
    return {f"columns.{ours}" for ours in named if any(r.get(layout.columns[ours]) is not None for r in records)}


def _clusters(record: _Record, field: str, side: str, in_tokens: bool) -> Iterator[tuple[Any, list[Any]]]:
    clusters, tokens = record.get(field), record.get("subtoken_map") if in_tokens else None
    named = clusters.items() if isinstance(clusters, dict) else ((None, c) for c in record.items(clusters, side))
    for cluster, items in named:
        items = record.items(items, side)
        try:
            yield cluster, [[tokens[offset] for offset in span] for span in items] if tokens else items
        except (LookupError, TypeError):
            raise InputError(f"{record.where}: a span lies outside the subtoken_map. Mend or remove it.") from None


def _document_names(records: list[_Record], fields: list[str], layout: ClusterLayout) -> list[str] | None:
    """From the field that the user or its name marks as the document's, if one tells them apart."""
    certain = (layout.columns.get("document"), "document", "doc_key")
    likely = sorted(filter(_DOCUMENT_FIELD.fullmatch, fields)) + sorted(filter(_NAMING_FIELD.fullmatch, fields))
    for choices in (certain, *([field] for field in likely)):
        names = [name_of(name) if isinstance(name := r.get(*choices), str | int | float) else "" for r in records]
        taken = {""}
        for record, name in zip(records, names, strict=True):
            if name in taken and choices is certain and any(names):
                raise InputError(
                    f"{record.where}: the document's name is {'repeated' if name else 'missing'}. Give each a name "
                    f"of its own, or choose another field with {layout.setting('columns.document')}."
                )
            taken.add(name)
        if len(taken) > len(records):
            return names
    return None


def _has_clusters(value: Any, items: set[str]) -> bool:
    """Whether a field begins with a cluster of spans, or with one of these items."""
    match list(value.values()) if isinstance(value, dict) else value:
        case [[[int(), int()], *_], *_]:
            return True
        case [[_, *_] as first, *_]:
            return all(name_of(item) in items for item in first)
    return False
