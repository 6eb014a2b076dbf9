"""The few array operations that run in NumPy on host data and in JAX on traced or device data.

Laying out host data in NumPy keeps its sizes out of the compiled kernels, so their shapes stay the same
from one data set to the next. JAX is not imported until one of its arrays turns up.
"""

from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import maxima

Array = Any  # A NumPy array, a JAX array or a tracer.
Matrix = Any  # A SciPy sparse array, or a NumPy array.


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray)


def namespace(array: Array) -> Any:
    """`numpy` or `jax.numpy`."""
    return np if on_host(array) else import_module("jax.numpy")


def segment_sum(values: Array, segment: Array, count: int) -> Array:
    """The sum of `values` in each of `count` segments."""
    if on_host(values):
        return np.bincount(segment, values, count).astype(values.dtype, copy=False)
    return namespace(values).zeros((count, *values.shape[1:]), values.dtype).at[segment].add(values)


def segment_max(values: Array, segment: Array, count: int) -> Array:
    """The greatest of `values` in each of `count` segments."""
    if on_host(values):
        return maxima(values, segment, count)
    return namespace(values).full(count, -np.inf, values.dtype).at[segment].max(values)


def sparse_dot(matrix: Matrix, values: Array) -> Array:
    """`matrix @ values`, for a vector or a matrix of values."""
    if on_host(values):
        return matrix @ values
    entries = sp.coo_array(matrix)
    products = entries.data * values[entries.col].T
    return segment_sum(products.T, entries.row, matrix.shape[0])


def scatter(values: Array, position: np.ndarray, length: int, fill: float = 0) -> Array:
    """An array of `fill`, with `values` at the distinct places `position`."""
    if not on_host(values):
        return namespace(values).full(length, fill, values.dtype).at[position].set(values, unique_indices=True)
    result = np.full(length, fill, values.dtype) if fill else np.zeros(length, values.dtype)
    result[position] = values
    return result


def moments(confidence: Array, weight: Array, candidate: Array, count: int) -> tuple[Array, Array]:
    """Each candidate's weighted mean confidence and total weight. With no weight, the mean is 0."""
    total = segment_sum(weight, candidate, count)
    return segment_sum(weight * confidence, candidate, count) / (total + (total == 0)), total
