"""Weights that are known, and the weight that they give each claim."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number, check_numbers
from sfvjax._util.wording import first_few, setting
from sfvjax.data.spelling import with_normal_keys
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.io.tables import read_weights
from sfvjax.io.tables.reader import TableLike


@dataclass(frozen=True)
class Fixed:
    """Weights that are known: a user's own, or what a weighting gave.

    Attributes:
        sources: The weight of each source.
        by_slot: For a slot type, weights that take the place of those.
        default: The weight of any other source. None makes such a source an error.
        lists: Whether the weights also hold in list-valued slots. If not, every source weighs 1 there.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["llm", "parser"], "entity": "Ada", "value": "London"})
    >>> sfvjax.aggregate(claims, weights=Fixed({"parser": 2}, default=1)).sources["weight"].to_list()
    [1.0, 2.0]
    """

    sources: Mapping[str, float] = field(default_factory=dict)
    by_slot: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    default: float | None = None
    lists: bool = True

    def __post_init__(self) -> None:
        for weights in (self.sources, *self.by_slot.values()):
            check_numbers("The weight", weights)
        if self.default is not None:
            check_number("weights.default", self.default)


EQUAL = Fixed(default=1.0)


def from_table(path: TableLike, default: float | None = None, encoding: str | None = None) -> Fixed:
    """Weights from a table of `source, weight`. A row with a `slot` holds for that slot only.

    >>> from_table(pl.DataFrame({"source": ["parser"], "weight": [2]})).sources
    {'parser': 2.0}
    """
    if path is None:
        raise SettingError(f"These weights need a table of source,weight. Name it in {setting('weights.path')}.")
    sources: dict[str, float] = {}
    by_slot: dict[str, dict[str, float]] = {}
    for row in read_weights(path, encoding).iter_rows(named=True):
        weights = by_slot.setdefault(row["slot"], {}) if row.get("slot") else sources
        weights[row["source"]] = row["weight"]
    return Fixed(sources, by_slot, default)


def source_weights(weights: Fixed, sources: pl.Series) -> np.ndarray:
    """float[sources], with NaN for a source that has neither an overall weight nor a default."""
    named = with_normal_keys(weights.sources)
    return np.array([named.get(name, weights.default) for name in sources], float)


def claim_weights(weights: Fixed, table: ClaimTable) -> np.ndarray:
    """float[claims]."""
    weight = source_weights(weights, table.sources)[table.source]
    if weights.by_slot:
        by_slot = {name: with_normal_keys(named) for name, named in with_normal_keys(weights.by_slot).items()}
        by_type = [[by_slot.get(name, {}).get(source) for source in table.sources] for name in table.types]
        in_type = np.array(by_type, float)[table.type[table.claim_slot], table.source]
        weight = np.where(np.isnan(in_type), weight, in_type)
    if not weights.lists:
        weight[table.is_list[table.candidate]] = 1
    if np.isnan(weight).any():
        missing = table.sources.gather(np.unique(table.source[np.isnan(weight)])).to_list()
        raise SettingError(
            f"No weight is given for {len(missing)} of the sources: {first_few(missing)}. "
            f"Add them to the weights, or give the others a weight with {setting('weights.default')}."
        )
    return weight
