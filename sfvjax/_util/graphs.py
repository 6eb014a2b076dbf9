"""Components, cycles and matchings in sparse graphs."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching, reverse_cuthill_mckee

from sfvjax._util.segments import maxima

_BATCH_EDGES = 3000  # SciPy's matching takes quadratic time, so it gets whole components, this many edges at once.
_STALLED = 0.98  # Once a round of reduction leaves this share of the edges, more rounds are not worth their time.
_WEIGHT_STEPS = 2**40  # Weights are rounded to twelve digits, since SciPy's matching can stall on rounding error.


def components(matrix: sp.csr_array) -> tuple[int, np.ndarray, np.ndarray]:
    """Join each row to the columns where it has entries. Returns the count, and each row's and column's component."""
    rows, columns = matrix.shape
    pointers = np.concatenate([np.zeros(columns, matrix.indptr.dtype), matrix.indptr])
    graph = sp.csr_array((np.ones(matrix.nnz), matrix.indices, pointers), (columns + rows, columns + rows))
    count, component = connected_components(graph, directed=False)
    return count, component[columns:], component[:columns]


def band_widths(matrix: sp.csr_array) -> np.ndarray:
    """[rows]: how far each row lies from its farthest column, when both are in one reverse Cuthill-McKee order."""
    graph = sp.block_array([[None, matrix], [matrix.T, None]], format="csr")
    position = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
    entries, rows = matrix.tocoo(), matrix.shape[0]
    return maxima(abs(position[entries.row] - position[rows + entries.col]), entries.row, rows)


def edge_components(row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """int[edges]: the connected component of each edge of a bipartite graph."""
    _, row_component, _ = components(sp.csr_array((np.ones(len(row)), (row, column))))
    return row_component[row]


def in_cycle(tail: np.ndarray, head: np.ndarray) -> np.ndarray:
    """bool[edges]: whether a directed edge lies on a cycle."""
    nodes = max(tail.max(initial=0), head.max(initial=0)) + 1
    graph = sp.csr_array((np.ones(len(tail)), (tail, head)), (nodes, nodes))
    _, component = connected_components(graph, connection="strong")
    return component[tail] == component[head]


def best_matching(row: np.ndarray, column: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Maximise the total weight of edges that share no row and no column. Returns bool[edges].

    An edge that outweighs the runner-up of its row and the runner-up of its column together is part of some best
    matching. That rule settles most edges, and SciPy's assignment solver takes the rest.
    """
    chosen = np.zeros(len(weight), bool)
    undecided = np.flatnonzero(weight > 0)
    while len(undecided):
        rows, columns, weights = row[undecided], column[undecided], weight[undecided]
        leads_row, row_runner_up = _leaders(rows, weights)
        leads_column, column_runner_up = _leaders(columns, weights)
        dominant = leads_row & leads_column & (weights >= row_runner_up + column_runner_up)
        chosen[undecided[dominant]] = True
        undecided = undecided[~np.isin(rows, rows[dominant]) & ~np.isin(columns, columns[dominant])]
        if len(undecided) > _STALLED * len(rows):
            break
    if not len(undecided):
        return chosen

    component = edge_components(row[undecided], column[undecided])
    order = np.argsort(component, kind="stable")
    undecided, component = undecided[order], component[order]
    batch_starts = np.unique(np.searchsorted(component, component[::_BATCH_EDGES]))
    for edges in np.split(undecided, batch_starts[1:]):
        chosen[edges] = _assign(row[edges], column[edges], weight[edges])
    return chosen


def _leaders(group: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each edge is the first of the heaviest in its group, and the weight of the runner-up there."""
    heaviest = weight == maxima(weight, group)[group]
    priority = np.where(heaviest, -np.arange(len(group)), -np.inf)
    leads = priority == maxima(priority, group)[group]
    return leads, maxima(weight * ~leads, group)[group]


def _assign(row: np.ndarray, column: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """SciPy matches every row, so each row gets a spare column of its own, worth nothing."""
    row = np.unique(row, return_inverse=True)[1]
    column = np.unique(column, return_inverse=True)[1]
    every_row = np.arange(row.max() + 1)
    spare_column = column.max() + 1 + every_row
    gains = np.append(np.round(weight / weight.max() * _WEIGHT_STEPS), np.zeros(len(every_row)))
    # A sparse matrix has no edge where it has a zero, so every gain is raised by 1.
    graph = sp.csr_array((gains + 1, (np.append(row, every_row), np.append(column, spare_column))))
    _, partner = min_weight_full_bipartite_matching(graph, maximize=True)
    return partner[row] == column
