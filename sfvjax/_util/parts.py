"""What can be asked of any part, whether it is a function or an object, built in or a user's."""

from collections.abc import Iterator
from dataclasses import MISSING, fields
from functools import partial
from typing import Any


def unwrapped(part: Any) -> Any:
    """The function or object inside any number of `functools.partial`s."""
    while isinstance(part, partial):
        part = part.func
    return part


def name_of(part: Any) -> str:
    """The name of a function, or of an object's class."""
    return _definition(part).__name__


def import_path(part: Any) -> str:
    """As `name_of`, after the name of its module."""
    definition = _definition(part)
    return f"{definition.__module__}.{definition.__qualname__}"


def promises(part: Any, promise: str, about: str = "__call__") -> bool:
    """Whether a part has a true attribute called `promise`, which allows a shortcut around its method `about`.

    The promise is made for one implementation of that method. A subclass that overrides the method does not
    inherit the promise, so its own code is never skipped.
    """
    if isinstance(part, partial) and not (part.args or part.keywords or promise in vars(part)):
        part = part.func
    for holder in (part, *type(part).__mro__):
        defined = getattr(holder, "__dict__", {})
        if promise in defined:
            return bool(getattr(part, promise))
        if about in defined:
            break
    return False


def changed_fields(part: Any) -> list[str]:
    """The names of a dataclass's fields that are not at their defaults. A list may stand for a tuple."""
    changed = []
    for field in fields(part):
        value = getattr(part, field.name)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if isinstance(value, list) and isinstance(default, tuple):
            value = tuple(value)
        is_comparable = isinstance(value, type(default) | int | float)  # An array would not compare as a whole.
        if not is_comparable or value != default:
            changed.append(field.name)
    return changed


def collect_iterators(part: Any) -> None:
    """Turn each field of a frozen dataclass that holds an iterator into a tuple, so that it can be read again."""
    for field in fields(part):
        if isinstance(value := getattr(part, field.name), Iterator):
            object.__setattr__(part, field.name, tuple(value))


def _definition(part: Any) -> Any:
    part = unwrapped(part)
    return part if hasattr(part, "__qualname__") else type(part)
