"""Metrics between two partitions: their contingency table, each cluster's credit, and the scores from its sums.

In the formulas, `K` is a cluster of one side, `R` one of the other, and `n` the number of items that they share.
Recall sums over the key's clusters, and precision is the same with the sides swapped. BLANC and the CoNLL score are
means of other metrics, and the edit distances are counts, so those are derived from the sums.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from sfvjax._util.graphs import best_matching
from sfvjax._util.segments import maxima, sums
from sfvjax._util.wording import setting
from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters.clustering import ITEM
from sfvjax.metrics.clusters.alignment import Pair

Similarity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

# For each metric, float[..., 4], with these columns.
Counts = Mapping[str, np.ndarray]
KEY_EARNED, KEY_POSSIBLE, RESPONSE_EARNED, RESPONSE_POSSIBLE = range(4)

RATES = ("recall", "precision", "f1")
NON_LINKS, _EDITS, _OPERATIONS = INGREDIENTS = ("non_links", "edits", "operations")  # Counted, but not reported.
DERIVED = ("blanc", "conll", "edit", "pantel_lin")


@dataclass(frozen=True, eq=False)
class Side:
    """The clusters of the key or of the response.

    Attributes:
        clusters: A row for each: its `scope` (a document, or "" for the corpus), `cluster`, `size` and a `text`.
        cell: int[cells], this side's cluster in each cell of the overlap.
    """

    clusters: pl.DataFrame
    cell: np.ndarray

    @property
    def size(self) -> np.ndarray:
        """float[clusters]: how many items each has."""
        return self.clusters["size"].to_numpy().astype(float)

    def sums(self, by_cell: np.ndarray) -> np.ndarray:
        """float[clusters]: the sum of some values over each cluster's cells."""
        return sums(by_cell, self.cell, len(self.clusters))


@dataclass(frozen=True, eq=False)
class Overlap:
    """The contingency table, with a cell for each key cluster and response cluster that have items in common.

    Attributes:
        key: The key's clusters.
        response: The response's clusters.
        shared: float[cells], how many items the two have in common.
    """

    key: Side
    response: Side
    shared: np.ndarray


def overlap_of(pair: Pair, across: bool, singletons: bool) -> Overlap:
    """With `across`, cluster ids hold across the documents. Without `singletons`, clusters of one are dropped."""
    key_clusters, key_items = _numbered_clusters(pair.key, "key", across, singletons)
    response_clusters, response_items = _numbered_clusters(pair.response, "response", across, singletons)
    cells = key_items.join(response_items, on=ITEM).group_by("key", "response").len()
    key, response, shared = cells.sort("key", "response").to_numpy().astype(np.intp).T
    return Overlap(Side(key_clusters, key), Side(response_clusters, response), shared.astype(float))


def _numbered_clusters(
    rows: pl.DataFrame, side: str, across: bool, singletons: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One side's clusters, and its items with their cluster's number in a column called `side`."""
    if len(repeats := rows.filter(pl.struct(ITEM).is_duplicated())):
        raise InputError(
            f"In the {side}, item {repeats['item'][0]!r} is in several clusters. "
            f"Score overlapping clusters with {setting('level', 'documents')}."
        )
    rows = rows.with_columns(scope=pl.lit("") if across else pl.col("document"))
    clusters = rows.group_by("scope", "cluster").agg(size=pl.len(), text=pl.col("text").min())
    clusters = clusters.filter((pl.col("size") > 1) | singletons).sort("scope", "cluster").with_row_index(side)
    return clusters.drop(side), rows.join(clusters, on=["scope", "cluster"]).select("document", "item", side)


class Credit(NamedTuple):
    """What each cluster of one side earns, and the most that it could. Both are float[clusters].

    Attributes:
        earned: The terms of the numerator.
        possible: The terms of the denominator.
    """

    earned: np.ndarray
    possible: np.ndarray


class ClusterMetric(Protocol):
    """A function from an `Overlap` to the `Credit` of the key's clusters and that of the response's.

    Recall is the key's `earned` over its `possible`, each summed, and precision is the same for the response. F1,
    scores by document, intervals and paired tests follow from those.
    """

    def __call__(self, overlap: Overlap, /) -> tuple[Credit, Credit]: ...


def _pairs(items: np.ndarray) -> np.ndarray:
    return items * (items - 1) / 2


def _on_both_sides(credit: Callable[[Side, Side, np.ndarray], Credit]) -> ClusterMetric:
    """A metric from the credit of one side, as a function of that side, the other and `n`."""

    def metric(overlap: Overlap) -> tuple[Credit, Credit]:
        key, response, shared = overlap.key, overlap.response, overlap.shared
        return credit(key, response, shared), credit(response, key, shared)

    return metric


@_on_both_sides
def mentions(own: Side, other: Side, n: np.ndarray) -> Credit:
    """The items of `K` that the other side has, out of `|K|`."""
    return Credit(own.sums(n), own.size)


@_on_both_sides
def muc(own: Side, other: Side, n: np.ndarray) -> Credit:
    """The links of a spanning tree of `K` that survive, `sum (n - 1)`, out of `|K| - 1`."""
    return Credit(own.sums(n - 1), own.size - 1)


@_on_both_sides
def b_cubed(own: Side, other: Side, n: np.ndarray) -> Credit:
    """Each item earns the share of `K` that is with it: `sum n^2 / |K|` out of `|K|`."""
    return Credit(own.sums(n**2) / own.size, own.size)


@_on_both_sides
def b_cubed_by_entity(own: Side, other: Side, n: np.ndarray) -> Credit:
    """As B-cubed, with every cluster worth 1."""
    return Credit(own.sums(n**2) / own.size**2, np.ones(len(own.clusters)))


@_on_both_sides
def pairwise(own: Side, other: Side, n: np.ndarray) -> Credit:
    """The pairs of items of `K` that stay together, out of all its pairs."""
    return Credit(own.sums(_pairs(n)), _pairs(own.size))


@_on_both_sides
def lea(own: Side, other: Side, n: np.ndarray) -> Credit:
    """`|K|` times the share of its links that are resolved, out of `|K|`. A singleton has one link, to itself."""
    size = own.size
    both_singletons = (size[own.cell] == 1) & (other.size[other.cell] == 1)
    return Credit(size * own.sums(_pairs(n) + both_singletons) / _pairs(size).clip(1), size)


@dataclass(frozen=True)
class Ceaf:
    """`phi(K, R)` for the partner of `K` in the best one-to-one matching of clusters, out of `phi(K, K)`.

    Attributes:
        similarity: `phi`, as a function of the arrays `(n, key size, response size)`.
    """

    similarity: Similarity

    def __call__(self, overlap: Overlap) -> tuple[Credit, Credit]:
        key, response = overlap.key, overlap.response
        phi = np.asarray(self.similarity(overlap.shared, key.size[key.cell], response.size[response.cell]), float)
        if phi.shape != overlap.shared.shape or not (np.isfinite(phi) & (phi >= 0)).all():
            raise SettingError("A CEAF similarity must return a finite number >= 0 for each overlap.")
        matched = np.where(best_matching(key.cell, response.cell, phi), phi, 0)
        return self._credit(key, matched), self._credit(response, matched)

    def _credit(self, side: Side, matched: np.ndarray) -> Credit:
        return Credit(side.sums(matched), np.asarray(self.similarity(side.size, side.size, side.size), float))


BUILT_IN: Mapping[str, ClusterMetric] = {
    "mentions": mentions,
    "muc": muc,
    "bcub": b_cubed,
    "bcub_entity": b_cubed_by_entity,
    "pairwise": pairwise,
    "lea": lea,
    "ceafm": Ceaf(lambda shared, key_size, response_size: shared),
    "ceafe": Ceaf(lambda shared, key_size, response_size: 2 * shared / (key_size + response_size)),
}


@dataclass(frozen=True, eq=False)
class Units:
    """The units, such as documents, that counts are kept apart for.

    Attributes:
        key, response: int[clusters], the unit of each cluster of that side.
        count: How many units there are.
    """

    key: np.ndarray
    response: np.ndarray
    count: int

    def totals(self, key: Credit, response: Credit) -> np.ndarray:
        """float[units, 4]."""
        columns = [sums(terms, self.key, self.count) for terms in key]
        columns += [sums(terms, self.response, self.count) for terms in response]
        return np.stack(columns, axis=1)


def count_by_unit(overlap: Overlap, metrics: Mapping[str, ClusterMetric], units: Units) -> dict[str, np.ndarray]:
    """The counts of each metric, and those behind the edit distances, by unit."""
    counts = {name: units.totals(*metric(overlap)) for name, metric in metrics.items()}
    for name, distance in ((_EDITS, _extra_pieces), (_OPERATIONS, _operations)):
        counts[name] = units.totals(distance(overlap.key, overlap.shared), distance(overlap.response, overlap.shared))
    return counts


def count_non_links(overlap: Overlap, units: Units, counts: Counts) -> np.ndarray:
    """BLANC's counts for pairs in different clusters, float[units, 4].

    By inclusion and exclusion, the pairs that both sides keep apart are all the pairs of common items, less those
    that each side links, plus those that both link.
    """
    key_links = sums(_pairs(overlap.key.sums(overlap.shared)), units.key, units.count)
    response_links = sums(_pairs(overlap.response.sums(overlap.shared)), units.response, units.count)
    all_pairs, links = _pairs(counts["mentions"]), counts["pairwise"]
    apart = all_pairs[:, KEY_EARNED] - (key_links + response_links) + links[:, KEY_EARNED]
    possible = all_pairs - links
    return np.stack([apart, possible[:, KEY_POSSIBLE], apart, possible[:, RESPONSE_POSSIBLE]], axis=1)


def rates(counts: Counts) -> dict[str, np.ndarray]:
    """For each metric, float[..., 3]: its `RATES`, with NaN where undefined."""
    scores = {name: _recall_precision_f1(values) for name, values in counts.items()}
    if NON_LINKS in counts:
        # BLANC averages the two kinds of link, leaving out a kind that the key has none of.
        in_key = {name: counts[name][..., [KEY_POSSIBLE]] > 0 for name in ("pairwise", NON_LINKS)}
        total = sum(np.nan_to_num(scores[name]) * present for name, present in in_key.items())
        scores["blanc"] = _ratio(total, sum(present.astype(int) for present in in_key.values()))
    if "muc" in counts:
        scores["conll"] = np.mean([np.nan_to_num(scores[name]) for name in ("muc", "bcub", "ceafe")], axis=0)
    return {name: score for name, score in scores.items() if name not in INGREDIENTS}


def summary(counts: Counts) -> dict[str, Any]:
    """Plain numbers from one unit's counts, or from their sum."""
    scores: dict[str, Any] = {
        name: dict(zip(RATES, map(float_or_none, values), strict=True)) for name, values in rates(counts).items()
    }
    if _EDITS in counts:
        # The pieces of a key cluster must be merged, and those of a response cluster split.
        merges, items, splits, _ = counts[_EDITS]
        operations = counts[_OPERATIONS][RESPONSE_EARNED]
        scores["edit"] = {"splits": int(splits), "merges": int(merges), "distance": int(splits + merges)}
        scores["pantel_lin"] = {"operations": int(operations), "quality": float_or_none(1 - _ratio(operations, items))}
    return scores


def float_or_none(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def _extra_pieces(side: Side, shared: np.ndarray) -> Credit:
    """How many pieces the other side cuts each cluster into, less one; and its items that both sides have."""
    items = side.sums(shared)
    return Credit(side.sums(shared > 0) - (items > 0), items)


def _operations(side: Side, shared: np.ndarray) -> Credit:
    """Pantel and Lin's count: one for each cluster, and one for each item outside its largest piece."""
    items = side.sums(shared)
    largest_piece = maxima(shared, side.cell, len(items)).clip(0)
    return Credit((items > 0) + items - largest_piece, items)


def _recall_precision_f1(counts: np.ndarray) -> np.ndarray:
    recall = _ratio(counts[..., KEY_EARNED], counts[..., KEY_POSSIBLE])
    precision = _ratio(counts[..., RESPONSE_EARNED], counts[..., RESPONSE_POSSIBLE])
    f1 = np.where(recall + precision == 0, 0, _ratio(2 * recall * precision, recall + precision))
    return np.stack([recall, precision, f1], axis=-1)


def _ratio(numerator: Any, denominator: Any) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
