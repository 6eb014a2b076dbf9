"""Values on an ordered scale, whose levels support their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from sfvjax._util.segments import starts, sums
from sfvjax._util.wording import listed
from sfvjax.data.layout import as_tuple
from sfvjax.data.spelling import likeness, normal_name
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.grouping.numerals import read_numbers
from sfvjax.solver.arrays import moments

if TYPE_CHECKING:  # Scoring needs the types, and should not pay for importing the evidence models.
    from sfvjax.evidence import Terms

_SHARPNESS = 0.5  # The weights are log-odds that take errors to be independent, so they are tempered as in `Pooled`.


@dataclass(frozen=True)
class Ordinal:
    """A level on an ordered scale, such as a rating. The answer is the weighted median of the claimed levels.

    Attributes:
        levels: From the lowest to the highest, in a list or as "low<high". Case does not matter. Default: the
            values are numbers.

    >>> Ordinal(["poor", "fair", "good"])(pl.Series(["Good", "poor", "superb"]))["rank"].to_list()
    [2.0, 0.0, None]
    """

    levels: Sequence[str | float] = ()

    def __post_init__(self) -> None:
        given = self.levels.split("<") if isinstance(self.levels, str) else as_tuple(self.levels)
        names = tuple(map(normal_name, given))
        object.__setattr__(self, "levels", names)
        if len(names) == 1 or self._keys.n_unique() < len(names):
            raise SettingError(f"An ordinal needs two or more different levels, as in low<high, not {listed(names)}.")

    def __call__(self, texts: pl.Series) -> pl.DataFrame:
        if not self.levels:
            return read_numbers(texts).rename({"number": "rank"})
        rank = likeness(pl.first()).replace_strict(self._keys, list(range(len(self.levels))), default=None)
        return texts.to_frame().select(reading=pl.lit(pl.Series(self.levels)).gather(rank), rank=rank.cast(pl.Float64))

    @property
    def _keys(self) -> pl.Series:
        return pl.Series(self.levels, dtype=pl.String).to_frame("level").select(likeness(pl.first())).to_series()


def with_order(terms: "Terms", table: ClaimTable, weight: np.ndarray) -> "Terms":
    """Share the probability of each single-valued slot's ranked candidates out again, by their distances.

        p(c) is proportional to exp(-sharpness * sum over the claims of weight * |rank(c) - rank(claim)|)

    The likeliest is thus the weighted median. A claim's weight is its contribution to the evidence, or else `weight`
    (float[claims]) times its confidence.
    """
    count = len(table.slot)
    target, term_weight = moments(terms.target, terms.weight, terms.candidate, count)
    claim_weight = weight * table.confidence if terms.contribution is None else np.asarray(terms.contribution)
    levels = pl.DataFrame(
        {
            "id": np.arange(count),
            "slot": table.slot,
            "rank": table.rows["rank"].gather(starts(table.row_candidate)),
            "support": sums(claim_weight, table.candidate).clip(0),
            "target": target,
        }
    )
    levels = levels.filter(pl.col("rank").is_not_null(), ~table.is_list)
    # A step up to the next level leads away from the claims below it, and toward all the others.
    below = pl.col("support").cum_sum() - pl.col("support")
    step = pl.col("rank").diff().fill_null(0) * (2 * below - pl.col("support").sum())
    levels = levels.with_columns(distance=step.cum_sum().over("slot", order_by=["rank", "id"]))
    odds = (-_SHARPNESS * (pl.col("distance") - pl.col("distance").min())).exp()
    shared_out = levels.select((pl.col("target").sum().clip(0, 1) * odds / odds.sum()).over("slot")).to_series()

    ids = levels["id"].to_numpy()
    kept = ~np.isin(terms.candidate, ids)
    return replace(
        terms,
        target=np.append(terms.target[kept], shared_out),
        weight=np.append(terms.weight[kept], term_weight[ids]),
        candidate=np.append(np.asarray(terms.candidate)[kept], ids),
    )
