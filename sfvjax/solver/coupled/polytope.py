"""The feasible set of the coupled candidates, in connected components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class Polytope:
    """`{x in [0, 1]: G @ x <= limit}`. The largest entry in each row of `G` has size 1.

    Attributes:
        row_part, column_part: The component of each row, ascending, and of each column.
        parts: How many components there are.
    """

    G: sp.csr_array
    limit: np.ndarray
    row_part: np.ndarray
    column_part: np.ndarray
    parts: int

    @cached_property
    def Gt(self) -> sp.csc_array:
        return self.G.T

    @cached_property
    def squares(self) -> sp.csr_array:
        return sp.csr_array((self.G.data**2, self.G.indices, self.G.indptr), self.G.shape)

    def select(self, rows: np.ndarray, columns: np.ndarray) -> "Polytope":
        """The rows and columns in two boolean masks."""
        if rows.all() and columns.all():
            return self
        G = self.G[rows][:, columns]
        return Polytope(G, self.limit[rows], self.row_part[rows], self.column_part[columns], self.parts)

    def any_row(self, mask: np.ndarray) -> np.ndarray:
        """bool[parts]: whether a component has a row in the mask."""
        return np.bincount(self.row_part[mask], minlength=self.parts) > 0

    def forced(self, rounds: int = 100) -> np.ndarray:
        """float[columns]: 0 or 1 where a row leaves no other choice, otherwise NaN.

        Such a column has no interior, which would slow every method and stop the log loss.
        """
        value = np.full(self.G.shape[1], np.nan)
        up, down = self.G.maximum(0), self.G.minimum(0)
        for _ in range(rounds):
            tight = (up @ (value == 1) + down @ (value != 0) >= self.limit - TOLERANCE).astype(float)
            zero, one = (np.isnan(value) & (abs(side.T @ tight) > 1e-3) for side in (up, down))
            if not (zero.any() or one.any()):
                break
            value[zero], value[one] = 0, 1
        return value


def components(G: sp.csr_array) -> tuple[int, np.ndarray, np.ndarray]:
    """The number of components that the rows join the columns into, and that of each row and column."""
    rows, columns = G.shape
    pointers = np.concatenate([np.zeros(columns, G.indptr.dtype), G.indptr])
    graph = sp.csr_array((np.ones(G.nnz), G.indices, pointers), (columns + rows,) * 2)
    count, part = connected_components(graph, directed=False)
    return count, part[columns:], part[:columns]
