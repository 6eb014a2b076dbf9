"""Linear constraints on the probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from sfvjax.errors import InputError

BOUND_NAME = "bound"  # What `InfeasibleError` calls the row of a slot's bound.


@dataclass(frozen=True, eq=False)
class Linear:
    """`A @ x <= b`.

    Attributes:
        A: [rows, candidates], as a SciPy sparse matrix or anything that converts to one.
        b: float[rows], or one number for all the rows.
        name: What error messages call it.
        maximiser: Optional. From a float[candidates] of gains to the bool[candidates] with the most gain that satisfies
            these rows. Where that breaks no other constraint, the decision needs no integer program.

    Two slots of one candidate each, whose probabilities may sum to at most 1:

    >>> import sfvjax
    >>> sfvjax.solve([0.9, 0.5], candidate=[0, 1], slot=[0, 1], constraints=[Linear([[1, 1]], 1)]).x
    array([0.7, 0.3])
    """

    A: Any
    b: Any
    name: str = ""
    maximiser: Callable[[np.ndarray], np.ndarray] | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        try:
            matrix = sp.csr_array(self.A, dtype=float, copy=True)
            limit = np.broadcast_to(np.asarray(self.b, float), matrix.shape[:1])
        except (TypeError, ValueError) as error:
            raise InputError(f"Linear needs a concrete matrix A and a number in b for each row: {error}") from None
        if matrix.ndim != 2 or not np.isfinite(matrix.data).all() or not (limit > -np.inf).all():
            raise InputError("Linear needs a two-dimensional A of finite numbers, and a b with no NaN or -inf.")
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        object.__setattr__(self, "A", matrix)
        object.__setattr__(self, "b", limit)

    def __call__(self, candidates: Any) -> "Linear":
        """As a constraint of `aggregate`, its columns follow the rows of `Result.values`."""
        return self
