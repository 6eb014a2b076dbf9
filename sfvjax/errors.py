"""The package's own exceptions. Each message names the cause and the remedy."""

from collections.abc import Sequence
from typing import Any

from sfvjax.notes import Kind

__all__ = ["ConvergenceError", "InfeasibleError", "InputError", "SettingError", "SfvjaxError", "SfvjaxWarning"]

_SLOTS_NAMED = 8


class SfvjaxError(Exception):
    """Base of every error that sfvjax raises on purpose."""


class InputError(SfvjaxError, ValueError):
    """A file, table or array cannot be read as what it should be."""


class SettingError(SfvjaxError, ValueError):
    """An option has a bad value, or two options do not go together."""


class InfeasibleError(SfvjaxError, ValueError):
    """Constraints contradict each other.

    Attributes:
        rows: The rows that cannot hold together, each as its constraint's name and its place there.
        slots: The slots involved: indices from `solve`, and `(entity, slot)` from `aggregate`.
    """

    def __init__(self, rows: Sequence[tuple[str, int]], slots: Sequence[Any]) -> None:
        super().__init__(rows, slots)
        self.rows, self.slots = rows, slots

    def __str__(self) -> str:
        names = ", ".join(dict.fromkeys(name for name, _ in self.rows))
        slots = ", ".join(map(repr, self.slots[:_SLOTS_NAMED]))
        if len(self.slots) > _SLOTS_NAMED:
            slots += f" and {len(self.slots) - _SLOTS_NAMED} more"
        where = f" in the slots {slots}" if slots else ""
        return f"No probabilities satisfy these constraints together{where}: {names}. Remove or relax one."


class ConvergenceError(SfvjaxError):
    """The solver stopped before it reached its tolerance."""


class SfvjaxWarning(UserWarning):
    """The result stands, but something about it needs the user's attention.

    Attributes:
        kind: What it is about, as a `sfvjax.notes.Kind`.
        subject: The slot or the constraint that it concerns, where several warnings of one kind can occur.
    """

    def __init__(self, *message: object, kind: Kind = Kind.OTHER, subject: str = "") -> None:
        super().__init__(*message)
        self.kind = kind
        self.subject = subject
