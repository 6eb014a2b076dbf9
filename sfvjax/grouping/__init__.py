"""Group spellings into candidates."""

from sfvjax.grouping.spellings import Exact, Grouping, Spellings

__all__ = ["Exact", "Grouping", "Spellings"]
