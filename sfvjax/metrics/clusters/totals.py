"""Add the metrics' credit up over documents, and turn the sums into scores.

BLANC and the CoNLL score are means of other metrics, and the edit distances are counts, so they are derived here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.metrics.clusters.overlap import Overlap, Side
from sfvjax.metrics.clusters.partition import ClusterMetric, Credit, pairs

# For each metric, float[..., 4], with these columns.
Counts = Mapping[str, np.ndarray]
KEY_EARNED, KEY_POSSIBLE, RESPONSE_EARNED, RESPONSE_POSSIBLE = range(4)

RATES = ("recall", "precision", "f1")
NON_LINKS, _EDITS, _OPERATIONS = INGREDIENTS = ("non_links", "edits", "operations")  # Counted, but not reported.
DERIVED = ("blanc", "conll", "edit", "pantel_lin")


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


def count(overlap: Overlap, metrics: Mapping[str, ClusterMetric], units: Units) -> dict[str, np.ndarray]:
    """The counts of each metric, and those behind the edit distances, by unit."""
    counts = {name: units.totals(*metric(overlap)) for name, metric in metrics.items()}
    for name, distance in ((_EDITS, _extra_pieces), (_OPERATIONS, _operations)):
        counts[name] = units.totals(distance(overlap.key, overlap.shared), distance(overlap.response, overlap.shared))
    return counts


def non_links(overlap: Overlap, units: Units, counts: Counts) -> np.ndarray:
    """BLANC's counts for pairs in different clusters, float[units, 4].

    By inclusion and exclusion, the pairs that both sides keep apart are all the pairs of common items, less those
    that each side links, plus those that both link.
    """
    key_links = sums(pairs(overlap.key.sums(overlap.shared)), units.key, units.count)
    response_links = sums(pairs(overlap.response.sums(overlap.shared)), units.response, units.count)
    all_pairs, links = pairs(counts["mentions"]), counts["pairwise"]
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
        name: dict(zip(RATES, map(number, values), strict=True)) for name, values in rates(counts).items()
    }
    if _EDITS in counts:
        # The pieces of a key cluster must be merged, and those of a response cluster split.
        merges, items, splits, _ = counts[_EDITS]
        operations = counts[_OPERATIONS][RESPONSE_EARNED]
        scores["edit"] = {"splits": int(splits), "merges": int(merges), "distance": int(splits + merges)}
        scores["pantel_lin"] = {"operations": int(operations), "quality": number(1 - _ratio(operations, items))}
    return scores


def number(value: Any) -> float | None:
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
