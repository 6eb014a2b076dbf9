"""The mean of each group, from a prediction for every slot and labels for a random sample of them.

This is prediction-powered inference, in the form PPI++ (Angelopoulos, Duchi and Zrnic, 2023):

    mean = mean of (label - weight * prediction) in the sample  +  weight * mean of the prediction elsewhere

The first term is the *rectifier*, which removes any bias of the predictions. The weight that minimises the variance is
the slope of the labels on the predictions, times the share of the slots that have no label. With useless predictions
it is 0, and the labels stand alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.segments import distinct_pairs, sums
from sfvjax.estimation.intervals import upper_margins

_TINY = np.finfo(float).tiny
_ROUNDING = 1e-9  # Predictions that differ by less than this share are equal.
# A scale with no ends allows any error, and then no interval could hold. So there the labels' scatter stands for the
# scale: an unseen error is taken to be so many of their standard deviations, which too few units cannot show.
_REACH, _LEAST_UNITS = 3, 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What is averaged. Each array has an element for each row, which is one slot in one group.

    Attributes:
        group: int, with no gaps.
        entity: int, what is labelled as one. It lies within one unit.
        unit: int. Rows of different units are independent.
        prediction: It must not depend on the row's own label.
        variance: That of the outcome around its prediction, as the model has it. It serves only to plan the labels.
        label: NaN outside the sample.
        limits: The ends of the outcomes' scale, which are infinite if it has none.
    """

    group: np.ndarray
    entity: np.ndarray
    unit: np.ndarray
    prediction: np.ndarray
    variance: np.ndarray
    label: np.ndarray
    limits: tuple[float, float]

    @cached_property
    def in_sample(self) -> np.ndarray:
        return ~np.isnan(self.label)

    @cached_property
    def reach(self) -> float:
        """How far off a prediction may be in a slot that the sample has missed. It is 0 if nothing shows that."""
        if np.isfinite(span := self.limits[1] - self.limits[0]):
            return span
        has_enough = len(np.unique(self.unit[self.in_sample])) >= _LEAST_UNITS
        return _REACH * float(np.nanstd(self.label)) if has_enough else 0.0

    def count(self, rows: np.ndarray) -> np.ndarray:
        """float[groups]: how many of the rows in a boolean mask each has."""
        return sums(rows, self.group)

    def count_entities(self, rows: np.ndarray) -> np.ndarray:
        """int[groups]: how many of each one's entities have a row in a boolean mask."""
        pair, (group, _) = distinct_pairs(self.group, self.entity)
        return sums(sums(rows, pair) > 0, group).astype(int)

    def mean(self, values: np.ndarray, rows: np.ndarray | bool = True) -> np.ndarray:
        """float[groups]: the mean over the rows in a boolean mask, or 0 if there are none."""
        rows = np.broadcast_to(rows, values.shape)
        return sums(np.where(rows, values, 0), self.group) / self.count(rows).clip(1)

    def centred(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """In the rows of a boolean mask, the values less their group's mean there. Elsewhere 0."""
        return np.where(rows, values - self.mean(values, rows)[self.group], 0)

    @cached_property
    def cells(self) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """A *cell* is one unit's rows in one group. This is each row's cell, and each cell's group and unit."""
        return distinct_pairs(self.group, self.unit)

    def by_cell(self, values: np.ndarray) -> np.ndarray:
        return sums(values, self.cells[0])

    @cached_property
    def slope(self) -> float:
        """Of the labels on the predictions, within the groups. One serves them all, since a group may have few labels.

        A sample whose predictions hardly differ could make it wild. So it is at least 0, and at most what stretches all
        the predictions over their scale, or 1 on a scale with no ends.
        """
        label, prediction = (self.by_cell(self.centred(each, self.in_sample)) for each in (self.label, self.prediction))
        span, extent = np.ptp(self.limits), np.ptp(self.prediction)
        if (spread := prediction @ prediction) <= (_ROUNDING * abs(self.prediction).max()) ** 2:
            return 0.0
        return float(np.clip(label @ prediction / spread, 0, span / extent if np.isfinite(span) else 1))


class Interval(NamedTuple):
    """Each is float[groups]. A group with too few labels has NaN for its ends."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimator:
    """An estimate for each group, and to first order what each unit adds to its error.

    Attributes:
        cells: `group` and `unit`; its influence through the `rectifier`, and through the `predicted` term; and whether
            it is `in_sample`.
        unseen: float[2, groups]: the influence of a labelled unit that might have been drawn, downward and upward.
        limits: The least and the greatest estimate that there may be.
    """

    estimate: np.ndarray
    cells: pl.DataFrame
    unseen: np.ndarray
    limits: tuple[float, float]

    @classmethod
    def of(cls, outcomes: Outcomes, weight: np.ndarray) -> "Estimator":
        """`weight` is float[groups]."""
        group, in_sample = outcomes.group, outcomes.in_sample
        weighted = weight[group] * outcomes.prediction
        residual = outcomes.label - weighted
        estimate = outcomes.mean(residual, in_sample) + outcomes.mean(weighted, ~in_sample)

        labelled, unlabelled = outcomes.count(in_sample).clip(1), outcomes.count(~in_sample).clip(1)
        cell_group, cell_unit = outcomes.cells[1]
        sizes = outcomes.by_cell(in_sample)
        cells = pl.DataFrame(
            {
                "group": cell_group,
                "unit": cell_unit,
                "rectifier": outcomes.by_cell(outcomes.centred(residual, in_sample)) / labelled[cell_group],
                "predicted": outcomes.by_cell(outcomes.centred(weighted, ~in_sample)) / unlabelled[cell_group],
                "in_sample": sizes > 0,
            }
        )
        fitted = weighted + (estimate - outcomes.mean(weighted))[group]
        rooms = np.clip([fitted - outcomes.limits[0], outcomes.limits[1] - fitted], 0, outcomes.reach)
        share_of_a_unit = sums(sizes**2, cell_group) / labelled**2
        unseen = np.stack([share_of_a_unit * _unseen_error(room, group) for room in rooms])
        return cls(estimate, cells, unseen, outcomes.limits)

    @cached_property
    def labelled_units(self) -> np.ndarray:
        """float[groups]."""
        return sums(self.cells["in_sample"].to_numpy(), self.cells["group"].to_numpy(), len(self.estimate))

    @cached_property
    def variance(self) -> np.ndarray:
        """float[groups], as the sample shows it."""
        influence = (self.cells["rectifier"] + self.cells["predicted"]).to_numpy()
        return sums(influence**2, self.cells["group"].to_numpy(), len(self.estimate))

    def interval(self, z: float, growth: np.ndarray | float = 1.0) -> Interval:
        """The two terms' margins add in squares. `growth` is as for `upper_margins`."""
        rectifier, predicted = pl.col("rectifier"), pl.col("predicted")
        shares = self.cells.select(predicted**2 + 2 * rectifier * predicted).to_series().to_numpy()
        further_variance = sums(shares, self.cells["group"].to_numpy(), len(self.estimate)).clip(0)
        influence, group = (self.cells.filter("in_sample")[name].to_numpy() for name in ("rectifier", "group"))
        estimate, ends = self.estimate.clip(*self.limits), []
        has_interval = (self.labelled_units > 0) & self.unseen.any(axis=0)
        for sign, unseen in zip((-1, 1), self.unseen, strict=True):
            margin = upper_margins(sign * influence, group, unseen, z, growth)
            end = estimate + sign * np.sqrt(margin**2 + z**2 * further_variance)
            ends.append(np.where(has_interval, end.clip(*self.limits), np.nan))
        return Interval(estimate, *ends)

    def width(self, z: float, growth: np.ndarray | float = 1.0) -> np.ndarray:
        _, low, high = self.interval(z, growth)
        return high - low

    def less(self, reference: int) -> "Estimator":
        """Each group's difference from one of them. In a unit that the two share, their errors may cancel."""
        others = pl.DataFrame({"group": np.flatnonzero(self.labelled_units)})
        negated = self.cells.filter(group=reference).with_columns(-pl.col("rectifier", "predicted"))
        both = pl.concat([self.cells, others.join(negated.drop("group"), how="cross")], how="vertical_relaxed")
        cells = both.group_by("group", "unit").agg(pl.col("rectifier", "predicted").sum(), pl.col("in_sample").any())
        span = self.limits[1] - self.limits[0]
        unseen = np.maximum(self.unseen, self.unseen[::-1, [reference]])
        return Estimator(self.estimate - self.estimate[reference], cells.sort("group", "unit"), unseen, (-span, span))


def _unseen_error(room: np.ndarray, group: np.ndarray) -> np.ndarray:
    """float[groups]: how large the errors are that a small sample may miss, in one direction.

    Suppose that a few slots, drawn at random, lie at the end of the scale whatever was predicted. Each then errs by its
    `room`. The variance of such errors over their mean is the size of the one error that acts as they do.
    """
    return sums(room**2, group) / sums(room, group).clip(_TINY)
