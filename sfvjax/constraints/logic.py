"""Rules between slots. Values are compared by any of their spellings, in any case."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from sfvjax.constraints.rows import conflicts, consequences, from_terms, spelled
from sfvjax.constraints.select import in_slot, with_value
from sfvjax.errors import SfvjaxWarning
from sfvjax.grouping.dates import dates, numbers
from sfvjax.solver.linear import Linear


@dataclass(frozen=True)
class Implies:
    """An entity's value in `slot` is also its value in `other`.

    With `value`, the rule holds for that value only. With `other_value`, that is what `other` must hold.
    """

    slot: str
    other: str
    value: str | None = None
    other_value: str | None = None

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        premises = with_value(spelled(in_slot(candidates, self.slot)), self.value)
        wanted = pl.col("name") if self.other_value is None else pl.lit(str(self.other_value).lower())
        others = spelled(in_slot(candidates, self.other))
        return _must_hold(candidates, premises.select("id", "entity", name=wanted), others)


@dataclass(frozen=True)
class Excludes:
    """No entity has the same value in `slot` and in `other`.

    With `value` or `other_value`, it does not have those two together. The one left out stands for any value.
    """

    slot: str
    other: str
    value: str | None = None
    other_value: str | None = None

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        left = with_value(spelled(in_slot(candidates, self.slot)), self.value)
        right = with_value(spelled(in_slot(candidates, self.other)), self.other_value)
        on = ["entity", "name"] if self.value is None and self.other_value is None else ["entity"]
        pairs = left.join(right, on=on).select("id", other="id_right")
        if self.value is None and self.other_value is not None:  # Sum over the side that has many.
            pairs = pairs.select(id="other", other="id")
        return conflicts(candidates, pairs)


@dataclass(frozen=True)
class Inverse:
    """B is in A's `slot` exactly when A is in B's `other`, as with parents and children.

    Attributes:
        names: The name that values use for an entity, where that is not the entity's id.
    """

    slot: str
    other: str
    names: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        entity = pl.col("entity").replace(dict(self.names)).str.to_lowercase()
        sides = {name: spelled(in_slot(candidates, name)).with_columns(entity) for name in (self.slot, self.other)}
        ways = sorted({(self.slot, self.other), (self.other, self.slot)})
        return [_must_hold(candidates, sides[a].select("id", entity="name", name="entity"), sides[b]) for a, b in ways]


@dataclass(frozen=True)
class Symmetric:
    """B is in A's `slot` exactly when A is in B's, as with spouses. `names` is as for `Inverse`."""

    slot: str
    names: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        return Inverse(self.slot, self.slot, self.names)(candidates)


def _must_hold(candidates: pl.DataFrame, wanted: pl.DataFrame, others: pl.DataFrame) -> Linear:
    """Each `id` in `wanted` implies the candidate among `others` with its `entity` and `name`."""
    targets = others.select("entity", target="slot_id").unique()
    links = wanted.join(targets, on="entity").join(
        others.select("name", target="slot_id", parent="id"), on=["target", "name"], how="left"
    )
    links = links.filter(pl.col("parent").is_not_null() | pl.col("parent").is_null().all().over("id", "target"))
    rivals = others.filter("exclusive").select("id", "slot_id").unique()
    return consequences(candidates, links.select("id", "target", "parent"), rivals)


@dataclass(frozen=True)
class Order:
    """An entity's value in `before` is not later than its value in `after`; with `strict`, it is earlier.

    Values are numbers, or dates that have a year. A partial date conflicts only if all its days would.
    """

    before: str
    after: str
    strict: bool = False

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        before, after = in_slot(candidates, self.before), in_slot(candidates, self.after)
        both = _spans(pl.concat([before, after]))
        before, after = both.head(len(before)), both.tail(len(after))
        first, last = pl.col("first"), pl.col("last_right")
        pairs = before.join(after, on="entity").filter(first >= last if self.strict else first > last)
        family = pl.when("exclusive_right").then("slot_id_right").otherwise(-1 - pl.col("id_right"))
        pairs = pairs.with_columns(row=pl.struct("id", family.alias("family")))
        # What is later still conflicts with the same values, and joins the row if it excludes this one.
        later = pairs.select("row", "id", "slot_id", "first", "exclusive").unique().filter("exclusive")
        later = later.join(before, on="slot_id").filter(pl.col("first_right") >= first)
        terms = [pairs.select("row", "id"), *(side.select("row", id="id_right") for side in (pairs, later))]
        return from_terms(candidates, pl.concat(terms).unique().with_columns(sign=1, limit=1))


def _spans(candidates: pl.DataFrame) -> pl.DataFrame:
    """Add the `first` and `last` point that each value may stand for. Among dates, a number is a year."""
    date, number = dates(candidates["value"]).str.replace_all("-", ""), numbers(candidates["value"])
    is_year = pl.col("date").is_not_null().any().over("entity")

    def end(unknown: str) -> pl.Expr:
        day = pl.col("date").str.replace_all("X", unknown).cast(pl.Float64)
        year = pl.when(is_year).then(pl.col("number") * 10_000 + int(unknown * 4)).otherwise("number")
        return pl.when(~pl.col("date").str.starts_with("X")).then(day).otherwise(year)

    spans = candidates.with_columns(date=date, number=number).with_columns(first=end("0"), last=end("9"))
    if len(unread := spans.filter(pl.col("first").is_null())):
        message = (
            f"An order rule leaves {len(unread):,} values free, such as {unread['value'][0]!r}: "
            "they are neither numbers nor dates with a year."
        )
        warnings.warn(message, SfvjaxWarning, stacklevel=2)
    return spans
