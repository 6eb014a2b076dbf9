"""Factor `G diag(give) G' + diag(extra)`, the matrix of every Newton step.

It is block diagonal, with a block for each component. The small blocks, laid end to end, make one narrow band
matrix, which LAPACK factors in a single call. The large ones get a sparse factorisation.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse.linalg import splu

Solver = Callable[[np.ndarray], np.ndarray]
BANDS = (24, 128)  # The most rows in a component, for each batch that is factored as a band.
RIDGE = 1e-12  # Added to the scaled diagonal, since the rows are often linearly dependent.


def factor(G: sp.csr_array, part: np.ndarray, give: np.ndarray, extra: np.ndarray) -> Solver:
    """A function that solves with the matrix. `part` is the component of each row, ascending."""
    entries = G.data * np.sqrt(give)[G.indices]
    row = np.repeat(np.arange(len(part)), np.diff(G.indptr))
    diagonal = np.bincount(row, entries**2, len(part)) + extra
    scale = (diagonal > 0) / np.sqrt(diagonal + (diagonal == 0))
    B = sp.csr_array((entries * scale[row], G.indices.copy(), G.indptr.copy()), G.shape)
    B.eliminate_zeros()
    shift = extra * scale**2 + (diagonal == 0) + RIDGE
    batch = np.searchsorted(BANDS, np.bincount(part))[part]
    solvers = []
    for k in np.flatnonzero(np.bincount(batch)):
        rows = batch == k
        method = _banded if k < len(BANDS) else _sparse
        solvers.append((rows, method(B if rows.all() else B[rows], shift[rows])))

    def solve(right: np.ndarray) -> np.ndarray:
        result = right * scale
        for rows, solver in solvers:
            result[rows] = solver(result[rows])
        return result * scale

    return solve


def _banded(B: sp.csr_array, shift: np.ndarray) -> Solver:
    matrix = (B @ B.T).tocoo()
    below = matrix.row >= matrix.col
    offset, column = (matrix.row - matrix.col)[below], matrix.col[below]
    band = np.zeros((offset.max(initial=0) + 1, len(shift)), order="F")
    band[offset, column] = matrix.data[below]
    band[0] += shift
    lower = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)
    return partial(cho_solve_banded, (lower, True), check_finite=False)


def _sparse(B: sp.csr_array, shift: np.ndarray) -> Solver:
    """A column in many rows would fill the product, so each such column gets an equation of its own."""
    crowded = np.bincount(B.indices, minlength=B.shape[1]) > BANDS[-1]
    thin, thick = B[:, ~crowded], B[:, crowded]
    blocks = [[thin @ thin.T + sp.diags_array(shift), thick], [thick.T, -sp.eye_array(thick.shape[1])]]
    matrix = sp.block_array(blocks, format="csc")
    order = "COLAMD" if np.diff(matrix.indptr).max() > 10_000 else "MMD_AT_PLUS_A"  # Quadratic in dense rows.
    lu = splu(matrix, order, diag_pivot_thresh=0, options={"SymmetricMode": True})
    padding = np.zeros(thick.shape[1])
    return lambda right: lu.solve(np.concatenate([right, padding]))[: len(right)]
