"""Bounds on the sum of a slot's probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import ClassVar

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number, check_numbers
from sfvjax._util.segments import starts
from sfvjax._util.wording import quoted
from sfvjax.constraints.coherence import SlotBounds
from sfvjax.constraints.reach import DEPTH
from sfvjax.constraints.rows import check_slots, from_terms, in_slot, matching_values, sum_at_most
from sfvjax.data.spelling import normal_name, with_normal_keys
from sfvjax.errors import SettingError
from sfvjax.notes import Kind, add_note
from sfvjax.solver.linear import Linear
from sfvjax.types.readings import NO_TYPES, Types


@dataclass(frozen=True)
class Exclusion:
    """The values of a single-valued slot exclude each other: `sum(x) <= 1` (equation 3 of the paper).

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "value": ["London", "Paris"]})
    >>> sfvjax.aggregate(claims, preset="paper", constraints=[Exclusion()]).values["probability"].to_list()
    [0.5, 0.5]
    """

    within_entity: ClassVar[bool] = True
    needs_only_slots: ClassVar[bool] = True

    def __call__(self, candidates: pl.DataFrame) -> SlotBounds:
        return _slot_bounds(candidates, np.where(candidates["is_list"].to_numpy(), np.inf, 1.0))


@dataclass(frozen=True)
class ListBound:
    """A list-valued slot's sum is at most the number of true values expected among its candidates.

    That is the slot type's collective precision times the number of candidates (section 2.2 of the paper).
    With no precision, given or fitted, it is the mean length of the lists that the sources gave for the slot.

    Attributes:
        precision: The collective precision of a slot type that is not in `by_slot`.
        by_slot: The collective precision of each slot type.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": "children", "value": ["Anne", "Ralph"]})
    >>> bound = ListBound(precision=0.75)
    >>> result = sfvjax.aggregate(claims, preset="paper", list_slots=["children"], constraints=[bound])
    >>> result.values["probability"].to_list()
    [0.75, 0.75]
    """

    precision: float | None = None
    by_slot: Mapping[str, float] = field(default_factory=dict)
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_numbers("The collective precision", self.by_slot, most=1)
        if self.precision is not None:
            check_number("constraints.list_bound.precision", self.precision, most=1)

    def __call__(self, candidates: pl.DataFrame) -> SlotBounds:
        if not candidates["is_list"].any():
            return _slot_bounds(candidates, np.full(len(candidates), np.inf))
        if self.precision is None and not self.by_slot:
            add_note("No list-valued slot has training labels: each is bounded by its mean list length.", Kind.FALLBACK)
        precision = pl.col("type").replace_strict(
            with_normal_keys(self.by_slot), default=self.precision, return_dtype=pl.Float64
        )
        mean_length = pl.col("supporters").sum().over("slot_id") / pl.col("slot_sources").clip(lower_bound=1)
        bound = (precision * pl.len().over("slot_id")).fill_null(mean_length)
        bounds = candidates.select(pl.when("is_list").then(bound).otherwise(np.inf)).to_series()
        return _slot_bounds(candidates, bounds.to_numpy())

    def fit(self, candidates: pl.DataFrame) -> "ListBound":
        """Average each labelled list-valued slot's share of true candidates, over the slots of each type."""
        slots = candidates.filter("is_list").group_by("type", "slot_id").agg(pl.col("label").mean())
        if self.precision is not None or slots.is_empty():
            return self
        fitted = {name: fmean(part["label"]) for (name,), part in slots.group_by("type")}
        by_slot = dict(sorted({**fitted, **self.by_slot}.items()))
        return replace(self, precision=fmean(slots["label"]), by_slot=by_slot)


@dataclass(frozen=True)
class AtMost:
    """An entity has at most `k` values in a list-valued slot.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": "parents", "value": ["Anne", "George", "Mary"]})
    >>> sfvjax.aggregate(claims, list_slots=["parents"], constraints=[AtMost("parents", 2)]).values["accepted"].sum()
    2
    """

    slot: str
    k: int
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.slot)
        check_number("k", self.k)

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        own = in_slot(candidates, self.slot)
        if self.k >= 1 and own.select((pl.col("exclusive") & (DEPTH > 0)).any()).item():
            raise SettingError(
                f"at_most names {quoted(self.slot)}, which has one value in each item of a list, so it would not limit "
                "that list. Give the list maxItems in the schema."
            )
        crowded = own.filter(pl.len().over("slot_id") > self.k)
        return sum_at_most(candidates, crowded["id"], crowded["slot_id"], self.k)


@dataclass(frozen=True)
class ExactlyOne:
    """Exactly one of a slot's options is true, and any other value is false.

    By default the options are the slot's candidates. If `options` names one that nobody claimed, that one takes
    whatever probability the candidates leave. An item that some source did not find may not exist, so it needs none.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": "alive", "value": "no", "confidence": [0.6]})
    >>> sfvjax.aggregate(claims, preset="paper", constraints=[ExactlyOne("alive")]).values["probability"].to_list()
    [1.0]
    """

    slot: str
    options: Sequence[str] | None = None
    reads_types: ClassVar[bool] = True
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.slot)
        if isinstance(self.options, str) or not isinstance(self.options, Iterable | None):
            raise SettingError(f"options must be a list, not {self.options!r}.")

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> list[Linear]:
        own = allowed = with_every_option = in_slot(candidates, self.slot)
        if self.options is not None:
            options = sorted(set(map(normal_name, self.options)))
            allowed = matching_values(own, options, types)
            with_every_option = allowed.filter(pl.col("name").n_unique().over("slot_id") == len(options))
        forbidden = own.join(allowed, on="id", how="anti")
        required = with_every_option.filter(optional_items=0)
        at_least_one = required.select("id", row="slot_id", sign=-1, limit=-1).unique()
        return [
            sum_at_most(candidates, own["id"], own["slot_id"]),
            sum_at_most(candidates, forbidden["id"], forbidden["id"], 0),
            from_terms(candidates, at_least_one),
        ]


def _slot_bounds(candidates: pl.DataFrame, bound: np.ndarray) -> SlotBounds:
    """From float[candidates] that are the same throughout a slot."""
    return SlotBounds(bound[starts(candidates["slot_id"].to_numpy())])
