"""How well probabilities match outcomes.

Every function takes `probability`, float[n] in [0, 1], and `correct`, bool[n], and gives None for n = 0.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfvjax._util.checks import check_count, check_number
from sfvjax.errors import InputError

__all__ = ["brier", "calibration_error", "log_loss", "reliability"]

_ROUNDING = 1e-6  # A probability may be this far outside [0, 1].


def brier(probability: ArrayLike, correct: ArrayLike) -> float | None:
    """The mean of `(probability - correct)^2`.

    >>> brier([0.5, 1.0], [False, True])
    0.125
    """
    p, y = _checked(probability, correct)
    return float(np.mean((p - y) ** 2)) if p.size else None


def log_loss(probability: ArrayLike, correct: ArrayLike, clip: float = 1e-6) -> float | None:
    """The mean of `-log(the probability given to what happened)`, in nats.

    That probability is first raised to at least `clip`. The quadratic projection gives exact zeros, and one
    of them on a true value would make the mean infinite; by default it costs 13.8.

    >>> round(log_loss([0.0], [True]), 1)
    13.8
    """
    check_number("clip", clip, most=0.5, strict=True)
    p, y = _checked(probability, correct)
    of_outcome = np.maximum(np.where(y, p, 1 - p), clip)
    return float(np.mean(np.log(1 / of_outcome))) if p.size else None


def calibration_error(probability: ArrayLike, correct: ArrayLike, bins: int = 10) -> float | None:
    """The gap between mean probability and accuracy in each bin of `reliability`, averaged over the rows.

    >>> calibration_error([0.75, 0.75], [True, False])
    0.25
    """
    table = reliability(probability, correct, bins)
    if table is None:
        return None
    gaps = [abs(row["probability"] - row["accuracy"]) for row in table]
    return float(np.average(gaps, weights=[row["count"] for row in table]))


def reliability(probability: ArrayLike, correct: ArrayLike, bins: int = 10) -> list[dict[str, float]] | None:
    """Bins of equal mass, from the lowest probabilities to the highest.

    Equal probabilities stay together, in the bin of their middle rank. So the order of the rows does not
    matter, and ties can leave fewer bins than were asked for.

    Returns:
        For each bin, its `lowest`, `highest` and mean `probability`, its `accuracy` and its `count`.

    >>> [row["accuracy"] for row in reliability([0.1, 0.2, 0.8, 0.9], [False, True, True, True], bins=2)]
    [0.5, 1.0]
    """
    check_count("bins", bins, least=1)
    p, y = _checked(probability, correct)
    if not p.size:
        return None
    levels, level, counts = np.unique(p, return_inverse=True, return_counts=True)
    hits = np.bincount(level, weights=y)
    twice_middle_rank = 2 * np.cumsum(counts) - counts
    _, starts = np.unique(twice_middle_rank * bins // (2 * p.size), return_index=True)
    return [
        {
            "lowest": float(levels[members[0]]),
            "highest": float(levels[members[-1]]),
            "probability": float(np.average(levels[members], weights=counts[members])),
            "accuracy": float(hits[members].sum() / counts[members].sum()),
            "count": int(counts[members].sum()),
        }
        for members in np.split(np.arange(levels.size), starts[1:])
    ]


def _checked(probability: ArrayLike, correct: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    try:
        p, y = np.asarray(probability, np.float64), np.asarray(correct, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give probability as numbers and correct as booleans: {error}.") from None
    if p.ndim != 1 or p.shape != y.shape:
        raise InputError(f"probability has shape {p.shape} and correct {y.shape}. Give two vectors of one length.")
    if (outside := ~((p >= -_ROUNDING) & (p <= 1 + _ROUNDING))).any():
        raise InputError(f"probability[{outside.argmax()}] is {p[outside][0]}. Give numbers from 0 to 1.")
    if (neither := (y != 0) & (y != 1)).any():
        raise InputError(f"correct[{neither.argmax()}] is {y[neither][0]}. Give true or false.")
    return p.clip(0, 1), y
