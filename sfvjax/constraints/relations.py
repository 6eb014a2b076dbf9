"""Rules between slots. Values are compared by any of their spellings, in any case."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import polars as pl

from sfvjax.constraints.rows import conflicts, consequences, exclusive_group, from_terms
from sfvjax.constraints.select import by_spelling, check_slots, in_slot
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.grouping.dates import dates, numbers
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear

_MONTH_AND_DAY_DIGITS = 4  # Dates are compared as the numbers YYYYMMDD.


@dataclass(frozen=True)
class Implies:
    """An entity's value in `slot` is also its value in `other`.

    With `value`, the rule holds for that value only. With `other_value`, that is what `other` must hold.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"slot": ["born_in", "lived_in"], "confidence": [0.9, 0.5]})
    >>> claims = claims.with_columns(source=pl.lit("a"), entity=pl.lit("Ada"), value=pl.lit("London"))
    >>> sfvjax.aggregate(claims, constraints=[Implies("born_in", "lived_in")]).values["probability"].round(6).to_list()
    [0.7, 0.7]
    """

    slot: str
    other: str
    value: str | None = None
    other_value: str | None = None
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.slot, self.other)

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        premises = by_spelling(in_slot(candidates, self.slot), self.value)
        conclusion = pl.col("name") if self.other_value is None else pl.lit(str(self.other_value).lower())
        others = by_spelling(in_slot(candidates, self.other))
        return _implications(candidates, premises.select("id", "entity", name=conclusion), others)


@dataclass(frozen=True)
class Excludes:
    """No entity has the same value in `slot` and in `other`.

    With `value` or `other_value`, it does not have those two together. The one left out stands for any value.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": ["child", "parent"], "value": "Anne"})
    >>> sfvjax.aggregate(claims, constraints=[Excludes("child", "parent")]).values["probability"].round(6).to_list()
    [0.5, 0.5]
    """

    slot: str
    other: str
    value: str | None = None
    other_value: str | None = None
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.slot, self.other)

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        left = by_spelling(in_slot(candidates, self.slot), self.value)
        right = by_spelling(in_slot(candidates, self.other), self.other_value)
        shared = ["entity", "name"] if self.value is None and self.other_value is None else ["entity"]
        pairs = left.join(right, on=shared).select("id", other="id_right")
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
    >>> sfvjax.aggregate(claims, constraints=[Inverse("mother", "child")]).values["probability"].round(6).to_list()
    [0.7, 0.7]
    """

    slot: str
    other: str
    names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_slots(self.slot, self.other)
        _check_names(self.names)

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        entity = pl.col("entity").replace(dict(self.names)).str.to_lowercase()
        slots = dict.fromkeys((self.slot, self.other))
        sides = {slot: by_spelling(in_slot(candidates, slot)).with_columns(entity) for slot in slots}
        rows = []
        for slot, other in sorted({(self.slot, self.other), (self.other, self.slot)}):
            mirrored = sides[slot].select("id", entity="name", name="entity")
            rows.append(_implications(candidates, mirrored, sides[other]))
        return rows


@dataclass(frozen=True)
class Symmetric:
    """B is in A's `slot` exactly when A is in B's, as with spouses. `names` is as for `Inverse`.

    >>> import sfvjax
    >>> rows = [("a", "Ada", "spouse", "William", 0.9), ("b", "William", "spouse", "Ada", 0.5)]
    >>> claims = pl.DataFrame(rows, ["source", "entity", "slot", "value", "confidence"], orient="row")
    >>> sfvjax.aggregate(claims, constraints=[Symmetric("spouse")]).values["probability"].round(6).to_list()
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

    Values are numbers, or dates that have a year. A partial date conflicts only if all its days would.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": ["born", "died"], "value": ["1915", "1852"]})
    >>> sfvjax.aggregate(claims, constraints=[Order("born", "died")]).values["probability"].round(6).to_list()
    [0.5, 0.5]
    """

    before: str
    after: str
    strict: bool = False
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_slots(self.before, self.after)

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        before, after = in_slot(candidates, self.before), in_slot(candidates, self.after)
        both = _with_intervals(pl.concat([before, after]))
        if len(unordered := both.filter(pl.col("first").is_null())):
            message = (
                f"An order rule leaves {len(unordered):,} values free, such as {unordered['value'][0]!r}: "
                "they are neither numbers nor dates with a year."
            )
            subject = f"{self.before}, {self.after}"
            warnings.warn(SfvjaxWarning(message, kind=Kind.SET_ASIDE, subject=subject), stacklevel=2)
        before, after = both.head(len(before)), both.tail(len(after))

        first, last = pl.col("first"), pl.col("last_right")
        clashes = before.join(after, on="entity").filter(first >= last if self.strict else first > last)
        clashes = clashes.with_columns(row=pl.struct("id", exclusive_group("_right")))
        # A still later value in `before` clashes with the same ones, and joins the row if it excludes this one.
        rows = clashes.select("row", "id", "slot_id", "first", "exclusive").unique().filter("exclusive")
        later = rows.join(before, on="slot_id").filter(pl.col("first_right") >= first)
        terms = [clashes.select("row", "id"), clashes.select("row", id="id_right"), later.select("row", id="id_right")]
        return from_terms(candidates, pl.concat(terms).unique().with_columns(sign=1, limit=1))


def _check_names(names: object) -> None:
    if not isinstance(names, Mapping) or not all(isinstance(name, str) for name in names.values()):
        raise SettingError(f"names must map each entity to the name that values use for it, not {names!r}.")


def _implications(candidates: pl.DataFrame, wanted: pl.DataFrame, others: pl.DataFrame) -> Linear:
    """Each `id` in `wanted` implies the candidate among `others` with its `entity` and `name`."""
    targets = others.select("entity", target="slot_id").unique()
    conclusions = others.select("name", target="slot_id", parent="id")
    links = wanted.join(targets, on="entity").join(conclusions, on=["target", "name"], how="left")
    # The conclusion is unclaimed only if none of the premise's spellings finds it.
    unclaimed = pl.col("parent").is_null()
    links = links.filter(~unclaimed | unclaimed.all().over("id", "target"))
    rivals = others.filter("exclusive").select("id", "slot_id").unique()
    return consequences(candidates, links.select("id", "target", "parent"), rivals)


def _with_intervals(candidates: pl.DataFrame) -> pl.DataFrame:
    """Add the `first` and `last` point that each value may stand for, or null. Among dates, a number is a year."""
    date, number = pl.col("date"), pl.col("number")
    among_dates = date.is_not_null().any().over("entity")

    def point(unknown_digit: str) -> pl.Expr:
        day = date.str.replace_all("X", unknown_digit).cast(pl.Float64)
        year = number * 10**_MONTH_AND_DAY_DIGITS + int(unknown_digit * _MONTH_AND_DAY_DIGITS)
        return pl.when(~date.str.starts_with("X")).then(day).when(among_dates).then(year).otherwise(number)

    values = candidates["value"]
    parsed = candidates.with_columns(date=dates(values).str.replace_all("-", ""), number=numbers(values))
    return parsed.with_columns(first=point("0"), last=point("9"))
