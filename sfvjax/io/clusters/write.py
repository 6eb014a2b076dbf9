"""Write a clustering in the forms that the readers take. `rows` always have `document`, `item` and `cluster`."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import Clustering, Document
from sfvjax.io.files import read_text

_Mention = tuple[int, int, str]  # Its first token, its last token and its cluster.

_INTEGER = "(?:0|[1-9][0-9]{0,17})"
_NUMBERS = rf"^(?:{_INTEGER}|\[{_INTEGER}(?:, {_INTEGER})*\])$"


def as_records(clustering: Clustering, with_ids: bool) -> Iterator[dict[str, Any]]:
    """A record for each document. Its `clusters` are a list or, `with_ids`, a dict. Positions and spans are numbers."""
    rows = clustering.rows
    are_numbers = rows["item"].str.contains(_NUMBERS).all()
    clusters: dict[str, dict[str, list[Any]]] = {name: {} for name in clustering.documents}
    for document, cluster, items in rows.group_by("document", "cluster", maintain_order=True).agg("item").iter_rows():
        clusters[document][cluster] = json.loads(f"[{','.join(items)}]") if are_numbers else items
    for document, own in clusters.items():
        name = {} if clustering.is_in_order or not document else {"doc_key": document}
        record: dict[str, Any] = {**name, "clusters": own if with_ids else list(own.values())}
        if clustering.has_token_map and are_numbers:  # Say that these offsets count tokens, unlike the sources'.
            last = max((np.max(span) for spans in own.values() for span in spans), default=-1)
            record["subtoken_map"] = list(range(last + 1))
        yield record


def as_table(rows: pl.DataFrame, cells: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    """The rows under the user's names for the `columns`. An item of several columns gets its `cells` back."""
    parts = [name for name in cells.columns if name != "item"]
    if parts and rows["item"].is_in(cells["item"].implode()).all():
        rows = rows.join(cells.unique("item"), on="item", maintain_order="left").select("document", *parts, "cluster")
    return rows.drop([] if (rows["document"] != "").any() else "document").rename(dict(columns), strict=False)


def as_conll(rows: pl.DataFrame, texts: Mapping[str, Document], encoding: str | None) -> str:
    """The documents' own lines, with these clusters in the last column.

    The items are spans such as "[3, 5]", and no two of one cluster cross. `encoding` is that of the documents' files.
    """
    lines_of = {path: read_text(path, encoding).split("\n") for path in {document.path for document in texts.values()}}
    mentions = rows.partition_by("document", as_dict=True)
    text = []
    for name, document in texts.items():
        spans = [(*json.loads(item), cluster) for _, item, cluster in mentions.get((name,), rows.clear()).iter_rows()]
        lines, cells = lines_of[document.path], _brackets(spans)
        end = max(document.tokens["line"], default=document.line)
        if end > len(lines):
            raise InputError(f"{document.path} has changed since it was read. Fuse it again.")
        own = dict(enumerate(lines[document.line - 1 : end], document.line))
        for token, (line, cell) in enumerate(document.tokens["line", "cell"].iter_rows()):
            own[line] = _with_cell(own[line], cell, "|".join(cells.get(token, "-")))
        text += [*own.values(), "", "#end document"]
    return "\n".join([*text, ""])


def _with_cell(line: str, old: str, new: str) -> str:
    """A line whose last column is empty, or missing, gets one."""
    kept = line.rstrip()
    if kept.split()[-1] == old and not (old == "-" and line.rstrip(" ").endswith("\t")):
        return kept.removesuffix(old) + new
    return kept + ("\t" if "\t" in line else " ") + new


def _brackets(spans: list[_Mention]) -> dict[int, list[str]]:
    """For each token, first the brackets that close there, so that none closes a mention that has just opened."""
    cells: dict[int, list[str]] = defaultdict(list)
    for first, last, cluster in sorted(spans, reverse=True):
        cells[last] += [f"{cluster})"] * (first < last)
    for first, last, cluster in sorted(spans, key=lambda span: -span[1]):
        cells[first].append(f"({cluster}" if first < last else f"({cluster})")
    return cells
