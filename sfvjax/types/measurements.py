"""The statistics of numeric claims: their noise, the quantity that they measure, and each source's precision.

Sources either copy a figure or measure a quantity. Copies are equal or wrong, so their tolerance is 0. Measurements
scatter, so theirs is a multiple of the noise. The two are told apart by how often a slot's numbers are exactly equal,
beyond what popular values and rounding explain.

The estimate of a quantity minimises the project's objective on a variable that is free of [0, 1]:

    sum over the claims of  weight * loss(sqrt(precision) * (estimate - number) / spread)

The loss is Huber's, and the spread is that of the group's own numbers, or the noise of their slot type if that is more.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import maxima, medians, pair_ranks, sums

TOLERANCE_IN_NOISES = 5  # Neighbours among Gaussian measurements are almost never so many standard deviations apart.
_MAD_TO_DEVIATION = 1.4826  # For a Gaussian.
_LEAST_EXCESS = 0.1  # So many more of the pairs of copies are equal than expected. In one slot, twice as many must be.
_LEAST_RATIO = 1.5  # And they are equal this many times as often as expected.
_EVIDENT_AGREEMENT = 2 / 3  # Such agreement shows copies even where one value is so common that chance explains it.
_LEAST_SLOTS = 10  # Fewer cannot show that a wide scatter is noise, so theirs is at most...
_SMALL_NOISE = 0.05  # ...this share of the numbers...
_LEAST_NUMBERS = 3  # ...and is 0 unless one of them has so many different ones.
_MOST_OFF_SIDE = 0.05  # Noise is not relative if more of the claims are 0, or lie across 0 from their slot's median.
_MOST_LOG_NOISE = 2.0  # A factor of 7. It keeps the tolerance finite.
_MOST_NATS = 2  # No outlier counts for more in the choice between absolute and relative noise.

_HUBER_DELTA = 2.0  # In standard deviations. It keeps 99% of the mean's efficiency under Gaussian noise.
_HUBER_STEPS = 30
_PRECISION_ROUNDS = 10
_PRIOR_CLAIMS = 10  # A source's variance is shrunk toward the pool's as firmly as this many claims could show.
_CORRELATION = 0.25  # That assumed of two sources' errors, which their agreement cannot reveal.


@dataclass(frozen=True, eq=False)
class Measurements:
    """Groups of numbers, each of which measures one quantity.

    Attributes:
        number, weight: float[claims]. The weights are positive.
        group: int[claims], with no gaps.
        noise: float[claims], the positive standard deviation of a typical source in the claim's slot type.
    """

    number: np.ndarray
    weight: np.ndarray
    group: np.ndarray
    noise: np.ndarray

    def estimate(self, precision: np.ndarray) -> np.ndarray:
        """float[groups], given a float[claims] precision that is 1 for a typical source.

        It is found by iteratively reweighted least squares from the median. A claim counts by the loss's slope over its
        residual `r`, which for Huber's is proportional to `1 / max(|r|, delta)`.
        """
        standardised = (self.number - self._centre[self.group]) / self._spread[self.group]
        location = np.zeros(len(self._centre))
        for _ in range(_HUBER_STEPS):
            residual = np.sqrt(precision) * (location[self.group] - standardised)
            counts = self.weight * precision / np.maximum(abs(residual), _HUBER_DELTA)
            total = sums(counts, self.group).clip(np.finfo(float).tiny)  # The least weights may underflow to 0.
            location = sums(counts * standardised, self.group) / total
        return self._centre + self._spread * location

    def standard_error(self, precision: np.ndarray) -> np.ndarray:
        """float[groups]: `spread * sqrt((r + (1 - r) / n) / mean precision)`, for `n` claims that correlate by `r`."""
        total = sums(self.weight, self.group)
        effective_claims = total**2 / sums(self.weight**2, self.group)
        mean_precision = sums(self.weight * precision, self.group) / total
        return self._spread * np.sqrt((_CORRELATION + (1 - _CORRELATION) / effective_claims) / mean_precision)

    def fit_precision(self, source: np.ndarray) -> np.ndarray:
        """float[sources]: the pool's variance over each source's, by expectation maximisation.

        A squared residual understates the error by the variance of the estimate, which the claim drew toward itself.
        Equal numbers share one weight here, or a source and its copy would pass for two precise ones.
        """
        equal = pair_ranks(self.group, np.unique(self.number, return_inverse=True)[1])
        share = 1 / np.bincount(equal)[equal]
        distinct = replace(self, weight=self.weight * share)
        is_compared = np.bincount(self.group)[self.group] > 1
        answers = sums(is_compared, source)
        variance, pool = np.ones(len(answers)), 1.0
        for _ in range(_PRECISION_ROUNDS if is_compared.any() else 0):
            residual = (self.number - distinct.estimate(pool / variance[source])[self.group]) / self.noise
            estimate_variance = 1 / sums(share / variance[source], self.group)[self.group]
            squared_error = is_compared * (np.minimum(abs(residual), TOLERANCE_IN_NOISES) ** 2 + estimate_variance)
            pool = squared_error.sum() / answers.sum()
            variance = (sums(squared_error, source) + _PRIOR_CLAIMS * pool) / (answers + _PRIOR_CLAIMS)
        return pool / variance

    @cached_property
    def _centre(self) -> np.ndarray:
        return medians(self.number, self.group)

    @cached_property
    def _spread(self) -> np.ndarray:
        own = _MAD_TO_DEVIATION * medians(abs(self.number - self._centre[self.group]), self.group)
        return np.maximum(own, maxima(self.noise, self.group))


def estimate_tolerance(number: np.ndarray, slot: np.ndarray) -> tuple[float, bool]:
    """The tolerance, and whether it is a share of the number. Both arguments are [claims], and `slot` has no gaps."""
    is_shared = np.bincount(slot) > 1
    if not is_shared.any() or _are_copies(number, slot):
        return 0.0, False
    centre = medians(number, slot)[slot]
    number_off, centre_off = number[number != centre], centre[number != centre]
    noise = _deviation(number_off - centre_off)
    if is_shared.sum() < _LEAST_SLOTS:
        shows_scatter = np.bincount(np.unique([slot, number], axis=1)[0].astype(int)).max() >= _LEAST_NUMBERS
        noise = min(noise, _SMALL_NOISE * np.median(abs(centre_off))) * shows_scatter
    elif (log_noise := _log_noise(number_off, centre_off)) is not None:
        return float(np.expm1(TOLERANCE_IN_NOISES * log_noise)), True
    return float(TOLERANCE_IN_NOISES * noise), False


def _are_copies(number: np.ndarray, slot: np.ndarray) -> bool:
    """Whether two claims of a slot are exactly equal much more often than measurements would be.

    Two claims may be equal by chance, because their value is common in all slots. They may also be equal by rounding,
    and then they are as much likelier to be *adjacent* among all the claimed numbers as they are to be equal.
    """
    distinct = np.unique(number, return_inverse=True)[1]
    counts = sp.csr_array((np.ones(len(slot)), (slot, distinct)))  # [slots, distinct numbers]
    within = _pairs(counts)
    equal_between, adjacent_between, between = _pairs(sp.csr_array(counts.sum(axis=0)[None]))[:, 0] - within.sum(axis=1)
    equal, adjacent, pairs = within[:, within[-1] > 0]

    agreement = np.mean(equal / pairs)
    by_chance = equal_between / max(between, 1)
    by_rounding = np.mean(adjacent / pairs) * equal_between / (adjacent_between + 1)
    expected = max(by_chance, by_rounding)
    needed = max(expected + _LEAST_EXCESS * (1 + 1 / np.sqrt(len(pairs))), _LEAST_RATIO * expected)
    return bool(agreement >= min(needed, _EVIDENT_AGREEMENT))


def _pairs(counts: sp.csr_array) -> np.ndarray:
    """[3, rows]: the ordered pairs of claims that are equal, those that are adjacent, and all of them."""
    claims = counts.sum(axis=1)
    equal = (counts * counts).sum(axis=1) - claims
    adjacent = 2 * (counts[:, :-1] * counts[:, 1:]).sum(axis=1)
    return np.stack([equal, adjacent, claims * (claims - 1)])


def _deviation(residual: np.ndarray) -> float:
    return _MAD_TO_DEVIATION * np.quantile(abs(residual), 1 / 2, method="lower")


def _log_noise(number: np.ndarray, centre: np.ndarray) -> float | None:
    """The noise of the logarithms, if Cauchy errors in those explain the numbers better than errors in themselves."""
    is_on_side = np.sign(number) * np.sign(centre) > 0
    if np.mean(~is_on_side) > _MOST_OFF_SIDE:
        return None
    number, centre = abs(number[is_on_side]), abs(centre[is_on_side])
    log_residual = np.log1p(abs(number - centre) / np.minimum(number, centre))
    gain = _log_density(log_residual) - np.log(number) - _log_density(number - centre)
    return min(_deviation(log_residual), _MOST_LOG_NOISE) if gain.clip(-_MOST_NATS, _MOST_NATS).mean() > 0 else None


def _log_density(residual: np.ndarray) -> np.ndarray:
    """Under a Cauchy distribution of the residuals' own scale, up to a constant."""
    scale = _deviation(residual)
    return np.log(scale) - 2 * np.log(np.hypot(scale, residual))
