"""Groupings, which say what spellings are one value."""

from sfvjax.grouping.protocol import Grouping
from sfvjax.grouping.spellings import Exact, Spellings

__all__ = ["Exact", "Grouping", "Spellings"]
