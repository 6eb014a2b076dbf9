"""Metrics between two partitions, as counts that add up over documents.

Most are a recall, `found / wanted` summed over the key's clusters, and a precision: the same with the sides swapped.
Below, `K` is a cluster of one side, `R` one of the other, and `n` their overlap.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.errors import SettingError
from sfvjax.metrics.clusters.overlap import Overlap, Side

Similarity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
Counts = dict[str, np.ndarray]  # For each metric, float[units, 4]: found and wanted, for recall and for precision.
_HELPERS = ("non_links", "edits", "operations")


def _pairs(n: np.ndarray) -> np.ndarray:
    return n * (n - 1) / 2


def _one_side(own: Side, other: Side, n: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Found and wanted for each of a side's clusters."""
    size, one = own.size, np.ones(len(own.clusters))
    both_alone = (size[own.cell] == 1) & (other.size[other.cell] == 1)
    return {
        "mentions": (own.sums(n), size),
        "muc": (own.sums(n - 1), size - 1),  # The links of a spanning tree that survive.
        "bcub": (own.sums(n**2) / size, size),
        "bcub_entity": (own.sums(n**2) / size**2, one),
        "pairwise": (own.sums(_pairs(n)), _pairs(size)),
        "lea": (size * own.sums(_pairs(n) + both_alone) / _pairs(size).clip(1), size),  # A singleton has a self-link.
        "edits": (own.sums(n > 0) - (own.sums(n) > 0), own.sums(n)),  # The pieces that K falls into, less one.
        "operations": ((own.sums(n) > 0) + own.sums(n) - maxima(n, own.cell, len(size)).clip(0), own.sums(n)),
    }


def count(o: Overlap, units: tuple[np.ndarray, np.ndarray], total: int, similarity: Similarity | None) -> Counts:
    """`units` holds the unit, below `total`, that each key cluster and each response cluster is counted in."""
    sides, n = (o.key, o.response), o.shared
    terms = [_one_side(o.key, o.response, n), _one_side(o.response, o.key, n)]
    similarities: dict[str, Similarity] = {"ceafm": lambda n, k, r: n, "ceafe": lambda n, k, r: 2 * n / (k + r)}
    for name, phi in (similarities | ({"ceaf": similarity} if similarity else {})).items():
        values = np.asarray(phi(n, o.key.size[o.key.cell], o.response.size[o.response.cell]), float)
        if values.shape != n.shape or not (np.isfinite(values) & (values >= 0)).all():
            raise SettingError("A CEAF similarity must return a finite number >= 0 for each overlap.")
        best = o.matched(values)
        for side, term in zip(sides, terms, strict=True):
            term[name] = side.sums(best), np.asarray(phi(side.size, side.size, side.size), float)
    counts = {
        name: np.stack(
            [sums(part, unit, total) for term, unit in zip(terms, units, strict=True) for part in term[name]], 1
        )
        for name in terms[0]
    }
    return counts | {"non_links": non_links(o, units, counts)}


def non_links(o: Overlap, units: tuple[np.ndarray, np.ndarray], counts: Counts) -> np.ndarray:
    """Pairs in different clusters on both sides: all pairs of common items, less those linked on either side."""
    sides, total = zip((o.key, o.response), units, strict=True), len(counts["mentions"])
    linked = sum(sums(_pairs(side.sums(o.shared)), unit, total) for side, unit in sides)
    apart = _pairs(counts["mentions"][:, 0]) - linked + counts["pairwise"][:, 0]
    wanted = _pairs(counts["mentions"]) - counts["pairwise"]
    return np.stack([apart, wanted[:, 1], apart, wanted[:, 3]], 1)


def rates(counts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From float[..., 4] to float[..., 3] for each metric: recall, precision and F1, with NaN where undefined."""
    scores = {name: recall_precision_f1(four) for name, four in counts.items()}
    if "non_links" in counts:
        # BLANC averages the two kinds of link, leaving out a kind that the key has none of.
        kinds = [(np.nan_to_num(scores[name]), counts[name][..., 1:2] > 0) for name in ("pairwise", "non_links")]
        scores["blanc"] = _ratio(sum(score * used for score, used in kinds), sum(1 * used for _, used in kinds))
    if "muc" in counts:
        scores["conll"] = np.mean([np.nan_to_num(scores[name]) for name in ("muc", "bcub", "ceafe")], axis=0)
    return {name: score for name, score in scores.items() if name not in _HELPERS}


def recall_precision_f1(four: np.ndarray) -> np.ndarray:
    recall, precision = _ratio(four[..., 0], four[..., 1]), _ratio(four[..., 2], four[..., 3])
    f1 = np.where(recall + precision == 0, 0, _ratio(2 * recall * precision, recall + precision))
    return np.stack([recall, precision, f1], axis=-1)


def summary(counts: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Plain numbers from one unit's counts, or from their sum."""
    scores: dict[str, Any] = {
        name: dict(zip(("recall", "precision", "f1"), map(number, three), strict=True))
        for name, three in rates(counts).items()
    }
    if "edits" in counts:
        (merges, items, splits, _), operations = counts["edits"], counts["operations"][2]
        scores["edit"] = {"splits": int(splits), "merges": int(merges), "distance": int(splits + merges)}
        scores["pantel_lin"] = {"operations": int(operations), "quality": number(1 - _ratio(operations, items))}
    return scores


def number(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def _ratio(above: Any, below: Any) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
