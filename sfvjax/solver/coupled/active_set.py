"""Weighted projection onto a polytope, by ascent on the dual.

With multipliers `y >= 0`, the minimiser is `x(y) = clip(mean - give * G'y, 0, 1)`, and the dual's gradient is
the excess `G x - limit`. Cheap gradient steps find roughly which rows are active. Each Newton step then solves
for the `y` that makes those tight, which ends exactly once the guess is right.
"""

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.solver.coupled.normal import factor
from sfvjax.solver.coupled.polytope import TOLERANCE, Polytope

GRADIENT_STEPS = 40
DAMPING = 1e-3


def warm_up(p: Polytope, mean: np.ndarray, give: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Accelerated gradient steps from `y`. Each row's step length comes from Gershgorin's bound."""
    size, scale = abs(p.G), 1 / np.sqrt(p.squares @ give + 1e-300)
    length = scale / (size @ (give * (size.T @ scale)) + 1e-100)
    pull, ahead = p.Gt.tocsr(), y
    pull.data *= np.repeat(give, np.diff(pull.indptr))
    for step in range(GRADIENT_STEPS):
        x = pull @ ahead
        new = p.G @ np.subtract(mean, x, out=x).clip(0, 1, out=x)
        new -= p.limit
        new *= length
        new += ahead
        new.clip(0, 1e100, out=new)
        ahead, y = new + min(step / (step + 3), 0.8) * (new - y), new
    return y


def active_set(
    p: Polytope, mean: np.ndarray, give: np.ndarray, y: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Newton steps from `y`. Returns `x`, its multipliers, and the components that are not yet optimal."""
    z = mean - give * (p.Gt @ y)  # Updated step by step from here on, which keeps its rounding error fixed.
    all_z, all_y, caution = z.copy(), y.copy(), np.ones(p.parts)
    rows, columns = np.arange(len(y)), np.arange(len(z))
    for step in range(steps + 1):
        excess = p.G @ z.clip(0, 1) - p.limit
        error = np.where(y > 0, abs(excess), excess)
        todo = p.any_row(~(error <= TOLERANCE))
        all_z[columns], all_y[rows] = z, y
        if step == steps or not todo.any():
            break
        keep, kept = todo[p.row_part], todo[p.column_part]
        if keep.mean() < 0.75:
            p, z, give, columns = p.select(keep, kept), z[kept], give[kept], columns[kept]
            y, excess, error, rows = y[keep], excess[keep], error[keep], rows[keep]
        damping = DAMPING * caution * maxima(error, p.row_part, p.parts).clip(0, 1)
        dy = _direction(p, z, give, y, excess, damping[p.row_part], todo[p.row_part])
        dz = -give * (p.Gt @ dy)
        length = _length(p, z, dz, give, dy * excess)
        caution = np.where(length < 1, np.minimum(caution * 10, 1e12), np.maximum(caution / 3, 1))
        y, z = y + length[p.row_part] * dy, z + length[p.column_part] * dz
    return all_z.clip(0, 1), all_y, todo


def _direction(
    p: Polytope,
    z: np.ndarray,
    give: np.ndarray,
    y: np.ndarray,
    excess: np.ndarray,
    damping: np.ndarray,
    todo: np.ndarray,
) -> np.ndarray:
    """Newton's change in `y`. A row whose columns all sit on their bounds takes a gradient step."""
    free_give = np.where((z > 0) & (z <= 1), give, 0)
    free = p.squares @ free_give
    stiffness = np.where(free > 0, free, p.squares @ give)
    active = todo & (y * stiffness + excess > 0)
    change, G = np.where(todo & ~active, -y, 0), p.G[active]
    extra = (np.where(free > 0, damping, 1) * stiffness)[active]
    right = excess[active] - G @ (free_give * (p.Gt @ change))
    change[active] = factor(G, p.row_part[active], free_give, extra)(right)
    return np.maximum(change, -y)


def _length(p: Polytope, z: np.ndarray, dz: np.ndarray, give: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """float[parts]: 1 if the whole step raises the dual, otherwise the top of a parabola fitted along it."""
    x, moved = z.clip(0, 1), (z + dz).clip(0, 1)
    slope = sums(rises, p.row_part, p.parts)
    bend = sums((moved - x) * (z + dz - (x + moved) / 2) / give, p.column_part, p.parts)
    return np.where(slope >= bend, 1, slope.clip(0) / (2 * abs(bend) + 1e-300))
