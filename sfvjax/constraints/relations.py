"""Rules between slots. Values are compared as their slots' types read them, or else by any of their spellings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import polars as pl

from sfvjax.constraints.intervals import comparable_pairs, with_intervals
from sfvjax.constraints.rows import conflicts, consequences, exclusive_group, from_terms
from sfvjax.constraints.select import (
    NO_TYPES,
    Types,
    by_spelling,
    check_slots,
    in_slot,
    named,
    same_values,
    shared_types,
    with_names,
)
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError
from sfvjax.solver.linear import Linear


@dataclass(frozen=True)
class Implies:
    """An entity's value in `slot` is also its value in `other`.

    With `value`, the rule holds for that value only. With `other_value`, that is what `other` must hold.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"slot": ["born_in", "lived_in"], "confidence": [0.9, 0.5]})
    >>> claims = claims.with_columns(source=pl.lit("a"), entity=pl.lit("Ada"), value=pl.lit("London"))
    >>> result = sfvjax.aggregate(claims, preset="paper", constraints=[Implies("born_in", "lived_in")])
    >>> result.values["probability"].round(6).to_list()
    [0.7, 0.7]
    """

    slot: str
    other: str
    value: str | None = None
    other_value: str | None = None
    within_entity: ClassVar[bool] = True
    reads_types: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.slot, self.other)

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> Linear:
        premises = _having(candidates, self.slot, self.value, types)
        if self.other_value is None:
            types = shared_types(types, self.slot, self.other)
            wanted = by_spelling(premises, types)
        else:
            conclusion = {"slot": pl.lit(normal_name(self.other)), "value": pl.lit(normal_name(self.other_value))}
            wanted = with_names(premises.with_columns(**conclusion), types)
        return _implications(candidates, wanted, by_spelling(in_slot(candidates, self.other), types))


@dataclass(frozen=True)
class Excludes:
    """No entity has the same value in `slot` and in `other`.

    With `value` or `other_value`, it does not have those two together. The one left out stands for any value.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": ["child", "parent"], "value": "Anne"})
    >>> result = sfvjax.aggregate(claims, preset="paper", constraints=[Excludes("child", "parent")])
    >>> result.values["probability"].round(6).to_list()
    [0.5, 0.5]
    """

    slot: str
    other: str
    value: str | None = None
    other_value: str | None = None
    within_entity: ClassVar[bool] = True
    reads_types: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.slot, self.other)

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> Linear:
        left = _having(candidates, self.slot, self.value, types)
        right = _having(candidates, self.other, self.other_value, types)
        if self.value is None and self.other_value is None:
            types = shared_types(types, self.slot, self.other)
            sides = by_spelling(left, types), by_spelling(right, types)
            forward = _matches(*sides).select("id", other="id_right")
            backward = _matches(*reversed(sides)).select(id="id_right", other="id")
            pairs = forward.join(backward, on=["id", "other"], how="semi")
        else:
            pairs = left.join(right, on="entity").select("id", other="id_right")
        if self.value is None and self.other_value is not None:  # Sum over the side that has many.
            pairs = pairs.select(id="other", other="id")
        return conflicts(candidates, pairs)


@dataclass(frozen=True)
class Inverse:
    """B is in A's `slot` exactly when A is in B's `other`, as with parents and children.

    Attributes:
        names: The name that values use for an entity, where that is not the entity's id.

    >>> import sfvjax
    >>> rows = [("a", "Ada", "mother", "Anne", 0.9), ("b", "Anne", "child", "Ada", 0.5)]
    >>> claims = pl.DataFrame(rows, ["source", "entity", "slot", "value", "confidence"], orient="row")
    >>> result = sfvjax.aggregate(claims, preset="paper", constraints=[Inverse("mother", "child")])
    >>> result.values["probability"].round(6).to_list()
    [0.7, 0.7]
    """

    slot: str
    other: str
    names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_slots(self.slot, self.other)
        _check_names(self.names)

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        name = pl.col("entity").replace(dict(self.names))
        slots = dict.fromkeys((self.slot, self.other))
        sides = {slot: by_spelling(in_slot(candidates, slot)).with_columns(entity=name) for slot in slots}
        rows = []
        for slot, other in sorted({(self.slot, self.other), (self.other, self.slot)}):
            mirrored = with_names(sides[slot].select("id", entity="name", value="entity"), NO_TYPES)
            others = sides[other].with_columns(pl.col("entity").str.to_lowercase())
            rows.append(_implications(candidates, mirrored, others))
        return rows


@dataclass(frozen=True)
class Symmetric:
    """B is in A's `slot` exactly when A is in B's, as with spouses. `names` is as for `Inverse`.

    >>> import sfvjax
    >>> rows = [("a", "Ada", "spouse", "William", 0.9), ("b", "William", "spouse", "Ada", 0.5)]
    >>> claims = pl.DataFrame(rows, ["source", "entity", "slot", "value", "confidence"], orient="row")
    >>> result = sfvjax.aggregate(claims, preset="paper", constraints=[Symmetric("spouse")])
    >>> result.values["probability"].round(6).to_list()
    [0.7, 0.7]
    """

    slot: str
    names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_slots(self.slot)
        _check_names(self.names)

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        return Inverse(self.slot, self.slot, self.names)(candidates)


@dataclass(frozen=True)
class Order:
    """An entity's value in `before` is not later than its value in `after`; with `strict`, it is earlier.

    Values are numbers, amounts in one currency, levels, or dates that have a year, as the slots' types read them. A
    partial date conflicts only if all its days would.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": ["born", "died"], "value": ["1915", "1852"]})
    >>> result = sfvjax.aggregate(claims, preset="paper", constraints=[Order("born", "died")])
    >>> result.values["probability"].round(6).to_list()
    [0.5, 0.5]
    """

    before: str
    after: str
    strict: bool = False
    within_entity: ClassVar[bool] = True
    reads_types: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.before, self.after)

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> Linear:
        before, after = with_intervals(candidates, self.before, self.after, types)
        first, last = pl.col("first"), pl.col("last_right")
        pairs = comparable_pairs(before, after, subject=f"{self.before}, {self.after}")
        clashes = pairs.filter(first >= last if self.strict else first > last)
        clashes = clashes.with_columns(row=pl.struct("id", exclusive_group("_right")))
        # A still later value in `before` clashes with the same ones, and joins the row if it excludes this one.
        rows = clashes.select("row", "id", "slot_id", "first", "unit", "exclusive").unique().filter("exclusive")
        later = rows.join(before, on=["slot_id", "unit"], nulls_equal=True).filter(pl.col("first_right") >= first)
        terms = [clashes.select("row", "id"), clashes.select("row", id="id_right"), later.select("row", id="id_right")]
        return from_terms(candidates, pl.concat(terms).unique().with_columns(sign=1, limit=1))


def _check_names(names: object) -> None:
    if not isinstance(names, Mapping) or not all(isinstance(name, str) for name in names.values()):
        raise SettingError(f"names must map each entity to the name that values use for it, not {names!r}.")


def _having(candidates: pl.DataFrame, slot: str, value: str | None, types: Types) -> pl.DataFrame:
    """The candidates of a slot that have a value, or all of them."""
    own = in_slot(candidates, slot)
    if value is None:
        return own
    return named(own, [value], types).filter(pl.col("is_closest") | ~pl.col("is_list")).select(own.columns)


def _matches(wanted: pl.DataFrame, spellings: pl.DataFrame) -> pl.DataFrame:
    """`same_values` within each entity. A list may hold both `Co` and `CO`, and then each is only itself."""
    return same_values(wanted, spellings, on=["entity"]).filter(pl.col("is_closest") | ~pl.col("is_list_right"))


def _implications(candidates: pl.DataFrame, wanted: pl.DataFrame, others: pl.DataFrame) -> Linear:
    """Each `id` in `wanted` implies the candidate among `others` with its `entity` and its value. Both have names."""
    targets = others.select("entity", target="slot_id").unique()
    conclusions = _matches(wanted, others).select("id", target="slot_id_right", parent="id_right")
    links = wanted.select("id", "entity").join(targets, on="entity").join(conclusions, on=["id", "target"], how="left")
    rivals = others.filter("exclusive").select("id", "slot_id").unique()
    return consequences(candidates, links.select("id", "target", "parent"), rivals)
