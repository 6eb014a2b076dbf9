"""Notes: what a run assumed, set aside or replaced by a fallback.

A note is a string with a `kind`, so that a program need not read its English. Warnings have a kind too.

>>> import sfvjax
>>> from sfvjax.io.simulate import simulate
>>> result = sfvjax.aggregate(simulate(entities=5)[0], weights="inverse_rank")
>>> result.notes[0].kind == Kind.FALLBACK
True
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from typing import Self

__all__ = ["Kind", "Note", "add_note"]


class Kind(StrEnum):
    """What a note or a warning is about.

    Attributes:
        ASSUMED: The input left something open, and a reader chose a meaning.
        SET_ASIDE: Part of the input was not used.
        UNPARSED: A value is not of its slot's type, and competes as plain text.
        FALLBACK: A part had no labels to fit on, and did something simpler.
        NO_MATCH: A constraint names something that no claim has, so it has no effect.
        UNCLAIMED: A value is known to be true, but no source claimed it.
        INEXACT: The solver or the decision stopped short of an exact answer.
        COVERAGE: A key and a response do not cover the same ground, which affects the score.
        UNCERTAIN: The claims say little about which sources are better.
        OVERRULED: The result differs from a vote in many slots.
        PROMISE: What is or is not promised of the precision.
        NEW_SOURCE: A model is applied to a source that it has not seen.
        OTHER: No kind was given.
    """

    ASSUMED = "assumed"
    SET_ASIDE = "set_aside"
    UNPARSED = "unparsed"
    FALLBACK = "fallback"
    NO_MATCH = "no_match"
    UNCLAIMED = "unclaimed"
    INEXACT = "inexact"
    COVERAGE = "coverage"
    UNCERTAIN = "uncertain"
    OVERRULED = "overruled"
    PROMISE = "promise"
    NEW_SOURCE = "new_source"
    OTHER = "other"


class Note(str):
    """A sentence for the user, with its `kind`."""

    kind: Kind

    def __new__(cls, text: str, kind: Kind = Kind.OTHER) -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note


_collected: ContextVar[list[Note]] = ContextVar("notes")


def add_note(text: str, kind: Kind = Kind.OTHER) -> None:
    """Add a note to the `Result.notes` of the run in progress. Any part may call this, and a repeat is dropped.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> def nothing(candidates):
    ...     add_note("No rule applies.")
    ...     return []
    >>> sfvjax.aggregate(simulate(entities=5)[0], constraints=[nothing]).notes
    ('No rule applies.',)
    """
    notes = _collected.get([])
    if text not in notes:
        notes.append(Note(text, kind))


def are_collected() -> bool:
    """Whether a run is in progress. If not, a note would reach nobody."""
    return _collected.get(None) is not None


def withdraw_notes(*kinds: Kind) -> None:
    """Take back the notes of these kinds, when a later step has made them untrue."""
    notes = _collected.get([])
    notes[:] = [note for note in notes if note.kind not in kinds]


@contextmanager
def collecting_notes() -> Iterator[list[Note]]:
    """A list that receives the notes added during the block, in this thread."""
    notes: list[Note] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
