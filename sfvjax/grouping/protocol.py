"""What a grouping is."""

from typing import Protocol

import polars as pl


class Grouping(Protocol):
    """A function from spellings to a label for each. Spellings of one slot with equal labels become one candidate.

    The spellings are a Polars frame with a row for each distinct spelling in each slot, sorted by slot and value. A
    slot's groups must depend only on that slot's rows, and not on their order. The columns are:

        slot_id     the slot
        value       the spelling, as an Enum of the distinct strings
        is_list     whether the slot is list-valued
        supporters  how many claims spell it so
    """

    def __call__(self, spellings: pl.DataFrame, /) -> pl.Series: ...
