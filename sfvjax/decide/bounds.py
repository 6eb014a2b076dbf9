"""What a random sample of labels shows about the precision above each of several cuts.

The labelled answers above a cut are trials, and the wrong ones among them are binomial if the trials are independent.
But the answers about one entity may all be wrong together. So with `n_e` answers about the entity `e`, they count as

    trials = (sum of n_e)^2 / sum of n_e^2

independent ones, which is Kish's effective sample size at a correlation of 1. With one answer for each entity that is
their number, and the bounds are exactly Clopper and Pearson's.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import betainc, betaincinv


class Trials(NamedTuple):
    """The effective numbers of `right` and `wrong` answers at or above each cut."""

    right: np.ndarray
    wrong: np.ndarray

    @classmethod
    def above(cls, cuts: np.ndarray, probability: np.ndarray, is_right: np.ndarray, unit: pl.Series) -> "Trials":
        """The other arguments have an element for each labelled answer. Those of one `unit` may err together."""
        order = np.argsort(-probability, kind="stable")
        of_its_unit = unit.gather(order).to_frame("unit").select(pl.int_range(pl.len()).over("unit")).to_series()
        # An answer that joins n others adds (n + 1)^2 - n^2 to the sum of squares.
        squares = np.append(0, np.cumsum(2 * of_its_unit.to_numpy() + 1))
        right = np.append(0, np.cumsum(is_right[order]))
        answers = np.searchsorted(-probability[order], -cuts, side="right")
        worth = answers / squares[answers].clip(1)
        return cls(right=worth * right[answers], wrong=worth * (answers - right[answers]))

    @property
    def total(self) -> np.ndarray:
        return self.right + self.wrong

    @property
    def precision(self) -> np.ndarray:
        """0 where there are no trials."""
        return self.right / (self.total + (self.total == 0))

    def p_value(self, precision: float) -> np.ndarray:
        """The chance of so few wrong answers if the true precision were only this."""
        return np.where(self.right > 0, betainc(self.right, self.wrong + 1, precision), 1)

    def lower_bound(self, confidence: float) -> np.ndarray:
        """The precision whose `p_value` is `1 - confidence`."""
        return np.where(self.right > 0, betaincinv(self.right, self.wrong + 1, 1 - confidence), 0)
