"""Steps that work alike on concrete arrays and inside a JAX trace."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from sfvjax.solver.arrays import Array, on_host, segment_sum


def is_traced(*arrays: Array) -> bool:
    return any(isinstance(array, jax.core.Tracer) for array in arrays)


def segment_sums(a: Array, b: Array, segment: Array, count: int) -> tuple[Array, Array]:
    """Two segment sums at once. Packed as complex numbers, they cost JAX little more than one."""
    if on_host(a):
        return segment_sum(a, segment, count), segment_sum(b, segment, count)
    both = jax.ops.segment_sum(jax.lax.complex(a, b), segment, count)
    return both.real, both.imag


def repeat_while(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Sequence[Any]) -> Any:
    """`jax.lax.while_loop`, or a Python loop if the state's first array is on the host."""
    if not on_host(state[0]):
        return jax.lax.while_loop(condition, body, state)
    while condition(state):
        state = body(state)
    return state


def call_host(function: Callable[..., Sequence[np.ndarray]], like: Sequence[Array], *arrays: Array) -> list[Array]:
    """Call a NumPy function, also from traced code. Its results have the shapes and types of `like`.

    The arrays travel as bytes, since the callback's thread would round float64 under a local `enable_x64`.
    """
    if all(map(on_host, arrays)):
        return [np.asarray(output, own.dtype) for output, own in zip(function(*arrays), like, strict=True)]
    input_types = [array.dtype for array in arrays]
    output_types = [array.dtype for array in like]

    def on_bytes(*packed: Array) -> list[np.ndarray]:
        inputs = [np.array(raw).view(dtype)[..., 0] for raw, dtype in zip(packed, input_types, strict=True)]
        outputs = zip(function(*inputs), output_types, strict=True)
        return [np.array(output, dtype)[..., None].view(np.uint8) for output, dtype in outputs]

    byte_shapes = [jax.ShapeDtypeStruct((*array.shape, array.dtype.itemsize), np.uint8) for array in like]
    results = jax.pure_callback(on_bytes, byte_shapes, *map(_to_bytes, arrays), vmap_method="sequential")
    return [_from_bytes(raw, dtype) for raw, dtype in zip(results, output_types, strict=True)]


def _to_bytes(array: Array) -> jax.Array:
    """uint8[..., itemsize]."""
    if array.dtype == bool:
        return array.astype(np.uint8)[..., None]
    return jax.lax.bitcast_convert_type(array, np.uint8)


def _from_bytes(raw: jax.Array, dtype: np.dtype) -> jax.Array:
    return raw[..., 0] > 0 if dtype == np.bool_ else jax.lax.bitcast_convert_type(raw, dtype)
