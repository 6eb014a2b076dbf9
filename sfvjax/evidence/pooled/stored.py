"""Checks on fitted state, which may come from a damaged file. Each raises `InputError`."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from sfvjax.errors import InputError

State = TypeVar("State")


def restored(fitted: Mapping[str, Any], state: type[State]) -> State:
    """A dataclass from plain lists and dicts."""
    try:
        return msgspec.convert(fitted, state)
    except msgspec.ValidationError as error:
        raise InputError(f"The fitted estimates are not valid: {error}.") from None


def check_names(field: str, names: list[str], least: int = 0) -> None:
    if len(names) < least or len(set(names)) < len(names):
        raise InputError(f"`{field}` must hold {least} or more names, each once")


def check_length(field: str, values: list[Any], length: int) -> None:
    if len(values) != length:
        raise InputError(f"`{field}` has {len(values)} elements, where {length} are needed")


def check_array(field: str, values: Any, shape: tuple[int, ...], least: float = -np.inf, most: float = np.inf) -> None:
    array = np.array(values, object)
    if array.shape != shape and not array.shape == shape[:1] == (0,):
        raise InputError(f"`{field}` has the shape {list(array.shape)}, where {list(shape)} is needed")
    array = array.astype(float)
    if not (np.isfinite(array) & (array >= least) & (array <= most)).all():
        raise InputError(f"`{field}` must hold finite numbers from {least:g} to {most:g}")
