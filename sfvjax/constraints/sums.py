"""Bounds on the sum of a slot's probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import ClassVar

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number, check_numbers
from sfvjax.constraints.rows import from_terms, spelled, sum_at_most
from sfvjax.constraints.select import in_slot
from sfvjax.errors import SettingError
from sfvjax.solver.linear import Linear


@dataclass(frozen=True, eq=False)
class SlotBounds:
    """float[slots]: bounds that the solver takes on its fast path. They do not bind the decisions."""

    bound: np.ndarray


@dataclass(frozen=True)
class Exclusion:
    """The values of a single-valued slot exclude each other: `sum(x) <= 1` (equation 3 of the paper)."""

    needs_spellings: ClassVar[bool] = False

    def __call__(self, candidates: pl.DataFrame) -> SlotBounds:
        return _by_slot(candidates, pl.when("exclusive").then(1.0))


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
    needs_spellings: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_numbers("The collective precision", self.by_slot, most=1)
        if self.precision is not None:
            check_number("constraints.list_bound.precision", self.precision, most=1)

    def __call__(self, candidates: pl.DataFrame) -> SlotBounds:
        precision = pl.col("type").replace_strict(self.by_slot, default=self.precision, return_dtype=pl.Float64)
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


@dataclass(frozen=True)
class AtMost:
    """An entity has at most `k` values in a list-valued slot."""

    slot: str
    k: int

    def __post_init__(self) -> None:
        check_number("k", self.k)

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        crowded = in_slot(candidates, self.slot).filter(pl.len().over("slot_id") > self.k)
        return sum_at_most(candidates, crowded["id"], crowded["slot_id"], self.k)


@dataclass(frozen=True)
class ExactlyOne:
    """Exactly one of a slot's options is true, and any other value is false.

    By default the options are the slot's candidates. If `options` names one that nobody claimed, that one takes
    whatever probability the candidates leave.
    """

    slot: str
    options: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.options, str):
            raise SettingError(f"options must be a list, not {self.options!r}.")

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        own = allowed = complete = in_slot(candidates, self.slot)
        if self.options is not None:
            options = {str(option).lower() for option in self.options}
            allowed = spelled(own).filter(pl.col("name").is_in(sorted(options)))
            complete = allowed.filter(pl.col("name").n_unique().over("slot_id") == len(options))
        outside = own.join(allowed, on="id", how="anti")
        return [
            sum_at_most(candidates, own["id"], own["slot_id"]),
            sum_at_most(candidates, outside["id"], outside["id"], 0),
            from_terms(candidates, complete.select("id", row="slot_id", sign=-1, limit=-1).unique()),
        ]


def _by_slot(candidates: pl.DataFrame, bound: pl.Expr) -> SlotBounds:
    """From an expression that is the same throughout a slot; null means no bound."""
    first = pl.col("slot_id").diff().fill_null(1) != 0
    return SlotBounds(candidates.select(bound.fill_null(np.inf).filter(first)).to_series().to_numpy())
