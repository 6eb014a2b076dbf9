"""Solve with `G diag(variance) G' + diag(extra)`, the matrix of the normal equations in every Newton step.

It is block diagonal, with a block for each component. The small blocks, laid end to end, make one narrow band
matrix, which LAPACK factors in a single call. The others get a sparse factorisation. That of a tangled
block can take cubic time, but such a block is well conditioned, which suits conjugate gradients.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse.linalg import LinearOperator, cg, splu

Solver = Callable[[np.ndarray], np.ndarray]
_Method = Callable[[sp.csr_array, np.ndarray], Solver]
_CG_ACCURACY, _CG_STEPS = 1e-2, 100  # An inexact Newton step gains about two digits.
_BANDS = (24, 128)  # The most rows in a component, for each batch that is factored as a band.
_RIDGE = 1e-12  # Added to the scaled diagonal, since the rows are often linearly dependent.
_DENSE_ROW = 10_000  # Minimum degree ordering takes quadratic time in a row with more entries than this.


def factor(G: sp.csr_array, component: np.ndarray, variance: np.ndarray, extra: np.ndarray) -> Solver:
    """A function that solves with the matrix. `component` is int[rows], ascending."""
    return _solver(G, variance, extra, _DIRECT, _by_size(component))


def factor_or_iterate(
    G: sp.csr_array,
    component: np.ndarray,
    variance: np.ndarray,
    extra: np.ndarray,
    is_tangled: np.ndarray,
    may_factor: bool,
) -> Solver:
    """As `factor`, but inexact in tangled components. With `may_factor`, those are factored if iterating fails."""
    methods: list[_Method] = [*_DIRECT, partial(_iterative, may_factor=may_factor)]
    return _solver(G, variance, extra, methods, np.where(is_tangled[component], len(_DIRECT), _by_size(component)))


def _by_size(component: np.ndarray) -> np.ndarray:
    """int[rows]: each row's method in `_DIRECT`."""
    return np.searchsorted(_BANDS, np.bincount(component))[component]


def _solver(
    G: sp.csr_array, variance: np.ndarray, extra: np.ndarray, methods: Sequence[_Method], row_batch: np.ndarray
) -> Solver:
    # Scaled to a unit diagonal, the matrix is B B' + diag(shift).
    entries = G.data * np.sqrt(variance)[G.indices]
    row = np.repeat(np.arange(G.shape[0]), np.diff(G.indptr))
    diagonal = np.bincount(row, entries**2, G.shape[0]) + extra
    empty = diagonal == 0
    scale = (diagonal > 0) / np.sqrt(diagonal + empty)
    B = sp.csr_array((entries * scale[row], G.indices.copy(), G.indptr.copy()), G.shape)
    B.eliminate_zeros()
    shift = extra * scale**2 + empty + _RIDGE

    solvers = []
    for batch in np.flatnonzero(np.bincount(row_batch)).tolist():
        rows = row_batch == batch
        solvers.append((rows, methods[batch](B if rows.all() else B[rows], shift[rows])))

    def solve(right: np.ndarray) -> np.ndarray:
        result = right * scale
        for rows, solver in solvers:
            result[rows] = solver(result[rows])
        return result * scale

    return solve


def _banded(B: sp.csr_array, shift: np.ndarray) -> Solver:
    """Cholesky's factorisation of `B B' + diag(shift)`, in LAPACK's lower band storage."""
    matrix = (B @ B.T).tocoo()
    below = matrix.row >= matrix.col
    offset, column = (matrix.row - matrix.col)[below], matrix.col[below]
    band = np.zeros((offset.max(initial=0) + 1, len(shift)), order="F")
    band[offset, column] = matrix.data[below]
    band[0] += shift
    lower = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)
    return partial(cho_solve_banded, (lower, True), check_finite=False)


def _sparse(B: sp.csr_array, shift: np.ndarray) -> Solver:
    """A column in many rows would make `B B'` dense, so each such column gets an equation of its own."""
    is_dense = np.bincount(B.indices, minlength=B.shape[1]) > _BANDS[-1]
    sparse, dense = B[:, ~is_dense], B[:, is_dense]
    matrix = sp.block_array(
        [[sparse @ sparse.T + sp.diags_array(shift), dense], [dense.T, -sp.eye_array(dense.shape[1])]], format="csc"
    )
    ordering = "COLAMD" if np.diff(matrix.indptr).max() > _DENSE_ROW else "MMD_AT_PLUS_A"
    lu = splu(matrix, ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})
    padding = np.zeros(dense.shape[1])
    return lambda right: lu.solve(np.concatenate([right, padding]))[: len(right)]


def _iterative(B: sp.csr_array, shift: np.ndarray, may_factor: bool) -> Solver:
    Bt = B.T
    matrix = LinearOperator((len(shift), len(shift)), lambda vector: B @ (Bt @ vector) + shift * vector, dtype=float)

    def solve(right: np.ndarray) -> np.ndarray:
        solution, failed = cg(matrix, right, rtol=_CG_ACCURACY, maxiter=_CG_STEPS)
        return _sparse(B, shift)(right) if failed and may_factor else solution

    return solve


_DIRECT: tuple[_Method, ...] = (*(_banded for _ in _BANDS), _sparse)
