"""Decisions: which candidates to accept.

Every decision comes down to a `Threshold`. A single-valued slot accepts its most probable candidate if that
exceeds the threshold, and a list-valued slot accepts each candidate that does.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl

from sfvjax.options import check_number, check_numbers

__all__ = ["Decision", "Threshold", "Top"]


class Decision(Protocol):
    def fit(self, labelled: pl.DataFrame) -> "Threshold":
        """Choose the thresholds, given the `type`, `is_list`, `probability` and `label` of the candidates
        that training labels cover."""


@dataclass(frozen=True)
class Threshold:
    """Accept what is more probable than a fixed threshold.

    Attributes:
        single: For single-valued slots. None answers every one of them.
        list: For list-valued slots.
        by_slot: Thresholds for slot types, which take the place of those two.
    """

    single: float | None = 0.5
    list: float = 0.5
    by_slot: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_number("decision.single", 0 if self.single is None else self.single, most=1)
        check_number("decision.list", self.list, most=1)
        check_numbers("The threshold", self.by_slot, most=1)

    def fit(self, labelled: pl.DataFrame) -> "Threshold":
        return self

    def __call__(self, slots: pl.DataFrame) -> np.ndarray:
        """Each slot's threshold, with -1 for none."""
        by_kind = pl.when("is_list").then(self.list).otherwise(-1.0 if self.single is None else self.single)
        threshold = pl.col("type").replace_strict(self.by_slot, default=by_kind, return_dtype=pl.Float64)
        return slots.select(threshold).to_series().to_numpy()


@dataclass(frozen=True)
class Top:
    """The paper's decision: answer every single-valued slot.

    Each list-valued slot type gets the threshold that makes the fewest errors on the training labels, and a
    type with no labels gets the one for all types together. With no labels at all it is 0.5.
    """

    def fit(self, labelled: pl.DataFrame) -> Threshold:
        lists = labelled.filter("is_list")
        if lists.is_empty():
            return Threshold(single=None)
        by_slot = {name: _least_error(part) for (name,), part in lists.group_by("type")}
        return Threshold(None, _least_error(lists), dict(sorted(by_slot.items())))


def _least_error(labelled: pl.DataFrame) -> float:
    """The lowest threshold at which false accepts plus false rejects are fewest."""
    levels = labelled.group_by(pl.col("probability").round(10)).agg(gain=(2 * pl.col("label") - 1).sum())
    levels = levels.filter(pl.col("probability") > 0).sort("probability")
    rejected = int(np.argmin(np.cumsum([0, *levels["gain"]])))
    return levels["probability"][rejected - 1] if rejected else 0.0
