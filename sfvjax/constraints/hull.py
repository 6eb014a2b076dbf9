"""The inequalities of a convex hull, exactly, by Motzkin's double description method.

The valid inequalities `b - a'x >= 0` form a cone in `(b, -a)`. Each point cuts that cone with a half-space. At the end
its extreme rays are the hull's facets, and the lines that it still contains are the hull's equations.
"""

import numpy as np


def hull(points: np.ndarray, most_facets: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Integers `A` and `b` such that `A @ x <= b` exactly for the mixtures of some points of 0s and 1s.

    An equation gives two rows. The result is None if the hull of the first so many points has too many facets.
    """
    points = np.column_stack([np.ones(len(points), np.int64), points])
    lines, rays = np.eye(points.shape[1], dtype=np.int64), np.zeros((0, points.shape[1]), np.int64)
    touches = np.zeros((0, len(points)), bool)  # [rays, points]: where a ray's inequality is tight.
    for number, point in enumerate(points):
        if (lines @ point).any():
            lines, rays = _break_line(lines, rays, point)
            touches = np.vstack([touches, np.arange(len(points)) < number])
        else:
            rays, touches = _cut(rays, touches, point, dimension=len(point) - len(lines))
        touches[:, number] = rays @ point == 0
        if len(rays) > most_facets:
            return None
    rows = np.vstack([lines, -lines, rays])
    return -rows[:, 1:], rows[:, 0]


def _break_line(lines: np.ndarray, rays: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point outside the affine hull so far turns one line into a ray. The rest move along it to touch the point."""
    broken = np.flatnonzero(lines @ point)[0]
    ray = lines[broken] * np.sign(lines[broken] @ point)

    def touching(vectors: np.ndarray) -> np.ndarray:
        return _in_lowest_terms(vectors * (ray @ point) - np.outer(vectors @ point, ray))

    return touching(np.delete(lines, broken, axis=0)), np.vstack([touching(rays), ray])


def _cut(rays: np.ndarray, touches: np.ndarray, point: np.ndarray, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Drop the rays that the point violates, and join each to every adjacent ray that it satisfies with slack.

    Two rays are adjacent if no third one touches all the points that both do.
    """
    slack = rays @ point
    inside, outside = np.flatnonzero(slack > 0), np.flatnonzero(slack < 0)
    relevant = touches[:, touches[outside].any(axis=0)].astype(np.float32)  # Products of floats are much quicker.
    first, second = np.nonzero(relevant[inside] @ relevant[outside].T >= dimension - 2)
    inside, outside = inside[first], outside[second]
    shared = relevant[inside] * relevant[outside]
    is_adjacent = (shared @ (1 - relevant).T == 0).sum(axis=1) == 2
    inside, outside = inside[is_adjacent], outside[is_adjacent]

    joined = _in_lowest_terms(slack[inside, None] * rays[outside] - slack[outside, None] * rays[inside])
    kept = slack >= 0
    return np.vstack([rays[kept], joined]), np.vstack([touches[kept], touches[inside] & touches[outside]])


def _in_lowest_terms(vectors: np.ndarray) -> np.ndarray:
    return vectors // np.gcd.reduce(vectors, axis=1, keepdims=True)
