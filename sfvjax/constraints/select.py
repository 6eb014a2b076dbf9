"""Find the candidates that a rule speaks of."""

import warnings

import polars as pl

from sfvjax._util.wording import first_few
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind

_SLOTS_NAMED = 10


def check_slots(*slots: object) -> None:
    for slot in slots:
        if not isinstance(slot, str):
            raise SettingError(f"A rule's slot must be a name, not {slot!r}. Put it in quotes.")


def in_slot(candidates: pl.DataFrame, slot: str) -> pl.DataFrame:
    """The candidates of one slot name, with a warning if there are none, since the name may be mistyped."""
    slot = normal_name(slot)
    found = candidates.filter((pl.col("slot") == slot) | (pl.col("type") == slot))
    if found.is_empty():
        known = first_few(candidates["slot"].unique().sort().to_list(), _SLOTS_NAMED)
        message = f"A rule names the slot {slot!r}, which no claim has. The claims have: {known}."
        warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject=slot), stacklevel=2)
    return found


def by_spelling(candidates: pl.DataFrame, value: str | None = None) -> pl.DataFrame:
    """A row for each spelling of each candidate, in lower case, as `name`. With a `value`, only those that spell it."""
    names = (
        candidates.explode("spellings", empty_as_null=False)
        .with_columns(name=pl.col("spellings").str.to_lowercase())
        .drop("spellings")
        .unique(["id", "name"], maintain_order=True)
    )
    return names if value is None else names.filter(name=normal_name(value).lower())
