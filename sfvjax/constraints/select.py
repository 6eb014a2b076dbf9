"""Find the candidates that a rule speaks of."""

import warnings

import polars as pl

from sfvjax.errors import SettingError, SfvjaxWarning


def in_slot(candidates: pl.DataFrame, slot: str) -> pl.DataFrame:
    """The candidates of one slot name, with a warning if there are none, since the name may be mistyped."""
    if not isinstance(slot, str):
        raise SettingError(f"A rule's slot must be a name, not {slot!r}. Put it in quotes.")
    found = candidates.filter((pl.col("slot") == slot) | (pl.col("type") == slot))
    if found.is_empty():
        known = ", ".join(candidates["slot"].unique().sort().head(10))
        message = f"A rule names the slot {slot!r}, which no claim has. The claims have: {known}."
        warnings.warn(message, SfvjaxWarning, stacklevel=2)
    return found


def with_value(names: pl.DataFrame, value: str | None) -> pl.DataFrame:
    """Of the rows from `spelled`, those that spell a value, or all if it is None."""
    return names if value is None else names.filter(name=str(value).lower())
