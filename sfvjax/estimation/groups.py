"""The means of several groups together: what they lend each other, their differences, and the labels that they need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sfvjax.estimation.prediction_powered import Estimator, Interval, Outcomes

_TINY = np.finfo(float).tiny
_LEAST_GROUPS = 4  # With fewer, drawing them together cannot be shown to lower their error.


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
        if groups < _LEAST_GROUPS or units.sum() == groups:
            return estimate
        scatter = (units[own.cells["group"]] * own.cells["rectifier"].to_numpy()) ** 2
        variance = scatter.sum() / (units.sum() - groups) / units.clip(1)
        excess = (estimate - line) ** 2 * groups / (groups - 1) - variance
        bias_variance = np.average(excess, weights=units)
        shrinkage = (groups - 3) / (groups - 1) * variance / (variance + max(bias_variance, _TINY))
        return estimate + shrinkage * (line - estimate)
