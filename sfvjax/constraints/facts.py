"""Known facts, which pin candidates to 0 or 1."""

import warnings
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import polars as pl

from sfvjax._util.wording import setting
from sfvjax.constraints.rows import by_spelling, from_terms, same_values, with_names
from sfvjax.data.layout import SLOT
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.io.tables.auxiliary import StoredTable, read_facts, stored
from sfvjax.io.tables.reader import TableLike
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear
from sfvjax.types.readings import NO_TYPES, Types


@dataclass(frozen=True, eq=False)
class Facts:
    """Pin the values in a table of `entity, slot, value, truth`. Without `truth`, all are true.

    A true value that nobody claimed gets no row, but it still pins its rivals in a single-valued slot to 0.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "value": ["London", "Paris"]})
    >>> known = pl.DataFrame({"entity": ["Ada"], "value": ["London"]})
    >>> sfvjax.aggregate(claims, constraints=["exclusion", Facts(known)]).values["probability"].to_list()
    [1.0, 0.0]
    """

    path: TableLike | StoredTable
    within_entity: ClassVar[bool] = True
    reads_types: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.path is None:
            raise SettingError(f"The facts constraint needs a table. Name it in {setting('constraints.facts.path')}.")

    @property
    def table(self) -> TableLike | StoredTable:
        return self.path

    def with_tables(self, encoding: str | None) -> Self:
        """The same constraint, holding the facts themselves."""
        table = stored(self.path, read_facts, encoding)
        return self if table is self.path else replace(self, path=table)

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> Linear:
        facts = with_names(stored(self.path, read_facts).rows.select(*SLOT, "value", "truth"), types)
        spellings = by_spelling(candidates.join(facts, on=SLOT, how="semi"), types)
        # Where case tells two candidates apart, the fact is about the one that it spells.
        matches = same_values(facts, spellings, on=SLOT).filter("is_closest").rename({"id_right": "id"})
        unclaimed = facts.filter("truth").join(matches.filter("truth"), on=SLOT, how="anti")
        rivals = candidates.filter("exclusive").join(unclaimed, on=SLOT, how="semi")
        if slots := rivals["slot_id"].n_unique():
            message = f"The known value is not among the candidates of {slots:,} slots, which accept nothing."
            warnings.warn(SfvjaxWarning(message, kind=Kind.UNCLAIMED, subject="facts"), stacklevel=2)
        elif matches.is_empty():
            message = "No known fact matches a candidate."
            warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject="facts"), stacklevel=2)

        # A true candidate gets the row -x <= -1, and a false one x <= 0.
        pinned = pl.concat([matches.select("id", "truth"), rivals.select("id", truth=False)]).unique()
        truth = pl.col("truth").cast(pl.Int8)
        return from_terms(
            candidates, pinned.select("id", row=pl.struct("id", "truth"), sign=1 - 2 * truth, limit=-truth)
        )
