"""Claims as testimony: how strongly each is made, and how much of an independent voice it has."""

from dataclasses import dataclass

import numpy as np

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled import calibration
from sfvjax.evidence.pooled.estimates import Constants


@dataclass(frozen=True, eq=False)
class Testimony:
    """A table's claims, with what is known of their sources.

    Attributes:
        strength: float[claims] in [0, 1]. In a single-valued slot, the confidence over the source's highest there.
        rank: float[claims] in [-1, 1], of that highest confidence among the source's, or in a list of its own.
        share: float[sources], one over the size of the source's family.
        bloc: int[claims], shared by the claims that one family makes for one candidate.
        voice: float[claims]. If k of a family's n members make a claim, they have `sqrt(k / n)` of a voice together.
    """

    table: ClaimTable
    strength: np.ndarray
    rank: np.ndarray
    share: np.ndarray
    bloc: np.ndarray
    voice: np.ndarray
    constants: Constants

    def with_family(self, values: np.ndarray) -> np.ndarray:
        """float[claims]: the sum of `values` over each claim's bloc."""
        return sums(values, self.bloc)[self.bloc]


def testimony(
    table: ClaimTable, family: np.ndarray, share: np.ndarray, curves: list | None, constants: Constants
) -> Testimony:
    """`family` is int[sources], and `curves` holds each source's calibration, if confidences are to be used."""
    level = np.where(
        table.is_list[table.candidate], table.confidence, maxima(table.confidence, table.reply)[table.reply]
    )
    strength = table.confidence / (level + (level == 0))
    rank = np.zeros(len(level)) if curves is None else calibration.ranks(curves, table.source, level)
    if (share == 1).all():
        return Testimony(table, strength, rank, share, np.arange(len(level)), np.ones(len(level)), constants)
    bloc = ranks(table.candidate * (family.max() + 1) + family[table.source])
    voice = np.sqrt(share[table.source] / sums(strength, bloc).clip(1)[bloc])
    return Testimony(table, strength, rank, share, bloc, voice, constants)
