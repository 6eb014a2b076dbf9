"""Decisions: which candidates to accept."""

from sfvjax.decide.precision import Precision
from sfvjax.decide.thresholds import Decision, ExpectedF, Threshold, Top

__all__ = ["Decision", "ExpectedF", "Precision", "Threshold", "Top"]
