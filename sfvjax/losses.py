"""Losses: how far a probability `x` is from a claim's confidence `c`. Naming one does not yet import JAX."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

from sfvjax._util.checks import check_number

if TYPE_CHECKING:
    import jax

__all__ = ["Huber", "Log", "Loss", "Quadratic"]


class Loss(Protocol):
    """An elementwise JAX function of `x` and `confidence` that is convex in `x` on [0, 1].

    The solver differentiates it in `x`, and the solution is differentiable in any array that it holds or closes over.
    A loss may make three promises, each as an attribute that is true, and is then solved faster.
    `sfvjax.testing.check_loss` verifies them.

    Attributes:
        pools_claims: Its derivative in `x` is affine in the confidence, so that a candidate's claims can be replaced
            by their weighted mean.
        is_quadratic: It is a multiple of `(x - confidence)^2`, so that the solution is a weighted projection.
        is_frozen: It is a frozen dataclass that reads nothing but its own hashable fields, so it is traced only once.
    """

    def __call__(self, x: jax.Array, confidence: jax.Array, /) -> jax.Array: ...


@dataclass(frozen=True)
class Quadratic:
    """`(x - c)^2`: the Brier score, and equation 2 of the paper. It is strictly proper.

    >>> Quadratic()(0.75, 0.25)
    0.25
    """

    pools_claims: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = True
    is_frozen: ClassVar[bool] = True

    def __call__(self, x: jax.Array, confidence: jax.Array) -> jax.Array:
        return (x - confidence) ** 2


@dataclass(frozen=True)
class Huber:
    """`r^2` where `|r| <= delta` and `2 delta |r| - delta^2` beyond, with `r = x - c`.

    An outlying confidence has no more influence than one that is `delta` away. The loss is not proper: it draws `x`
    toward the median of the confidences rather than their mean.

    >>> float(Huber(delta=0.25)(0.75, 0.25))
    0.1875
    """

    delta: float | jax.Array = 0.1

    def __post_init__(self) -> None:
        import jax

        if isinstance(self.delta, jax.core.Tracer):
            return
        delta = float(self.delta) if getattr(self.delta, "shape", None) == () else self.delta
        if not (isinstance(delta, float) and delta == math.inf):  # That is the quadratic loss.
            check_number("loss.delta", delta, strict=True)

    @property
    def is_frozen(self) -> bool:
        """Whether `delta` is a plain number. An array may change, or be differentiated."""
        return type(self.delta) in (int, float)

    def __call__(self, x: jax.Array, confidence: jax.Array) -> jax.Array:
        import jax.numpy as jnp

        residual = x - confidence
        linear = self.delta * (2 * abs(residual) - self.delta)
        return jnp.where(abs(residual) <= self.delta, residual * residual, linear)


@dataclass(frozen=True)
class Log:
    """`-c log x - (1 - c) log(1 - x)`: binary cross-entropy. It is strictly proper.

    A candidate with any support keeps a positive probability, unless a constraint forces it to zero.

    >>> round(float(Log()(0.5, 1.0)), 3)
    0.693
    """

    pools_claims: ClassVar[bool] = True
    is_frozen: ClassVar[bool] = True

    def __call__(self, x: jax.Array, confidence: jax.Array) -> jax.Array:
        from jax.scipy.special import xlog1py, xlogy

        return -xlogy(confidence, x) - xlog1py(1 - confidence, -x)
