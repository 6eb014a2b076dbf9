"""Coherence constraints: what the probabilities and the decisions must satisfy."""

from sfvjax._util.lazy import exports

# The names are imported on first use, so that `Linear` needs no Polars.
__all__, __getattr__, __dir__ = exports(__name__, __file__)
