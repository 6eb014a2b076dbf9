"""The objective as a function of each candidate's probability, and the traced form of the loss that it sums.

A loss that may have changed is traced again at every call. Kernels are cached by the formula, not by the Python object,
so a changed loss gets new ones and an equal loss shares them. Its arrays, whether fields or closed over, become
arguments of the kernels, and can be differentiated.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, jaxpr_as_fun

from sfvjax._util.parts import name_of, promises
from sfvjax.errors import SettingError
from sfvjax.losses import Loss, Quadratic
from sfvjax.solver.arrays import Array, moments, namespace, on_host, segment_sum, segment_sums

NEUTRAL = 0.5  # Pads probabilities and confidences: no loss has a pole there.
ROUNDING_UNITS = 16  # A residual within this many machine epsilons of its terms' size counts as zero.
TRUST_RADIUS = 0.2  # Where the loss is flat, Newton's method adds curvature so that x moves about this far.

# The ridge must be large enough to survive rounding, and moves a solution by about its own size.
_RIDGE_FLOAT64, _RIDGE_FLOAT32 = 1e-9, 1e-5
_POLE_SLOPE = 1e4  # A slope this many times the usual one, at 0 or at 1, is taken for a pole.
_POLE_APPROACH = 8  # One step may divide the distance to a pole by at most this.
_TILE = 2**13  # Host arrays are evaluated in pieces of this one size, so that one kernel serves every problem.


@dataclass(frozen=True, eq=False)
class Objective:
    """`f_i(x) = sum over the claims j of candidate i of weight_j * loss(x, confidence_j)`, plus a ridge.

    The ridge is a vanishing multiple of `total_i * (x - mean_i)^2`. Where the loss has a whole interval of
    minimisers, it selects the one nearest to the weighted means.

    Attributes:
        confidence, weight, candidate: [claims].
        mean, total: float[candidates], the weighted mean confidence and the total weight.
        scale: The usual size of the loss's slope, which keeps tolerances independent of how the loss is scaled.
    """

    loss: "StagedLoss"
    confidence: Array
    weight: Array
    candidate: Array
    mean: Array
    total: Array
    scale: Array

    @classmethod
    def of(cls, loss: "StagedLoss", confidence: Array, weight: Array, candidate: Array, count: int) -> "Objective":
        """The objective of `count` candidates. It computes in NumPy if the confidences are on the host."""
        xp = namespace(confidence)
        quartiles = xp.array([0.25, 0.75], confidence.dtype)
        scale = abs(loss.slope(quartiles, quartiles[::-1])).max()
        mean, total = moments(confidence, weight, candidate, count)
        return cls(loss, confidence, weight, candidate, mean, total, xp.where(scale > 0, scale, 1))

    @property
    def ridge(self) -> Array:
        """float[candidates]: the ridge's curvature."""
        strength = _RIDGE_FLOAT64 if self.mean.dtype == np.float64 else _RIDGE_FLOAT32
        return strength * self.scale * self.total

    def value(self, x: Array) -> Array:
        """`f(x)` without the ridge, float[candidates]."""
        losses = self.loss.value(_interior(x)[self.candidate], self.confidence)
        return segment_sum(self.weight * losses, self.candidate, len(x))

    def slope(self, x: Array) -> Array:
        """`f'(x)`, float[candidates]."""
        slopes = self.loss.slope(_interior(x)[self.candidate], self.confidence)
        return segment_sum(self.weight * slopes, self.candidate, len(x)) + self.ridge * (x - self.mean)

    def slope_and_curvature(self, x: Array) -> tuple[Array, Array]:
        """`f'(x)` and `f''(x)`."""
        first, second = self.loss.derivatives(_interior(x)[self.candidate], self.confidence)
        slope, curvature = segment_sums(self.weight * first, self.weight * second, self.candidate, len(x))
        return slope + self.ridge * (x - self.mean), curvature + self.ridge

    def poles(self) -> tuple[Array, Array]:
        """bool[candidates], twice: whether the slope is all but infinite at 0, and at 1."""
        steep, zeros = _POLE_SLOPE * self.scale * self.total, namespace(self.total).zeros_like(self.total)
        return -self.slope(zeros) > steep, self.slope(zeros + 1) > steep

    def is_stationary(self, x: Array, lam: Array, slope: Array, curvature: Array) -> Array:
        """Whether `f'(x) + lam` is zero as nearly as rounding allows."""
        magnitude = lam + self.scale * self.total + curvature * namespace(x).minimum(x, 1 - x)
        return abs(slope + lam) <= ROUNDING_UNITS * np.finfo(x.dtype).eps * magnitude

    def stationarity_error(self, x: Array, multiplier: Array, tolerance: Array) -> Array:
        """By how much `f'(x - tolerance) + multiplier <= 0 <= f'(x + tolerance) + multiplier` fails inside the box.

        The error is float[candidates], relative to the size of the terms, and infinite where the slope is NaN.
        Looking to both sides of `x` makes the condition valid at a kink.
        """
        xp = namespace(x)
        below, above = self.slope(x - tolerance) + multiplier, self.slope(x + tolerance) + multiplier
        error = xp.maximum(xp.where(x > tolerance, below, 0), xp.where(x < 1 - tolerance, -above, 0)).clip(0)
        error = xp.where(xp.isnan(below + above), np.inf, error)
        has_weight = self.total > 0
        return xp.where(has_weight, error, 0) / xp.where(has_weight, self.scale * self.total + abs(multiplier), 1)


def step_range(x: Array, poles: tuple[Array, Array]) -> tuple[Array, Array]:
    """Where a step from `x` may end: in [0, 1], and short of a pole, which Newton's method is slow to leave."""
    xp, (pole_at_zero, pole_at_one) = namespace(x), poles
    lowest = xp.where(pole_at_zero, x / _POLE_APPROACH, 0)
    highest = xp.where(pole_at_one, (_POLE_APPROACH - 1 + x) / _POLE_APPROACH, 1)
    return lowest, highest


@partial(jax.tree_util.register_dataclass, data_fields=["parameters"], meta_fields=["formula"])
@dataclass(frozen=True, eq=False)
class StagedLoss:
    """A pytree whose leaves are the loss's arrays. Its methods take and give vectors, in NumPy or in JAX."""

    parameters: tuple[Array, ...]
    formula: "_Formula"

    def value(self, x: Array, confidence: Array) -> Array:
        (value,) = _evaluate(_value, self, x, confidence)
        return value

    def derivatives(self, x: Array, confidence: Array) -> tuple[Array, ...]:
        """The slope and the curvature in `x`. A curvature that is undefined is 0."""
        return _evaluate(_derivatives, self, x, confidence)

    def slope(self, x: Array, confidence: Array) -> Array:
        return self.derivatives(x, confidence)[0] if on_host(x) else _slope(self, x, confidence)


def chosen_loss(loss: Loss | str | None) -> Loss:
    """The loss that an argument stands for."""
    if loss is None:
        return Quadratic()
    if isinstance(loss, str):
        from sfvjax._util import catalogue  # It imports PyYAML, which the solver does not otherwise need.

        return catalogue.part("loss", loss)
    if isinstance(loss, type) or not callable(loss):
        raise SettingError(f"A loss is a function of (x, confidence), such as losses.Huber(), not {loss!r}.")
    return loss


def stage(loss: Loss, dtype: np.dtype) -> StagedLoss:
    """Trace the loss in a precision that JAX allows here. All quadratic losses have one minimiser, and so one form."""
    if promises(loss, "is_quadratic"):
        loss = Quadratic()
    if promises_to_be_frozen(loss):
        return _traced_once(cast(Hashable, loss), dtype, jax.enable_x64.value)
    return _traced(loss, dtype)


def promises_to_be_frozen(loss: Loss) -> bool:
    """The promise covers a loss's formula and its fields, so a subclass that changes either does not inherit it."""
    return all(promises(loss, "is_frozen", about=method) for method in ("__call__", "__init__"))


@dataclass(frozen=True)
class _Formula:
    """A traced function of one `x` and one confidence. Two are equal if they compute the same."""

    jaxpr: Jaxpr = field(compare=False)
    text: str
    constants: tuple[bytes, ...]  # The text abbreviates them.
    is_quadratic: bool
    pools_claims: bool


@lru_cache  # Tracing takes several times as long as solving a small problem.
def _traced_once(loss: Loss, dtype: np.dtype, _allows_float64: bool) -> StagedLoss:
    return _traced(loss, dtype)


def _traced(loss: Loss, dtype: np.dtype) -> StagedLoss:
    one = jax.ShapeDtypeStruct((1,), dtype)
    # JAX caches a trace by its function, so the function must be a new one.
    traced = jax.make_jaxpr(lambda x, confidence: loss(x, confidence))(one, one)
    if [output.shape for output in traced.out_avals] != [one.shape]:
        raise SettingError(
            f"The loss {name_of(loss)} must give one number for each x and confidence. "
            "It cannot hold an array with an entry for each claim: put such numbers in `weight`."
        )
    is_quadratic = promises(loss, "is_quadratic")
    formula = _Formula(
        jaxpr=traced.jaxpr,
        text=str(traced.jaxpr),
        constants=tuple(np.asarray(constant).tobytes() for constant in _constants(traced.jaxpr)),
        is_quadratic=is_quadratic,
        pools_claims=is_quadratic or promises(loss, "pools_claims"),
    )
    return StagedLoss(tuple(traced.consts), formula)


def _constants(jaxpr: Jaxpr) -> Iterator[Any]:
    """The numbers that are built into a jaxpr, and into those nested in it."""
    for equation in jaxpr.eqns:
        yield from (argument.val for argument in equation.invars if isinstance(argument, Literal))
        for setting in jax.tree.leaves(dict(equation.params)):
            if isinstance(setting, ClosedJaxpr):
                yield from setting.consts
                setting = setting.jaxpr
            if isinstance(setting, Jaxpr):
                yield from _constants(setting)


def _apply(loss: StagedLoss, x: jax.Array, confidence: jax.Array) -> jax.Array:
    function = jaxpr_as_fun(ClosedJaxpr(loss.formula.jaxpr, loss.parameters))
    (values,) = jax.vmap(function)(x[:, None], confidence[:, None])
    return values[:, 0].astype(x.dtype)


@jax.jit
def _value(loss: StagedLoss, x: jax.Array, confidence: jax.Array) -> tuple[jax.Array]:
    return (_apply(loss, x, confidence),)


@jax.jit
def _slope(loss: StagedLoss, x: jax.Array, confidence: jax.Array) -> jax.Array:
    _, slope = jax.jvp(lambda x: _apply(loss, x, confidence), (x,), (jnp.ones_like(x),))
    return slope


@jax.jit
def _derivatives(loss: StagedLoss, x: jax.Array, confidence: jax.Array) -> tuple[jax.Array, jax.Array]:
    slope, curvature = jax.jvp(lambda x: _slope(loss, x, confidence), (x,), (jnp.ones_like(x),))
    return slope, jnp.where(jnp.isfinite(curvature), curvature, 0)


def _evaluate(kernel: Callable[..., Any], loss: StagedLoss, x: Array, confidence: Array) -> tuple[Array, ...]:
    if not on_host(x):
        return kernel(loss, x, confidence)
    padding = np.full(_TILE - len(x) % _TILE, NEUTRAL, x.dtype)
    tiles = (np.concatenate([values, padding]).reshape(-1, _TILE) for values in (x, confidence))
    results = [kernel(loss, *tile) for tile in zip(*tiles, strict=True)]
    return tuple(np.concatenate(pieces)[: len(x)] for pieces in zip(*results, strict=True))


def _interior(x: Array) -> Array:
    """Keep clear of the poles that a loss may have at 0 and 1."""
    info = np.finfo(x.dtype)
    return x.clip(info.eps**2, 1 - info.epsneg)
