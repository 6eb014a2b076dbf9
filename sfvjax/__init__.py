"""Fuse conflicting claims from many systems into coherent probabilities.

Names are imported on first use, so that scoring needs no JAX and `solve` needs no Polars.
"""

from importlib import import_module
from typing import Any

_MODULES = ("constraints", "decide", "errors", "losses", "weights")
_NAMES = {
    "Result": "result",
    "Solution": "solver",
    "aggregate": "pipeline",
    "score_slots": "metrics.slots",
    "solve": "solver",
}
__all__ = [*_MODULES, *_NAMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"sfvjax.{name}")
    if name in _NAMES:
        return getattr(import_module(f"sfvjax.{_NAMES[name]}"), name)
    raise AttributeError(f"module 'sfvjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
