"""Bounds on the sum of a slot's probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import polars as pl

from sfvjax.options import check_number, check_numbers


@dataclass(frozen=True)
class Exclusion:
    """The values of a single-valued slot exclude each other: `sum(x) <= 1` (equation 3 of the paper)."""

    def __call__(self, candidates: pl.DataFrame) -> np.ndarray:
        return _by_slot(candidates, pl.when(~pl.col("is_list")).then(1.0))


@dataclass(frozen=True)
class ListBound:
    """A list-valued slot's sum is at most the number of true values expected among its candidates.

    That is the slot type's collective precision times the number of candidates (section 2.2 of the paper).
    With no precision, given or fitted, it is the mean length of the lists that the sources gave for the slot.

    Attributes:
        precision: The collective precision of a slot type that is not in `by_slot`.
        by_slot: The collective precision of each slot type.
    """

    precision: float | None = None
    by_slot: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_numbers("The collective precision", self.by_slot, most=1)
        if self.precision is not None:
            check_number("constraints.list_bound.precision", self.precision, most=1)

    def __call__(self, candidates: pl.DataFrame) -> np.ndarray:
        precision = pl.col("type").replace_strict(
            self.by_slot, default=self.precision, return_dtype=pl.Float64
        )
        length = pl.col("supporters").sum().over("slot_id") / pl.col("slot_sources").clip(lower_bound=1)
        bound = (precision * pl.len().over("slot_id")).fill_null(length)
        return _by_slot(candidates, pl.when("is_list").then(bound))

    def fit(self, candidates: pl.DataFrame) -> "ListBound":
        """Average each labelled list-valued slot's share of true candidates, over the slots of each type."""
        slots = candidates.filter("is_list").group_by("type", "slot_id").agg(pl.col("label").mean())
        if self.precision is not None or slots.is_empty():
            return self
        by_slot = {name: fmean(part["label"]) for (name,), part in slots.group_by("type")}
        return ListBound(fmean(slots["label"]), dict(sorted({**by_slot, **self.by_slot}.items())))


def _by_slot(candidates: pl.DataFrame, bound: pl.Expr) -> np.ndarray:
    """float[slots] from an expression that is the same throughout a slot; null means no bound."""
    first = pl.col("slot_id").diff().fill_null(1) != 0
    return candidates.select(bound.fill_null(np.inf).filter(first)).to_series().to_numpy()
