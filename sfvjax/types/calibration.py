"""Each source's offset and scale, learned from true numbers.

A claim `x` moves the estimate of its candidate by its share of that candidate's weight, times

    offset + (scale - 1) * (x - centre)

Each source has the pool's offset and scale, plus a part of its own. They are fitted to the estimates' errors by ridge
regression, all together, so that sources which err alike are not corrected twice.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.checks import check_number, check_numbers
from sfvjax._util.columns import positions

_LEAST_SLOTS = 5  # Fewer cannot show whether a correction helps.
_MOST_SOURCES = 200  # The work grows with the cube of their number, so only the most active get parts of their own.
_FOLDS = 5
_PENALTIES = (10.0, 1.0)  # On a source's own parts. Cross-validation chooses among these...
_BOLD_PENALTIES, _BOLD_GAIN = (1e-2, 1e-4), 0.2  # ...and these, which must gain a share of the error beyond chance.
_POOL_PENALTY = 0.1  # Times that on a source's own parts, since every label informs the pool's.
_OUTLIER = 3.5  # In median errors. A candidate that is so far off counts half, and a wilder one hardly at all.
_ROUNDS = 5
_DIGITS = 12  # Further ones are rounding error.


@dataclass(frozen=True)
class Calibration:
    """The fit for one slot type. `offset` and `scale` are the pool's, and serve for any source that is not named."""

    centre: float
    offset: float
    scale: float
    offsets: dict[str, float]
    scales: dict[str, float]

    def __post_init__(self) -> None:
        for name in ("centre", "offset", "scale"):
            check_number(name, getattr(self, name), least=-np.inf)
        check_numbers("The offset", self.offsets, least=-np.inf)
        check_numbers("The scale", self.scales, least=-np.inf)

    def shifts(self, source: pl.Series, number: np.ndarray) -> np.ndarray:
        """float[claims]: what each would add to an estimate that rested on it alone."""
        offset = np.array([*self.offsets.values(), self.offset])[positions(list(self.offsets), source)]
        scale = np.array([*self.scales.values(), self.scale])[positions(list(self.scales), source)]
        return offset + (scale - 1) * (number - self.centre)


def fit_calibration(claims: pl.DataFrame, candidates: pl.DataFrame) -> Calibration | None:
    """The calibration, or None unless it lowers the absolute error of labelled slots that it was not fitted on.

    Args:
        claims: `source`, `position`, the row of its `candidate`, and its `share` of that one's weight.
        candidates: The `error` of each, which is the truth less its estimate; its `weight`; and its slot's `number`.
    """
    error, weight, slot = (candidates[name].to_numpy() for name in ("error", "weight", "number"))
    if len(np.unique(slot)) < _LEAST_SLOTS or not _median(abs(error), weight):  # Copies of a figure are right or wrong.
        return None
    position = claims["position"].to_numpy()
    centre = float(np.median(position))
    spread = float(np.median(abs(position - centre))) or 1.0
    counts = claims.group_by("source").len().sort("len", "source", descending=[True, False])
    sources = counts["source"].head(_MOST_SOURCES).sort().to_list()
    design = _design(claims, (position - centre) / spread, sources, len(candidates))

    def held_out_error(penalty: float) -> float:
        residual = error.copy()
        for is_held in (slot % _FOLDS == fold for fold in range(_FOLDS)):
            residual[is_held] -= design[is_held] @ _robust_ridge(
                design[~is_held], error[~is_held], weight[~is_held], penalty
            )
        return float(weight @ abs(residual))

    errors = {penalty: held_out_error(penalty) for penalty in _PENALTIES}
    errors |= {penalty: held_out_error(penalty) / (1 - _BOLD_GAIN) for penalty in _BOLD_PENALTIES}
    best = min(errors, key=errors.__getitem__)
    if errors[best] >= weight @ abs(error):
        return None
    coefficients = _robust_ridge(design, error, weight, best).reshape(2, -1)
    coefficients[:, 1:] += coefficients[:, :1]
    offset, *offsets = pl.Series(coefficients[0]).round_sig_figs(_DIGITS)
    scale, *scales = pl.Series(1 + coefficients[1] / spread).round_sig_figs(_DIGITS)
    return Calibration(centre, offset, scale, *(dict(zip(sources, own, strict=True)) for own in (offsets, scales)))


def _design(claims: pl.DataFrame, standardised: np.ndarray, sources: list[str], candidates: int) -> np.ndarray:
    """[candidates, 2 * (1 + sources)]: the pool's offset and each source's, and then their slopes."""
    candidate, share = claims["candidate"].to_numpy(), claims["share"].to_numpy()
    source = positions(sources, claims["source"]) % (len(sources) + 1)
    blocks = []
    for entries in (share, share * standardised):
        by_source = sp.coo_array((entries, (candidate, source)), (candidates, len(sources) + 1)).toarray()
        blocks += [by_source.sum(axis=1, keepdims=True), by_source[:, :-1]]
    return np.hstack(blocks)


def _robust_ridge(design: np.ndarray, target: np.ndarray, weight: np.ndarray, penalty: float) -> np.ndarray:
    """The coefficients under Cauchy's loss, by iteratively reweighted least squares."""
    ridge = np.full(design.shape[1], penalty)
    ridge[[0, len(ridge) // 2]] *= _POOL_PENALTY
    coefficients = np.zeros(len(ridge))
    for _ in range(_ROUNDS):
        residual = abs(target - design @ coefficients)
        if not (typical := _median(residual, weight)):
            break
        weighted = design.T * weight / np.hypot(1, residual / (_OUTLIER * typical)) ** 2
        coefficients = np.linalg.solve(weighted @ design + np.diag(ridge), weighted @ target)
    return coefficients


def _median(values: np.ndarray, weight: np.ndarray) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)])
