"""Source weights (section 2.1 of the paper).

A weighting is a function from feedback to a weight for each source. The feedback is a Polars frame with a row
for each source that answered a judged single-valued slot:

    source     its name
    responses  how many of its answers were judged
    precision  the share of them that are true
    penalty    the mean of (truth - confidence)^2 over its judged claims: equation 4 of the paper

A weighting whose `by_slot` attribute is true is also called once for each slot type, on that type's feedback.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from sfvjax._util.checks import check_number, check_numbers
from sfvjax.errors import SettingError
from sfvjax.io.tables import TableLike, read_weights

__all__ = ["Fixed", "InverseRank", "QuadraticPenalty", "Uniform", "Weighting", "from_table"]

Weighting = Callable[[pl.DataFrame], ArrayLike]


@dataclass(frozen=True)
class Uniform:
    """Every source weighs 1."""

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        return np.ones(len(feedback))


@dataclass(frozen=True)
class QuadraticPenalty:
    """`1 - penalty`, which rewards confidences that are close to the truth."""

    by_slot: bool = False

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        return 1 - feedback["penalty"].to_numpy()


@dataclass(frozen=True)
class InverseRank:
    """`(N + 1 - rank) / N` for the rank of a source's precision among N; with `reciprocal`, `1 / rank`.

    Sources of equal precision share the mean of their ranks.
    """

    reciprocal: bool = False
    by_slot: bool = False

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        rank = feedback["precision"].round(12).rank(descending=True).to_numpy()
        return 1 / rank if self.reciprocal else (len(rank) + 1 - rank) / len(rank)


@dataclass(frozen=True)
class Fixed:
    """Weights that are known: a user's own, or what a weighting gave.

    Attributes:
        sources: The weight of each source.
        by_slot: For a slot type, weights that take the place of those.
        default: The weight of any other source. None makes such a source an error.
        lists: Whether the weights also hold in list-valued slots. If not, every source weighs 1 there.
    """

    sources: Mapping[str, float] = field(default_factory=dict)
    by_slot: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    default: float | None = None
    lists: bool = True

    def __post_init__(self) -> None:
        for weights in (self.sources, *self.by_slot.values()):
            check_numbers("The weight", weights)
        if self.default is not None:
            check_number("weights.default", self.default)


def from_table(path: TableLike, default: float | None = None) -> Fixed:
    """Weights from a table of `source, weight`. A row with a `slot` holds for that slot only."""
    if path is None:
        raise SettingError("weights=file needs a table of source,weight. Add weights.path=FILE.")
    sources: dict[str, float] = {}
    by_slot: dict[str, dict[str, float]] = {}
    for row in read_weights(path).iter_rows(named=True):
        (by_slot.setdefault(row["slot"], {}) if row.get("slot") else sources)[row["source"]] = row["weight"]
    return Fixed(sources, by_slot, default)
