"""The heaviest one-to-one matching in a sparse bipartite graph."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from sfvjax._util.segments import maxima

BATCH_EDGES = 3000


def best_matching(row: np.ndarray, column: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """bool[edges]. SciPy's solver takes quadratic time, so it gets only what a cheap rule leaves, in pieces.

    The rule: an edge that outweighs its best rival in its row and its best in its column together is always
    part of a best matching.
    """
    chosen, left = np.zeros(len(weight), bool), np.flatnonzero(weight > 0)
    while len(left):
        r, c, w = row[left], column[left], weight[left]
        (first_in_row, row_rival), (first_in_column, column_rival) = _leaders(r, w), _leaders(c, w)
        sure = first_in_row & first_in_column & (w >= row_rival + column_rival)
        chosen[left[sure]] = True
        left = left[~np.isin(r, r[sure]) & ~np.isin(c, c[sure])]
        if len(left) > 0.98 * len(r):
            break
    if not len(left):
        return chosen
    rows, size = row.max() + 1, row.max() + column.max() + 2
    graph = sp.csr_array((np.ones(len(left)), (row[left], rows + column[left])), (size, size))
    part = connected_components(graph, directed=False)[1][row[left]]
    left, part = left[np.argsort(part, kind="stable")], np.sort(part)
    for edges in np.split(left, np.unique(np.searchsorted(part, part[::BATCH_EDGES]))[1:]):
        chosen[edges] = _assign(row[edges], column[edges], weight[edges])
    return chosen


def _leaders(group: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each edge is the first of the heaviest in its group, and the weight of the runner-up there."""
    place = np.where(weight == maxima(weight, group)[group], -np.arange(len(group)), -np.inf)
    first = place == maxima(place, group)[group]
    return first, maxima(weight * ~first, group)[group]


def _assign(row: np.ndarray, column: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row may also take a partner of its own, worth nothing, so that a full matching exists.

    The weights become whole numbers, to twelve digits, since the solver can stall on differences of rounding.
    """
    (_, row), (_, column) = np.unique(row, return_inverse=True), np.unique(column, return_inverse=True)
    own, columns = np.arange(row.max() + 1), column.max() + 1
    gains = np.append(np.round(weight / weight.max() * 2**40), np.zeros(len(own))) + 1
    graph = sp.csr_array((gains, (np.append(row, own), np.append(column, columns + own))))
    return min_weight_full_bipartite_matching(graph, maximize=True)[1][row] == column
