"""Groupings, which say what spellings are one value."""

from sfvjax.grouping.spellings import Exact, Grouping, Spellings

__all__ = ["Exact", "Grouping", "Spellings"]
