"""Weightings: functions from the feedback on the sources to their weights."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

_TIE_DECIMALS = 12  # Precisions that agree to this many decimals differ only by rounding.


@runtime_checkable
class Weighting(Protocol):
    """A function from feedback to a weight for each of its rows. Fitting it gives `Fixed` weights.

    The feedback is a Polars frame with a row for each source that answered a judged single-valued slot:

        source     its name
        responses  how many of its answers were judged
        precision  the share of them that are true
        penalty    the mean of (truth - confidence)^2 over its judged claims: equation 4 of the paper

    Attributes:
        is_uniform: An optional promise that every weight is 1, which saves gathering the feedback.
    """

    def __call__(self, feedback: pl.DataFrame, /) -> ArrayLike: ...


@runtime_checkable
class SlotwiseWeighting(Weighting, Protocol):
    """A weighting that, if its `by_slot` is true, is also called on the feedback of each slot type."""

    @property
    def by_slot(self) -> bool: ...


@dataclass(frozen=True)
class Uniform:
    """Every source weighs 1.

    >>> Uniform()(pl.DataFrame({"source": ["parser", "llm"]}))
    array([1., 1.])
    """

    is_uniform: ClassVar[bool] = True

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        return np.ones(len(feedback))


@dataclass(frozen=True)
class QuadraticPenalty:
    """`1 - penalty`, which rewards confidences that are close to the truth.

    >>> QuadraticPenalty()(pl.DataFrame({"penalty": [0.1, 0.5]}))
    array([0.9, 0.5])
    """

    by_slot: bool = False

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        return 1 - feedback["penalty"].to_numpy()


@dataclass(frozen=True)
class InverseRank:
    """`(N + 1 - rank) / N` for the rank of a source's precision among N; with `reciprocal`, `1 / rank`.

    Sources of equal precision share the mean of their ranks.

    >>> InverseRank()(pl.DataFrame({"precision": [0.6, 0.9]}))
    array([0.5, 1. ])
    """

    reciprocal: bool = False
    by_slot: bool = False

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        rank = feedback["precision"].round(_TIE_DECIMALS).rank(descending=True).to_numpy()
        return 1 / rank if self.reciprocal else (len(rank) + 1 - rank) / len(rank)
