"""JSON with a cluster, or a document's clusters, in each record."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from sfvjax._util.wording import listed, setting
from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import Clustering, Memberships, name_of
from sfvjax.io.clusters.layout import ClusterLayout
from sfvjax.io.json import follow, read_records

DOCUMENT_FIELD = re.compile(r"doc(ument)?[ _]?(key|id|name)?", re.IGNORECASE)
_NAMING_FIELD = re.compile(r".*(id|key|name|title|file|url)", re.IGNORECASE)
# Coreference systems write their prediction beside a copy of the gold, and either may be called `clusters`.
_CLUSTERS = {"key": ("gold_clusters", "clusters"), "response": ("predicted_clusters", "pred_clusters", "clusters")}


@dataclass(frozen=True)
class _Record:
    fields: dict[str, Any]
    where: str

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
                f"{listed(list(self.fields))}. Name the one that has the clusters in {setting(side + '_field')}, or "
                f"those of a table in {setting('columns')}."
            )
        return value


def read_clusters(paths: list[Path], side: str, layout: ClusterLayout, in_tokens: bool) -> Clustering:
    """`side` is "key" or "response". With `in_tokens`, a `subtoken_map` turns a record's offsets into tokens."""
    records = [
        _Record(record if isinstance(record, dict) else {"items": record}, f"{path}, {place}")
        for path in paths
        for record, place in zip(*read_records(path), strict=True)
    ]
    fields = list(dict.fromkeys(chain.from_iterable(record.fields for record in records)))
    named = layout.fields.get(side)
    field = named or next((name for name in _CLUSTERS[side] if name in fields), None)
    found = Memberships()
    if field is None:
        choices = [layout.columns.get("document"), *sorted(filter(DOCUMENT_FIELD.fullmatch, fields), reverse=True)]
        documents = [name_of(record.get(*choices)) for record in records]
        for record, document in zip(records, documents, strict=True):
            items = record.items(record.get(layout.columns.get("item"), "items", "mentions"), side)
            found.add(document, record.get(layout.columns.get("cluster"), "id", "cluster"), items, record.where)
        return Clustering(found.frame(), documents, settings=_used(records, layout, "item", "cluster", "document"))
    names = _document_names(records, fields, layout)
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
        rival_fields=[name for name in others if is_guess and name not in _CLUSTERS["key"]],
        other_fields=others,
        files=frozenset(path.resolve() for path in paths),
        settings=_used(records, layout, "document") | ({f"{side}_field"} if named else set()),
    )


def _used(records: list[_Record], layout: ClusterLayout, *columns: str) -> set[str]:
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
    likely = sorted(filter(DOCUMENT_FIELD.fullmatch, fields)) + sorted(filter(_NAMING_FIELD.fullmatch, fields))
    for choices in (certain, *([field] for field in likely)):
        names = [name_of(name) if isinstance(name := r.get(*choices), str | int | float) else "" for r in records]
        seen = {""}
        for record, name in zip(records, names, strict=True):
            if name in seen and choices is certain and any(names):
                raise InputError(
                    f"{record.where}: the document's name is {'repeated' if name else 'missing'}. Give each a name "
                    f"of its own, or choose another field with {setting('columns.document')}."
                )
            seen.add(name)
        if len(seen) > len(records):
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
