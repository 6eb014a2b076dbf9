"""The constrained solver. It needs only JAX, NumPy and SciPy."""

from sfvjax.solver.api import Solution, solve

__all__ = ["Solution", "solve"]
