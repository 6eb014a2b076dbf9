"""The constrained solver. It needs only JAX, NumPy and SciPy.

`separate` solves each slot under its own bound, with the methods in `kernels`. `coupled` then solves again the
candidates that constraints join, and `gradients` differentiates the result.

Importing JAX takes longer than fusing most tables, so it waits for the first use of `solver.solve`. The modules
`arrays` and `linear` do not need it.
"""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(__name__, __file__)
