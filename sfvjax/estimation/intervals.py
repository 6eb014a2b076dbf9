"""An interval for a mean that holds in small samples, and in those that happen to show no error.

A normal interval would have no width there. This one has the mean of every distribution `p` that a test of fit would
not reject, where `p` may also put weight on a value that was not seen. It is empirical likelihood (Owen, 2001) with the
power divergence of Cressie and Read (1984), so its upper end is

    the greatest  sum of p_i * value_i   such that   mean of (n * p_i)^-k  <=  slack = 1 + k * (k + 1) * z^2 / (2 * n)

By duality that is the least, over the `eta` that no value exceeds, of

    eta - (mean of (eta - value)^a)^(1 / a) / slack^(1 / k),   with  a = k / (k + 1)

For values of 0 and 1 it is close to Wilson's bound, which has `k = 1`. As `n` grows it becomes the normal one.
"""

import numpy as np
from scipy.special import ndtri

from sfvjax._util.segments import maxima, sums

_POWER = 2 / 3  # The `k` that Cressie and Read advise, since its test keeps its level best in small samples.
_BISECTIONS = 45  # Each halves the range of `eta`, which is then known almost as well as a float can hold it.


def critical_value(confidence: float) -> float:
    """The `z` of a two-sided normal interval."""
    return float(ndtri((1 + confidence) / 2))


def upper_margins(
    influence: np.ndarray, group: np.ndarray, unseen: np.ndarray, z: float, growth: np.ndarray | float = 1.0
) -> np.ndarray:
    """float[groups]: how far above its estimate each group's interval ends. For the lower end, negate `influence`.

    Args:
        influence: float[units], what each independent unit adds to its estimate's error. A group's sum to 0.
        group: int[units].
        unseen: float[groups], the influence of a unit that might have been drawn, though none like it was.
        growth: Give the margin of a sample that is like this one, and so many times as large.

    >>> five_heads = np.zeros(5), np.zeros(5, int)
    >>> upper_margins(*five_heads, unseen=np.array([1 / 5]), z=1.96).round(3)  # The chance of tails
    array([0.413])
    """
    units = np.bincount(group, minlength=len(unseen)).clip(1)
    value = units[group] * influence
    greatest = np.maximum(units * unseen, maxima(value, group, len(units))).clip(np.finfo(float).tiny)
    gap = 1 - value / greatest[group]  # `eta` is `greatest * (1 + excess)`, for an excess from 0 to infinity.
    slack = 1 + _POWER * (_POWER + 1) * z**2 / (2 * units * growth)
    exponent = _POWER / (_POWER + 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return sums(values, group, len(units)) / units

    position, step = np.full(len(units), 1 / 2), 1 / 4
    for _ in range(_BISECTIONS):
        excess = position / (1 - position)
        distance = gap + excess[group]
        root = distance**exponent
        is_falling = mean(root) * mean(root / distance) ** _POWER > slack
        position, step = position + np.where(is_falling, step, -step), step / 2
    return greatest * (1 + excess - mean(root) ** (1 / exponent) / slack ** (1 / _POWER))
