"""Rules between slots. Values are compared as their slots' types read them, or else by any of their spellings.

A rule that relates an entity's slots also relates each item's field to those of the record or item that holds it.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import polars as pl

from sfvjax._util.checks import check_flag
from sfvjax._util.wording import counted, quoted, setting
from sfvjax.constraints.reach import DEPTH, RECORD, check_reach, facing, sparing_optional_items
from sfvjax.constraints.rows import (
    by_spelling,
    check_slots,
    conflicts,
    consequences,
    exclusive_group,
    from_terms,
    in_slot,
    matching_values,
    same_values,
    shared_types,
    with_names,
)
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear
from sfvjax.types import Date, Number
from sfvjax.types.readings import NO_TYPES, Types, units_agree

_DATE = r"^[0-9]{4}-[0-9X]{2}-[0-9X]{2}$"
_MONTH_AND_DAY_DIGITS = 4  # Dates are compared as the numbers YYYYMMDD.hhmmss.
_END_OF_DAY = 0.24  # That is 24:00:00.
_TIMES = [f"%Y-%m-%d %H:%M{seconds}{zone}" for seconds in ("", ":%S%.f") for zone in ("", "%#z")]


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
        check_reach(candidates, self.slot, self.other)
        premises = _with_value(candidates, self.slot, self.value, types)
        if self.other_value is None:
            types = shared_types(types, self.slot, self.other)
            wanted = by_spelling(premises, types)
        else:
            conclusion = {"slot": pl.lit(normal_name(self.other)), "value": pl.lit(normal_name(self.other_value))}
            wanted = with_names(premises.with_columns(**conclusion), types)
        others = by_spelling(in_slot(candidates, self.other), types)
        links = _links(facing(wanted, others), others)
        return consequences(candidates, sparing_optional_items(candidates, links), _rivals(others))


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
        check_reach(candidates, self.slot, self.other)
        left = _with_value(candidates, self.slot, self.value, types)
        right = _with_value(candidates, self.other, self.other_value, types)
        if self.value is None and self.other_value is None:
            types = shared_types(types, self.slot, self.other)
            left, right = by_spelling(left, types), by_spelling(right, types)
            forward = _matches(facing(left, right), right).select("id", other="id_right")
            backward = _matches(facing(right, left), left).select(id="id_right", other="id")
            pairs = forward.join(backward, on=["id", "other"], how="semi")
        else:
            pairs = facing(left, right).join(right, on="entity").select("id", other="id_right")
        if self.value is None and self.other_value is not None:  # Sum over the side that has many.
            pairs = pairs.select(id="other", other="id")
        return conflicts(candidates, pairs)


@dataclass(frozen=True)
class Inverse:
    """B is in A's `slot` exactly when A is in B's `other`, as with parents and children.

    A field of a list's items counts as a list-valued slot of their record.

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
        sides = {slot: _as_records_own(in_slot(candidates, slot)).with_columns(entity=name) for slot in slots}
        rows = []
        for slot, other in sorted({(self.slot, self.other), (self.other, self.slot)}):
            mirrored = with_names(sides[slot].select("id", "slot", entity="name", value="entity"), NO_TYPES)
            others = sides[other].with_columns(pl.col("entity").str.to_lowercase())
            rows.append(consequences(candidates, _links(mirrored, others), _rivals(others)))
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
        check_flag("constraints.order.strict", self.strict)

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> Linear:
        check_reach(candidates, self.before, self.after)
        before, after = _with_intervals(candidates, self.before, self.after, types)
        first, last = pl.col("first"), pl.col("last_right")
        pairs = _comparable_pairs(before, after, subject=f"{self.before}, {self.after}")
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


def _with_value(candidates: pl.DataFrame, slot: str, value: str | None, types: Types) -> pl.DataFrame:
    """The candidates of a slot that have a value, or all of them."""
    own = in_slot(candidates, slot)
    if value is None:
        return own
    return matching_values(own, [value], types).filter(pl.col("is_closest") | ~pl.col("is_list")).select(own.columns)


def _matches(wanted: pl.DataFrame, spellings: pl.DataFrame) -> pl.DataFrame:
    """`same_values` within each entity. A list may hold both `Co` and `CO`, and then each is only itself."""
    return same_values(wanted, spellings, on=["entity"]).filter(pl.col("is_closest") | ~pl.col("is_list_right"))


def _as_records_own(candidates: pl.DataFrame) -> pl.DataFrame:
    """`by_spelling`, with all of a record's items in one slot of the record, where they do not exclude each other."""
    return by_spelling(candidates).with_columns(
        entity=RECORD,
        slot_id=pl.col("slot_id").min().over(RECORD, "slot"),
        exclusive=pl.col("exclusive") & (DEPTH == 0).all().over(RECORD, "slot"),
    )


def _links(wanted: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Each `id` in `wanted` implies the candidate among `others` with its `entity` and its value. Both have names."""
    targets = others.select("entity", target="slot_id").unique()
    conclusions = _matches(wanted, others).select("id", target="slot_id_right", parent="id_right")
    links = wanted.select("id", "entity").join(targets, on="entity").join(conclusions, on=["id", "target"], how="left")
    return links.select("id", "target", "parent")


def _rivals(others: pl.DataFrame) -> pl.DataFrame:
    return others.filter("exclusive").select("id", "slot_id").unique()


def _with_intervals(candidates: pl.DataFrame, slot: str, other: str, types: Types) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The candidates of each slot, with the `first` and `last` point that each may stand for, or null, and its `unit`.

    A value that no type reads is tried as a number, and then as a date. Among dates, a number is a year.
    """
    types = shared_types(types, slot, other)
    sides = [in_slot(candidates, name).with_columns(is_other=k == 1) for k, name in enumerate((slot, other))]
    both = pl.concat(sides).with_columns(shown="value")
    read = by_spelling(both, types).filter(pl.col("value") == pl.col("shown"))
    _check_levels(read, types)
    read = _with_dates(read if types else read.with_columns(Number()(read["value"])))

    among_dates = pl.col("earliest").is_not_null().any().over(RECORD)
    number = pl.coalesce("rank", "number")

    def point(date: str, unknown_digit: str) -> pl.Expr:
        day = pl.col(date).str.replace_all("X", unknown_digit).str.replace_all("-", "").cast(pl.Float64)
        year = number * 10**_MONTH_AND_DAY_DIGITS + int(unknown_digit * _MONTH_AND_DAY_DIGITS)
        return pl.coalesce(day, pl.when(among_dates).then(year).otherwise(number))

    # Beside a time of day, a day is all its times.
    has_time = pl.col("earliest").is_not_null() & pl.col("value").str.contains("[0-9]:[0-9]")
    rest_of_day = has_time.any().over(RECORD) * _END_OF_DAY
    instant = pl.when(has_time).then(_instant(pl.col("value")))
    read = read.with_columns(
        first=instant.fill_null(point("earliest", "0")), last=instant.fill_null(point("latest", "9") + rest_of_day)
    )
    return read.filter(~pl.col("is_other")), read.filter("is_other")


def _comparable_pairs(left: pl.DataFrame, right: pl.DataFrame, subject: str) -> pl.DataFrame:
    """Join the candidates that meet and have intervals in one unit, with a warning of those that do not."""
    pairs = facing(left, right).join(right, on="entity")
    is_placed = pl.col("first").is_not_null() & pl.col("first_right").is_not_null()
    is_comparable = is_placed & units_agree("unit_right")
    if len(free := pairs.filter(~is_comparable).sort("id", "id_right")):
        message = (
            f"An order rule cannot compare {counted(len(free), 'pair')} of values, such as {quoted(free['value'][0])} "
            f"and {quoted(free['value_right'][0])}. It compares numbers, amounts in one currency, levels and dates "
            f"with a year. Give the slots a type that reads them, in {setting('data.types')}."
        )
        warnings.warn(SfvjaxWarning(message, kind=Kind.SET_ASIDE, subject=subject), stacklevel=2)
    return pairs.filter(is_comparable)


def _check_levels(read: pl.DataFrame, types: Types) -> None:
    """The places of named levels mean nothing on another scale."""
    has_levels = (read["rank"].cast(pl.String) != read["reading"]).any()
    if has_levels and any(value_type != next(iter(types.values())) for value_type in types.values()):
        raise SettingError(
            f"An order rule compares {' and '.join(map(quoted, types))}, whose levels differ. "
            f"Give both the same type in {setting('data.types')}."
        )


def _with_dates(read: pl.DataFrame) -> pl.DataFrame:
    """Add the `earliest` and the `latest` date that each value may be. They differ for `03/04/2024` with no order."""
    unread = read["value"].set(read["reading"].is_not_null(), "")
    either = [Date(order)(unread)["reading"] for order in ("mdy", "dmy")]
    dates = [read["reading"], *either]
    dated = [pl.lit(date.set(~date.str.contains(_DATE).fill_null(False), None)) for date in dates]
    return read.with_columns(earliest=pl.min_horizontal(dated), latest=pl.max_horizontal(dated))


def _instant(text: pl.Expr) -> pl.Expr:
    """`YYYYMMDD.hhmmss` of a date and time in ISO form, or null. One with a zone is taken in UTC."""
    spaced = text.str.replace("T", " ")
    times = (spaced.str.to_datetime(form, time_zone="UTC", strict=False) for form in _TIMES)
    return pl.coalesce(times).dt.strftime("%Y%m%d.%H%M%S").cast(pl.Float64)
