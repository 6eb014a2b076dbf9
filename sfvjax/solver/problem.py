"""The arguments of `solve`, checked and in one precision."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np

from sfvjax.errors import InputError
from sfvjax.solver.arrays import Array, is_traced, moments, on_host
from sfvjax.solver.objective import Objective, StagedLoss


class Numbers(NamedTuple):
    """All that a minimiser can be differentiated in."""

    loss: StagedLoss
    confidence: Array
    weight: Array
    bound: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """The fields are those of `solve`, each at its full length."""

    loss: StagedLoss
    confidence: Array
    weight: Array
    candidate: Array
    slot: Array
    bound: Array

    @property
    def is_quadratic(self) -> bool:
        return self.loss.formula.is_quadratic

    @property
    def numbers(self) -> Numbers:
        return Numbers(self.loss, self.confidence, self.weight, self.bound)

    def on_host(self) -> "Problem":
        confidence, weight, bound = (np.asarray(values) for values in (self.confidence, self.weight, self.bound))
        return replace(self, confidence=confidence, weight=weight, bound=bound)

    def pooled(self) -> "Problem":
        """The same problem with one claim for each candidate, if the loss allows it."""
        if not self.loss.formula.pools_claims:
            return self
        mean, total = moments(self.confidence, self.weight, self.candidate, len(self.slot))
        return replace(self, confidence=mean, weight=total, candidate=np.arange(len(self.slot)))

    def among(self, candidates: np.ndarray) -> "Problem":
        """The problem with only these candidates, given in ascending order."""
        if len(candidates) == len(self.slot):
            return self
        new_index = np.full(len(self.slot), -1)
        new_index[candidates] = np.arange(len(candidates))
        claims = np.flatnonzero(new_index[self.candidate] >= 0)
        return replace(
            self,
            confidence=self.confidence[claims],
            weight=self.weight[claims],
            candidate=new_index[self.candidate[claims]],
            slot=self.slot[candidates],
        )

    def objective(self) -> Objective:
        return Objective.of(self.loss, self.confidence, self.weight, self.candidate, len(self.slot))


def checked_problem(
    loss: StagedLoss,
    candidate: Array,
    slot: Array,
    confidence: Array,
    weight: Array,
    bound: Array,
    dtype: np.dtype,
    xp: Any,
) -> Problem:
    """The problem, with its numbers as arrays of `xp`, which is NumPy or `jax.numpy`."""
    slot = _indices("slot", slot, len(bound) if np.ndim(bound) else None)
    candidate = _indices("candidate", candidate, len(slot))
    slots = len(bound) if np.ndim(bound) else slot.max(initial=-1) + 1
    confidence = xp.asarray(_numbers("confidence", confidence, len(candidate), dtype, 1))
    weight = xp.asarray(_numbers("weight", weight, len(candidate), dtype, float(np.finfo(dtype).max)))
    bound = xp.asarray(_numbers("bound", bound, slots, dtype, np.inf))
    return Problem(loss, confidence, weight, candidate, slot, bound)


def precision(*arrays: Array) -> np.dtype:
    """float64 or float32: the widest among the arrays."""
    dtypes = [array.dtype for array in arrays if hasattr(array, "dtype") and np.ndim(array)]
    widths = [dtype.itemsize for dtype in dtypes if jax.dtypes.issubdtype(dtype, np.floating)]
    single = bool(widths) and max(widths) <= np.dtype(np.float32).itemsize
    return np.dtype(np.float32 if single else np.float64)


def _indices(name: str, values: Array, limit: int | None = None) -> np.ndarray:
    """A concrete vector of indices, each below `limit`."""
    if is_traced(values):
        raise InputError(
            f"`{name}` sets the problem's shape, so it cannot be traced. "
            "Close over it rather than passing it to the jitted function."
        )
    index = np.asarray(values)
    if index.ndim != 1 or (index.size and index.dtype.kind not in "iu"):
        raise InputError(f"`{name}` must be a vector of integers, not {index.dtype}{list(index.shape)}.")
    index = index.astype(np.intp, copy=False)
    largest = np.iinfo(np.intp).max if limit is None else limit - 1
    if index.size and int(index.view(np.uintp).max()) > largest:  # Negative numbers wrap to huge ones.
        at = np.flatnonzero((index < 0) | (index > largest))[0]
        allowed = "not be negative" if limit is None else f"lie between 0 and {largest}"
        raise InputError(f"`{name}[{at}]` is {index[at]}, but it must {allowed}.")
    return index


def _numbers(name: str, values: Array, length: int, dtype: np.dtype, most: float) -> Array:
    """float[length] from a vector or one number. Concrete values are checked to lie in [0, most]."""
    if np.shape(values) not in ((), (length,)):
        raise InputError(f"`{name}` must be a number or have shape [{length}], not {list(np.shape(values))}.")
    if is_traced(values):
        return jax.numpy.broadcast_to(values.astype(dtype), length)
    with jax.core.eval_context():  # Under `jit`, operations on a closed-over JAX array would be traced too.
        try:
            array = values.astype(dtype) if isinstance(values, jax.Array) else np.asarray(values, dtype)
        except (TypeError, ValueError) as error:
            raise InputError(f"`{name}` must hold numbers: {error}.") from None
        check_range(name, array, most)
    return array if array.ndim else np.broadcast_to(array, length)


def check_range(name: str, array: Array, most: float) -> None:
    """Require concrete floats to lie in [0, most]."""
    if array.size and not _within(array, most):
        array = np.atleast_1d(array)
        at = np.argwhere(~((array >= 0) & (array <= most)))[0].tolist()
        allowed = "lie in [0, 1]" if most == 1 else "be at least 0" if np.isinf(most) else "be finite and >= 0"
        raise InputError(f"`{name}{at}` is {array[tuple(at)]}, but it must {allowed}.")


def _within(array: Array, most: float) -> bool:
    """Whether all the numbers lie in [0, most].

    Read as unsigned integers, the floats from 0 up keep their order, and negative ones and NaN come after them. So
    one pass usually settles it.
    """
    bits = f"u{array.dtype.itemsize}"
    if on_host(array) and array.view(bits).max() <= np.array(most, array.dtype).view(bits):
        return True
    return bool(array.min() >= 0 and array.max() <= most)
