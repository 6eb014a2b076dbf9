"""A record of how a search built its states, from which one backward pass gives every marginal probability.

Each node is a leaf, a product of two nodes that hold together, or a sum of nodes that exclude each other. A node's
posterior passes whole to both factors of a product, and is shared out among the terms of a sum (Darwiche, 2003).
"""

from typing import NamedTuple

import numpy as np


class _Edges(NamedTuple):
    """Each array is [edges], or one value for all of them."""

    output: np.ndarray
    input: np.ndarray
    share: np.ndarray | float
    is_best: np.ndarray | bool


class Circuit:
    """Nodes are numbered as they are made."""

    def __init__(self) -> None:
        self._count = 0
        self._layers: list[_Edges] = []

    def leaves(self, count: int) -> np.ndarray:
        self._count += count
        return np.arange(self._count - count, self._count, dtype=np.int32)

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        nodes = self.leaves(len(left))
        self._layers += [_Edges(nodes, factor, 1.0, True) for factor in (left, right)]
        return nodes

    def sums(self, terms: np.ndarray, group: np.ndarray, share: np.ndarray, is_best: np.ndarray) -> np.ndarray:
        """A node for each group of terms. Each term has its `share` of the group, and one of them `is_best`."""
        nodes = self.leaves(group.max(initial=-1) + 1)
        self._layers.append(_Edges(nodes[group], terms, share, is_best))
        return nodes

    def posterior(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given that the roots hold: float[nodes], the probability of each, and bool[nodes], the best explanation."""
        probability, is_chosen = np.zeros(self._count), np.zeros(self._count, bool)
        probability[roots], is_chosen[roots] = 1, True
        for edges in reversed(self._layers):
            np.add.at(probability, edges.input, probability[edges.output] * edges.share)
            is_chosen[edges.input[is_chosen[edges.output] & edges.is_best]] = True
        return probability, is_chosen
