"""Score a matched key and response: as partitions, as overlapping clusters, or as links to known entities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import winners
from sfvjax.io.clusters.pair import Pair
from sfvjax.metrics.clusters import partition
from sfvjax.metrics.clusters.overlap import Overlap, Side, overlap
from sfvjax.metrics.clusters.overlapping import overlapping_scores
from sfvjax.metrics.clusters.significance import Counts, Statistic

WORST = 10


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


def as_partitions(pair: Pair, across: bool, singletons: bool, similarity: partition.Similarity | None) -> Scored:
    o = overlap(pair, across, singletons)
    scopes = [""] if across else pl.concat([pair.key["document"], pair.response["document"]]).unique().sort().to_list()
    key, response = (
        side.clusters["scope"].cast(pl.Enum(scopes)).to_physical().to_numpy() for side in (o.key, o.response)
    )
    by_entity = len(scopes) == 1 and len(key) > 1
    counts = partition.count(
        o, _entity_units(o) if by_entity else (key, response), len(key) if by_entity else len(scopes), similarity
    )
    total = {name: values.sum(axis=0) for name, values in counts.items()}
    if by_entity:  # Links between entities belong to no single one.
        del counts["non_links"]
        total["non_links"] = partition.non_links(o, (0 * key, 0 * response), {n: v[None] for n, v in total.items()})[0]
    scores = partition.summary(total)

    def by_document() -> dict[str, Any]:
        if across:
            return as_partitions(pair, False, singletons, similarity).by_document()
        return {scopes[0]: scores} if by_entity else _each(scopes, counts)

    worst = {"splits": _worst(o.key, o.response, o.shared), "merges": _worst(o.response, o.key, o.shared)}
    return Scored({**scores, "worst": worst}, counts, _f1, by_document)


def as_links(pair: Pair, singletons: bool) -> Scored:
    """The normalisation variant: an item's link is right if its cluster's id is the key's."""
    sides = [side.select("document", "item", "cluster").unique() for side in (pair.key, pair.response)]
    key, response = (side.filter((pl.len().over("cluster") > 1) | singletons) for side in sides)
    unit = "document" if pair.key["document"].n_unique() > 1 else "item"
    names, right = pl.concat([pair.key[unit], pair.response[unit]]).unique().sort(), key.join(response, on=key.columns)
    tallies = [
        np.bincount(names.search_sorted(side[unit]), minlength=len(names)) for side in (right, key, right, response)
    ]
    counts = {"links": np.stack(tallies, axis=1).astype(float)}
    scores = partition.summary({"links": counts["links"].sum(axis=0)})
    whole = {pair.key["document"][0]: scores}
    return Scored(scores, counts, _f1, lambda: _each(names.to_list(), counts) if unit == "document" else whole)


def as_overlapping(pair: Pair, alpha: float) -> Scored:
    """Each figure is the mean over the documents, which in WePS are the names."""
    rows = overlapping_scores(pair.key, pair.response, alpha)
    counts = {name: np.stack([rows[name].to_numpy(), np.ones(len(rows))], axis=1) for name in rows.columns[1:]}

    def means(sums: Counts) -> dict[str, np.ndarray]:
        return {name: both[..., 0] / both[..., 1] for name, both in sums.items()}

    scores = {name: {"value": partition.number(values[:, 0].mean())} for name, values in counts.items()}
    each = {row.pop("document"): {name: {"value": value} for name, value in row.items()} for row in rows.to_dicts()}
    return Scored(scores, counts, means, lambda: each)


def _f1(counts: Counts) -> Mapping[str, np.ndarray]:
    return {name: three[..., 2] for name, three in partition.rates(counts).items()}


def _each(names: list[str], counts: Counts) -> dict[str, Any]:
    return {name: partition.summary({m: values[k] for m, values in counts.items()}) for k, name in enumerate(names)}


def _entity_units(o: Overlap) -> tuple[np.ndarray, np.ndarray]:
    """A response cluster is counted with the key cluster that it overlaps most; the spurious ones are dealt round."""
    keys, order = len(o.key.clusters), np.argsort(o.response.cell, kind="stable")
    unit, best = np.arange(len(o.response.clusters)) % keys, order[winners(o.response.cell[order], o.shared[order])]
    unit[o.response.cell[best]] = o.key.cell[best]
    return np.arange(keys), unit


def _worst(own: Side, other: Side, shared: np.ndarray) -> list[dict[str, Any]]:
    """The clusters of one side whose cutting up by the other breaks the most pairs, with their largest pieces."""
    broken = (own.sums(shared) ** 2 - own.sums(shared**2)) / 2
    worst = []
    for k in np.argsort(-broken, kind="stable")[: min(WORST, np.count_nonzero(broken))]:
        cells = np.flatnonzero(own.cell == k)
        largest = cells[np.argsort(-shared[cells], kind="stable")[:5]]
        pieces = other.clusters[other.cell[largest]].select("cluster", "text", items=shared[largest].astype(int))
        cluster = own.clusters.rename({"scope": "document"}).row(int(k), named=True)
        worst.append({**cluster, "pairs": int(broken[k]), "pieces": len(cells), "largest": pieces.to_dicts()})
    return worst
