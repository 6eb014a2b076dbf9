"""The part of a problem that linear constraints touch, and the weighted projection under them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

from sfvjax.errors import InfeasibleError, InputError
from sfvjax.solver.arrays import Array, is_traced, namespace, segment_sum
from sfvjax.solver.coupled.active_set import active_set, warm_up
from sfvjax.solver.coupled.interior import interior
from sfvjax.solver.coupled.polytope import TOLERANCE, Polytope, components
from sfvjax.solver.linear import Linear


@dataclass(frozen=True, eq=False)
class System:
    """The constraints' rows and the bounds of the slots that they touch, as one polytope.

    Attributes:
        polytope: Its `limit` is 0 in the rows of slots' bounds; `limits` fills those in.
        candidates: int[columns], the candidate of each column.
        slot: int[columns], its slot.
        constraint: int[rows], the constraint of each row, or -1 for a slot's bound.
        origin: int[rows], the row's place in that constraint, or the slot.
    """

    polytope: Polytope
    candidates: np.ndarray
    slot: np.ndarray
    constraint: np.ndarray
    origin: np.ndarray
    names: tuple[str, ...]

    def spread(self, bound: Array) -> Array:
        """float[rows]: a slot's value in the row of its bound, and 0 in the others."""
        is_bound = self.constraint < 0
        return namespace(bound).where(is_bound, bound[self.origin * is_bound], 0)

    def limits(self, bound: Array) -> Array:
        return self.polytope.limit.astype(bound.dtype) + self.spread(bound)

    def floored(self, weight: Array) -> Array:
        """A candidate with no weight gets a trace of one, so that it takes the least value allowed."""
        xp, part = namespace(weight), self.polytope.column_part
        give = segment_sum((weight > 0) / xp.where(weight > 0, weight, 1), part, self.polytope.parts)
        return xp.where(weight > 0, weight, (1e-8 / xp.where(give > 0, give, 1))[part])

    def project(self, mean: Array, total: Array, limit: Array, y: Array) -> tuple[Array, ...]:
        """Minimise `sum total * (x - mean)^2 / 2` over the polytope, from the multipliers `y`.

        Returns:
            `x`, its multipliers, the columns that are forced to 0 or 1, and whether every component converged.

        Raises:
            InfeasibleError: No `x` satisfies the rows.
        """
        dtype = mean.dtype
        mean, total, limit, y = (np.array(a, float) for a in (mean, total, limit, y))
        if not (np.isfinite(mean).all() and np.isfinite(total).all()):
            return mean.astype(dtype), y.astype(dtype), np.ones(len(mean), bool), np.False_
        whole = replace(self.polytope, limit=np.where(self.constraint < 0, limit, self.polytope.limit))
        x = whole.forced()
        free = np.isnan(x)
        x[free] = 0
        rest = replace(whole, limit=whole.limit - whole.G @ x)
        rows = rest.G.maximum(0) @ free > rest.limit + TOLERANCE  # The others cannot be violated.
        y[~rows] = 0
        x[free], y[rows], failed = _project(rest.select(rows, free), mean[free], 1 / total[free], y[rows])
        if failed.any():
            self._check_feasible(whole, failed)
        return x.astype(dtype), y.astype(dtype), ~free, ~failed.any()

    def _check_feasible(self, whole: Polytope, suspects: np.ndarray) -> None:
        """Minimise the total violation. If some is left, the rows with a multiplier contradict each other."""
        rows = suspects[whole.row_part] & np.isfinite(whole.limit)
        p = whole.select(rows, suspects[whole.column_part])
        m, n = p.G.shape
        elastic = sp.hstack([p.G, -sp.eye_array(m)])
        tight = {"primal_feasibility_tolerance": 1e-10}
        bounds = [(0, 1)] * n + [(0, None)] * m
        result = linprog(np.repeat([0, 1], [n, m]), elastic, p.limit, bounds=bounds, options=tight)
        if not result.success or result.x[n:].max() <= 1e-9:
            return
        first = p.row_part == p.row_part[np.argmax(result.x[n:] > 1e-9)]
        conflict = np.flatnonzero(rows)[first & (result.ineqlin.marginals < -1e-9)]
        names = [self.names[k] if k >= 0 else "bound" for k in self.constraint[conflict]]
        slots = np.unique(self.slot[whole.G[conflict].indices]).tolist()
        raise InfeasibleError(list(zip(names, self.origin[conflict].tolist(), strict=True)), slots)


def _project(p: Polytope, mean: np.ndarray, give: np.ndarray, y: np.ndarray) -> tuple[Array, Array, Array]:
    x, y, failed = active_set(p, mean, give, warm_up(p, mean, give, y), steps=40)
    if failed.any():
        rows, columns = failed[p.row_part], failed[p.column_part]
        p, mean, give = p.select(rows, columns), mean[columns], give[columns]
        near, near_y, failed = interior(p, mean, give)
        exact, exact_y, inexact = active_set(p, mean, give, near_y, steps=5)
        x[columns] = np.where(inexact[p.column_part], near, exact)
        y[rows] = np.where(inexact[p.row_part], near_y, exact_y)
        failed &= inexact
    return x, y, failed


def system(constraints: Sequence[Linear], slot: np.ndarray, bound: Array) -> System | None:
    """None if the constraints have no rows."""
    for constraint in constraints:
        if not isinstance(constraint, Linear):
            raise InputError(f"`solve` takes constraints as a list of Linear(A, b), not {constraint!r}.")
        if constraint.A.shape[1] != len(slot):
            raise InputError(
                f"{constraint.name or 'Linear'} has {constraint.A.shape[1]} columns for {len(slot)} candidates. "
                "Give A one column for each."
            )
    heights = [len(constraint.b) for constraint in constraints]
    if not sum(heights):
        return None
    A = sp.vstack([constraint.A for constraint in constraints], format="csr")
    touched = np.zeros(len(bound), bool)
    touched[slot[A.indices]] = True
    if not is_traced(bound):
        touched &= np.isfinite(np.asarray(bound))
    summed = np.flatnonzero(touched[slot])
    sums = sp.csr_array(
        (np.ones(len(summed)), (np.cumsum(touched)[slot[summed]] - 1, summed)), (touched.sum(), len(slot))
    )
    G = sp.vstack([A, sums], format="csr")
    candidates = np.flatnonzero(np.bincount(G.indices, minlength=len(slot)))
    G = G[:, candidates]
    size = abs(G).max(axis=1).toarray().ravel() if len(candidates) else np.ones(G.shape[0])
    size[size == 0] = 1
    G.data /= np.repeat(size, np.diff(G.indptr))
    parts, row_part, column_part = components(G)
    order = np.argsort(row_part, kind="stable")
    limit = np.concatenate([*(constraint.b for constraint in constraints), np.zeros(sums.shape[0])]) / size
    return System(
        Polytope(G[order], limit[order], row_part[order], column_part, parts),
        candidates,
        slot[candidates],
        np.repeat([*range(len(heights)), -1], [*heights, sums.shape[0]])[order],
        np.concatenate([*map(np.arange, heights), np.flatnonzero(touched)])[order],
        tuple(constraint.name or f"constraints[{k}]" for k, constraint in enumerate(constraints)),
    )
