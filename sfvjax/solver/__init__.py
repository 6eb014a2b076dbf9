"""The constrained solver. It needs only JAX, NumPy and SciPy."""

from sfvjax.solver.api import solve
from sfvjax.solver.layer import project
from sfvjax.solver.solution import Solution

__all__ = ["Solution", "project", "solve"]
