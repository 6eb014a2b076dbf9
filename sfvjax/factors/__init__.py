"""Factors: the terms of the scoring model, which turns the likelihood's posterior into probabilities."""

from sfvjax.factors.built_in import BUILT_IN, Classes, Confusions, Levels, Sources, Votes
from sfvjax.factors.options import Options
from sfvjax.factors.protocol import Factor, Normal

__all__ = ["BUILT_IN", "Classes", "Confusions", "Factor", "Levels", "Normal", "Options", "Sources", "Votes"]
