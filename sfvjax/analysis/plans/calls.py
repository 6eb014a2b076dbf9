"""Replies as calls: how often each source was asked about each slot, whether or not it answered."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from sfvjax._util.parts import name_of
from sfvjax._util.wording import listed, quoted
from sfvjax.data.claims import Claims
from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError, SettingError
from sfvjax.io.tables.claims import ROUNDING
from sfvjax.shapes.table import Table

REPLY = (*SLOT, "source")
_NO_FAILURES = pl.DataFrame(schema=dict.fromkeys(REPLY, pl.String))


@dataclass(frozen=True, eq=False)
class Calls:
    """Claims, and the calls that they came from.

    Attributes:
        claims: With text in the place of enums.
        failures: `entity`, `slot` and `source` of each call that gave no claim.
    """

    claims: Claims
    failures: pl.DataFrame

    @classmethod
    def of(cls, claims: Claims, sampled: Collection[str]) -> "Calls":
        """The `sampled` sources can be asked again. Each of their rows that has no `sample` is a call of its own."""
        _require_single_values(claims)
        failures = _NO_FAILURES if claims.failures is None else claims.failures.select(REPLY)
        for column in (column for column in failures if column.has_nulls()):
            raise InputError(f"A row with no value is a failed call, but one has no {column.name}. Fill that in.")
        rows = claims.rows.cast({pl.Enum: pl.String})
        if sampled:
            is_sampled = pl.col("source").is_in(list(sampled))
            if "sample" in rows.columns:
                _refuse_reused_samples(rows.filter(is_sampled).drop_nulls("sample"))
            rows = _with_samples(rows, is_sampled)
        return cls(replace(claims, rows=rows), failures)

    @cached_property
    def made(self) -> pl.DataFrame:
        """A row of `entity`, `slot` and `source` for each call, with its `sample` if the claims have that column."""
        answered = self.claims.rows.select(*REPLY, "^sample$").unique()
        return pl.concat([answered, self.failures], how="diagonal")

    def of_entities(self, entities: pl.Series) -> "Calls":
        is_kept = pl.col("entity").is_in(entities.implode())
        return Calls(replace(self.claims, rows=self.claims.rows.filter(is_kept)), self.failures.filter(is_kept))

    def in_slot(self, name: str) -> "Calls":
        """The same calls, all for the slot of this name."""
        rows, failures = (own.with_columns(slot=pl.lit(name)) for own in (self.claims.rows, self.failures))
        return Calls(replace(self.claims, rows=rows), failures)


def sampled_sources(claims: Claims) -> list[str]:
    """Those that have several samples of some slot."""
    if "sample" not in claims.rows.columns:
        return []
    samples = claims.rows.group_by(REPLY).agg(pl.col("sample").drop_nulls().n_unique())
    return samples.filter(pl.col("sample") > 1)["source"].cast(pl.String).unique().sort().to_list()


def _require_single_values(claims: Claims) -> None:
    """No reply shows what a list still lacks, and one call gives all the fields of a record."""
    remedy = "To save on those, choose a fixed subset of the sources with `best_subsets`."
    if not isinstance(claims.shape, Table):
        raise SettingError(f"A plan is for tables of answers, and not for {name_of(claims.shape)}. {remedy}")
    if claims.list_slots:
        raise SettingError(f"A plan is for slots with one answer, unlike {listed(sorted(claims.list_slots))}. {remedy}")


def _with_samples(rows: pl.DataFrame, is_sampled: pl.Expr) -> pl.DataFrame:
    """The new names begin with a space, which none has that was read."""
    given = pl.col("sample") if "sample" in rows.columns else pl.lit(None, pl.String)
    number = pl.int_range(pl.len()).over(REPLY, order_by=["value", "confidence"])
    return rows.with_columns(sample=pl.coalesce(given, pl.when(is_sampled).then(pl.format(" {}", number))))


def _refuse_reused_samples(rows: pl.DataFrame) -> None:
    """Calls that share a sample would count as one, and a loop that made them would never end."""
    is_repeated = pl.col("value").n_unique() < pl.len()
    is_overfull = (pl.col("confidence") - ROUNDING).sum() > 1
    reused = rows.group_by(*REPLY, "sample").agg(is_reused=is_repeated | is_overfull).filter("is_reused")
    if len(reused):
        entity, _, source, sample, _ = min(reused.rows())
        raise InputError(
            f"{quoted(source)} has several answers for the entity {quoted(entity)} in the sample {quoted(sample)}. "
            "Give each call a sample of its own, and list it once."
        )
