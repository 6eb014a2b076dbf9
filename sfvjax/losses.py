"""Losses: how far a probability `x` is from a claim's confidence.

A loss is any elementwise JAX function `loss(x, confidence)` that is convex in `x` on [0, 1]. The solver
differentiates it. If its derivative in `x` is affine in the confidence, set `pools_claims = True` on it:
the solver then replaces a candidate's claims by their weighted mean, which is faster and gives the same
answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import xlog1py, xlogy

from sfvjax.errors import SettingError

__all__ = ["Huber", "Log", "Loss", "Quadratic"]

Loss = Callable[[jax.Array, jax.Array], jax.Array]


@dataclass(frozen=True)
class Quadratic:
    """`(x - c)^2`: the Brier score, and equation 2 of the paper. Strictly proper."""

    pools_claims: ClassVar[bool] = True

    def __call__(self, x: jax.Array, confidence: jax.Array) -> jax.Array:
        return (x - confidence) ** 2


@dataclass(frozen=True)
class Huber:
    """`r^2` where `|r| <= delta` and `2 delta |r| - delta^2` beyond, with `r = x - c`.

    An outlying confidence pulls no harder than one that is `delta` away. Not proper: it draws `x` toward
    the median of the confidences rather than their mean.
    """

    delta: float = 0.1

    def __post_init__(self) -> None:
        if not (isinstance(self.delta, int | float) and self.delta > 0):
            raise SettingError(f"Huber's delta must be a positive number, such as 0.1, not {self.delta!r}.")

    def __call__(self, x: jax.Array, confidence: jax.Array) -> jax.Array:
        r = x - confidence
        return jnp.where(abs(r) <= self.delta, r * r, self.delta * (2 * abs(r) - self.delta))


@dataclass(frozen=True)
class Log:
    """`-c log x - (1 - c) log(1 - x)`: binary cross-entropy. Strictly proper.

    A candidate with any support keeps a positive probability, unless a constraint forces it to zero.
    """

    pools_claims: ClassVar[bool] = True

    def __call__(self, x: jax.Array, confidence: jax.Array) -> jax.Array:
        return -xlogy(confidence, x) - xlog1py(1 - confidence, -x)
