"""Precision, recall and F1 of slot fillers, against a KBP key by NIST's rules or against a gold table."""

from sfvjax.metrics.slots.api import score_slots
from sfvjax.metrics.slots.counts import check_overlap, judge, score, score_by
from sfvjax.metrics.slots.key import Key, load_key

__all__ = ["Key", "check_overlap", "judge", "load_key", "score", "score_by", "score_slots"]
