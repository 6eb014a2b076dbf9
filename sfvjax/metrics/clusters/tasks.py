"""Score a matched key and response: as partitions, as overlapping clusters, or as links to known entities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import winners
from sfvjax.metrics.clusters import totals
from sfvjax.metrics.clusters.overlap import Overlap, Side, overlap_of
from sfvjax.metrics.clusters.overlapping import overlapping_scores
from sfvjax.metrics.clusters.pairing import Pair
from sfvjax.metrics.clusters.partition import BUILT_IN, ClusterMetric
from sfvjax.metrics.clusters.significance import Statistic
from sfvjax.metrics.clusters.totals import Counts, Units

_WORST_CLUSTERS, _LARGEST_PIECES = 10, 5


@dataclass(frozen=True, eq=False)
class Scored:
    """Scores, and the counts behind them.

    Attributes:
        counts: By unit: a document, or where there is only one, a key cluster.
        statistic: The headline figure of each metric, from sums of those counts.
        by_document: Computes the scores of each document.
    """

    scores: dict[str, Any]
    counts: Counts
    statistic: Statistic
    by_document: Callable[[], dict[str, Any]]


def as_partitions(
    pair: Pair, across: bool = False, singletons: bool = True, metrics: Mapping[str, ClusterMetric] = BUILT_IN
) -> Scored:
    """Every item is in one cluster of each side. `across` and `singletons` are as for `overlap_of`."""
    overlap = overlap_of(pair, across, singletons)
    scopes = [""] if across else pl.concat([pair.key["document"], pair.response["document"]]).unique().sort().to_list()
    documents = Units(
        key=positions(scopes, overlap.key.clusters["scope"]),
        response=positions(scopes, overlap.response.clusters["scope"]),
        count=len(scopes),
    )
    by_entity = len(scopes) == 1 and len(overlap.key.clusters) > 1
    counts = totals.count(overlap, metrics, _entity_units(overlap) if by_entity else documents)
    # A pair in two entities belongs to neither, so non-links are always counted by document.
    document_counts = {name: values.sum(axis=0)[None] for name, values in counts.items()} if by_entity else counts
    document_counts[totals.NON_LINKS] = totals.non_links(overlap, documents, document_counts)
    scores = totals.summary({name: values.sum(axis=0) for name, values in document_counts.items()})

    def by_document() -> dict[str, Any]:
        if across:
            return as_partitions(pair, False, singletons, metrics).by_document()
        return {scopes[0]: scores} if by_entity else _summaries(scopes, document_counts)

    worst = {
        "splits": _worst(overlap.key, overlap.response, overlap.shared),
        "merges": _worst(overlap.response, overlap.key, overlap.shared),
    }
    return Scored({**scores, "worst": worst}, counts if by_entity else document_counts, _f1, by_document)


def as_links(pair: Pair, singletons: bool) -> Scored:
    """The normalisation variant: an item's link is right if its cluster's id is the key's."""

    def links(side: pl.DataFrame) -> pl.DataFrame:
        distinct = side.select("document", "item", "cluster").unique()
        return distinct.filter((pl.len().over("cluster") > 1) | singletons)

    key, response = links(pair.key), links(pair.response)
    right = key.join(response, on=key.columns)
    unit = "document" if pair.key["document"].n_unique() > 1 else "item"
    units = pl.concat([pair.key[unit], pair.response[unit]]).unique().sort()
    columns = [
        np.bincount(units.search_sorted(rows[unit]), minlength=len(units)) for rows in (right, key, right, response)
    ]
    counts = {"links": np.stack(columns, axis=1).astype(float)}
    scores = totals.summary({"links": counts["links"].sum(axis=0)})

    def by_document() -> dict[str, Any]:
        if unit == "document":
            return _summaries(units.to_list(), counts)
        return {pair.key["document"][0]: scores}

    return Scored(scores, counts, _f1, by_document)


def as_overlapping(pair: Pair, alpha: float) -> Scored:
    """Each figure is the mean over the documents, which in WePS are the names."""
    rows = overlapping_scores(pair.key, pair.response, alpha)
    metrics = rows.drop("document").columns
    counts = {name: np.stack([rows[name].to_numpy(), np.ones(len(rows))], axis=1) for name in metrics}

    def means(sums: Counts) -> dict[str, np.ndarray]:
        return {name: total_and_count[..., 0] / total_and_count[..., 1] for name, total_and_count in sums.items()}

    def by_document() -> dict[str, Any]:
        return {row["document"]: {name: {"value": row[name]} for name in metrics} for row in rows.to_dicts()}

    scores = {name: {"value": totals.number(values[:, 0].mean())} for name, values in counts.items()}
    return Scored(scores, counts, means, by_document)


def _f1(counts: Counts) -> Mapping[str, np.ndarray]:
    return {name: rates[..., totals.RATES.index("f1")] for name, rates in totals.rates(counts).items()}


def _summaries(units: list[str], counts: Counts) -> dict[str, Any]:
    return {
        unit: totals.summary({name: values[number] for name, values in counts.items()})
        for number, unit in enumerate(units)
    }


def _entity_units(overlap: Overlap) -> Units:
    """A response cluster is counted with the key cluster that it overlaps most; the spurious ones are dealt round."""
    key, response = overlap.key, overlap.response
    entities = len(key.clusters)
    order = np.argsort(response.cell, kind="stable")
    largest_cell = order[winners(response.cell[order], overlap.shared[order])]
    response_unit = np.arange(len(response.clusters)) % entities
    response_unit[response.cell[largest_cell]] = key.cell[largest_cell]
    return Units(key=np.arange(entities), response=response_unit, count=entities)


def _worst(own: Side, other: Side, shared: np.ndarray) -> list[dict[str, Any]]:
    """The clusters of one side whose cutting up by the other breaks the most pairs, with their largest pieces."""
    broken_pairs = (own.sums(shared) ** 2 - own.sums(shared**2)) / 2
    shown = min(_WORST_CLUSTERS, np.count_nonzero(broken_pairs))
    worst = []
    for number in np.argsort(-broken_pairs, kind="stable")[:shown]:
        cells = np.flatnonzero(own.cell == number)
        largest = cells[np.argsort(-shared[cells], kind="stable")[:_LARGEST_PIECES]]
        pieces = other.clusters[other.cell[largest]].select("cluster", "text", items=shared[largest].astype(int))
        cluster = own.clusters.rename({"scope": "document"}).row(int(number), named=True)
        worst.append(
            {**cluster, "pairs": int(broken_pairs[number]), "pieces": len(cells), "largest": pieces.to_dicts()}
        )
    return worst
