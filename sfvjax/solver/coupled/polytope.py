"""The feasible set of the coupled candidates, in connected components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import maxima, sums

TOLERANCE = 1e-11  # By how much a row may be violated.
TINY = 1e-300  # Added to a divisor that is 0 for an empty row.
_PROPAGATION_ROUNDS = 100  # Forced values beyond a chain of this length are left to the solver.
_LEAST_FORCING_ENTRY = 1e-3  # A tight row does not force a column in which its entry is smaller.


@dataclass(frozen=True, eq=False)
class Polytope:
    """`{x in [0, 1]: G @ x <= limit}`. The largest entry in each row of `G` has size 1.

    Attributes:
        row_component: int[rows], ascending.
        column_component: int[columns].
        is_tangled: bool[components], those that are large and unlike a chain, so that a factorisation may fill in.
    """

    G: sp.csr_array
    limit: np.ndarray
    row_component: np.ndarray
    column_component: np.ndarray
    is_tangled: np.ndarray

    @property
    def components(self) -> int:
        return len(self.is_tangled)

    @cached_property
    def Gt(self) -> sp.csc_array:
        return self.G.T

    @cached_property
    def squares(self) -> sp.csr_array:
        """The squared entries of `G`, so that `squares @ d` is the diagonal of `G diag(d) G'`."""
        return sp.csr_array((self.G.data**2, self.G.indices, self.G.indptr), self.G.shape)

    def select(self, rows: np.ndarray, columns: np.ndarray) -> "Polytope":
        """The rows and columns in two boolean masks. The components keep their numbers."""
        if rows.all() and columns.all():
            return self
        return Polytope(
            G=self.G[rows][:, columns],
            limit=self.limit[rows],
            row_component=self.row_component[rows],
            column_component=self.column_component[columns],
            is_tangled=self.is_tangled,
        )

    def any_row(self, mask: np.ndarray) -> np.ndarray:
        """bool[components]: whether a component has a row in the mask."""
        return np.bincount(self.row_component[mask], minlength=self.components) > 0

    def row_maxima(self, values: np.ndarray) -> np.ndarray:
        """float[components], from float[rows]."""
        return maxima(values, self.row_component, self.components)

    def row_sums(self, values: np.ndarray) -> np.ndarray:
        """float[components], from float[rows]."""
        return sums(values, self.row_component, self.components)

    def column_sums(self, values: np.ndarray) -> np.ndarray:
        """float[components], from float[columns]."""
        return sums(values, self.column_component, self.components)

    def errors(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """float[rows]: each row's violation, or its slack if it has a multiplier."""
        excess = self.G @ x - self.limit
        return np.where(y > 0, abs(excess), excess)

    def forced(self) -> np.ndarray:
        """float[columns]: 0 or 1 where a row leaves no other choice, otherwise NaN.

        A row whose least possible value already meets its limit forces all its columns. Such a column has no
        interior, which would slow every method and stop the log loss.
        """
        value = np.full(self.G.shape[1], np.nan)
        positive, negative = self.G.maximum(0), self.G.minimum(0)
        for _ in range(_PROPAGATION_ROUNDS):
            least = positive @ (value == 1) + negative @ (value != 0)
            tight = (least >= self.limit - TOLERANCE).astype(float)
            to_zero = np.isnan(value) & (positive.T @ tight > _LEAST_FORCING_ENTRY)
            to_one = np.isnan(value) & (negative.T @ tight < -_LEAST_FORCING_ENTRY)
            if not (to_zero.any() or to_one.any()):
                break
            value[to_zero] = 0
            value[to_one] = 1
        return value
