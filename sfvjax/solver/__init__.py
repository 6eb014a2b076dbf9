"""The constrained solver. It needs only JAX, NumPy and SciPy.

Importing JAX takes longer than fusing most tables, so it waits for the first use of `solve` or `project`. The modules
`arrays` and `linear` do not need it.
"""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(__name__, __file__)
