"""Checks on the values of options, shared by the swappable parts."""

import math
from collections.abc import Mapping
from numbers import Real

from sfvjax.errors import SettingError


def check_number(name: str, value: object, least: float = 0, most: float = math.inf) -> None:
    """Raise unless `value` is a finite number in [least, most]."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and least <= number <= most):
        allowed = f"of at least {least:g}" if math.isinf(most) else f"from {least:g} to {most:g}"
        raise SettingError(f"{name} must be a number {allowed}, not {value!r}.")


def check_numbers(name: str, values: object, least: float = 0, most: float = math.inf) -> None:
    """Raise unless `values` maps names to such numbers."""
    if not isinstance(values, Mapping):
        raise SettingError(f"{name} must map names to numbers, not {values!r}.")
    for key, value in values.items():
        check_number(f"{name} of {key!r}", value, least, most)
