"""Values on an ordered scale, whose levels support their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sfvjax._util.wording import listed
from sfvjax.data.layout import as_tuple
from sfvjax.data.spelling import likeness, normal_name
from sfvjax.errors import SettingError
from sfvjax.grouping.numerals import read_numbers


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
