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
_BISECTIONS = 20  # In the search for a number of labels, which is then known to a millionth of the units.


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What is averaged. Each array has an element for each row, which is one slot in one group.

    Attributes:
        group: int, with no gaps.
        unit: int. Rows of different units are independent.
        prediction: It must not depend on the row's own label.
        variance: That of the outcome around its prediction, as the model has it. It serves only to plan the labels.
        label: NaN outside the sample.
        lowest, highest: The least and the greatest outcome that there may be.
    """

    group: np.ndarray
    unit: np.ndarray
    prediction: np.ndarray
    variance: np.ndarray
    label: np.ndarray
    lowest: float
    highest: float

    @cached_property
    def in_sample(self) -> np.ndarray:
        return ~np.isnan(self.label)

    def count(self, rows: np.ndarray) -> np.ndarray:
        """float[groups]: how many of the rows in a boolean mask each has."""
        return sums(rows, self.group)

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

        It is kept from 0 to 1, so that a sample whose predictions hardly differ cannot make it wild.
        """
        label, prediction = (self.by_cell(self.centred(each, self.in_sample)) for each in (self.label, self.prediction))
        spread = prediction @ prediction
        return float(np.clip(label @ prediction, 0, spread) / max(spread, _TINY))


class Interval(NamedTuple):
    """Each is float[groups]. A group with no labels has NaN for its ends."""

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
        rooms = (fitted - outcomes.lowest, outcomes.highest - fitted)
        share_of_a_unit = sums(sizes**2, cell_group) / labelled**2
        unseen = np.stack([share_of_a_unit * _unseen_error(room.clip(0), group) for room in rooms])
        return cls(estimate, cells, unseen, (outcomes.lowest, outcomes.highest))

    @cached_property
    def units(self) -> np.ndarray:
        """float[groups]: how many units each has."""
        return sums(np.ones(len(self.cells)), self.cells["group"].to_numpy(), len(self.estimate))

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
        has_interval = (self.labelled_units > 0) & (self.limits[0] < self.limits[1])  # One number shows no scale.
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
        estimate = self._pooled_estimate().clip(self.outcomes.lowest, self.outcomes.highest)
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

    def labelled_share_for(self, width: float) -> np.ndarray:
        """float[groups]: about what share of each needs labels for an interval so wide. Above 1, all are too few.

        Further labels are taken to be like those at hand. Without any, the predictions are taken to be of no help.
        """
        outcomes, estimator = self.outcomes, self._estimator
        present = outcomes.mean(outcomes.in_sample.astype(float))
        least, most = present, np.full(len(present), 2.0)
        for _ in range(_BISECTIONS):
            share = (least + most) / 2
            is_enough = estimator.width(self.z, growth=share / np.where(present > 0, present, 1)) <= width
            least, most = np.where(is_enough, least, share), np.where(is_enough, share, most)
        spread = outcomes.centred(outcomes.prediction, np.ones(len(outcomes.group), bool))
        variance = outcomes.mean(spread**2 + outcomes.variance)
        # Wilson's width is z * sqrt(4 * variance * n + z^2 * span^2) / (n + z^2). This solves for n, to first order.
        span = outcomes.highest - outcomes.lowest
        units_needed = np.maximum(4 * variance / width**2, span / width) * self.z**2
        return np.where(present > 0, least, units_needed / estimator.units)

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
        helps = self._powered.width(self.z) < alone.width(self.z)
        return self._powered if helps.all() else Estimator.of(self.outcomes, self._weight * helps)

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
