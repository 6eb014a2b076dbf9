"""Array operations that run in NumPy on host data and in JAX on traced or device data.

Laying out host data in NumPy keeps its sizes out of the compiled kernels, so their shapes stay the same
from one data set to the next. JAX is not imported until one of its arrays turns up.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import maxima

Array = Any  # A NumPy array, a JAX array or a tracer.
Matrix = Any  # A SciPy sparse array, or a NumPy array.


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray)


def is_traced(*arrays: Array) -> bool:
    import jax

    return any(isinstance(array, jax.core.Tracer) for array in arrays)


def namespace(array: Array) -> Any:
    """`numpy` or `jax.numpy`."""
    return np if on_host(array) else import_module("jax.numpy")


def segment_sum(values: Array, segment: Array, count: int) -> Array:
    """The sum of `values` in each of `count` segments."""
    if on_host(values):
        return np.bincount(segment, values, count).astype(values.dtype, copy=False)
    return namespace(values).zeros((count, *values.shape[1:]), values.dtype).at[segment].add(values)


def segment_sums(a: Array, b: Array, segment: Array, count: int) -> tuple[Array, Array]:
    """Two segment sums at once. Packed as complex numbers, they cost JAX little more than one."""
    if on_host(a):
        return segment_sum(a, segment, count), segment_sum(b, segment, count)
    import jax

    both = jax.ops.segment_sum(jax.lax.complex(a, b), segment, count)
    return both.real, both.imag


def segment_max(values: Array, segment: Array, count: int) -> Array:
    """The greatest of `values` in each of `count` segments."""
    if on_host(values):
        return maxima(values, segment, count)
    return namespace(values).full(count, -np.inf, values.dtype).at[segment].max(values)


def segment_softmax(scores: Array, segment: Array) -> Array:
    """The softmax of the scores within each segment. The segments are numbered below the number of scores."""
    if on_host(scores):
        weight = np.exp(scores - maxima(scores, segment)[segment])
        return weight / np.bincount(segment, weight)[segment]
    import jax

    top = jax.ops.segment_max(jax.lax.stop_gradient(scores), segment, len(scores))
    weight = jax.numpy.exp(scores - top[segment])
    return weight / segment_sum(weight, segment, len(scores))[segment]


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


def repeat_while(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Sequence[Any]) -> Any:
    """`jax.lax.while_loop`, or a Python loop if the state's first array is on the host."""
    import jax

    if not on_host(state[0]):
        return jax.lax.while_loop(condition, body, state)
    while condition(state):
        state = body(state)
    return state


def call_host(function: Callable[..., Sequence[np.ndarray]], like: Sequence[Array], *arrays: Array) -> list[Array]:
    """Call a NumPy function, also from traced code. Its results have the shapes and types of `like`.

    The arrays travel as bytes, since the callback's thread would round float64 under a local `enable_x64`.
    """
    import jax

    if all(map(on_host, arrays)):
        return [np.asarray(output, own.dtype) for output, own in zip(function(*arrays), like, strict=True)]
    input_types = [array.dtype for array in arrays]
    output_types = [array.dtype for array in like]

    def on_bytes(*packed: Array) -> list[np.ndarray]:
        inputs = [_from_bytes(np.array(raw), dtype) for raw, dtype in zip(packed, input_types, strict=True)]
        outputs = zip(function(*inputs), output_types, strict=True)
        return [_to_bytes(np.array(output, dtype)) for output, dtype in outputs]

    byte_shapes = [jax.ShapeDtypeStruct((*array.shape, array.dtype.itemsize), np.uint8) for array in like]
    results = jax.pure_callback(on_bytes, byte_shapes, *map(_to_bytes, arrays), vmap_method="sequential")
    return [_from_bytes(raw, dtype) for raw, dtype in zip(results, output_types, strict=True)]


def _to_bytes(array: Array) -> Array:
    """uint8[..., itemsize]."""
    return array[..., None].view(np.uint8)


def _from_bytes(raw: Array, dtype: np.dtype) -> Array:
    return raw.view(dtype)[..., 0]
