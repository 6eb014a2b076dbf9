"""Decisions: which candidates to accept."""

from sfvjax.decide.thresholds import Decision, ExpectedF, Precision, Threshold, Top

__all__ = ["Decision", "ExpectedF", "Precision", "Threshold", "Top"]
