"""Score a matched key and response: as partitions, as overlapping clusters, or as links to known entities.

Each score is a function of counts that are summed over units, so one bootstrap and one paired test serve them all.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import winners
from sfvjax.errors import SettingError
from sfvjax.io.clusters.clustering import MEMBERSHIP
from sfvjax.metrics.clusters.alignment import Pair
from sfvjax.metrics.clusters.overlapping import overlapping_scores
from sfvjax.metrics.clusters.partition import (
    BUILT_IN,
    NON_LINKS,
    RATES,
    ClusterMetric,
    Counts,
    Overlap,
    Side,
    Units,
    count_by_unit,
    count_non_links,
    float_or_none,
    overlap_of,
    rates,
    summary,
)

Statistic = Callable[[Counts], Mapping[str, np.ndarray]]

_WORST_CLUSTERS, _LARGEST_PIECES = 10, 5  # As many as a reader of `worst` will look at.

_QUANTILES = (0.025, 0.975)
_SEED = 0  # The same scores always get the same intervals and p-values.
_ROUNDING = 1e-12  # Gaps that differ by less are equal.
_CELLS_AT_ONCE = 5_000_000  # Samples times units, which bounds the memory.


@dataclass(frozen=True, eq=False)
class Scored:
    """Scores, and the counts behind them.

    Attributes:
        counts: float[units, ...] for each metric. A unit is a document, or where there is only one, a key cluster.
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
    counts = count_by_unit(overlap, metrics, _entity_units(overlap) if by_entity else documents)
    # A pair in two entities belongs to neither, so non-links are always counted by document.
    document_counts = {name: values.sum(axis=0)[None] for name, values in counts.items()} if by_entity else counts
    document_counts[NON_LINKS] = count_non_links(overlap, documents, document_counts)
    scores = summary({name: values.sum(axis=0) for name, values in document_counts.items()})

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
        distinct = side.select(MEMBERSHIP).unique()
        return distinct.filter((pl.len().over("cluster") > 1) | singletons)

    key, response = links(pair.key), links(pair.response)
    right = key.join(response, on=key.columns)
    unit = "document" if pair.key["document"].n_unique() > 1 else "item"
    units = pl.concat([pair.key[unit], pair.response[unit]]).unique().sort()
    columns = [
        np.bincount(units.search_sorted(rows[unit]), minlength=len(units)) for rows in (right, key, right, response)
    ]
    counts = {"links": np.stack(columns, axis=1).astype(float)}
    totals = {"links": counts["links"].sum(axis=0)}

    def by_document() -> dict[str, Any]:
        if unit == "document":
            return _summaries(units.to_list(), counts)
        return {pair.key["document"][0]: summary(totals)}

    return Scored(summary(totals), counts, _f1, by_document)


def as_overlapping(pair: Pair, alpha: float) -> Scored:
    """Each figure is the mean over the documents, which in WePS are the names."""
    rows = overlapping_scores(pair.key, pair.response, alpha)
    metrics = rows.drop("document").columns
    counts = {name: np.stack([rows[name].to_numpy(), np.ones(len(rows))], axis=1) for name in metrics}

    def means(sums: Counts) -> dict[str, np.ndarray]:
        return {name: total_and_count[..., 0] / total_and_count[..., 1] for name, total_and_count in sums.items()}

    def by_document() -> dict[str, Any]:
        return {row["document"]: {name: {"value": row[name]} for name in metrics} for row in rows.to_dicts()}

    scores = {name: {"value": float_or_none(values[:, 0].mean())} for name, values in counts.items()}
    return Scored(scores, counts, means, by_document)


def intervals(scored: Scored, samples: int) -> dict[str, list[float] | None]:
    """The 95% percentile interval of each score, over resamples of the units.

    One unit shows no variation, and so gives no interval.
    """
    rng, units = np.random.default_rng(_SEED), _units(scored.counts)
    batches = []
    for size in _batch_sizes(samples, units):
        times_drawn = rng.multinomial(units, np.full(units, 1 / units), size)
        batches.append(scored.statistic({name: times_drawn @ values for name, values in scored.counts.items()}))
    resampled = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return {
        name: None if units < 2 or np.isnan(scores).all() else np.nanquantile(scores, _QUANTILES).tolist()
        for name, scores in resampled.items()
    }


def p_values(baseline: Scored, other: Scored, samples: int) -> dict[str, float]:
    """Approximate randomisation: how often swapping the two systems' units at random gives as large a gap.

    The p-value is `(1 + times as large) / (1 + samples)`, which counts the observed assignment too.
    """
    a, b, statistic = baseline.counts, other.counts, other.statistic
    if {name: counts.shape for name, counts in a.items()} != {name: counts.shape for name, counts in b.items()}:
        raise SettingError("A paired test needs responses that cover the same documents and items.")
    rng, units = np.random.default_rng(_SEED), _units(a)

    def gaps(swapped: np.ndarray) -> dict[str, np.ndarray]:
        moved = {name: swapped @ (b[name] - a[name]) for name in a}
        first = statistic({name: a[name].sum(axis=0) + moved[name] for name in a})
        second = statistic({name: b[name].sum(axis=0) - moved[name] for name in a})
        return {name: abs(np.nan_to_num(first[name]) - np.nan_to_num(second[name])) for name in first}

    observed = gaps(np.zeros((1, units)))
    times_as_large = dict.fromkeys(observed, 0)
    for size in _batch_sizes(samples, units):
        for name, gap in gaps(rng.integers(0, 2, (size, units))).items():
            times_as_large[name] += int((gap >= observed[name] - _ROUNDING).sum())
    return {name: (1 + times) / (1 + samples) for name, times in times_as_large.items()}


def _f1(counts: Counts) -> Mapping[str, np.ndarray]:
    return {name: scores[..., RATES.index("f1")] for name, scores in rates(counts).items()}


def _summaries(units: list[str], counts: Counts) -> dict[str, Any]:
    return {
        unit: summary({name: values[number] for name, values in counts.items()}) for number, unit in enumerate(units)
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


def _units(counts: Counts) -> int:
    return len(next(iter(counts.values())))


def _batch_sizes(samples: int, units: int) -> Iterator[int]:
    size = max(_CELLS_AT_ONCE // units, 1)
    return (min(size, samples - start) for start in range(0, samples, size))
