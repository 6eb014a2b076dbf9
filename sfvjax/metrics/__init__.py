"""Scores for slots, probabilities and clusters. Nothing here imports JAX."""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(__name__, __file__)
