"""The weighted projection under a system's rows. It runs on the host, also when it is called from traced code.

minimise  sum weight * (x - mean)^2 / 2  over  x in [0, 1],  G x <= limit
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sfvjax.solver.arrays import Array
from sfvjax.solver.coupled.active_set import Ascent, Effort, ascend
from sfvjax.solver.coupled.interior import interior
from sfvjax.solver.coupled.polytope import TOLERANCE, Polytope
from sfvjax.solver.coupled.system import System
from sfvjax.solver.tracing import call_host

_POLISHING = Effort(gradient_steps=0, newton_steps=5, is_exact=True)


class Projection(NamedTuple):
    """A solution of the weighted projection, or an approach to one.

    Attributes:
        x: float[columns].
        y: float[rows], the multipliers.
        multiplier: float[columns], `G'y`.
        forced: bool[columns], where the rows allow only 0 or only 1.
        unsolved: bool[components].
        row_error: float[components], the largest violation of a row, or slack of one that has a multiplier.
        steps: How many Newton steps it took.
    """

    x: Array
    y: Array
    multiplier: Array
    forced: Array
    unsolved: Array
    row_error: Array
    steps: Array


@dataclass(frozen=True, eq=False)
class Projector:
    """A system with the right-hand side `limit`, float[rows]."""

    system: System
    limit: Array

    def __call__(self, mean: Array, weight: Array, y: Array, effort: Effort) -> Projection:
        """Project, starting from the multipliers `y`. It computes in float64 whatever the precision of `mean`.

        Raises:
            InfeasibleError: No `x` satisfies the rows. Only an exact effort can tell.
        """
        if isinstance(self.limit, np.ndarray):
            return self._reduction.project(mean, weight, y, effort)
        system, by_component = self.system, np.zeros(self.system.polytope.components, mean.dtype)
        like = Projection(
            mean, y, mean, forced=mean > 0, unsolved=by_component > 0, row_error=by_component, steps=np.int32(0)
        )

        def on_host(limit: np.ndarray, mean: np.ndarray, weight: np.ndarray, y: np.ndarray) -> Projection:
            return Projector(system, limit)(mean, weight, y, effort)

        return Projection(*call_host(on_host, like, self.limit, mean, weight, y))

    @cached_property
    def _reduction(self) -> "_Reduction":
        return _Reduction(self.system, self.system.with_limits(self.limit))


class _Reduction:
    """The polytope with its forced columns fixed, and without the rows that cannot be violated."""

    def __init__(self, system: System, whole: Polytope) -> None:
        self._system, self._whole = system, whole
        forced = whole.forced()
        self._is_free, self._fixed = np.isnan(forced), np.nan_to_num(forced)
        shifted = replace(whole, limit=whole.limit - whole.G @ self._fixed)
        self._is_violable = shifted.G.maximum(0) @ self._is_free > shifted.limit + TOLERANCE
        self._reduced = shifted.select(self._is_violable, self._is_free)

    def project(self, mean: np.ndarray, weight: np.ndarray, start: np.ndarray, effort: Effort) -> Projection:
        whole, free, violable, dtype = self._whole, self._is_free, self._is_violable, mean.dtype
        x, y = self._fixed.copy(), np.zeros(len(start))
        if all(np.isfinite(values).all() for values in (mean, weight, start)):
            variance = 1 / self._system.positive(weight)[free].astype(float)
            ascent = _project(self._reduced, mean[free].astype(float), variance, start[violable].astype(float), effort)
            x[free], y[violable], unsolved, steps = ascent
            if effort.is_exact and unsolved.any():
                self._system.check_feasible(whole, unsolved)
            row_error = whole.row_maxima(whole.errors(x, y)).clip(0)
        else:
            x[:], unsolved, steps = np.nan, np.ones(whole.components, bool), 0
            row_error = np.full(whole.components, np.nan)
        return Projection(
            x=x.astype(dtype),
            y=y.astype(dtype),
            multiplier=(whole.Gt @ y).astype(dtype),
            forced=~free,
            unsolved=unsolved,
            row_error=row_error.astype(dtype),
            steps=np.int32(steps),
        )


def _project(polytope: Polytope, mean: np.ndarray, variance: np.ndarray, y: np.ndarray, effort: Effort) -> Ascent:
    """By active sets, and where those fail to be exact, by interior points."""
    x, y, failed, steps = ascent = ascend(polytope, mean, variance, y, effort)
    if not (effort.is_exact and failed.any()):
        return ascent

    rows, columns = failed[polytope.row_component], failed[polytope.column_component]
    polytope, mean, variance = polytope.select(rows, columns), mean[columns], variance[columns]
    near = interior(polytope, mean, variance)
    exact = ascend(polytope, mean, variance, near.y, _POLISHING)
    x[columns] = np.where(exact.unsolved[polytope.column_component], near.x, exact.x)
    y[rows] = np.where(exact.unsolved[polytope.row_component], near.y, exact.y)
    return Ascent(x, y, near.unsolved & exact.unsolved, steps + near.steps + exact.steps)
