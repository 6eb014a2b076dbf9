"""Source weights (section 2.1 of the paper)."""

from sfvjax.weights.fixed import Fixed, from_table
from sfvjax.weights.weightings import InverseRank, QuadraticPenalty, SlotwiseWeighting, Uniform, Weighting

__all__ = ["Fixed", "InverseRank", "QuadraticPenalty", "SlotwiseWeighting", "Uniform", "Weighting", "from_table"]
