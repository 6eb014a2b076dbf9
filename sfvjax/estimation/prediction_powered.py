"""The mean of each group, from a prediction for every slot and labels for a random sample of them.

This is prediction-powered inference, in the form PPI++ (Angelopoulos, Duchi and Zrnic, 2023):

    mean = mean of (label - weight * prediction) in the sample  +  weight * mean of the prediction elsewhere

The first term is the *rectifier*, which removes any bias of the predictions. The weight that minimises the variance is
the slope of the labels on the predictions, times the share of the slots that have no label. With useless predictions
it is 0, and the labels stand alone.
"""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Each group's mean with its interval. `z` is the `critical_value` of the wanted confidence."""

    outcomes: Outcomes
    z: float

    @cached_property
    def interval(self) -> Interval:
        _, low, high = self._estimator.interval(self.z)
        estimate = self._pooled_estimate().clip(*self.outcomes.limits)
        return Interval(np.fmin(np.fmax(estimate, low), high), low, high)

    def differences(self, reference: int) -> Interval:
        """Each group's mean less that of the reference. There is an interval if both have labels."""
        (estimate, low, high), own = self.interval, self._estimator
        difference, paired = estimate - estimate[reference], own.less(reference)
        _, paired_low, paired_high = paired.interval(self.z)
        # Where the two share little, their own margins give a closer bound (Newcombe, 1998). It takes no credit for
        # errors that cancel, since a small sample can overstate those.
        product = np.sqrt(own.variance * own.variance[reference]).clip(_TINY)
        opposition = np.clip(paired.variance - own.variance - own.variance[reference], 0, 2 * product) / product

        def added(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.sqrt(first**2 + second**2 + opposition * first * second)

        down, up = estimate - low, high - estimate
        low = np.clip(difference - added(down, up[reference]), np.minimum(paired_low, difference), None)
        high = np.clip(difference + added(up, down[reference]), None, np.maximum(paired_high, difference))
        low[reference] = high[reference] = np.nan
        return Interval(difference, low, high)

    def more_labels(self, width: float) -> np.ndarray:
        """float[groups]: about how many more of its entities need labels for an interval so wide, or NaN.

        Further labels are taken to be like those at hand. Without an interval, the predictions are taken not to help.
        """
        outcomes, everywhere = self.outcomes, np.ones(len(self.outcomes.group), bool)
        labelled, entities = outcomes.count_entities(outcomes.in_sample), outcomes.count_entities(everywhere)
        too_few, enough = labelled - 1, entities + 1
        while (enough - too_few > 1).any():
            tried = (too_few + enough + 1) // 2
            is_enough = self._estimator.width(self.z, growth=tried.clip(1) / labelled.clip(1)) <= width
            too_few, enough = np.where(is_enough, too_few, tried), np.where(is_enough, tried, enough)

        variance = outcomes.mean(outcomes.centred(outcomes.prediction, everywhere) ** 2 + outcomes.variance)
        # The first is for a normal interval, and the second for a sample that has only one end of the scale.
        unaided = np.ceil(self.z**2 * np.maximum(4 * variance / width**2, outcomes.reach / width))
        needed = np.where(np.isnan(self.interval.low), np.maximum(unaided, labelled + 1), enough)
        return np.where(needed <= entities, needed - labelled, np.nan)

    @cached_property
    def _weight(self) -> np.ndarray:
        return self.outcomes.slope * self.outcomes.mean(1.0 - self.outcomes.in_sample)

    @cached_property
    def _powered(self) -> Estimator:
        return Estimator.of(self.outcomes, self._weight)

    @cached_property
    def _estimator(self) -> Estimator:
        """In a group whose interval the predictions would widen, the labels stand alone."""
        alone = Estimator.of(self.outcomes, np.zeros(len(self._weight)))
        hinders = self._powered.width(self.z) > alone.width(self.z)
        return Estimator.of(self.outcomes, self._weight * ~hinders) if hinders.any() else self._powered

    def _pooled_estimate(self) -> np.ndarray:
        """float[groups]: each one's own estimate, drawn toward the line of all the labels on their predictions.

        That is the empirical Bayes rule of Morris (1983). With `k` labelled groups, one whose own estimate has the
        variance `v` moves by the share `(k - 3) / (k - 1) * v / (v + the variance of the groups' true biases)`.
        """
        outcomes, own = self.outcomes, self._powered
        predicted, has_labels = outcomes.mean(outcomes.prediction), own.labelled_units > 0
        if not has_labels.any():
            return predicted
        whole = replace(outcomes, group=np.zeros_like(outcomes.group))
        line = whole.slope * predicted + whole.mean(whole.label - whole.slope * whole.prediction, whole.in_sample)
        estimate, units, groups = np.where(has_labels, own.estimate, line), own.labelled_units, has_labels.sum()
        if groups <= 3 or units.sum() == groups:
            return estimate
        scatter = (units[own.cells["group"]] * own.cells["rectifier"].to_numpy()) ** 2
        variance = scatter.sum() / (units.sum() - groups) / units.clip(1)
        deviation = (estimate - line)[has_labels]
        bias_variance = np.average(
            deviation**2 * groups / (groups - 1) - variance[has_labels], weights=units[has_labels]
        )
        shrinkage = (groups - 3) / (groups - 1) * variance / (variance + max(bias_variance, _TINY))
        return estimate + shrinkage * (line - estimate)


def _unseen_error(room: np.ndarray, group: np.ndarray) -> np.ndarray:
    """float[groups]: how large the errors are that a small sample may miss, in one direction.

    Suppose that a few slots, drawn at random, lie at the end of the scale whatever was predicted. Each then errs by its
    `room`. The variance of such errors over their mean is the size of the one error that acts as they do.
    """
    return sums(room**2, group) / sums(room, group).clip(_TINY)
