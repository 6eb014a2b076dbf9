"""Metrics between two partitions that are a recall and a precision.

In the formulas, `K` is a cluster of one side, `R` one of the other, and `n` the number of items that they share.
Recall sums over the key's clusters, and precision is the same with the sides swapped.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sfvjax._util.graphs import best_matching
from sfvjax.errors import SettingError
from sfvjax.metrics.clusters.overlap import Overlap, Side

Similarity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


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


def pairs(items: np.ndarray) -> np.ndarray:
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
    return Credit(own.sums(pairs(n)), pairs(own.size))


@_on_both_sides
def lea(own: Side, other: Side, n: np.ndarray) -> Credit:
    """`|K|` times the share of its links that are resolved, out of `|K|`. A singleton has one link, to itself."""
    size = own.size
    both_singletons = (size[own.cell] == 1) & (other.size[other.cell] == 1)
    return Credit(size * own.sums(pairs(n) + both_singletons) / pairs(size).clip(1), size)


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
