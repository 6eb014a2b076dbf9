"""Source weights."""

from sfvjax.weights.weightings import Fixed, InverseRank, QuadraticPenalty, Uniform, Weighting, from_table

__all__ = ["Fixed", "InverseRank", "QuadraticPenalty", "Uniform", "Weighting", "from_table"]
