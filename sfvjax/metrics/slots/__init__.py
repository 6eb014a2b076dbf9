"""Precision, recall and F1 of slot fillers, against a KBP key by NIST's rules or against a gold table."""

from sfvjax.metrics.slots.counts import check_overlap, judge, score, score_by
from sfvjax.metrics.slots.key import load_key

__all__ = ["check_overlap", "judge", "load_key", "score", "score_by"]
