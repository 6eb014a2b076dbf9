"""Which ACE mentions are compatible, and the one-to-one matching of mentions and of entities."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from sfvjax.io.clusters.apf import Mention
from sfvjax.metrics.clusters.ace_costs import AceCosts

_DENSE_CELLS = 1 << 18
_STEPS = 1 << 20


def compatible(key: Sequence[Mention], response: Sequence[Mention], costs: AceCosts) -> Iterator[tuple[int, int]]:
    """The indices of each compatible pair. A sweep over the heads compares only those that share a character."""
    sides = (key, response)
    starts = sorted((m.document, m.start, side, i) for side in (0, 1) for i, m in enumerate(sides[side]))
    begun: list[list[int]] = [[], []]
    for document, start, side, index in starts:
        others = sides[1 - side]
        begun[1 - side] = [i for i in begun[1 - side] if others[i].document == document and others[i].end > start]
        for other in begun[1 - side]:
            if _heads_agree(sides[side][index], others[other], costs):
                yield (other, index) if side else (index, other)
        begun[side].append(index)


def _heads_agree(a: Mention, b: Mention, costs: AceCosts) -> bool:
    overlap = (min(a.end, b.end) - max(a.start, b.start)) / max(a.end - a.start, b.end - b.start)
    return overlap >= costs.min_overlap and (a.text == b.text or _text_match(a.text, b.text) >= costs.min_text_match)


def _text_match(a: str, b: str) -> float:
    """Longest common substring over longer text, ignoring case and, in ASCII, all but letters and digits."""
    is_ascii = a.isascii() and b.isascii()
    a, b = (re.sub("[^A-Z0-9]", "", text.upper()) if is_ascii else text.upper() for text in (a, b))
    if a == b:
        return 1.0
    return SequenceMatcher(None, a, b, autojunk=False).find_longest_match().size / max(len(a), len(b))


def match(edges: Sequence[tuple[object, object]], gains: Sequence[float]) -> list[int]:
    """The indices of the (key, response) edges, each given once, in a matching of greatest total gain.

    As in NIST's scorer, a key node that is alone in its connected component takes its best edge even at a loss.
    """
    if not edges:
        return []
    rows, columns = (_numbered([edge[side] for edge in edges]) for side in (0, 1))
    columns += rows.max() + 1
    size = columns.max() + 1
    graph = csr_matrix((np.ones(len(edges)), (rows, columns)), shape=(size, size))
    components = defaultdict(list)
    for edge, label in enumerate(connected_components(graph, directed=False)[1][rows].tolist()):
        components[label].append(edge)
    chosen, gain = [], np.asarray(gains, dtype=float)
    for members in components.values():
        if len({edges[edge][0] for edge in members}) == 1:
            chosen.append(max(members, key=gains.__getitem__))
        elif useful := [edge for edge in members if gains[edge] > 0]:
            chosen.extend(useful[i] for i in _assign(rows[useful], columns[useful], gain[useful]))
    return chosen


def _numbered(nodes: Sequence[object]) -> NDArray[np.int64]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(node, len(numbers)) for node in nodes], dtype=np.int64)


def _assign(rows: NDArray[np.int64], columns: NDArray[np.int64], gains: NDArray[np.float64]) -> list[int]:
    """The best matching among edges of positive gain."""
    rows, columns = _numbered(rows.tolist()), _numbered(columns.tolist())
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    if height * width <= _DENSE_CELLS:
        table = np.zeros((height, width))
        table[rows, columns] = gains
        left, right = linear_sum_assignment(table, maximize=True)
    else:
        # The sparse solver bids prices up by the differences between gains, so near ties could stall it: gains are
        # rounded to whole steps. A spare column for each row lets that row stay unmatched.
        spare = np.arange(height)
        weights = np.concatenate([1 + np.ceil(gains / gains.max() * _STEPS), np.ones(height)])
        places = (np.concatenate([rows, spare]), np.concatenate([columns, width + spare]))
        left, right = min_weight_full_bipartite_matching(csr_matrix((weights, places)), maximize=True)
    partner = np.full(height, -1)
    partner[left] = right
    return [int(edge) for edge in np.flatnonzero(partner[rows] == columns)]
