"""Turn the `types` that a user gives into value types."""

from collections.abc import Mapping
from typing import Any

from sfvjax._util import catalogue
from sfvjax._util.wording import quoted, setting
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError
from sfvjax.types.protocol import ValueType


def resolved_types(given: Any, within: str = "") -> dict[str, ValueType]:
    """A type for each slot's name. The keys of nested dicts join into a dotted path."""
    if not isinstance(given, Mapping):
        example = setting("data.types.total", "money")
        raise SettingError(f"{setting('data.types')} must map slots to types, as in {example}, not {quoted(given)}.")
    types: dict[str, ValueType] = {}
    for name, value_type in given.items():
        slot = within + normal_name(name)
        if isinstance(value_type, Mapping):
            types |= resolved_types(value_type, f"{slot}.")
        else:
            types[slot] = _value_type(slot, value_type)
    return types


def _value_type(slot: str, given: Any) -> ValueType:
    """In a name such as "date:mdy", what follows the colon is the type's first setting."""
    if callable(given) and not isinstance(given, type):
        return given
    classes = catalogue.targets("types")
    name, colon, argument = str(given).partition(":")
    if name not in classes:
        raise SettingError(
            f"The type of {slot!r} cannot be {given!r}. Choose from {', '.join(classes)}, "
            "or give an instance such as sfvjax.types.Number()."
        )
    return classes[name](argument) if colon else classes[name]()
