"""Fuse conflicting claims from many systems into coherent probabilities.

`__init__.pyi` lists the public names. Each is imported on first use, so that scoring needs no JAX and `solve`
needs no Polars.
"""

from sfvjax._util.lazy import exports
from sfvjax._util.threads import watch_forks

__version__ = "0.2.0"
__all__, __getattr__, __dir__ = exports(__name__, __file__)
watch_forks()
