"""Weighted projection onto a polytope by Mehrotra's interior-point method.

Slower than the active-set method, but its number of steps hardly depends on the problem. Every component has
its own barrier parameter and step length.
"""

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.solver.coupled.normal import factor
from sfvjax.solver.coupled.polytope import Polytope

MAX_STEPS = 100


def interior(p: Polytope, mean: np.ndarray, give: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`x`, its multipliers, and the components that did not converge.

    The three kinds of inequality, `x >= 0`, `x <= 1` and the rows, share one vector of slacks and one of
    multipliers.
    """
    n = len(mean)
    part = np.concatenate([p.column_part, p.column_part, p.row_part])
    count = np.maximum(np.bincount(part, minlength=p.parts), 1)
    unit = np.exp(sums(np.log(give), p.column_part, p.parts) / np.bincount(p.column_part, minlength=p.parts).clip(1))
    total = unit[p.column_part] / give
    slack = np.concatenate([np.full(2 * n, 0.5), np.maximum(p.limit - p.G @ np.full(n, 0.5), 1)])
    size = np.maximum(abs(total * (0.5 - mean)), 1)
    multiplier = np.concatenate([size, size, np.ones(len(p.limit))])
    for step in range(MAX_STEPS + 1):
        (x, _, room), (low, high, y) = np.split(slack, [n, 2 * n]), np.split(multiplier, [n, 2 * n])
        dual, primal = total * (x - mean) + p.Gt @ y - low + high, p.G @ x + room - p.limit
        firmness = np.concatenate([total, total, 1 / (p.squares @ (1 / total) + 1e-300)])
        errors = np.minimum(slack, multiplier / firmness)
        errors = np.maximum(errors, np.concatenate([*[abs(dual) / (total + low + high)] * 2, abs(primal)]))
        error = maxima(errors, part, p.parts)
        product = slack * multiplier
        gap, aim = sums(product, part, p.parts) / count, -product
        todo = (error > 1e-10) & (gap > 1e-24) & (maxima(multiplier, part, p.parts) < 1e18)
        if step == MAX_STEPS or not todo.any():
            break
        ratio = multiplier / slack
        stiff = 1 / (total + ratio[:n] + ratio[n : 2 * n])
        solve = factor(p.G, p.row_part, stiff, 1 / ratio[2 * n :])
        for corrected in (False, True):
            push = aim / slack
            force = push[:n] - push[n : 2 * n] - dual
            right = primal + p.G @ (stiff * force) + aim[2 * n :] / y
            dy = solve(right)
            dy += solve(right - p.G @ (stiff * (p.Gt @ dy)) - dy / ratio[2 * n :])
            dx = stiff * (force - p.Gt @ dy)
            d_slack = np.concatenate([dx, -dx, (aim[2 * n :] - room * dy) / y])
            d_multiplier = np.concatenate([(push - ratio * d_slack)[: 2 * n], dy])
            shrink = maxima(np.maximum(-d_slack / slack, -d_multiplier / multiplier), part, p.parts)
            length = (todo / np.maximum(shrink / (0.99 if corrected else 1), 1))[part]
            moved = slack + length * d_slack, multiplier + length * d_multiplier
            if not corrected:
                centring = (sums(moved[0] * moved[1], part, p.parts) / count / (gap + 1e-300)) ** 3
                aim = (centring.clip(1e-4, 1) * gap)[part] - product - length * d_slack * d_multiplier
        slack, multiplier = moved
    inactive = y / firmness[2 * n :] < room
    return x.clip(0, 1), np.where(inactive, 0, y) / unit[p.row_part], error > 1e-7
