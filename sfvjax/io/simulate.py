"""The public home of the simulator, which lives in `sfvjax.data`."""

from sfvjax.data.simulate import simulate

__all__ = ["simulate"]
