"""What stored estimates of every format share: confidence curves, and the checks of their fields.

The functions and constants here are part of the file format. A stored number is applied to exactly these, so a change
here changes the answers of models that users have saved. Estimates may come from a damaged file, and each check then
raises `InputError`.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from sfvjax._util.segments import maxima
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError

State = TypeVar("State")
Curve = list[list[float]]  # Confidences from 0 to 1, and their ranks from -1 to 1, to interpolate between.

TOO_OLD_FOR_A_PRIOR = (
    "This model's file is of an earlier version, which does not say how many answers it rests on, so it cannot be a "
    "prior. Fit it again from its claims."
)

_BINS = 2**16 - 1  # NumPy sorts integers of 16 bits by radix.


def reply_confidences(table: ClaimTable) -> np.ndarray:
    """float[claims]: in a list the claim's own confidence, and otherwise the highest in its reply."""
    highest = maxima(table.confidence, table.reply)[table.reply]
    return np.where(table.is_list[table.candidate], table.confidence, highest)


def end_to_end(curves: list[Curve]) -> np.ndarray:
    """float[2, knots]: the levels and the heights of all the curves, which begin two units apart."""
    return np.hstack([(2 * place + np.array(levels), heights) for place, (levels, heights) in enumerate(curves)])


def interpolate(knots: np.ndarray, curve: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The rank of each confidence on its curve, among those that `end_to_end` has laid out."""
    level = 2 * curve + confidence
    # NumPy searches from the last knot that it found, which is several times as quick if the levels nearly ascend.
    order = np.argsort((level * (_BINS / knots[0, -1])).astype(np.uint16), kind="stable")
    rank = np.empty(len(level))
    rank[order] = np.interp(level[order], *knots)
    return rank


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


def check_curves(curves: list[Curve] | None, sources: int) -> None:
    if curves is not None:
        check_length("curves", curves, sources)
        for curve in curves:
            knots = max([1, *map(len, curve)])
            check_array("curves", curve, (2, knots), least=-1, most=1)
