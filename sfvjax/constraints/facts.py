"""Known facts, which pin candidates to 0 or 1."""

import warnings
from dataclasses import dataclass

import polars as pl

from sfvjax.constraints.rows import from_terms, spelled
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.io.tables import TableLike, read_facts
from sfvjax.solver.linear import Linear


@dataclass(frozen=True, eq=False)
class Facts:
    """Pin the values in a table of `entity, slot, value, truth`. Without `truth`, all are true.

    A true value that nobody claimed gets no row, but it still pins its rivals in a single-valued slot to 0.
    """

    path: TableLike

    def __post_init__(self) -> None:
        if self.path is None:
            raise SettingError("The facts constraint needs a table. Add constraints.facts.path=FILE.")

    def __call__(self, candidates: pl.DataFrame) -> Linear:
        facts, names = read_facts(self.path), spelled(candidates)
        lower = facts.select("entity", "slot", "truth", name=pl.col("value").str.to_lowercase(), given="value")
        pins = lower.join(names, on=["entity", "slot", "name"])
        # Where case tells two candidates apart, the fact is about the one that it spells.
        exact = pl.col("given") == pl.col("value")
        pins = pins.filter(exact | ~exact.any().over("entity", "slot", "given"))
        unclaimed = lower.filter("truth").join(pins.filter("truth"), on=["entity", "slot"], how="anti")
        rivals = candidates.filter("exclusive").join(unclaimed, on=["entity", "slot"], how="semi")
        if len(rivals) or pins.is_empty():
            said = f"is not among the candidates of {rivals['slot_id'].n_unique():,} slots, which accept nothing"
            message = f"The known value {said}." if len(rivals) else "No known fact matches a candidate."
            warnings.warn(message, SfvjaxWarning, stacklevel=2)
        pinned = pl.concat([pins.select("id", "truth"), rivals.select("id", truth=False)]).unique()
        sign, limit = 1 - 2 * pl.col("truth").cast(pl.Int8), -pl.col("truth").cast(pl.Int8)
        return from_terms(candidates, pinned.select("id", row=pl.struct("id", "truth"), sign=sign, limit=limit))
