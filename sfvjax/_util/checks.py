"""Checks on the values of settings. Each raises `SettingError`, and names the setting as its caller knows it."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from sfvjax._util.wording import setting
from sfvjax.errors import SettingError


def check_number(key: str, value: object, least: float = 0, most: float = math.inf, *, strict: bool = False) -> None:
    """Require a finite number from `least` to `most`. With `strict`, those two are not allowed."""
    _check_range(setting(key), value, least, most, strict)


def check_numbers(what: str, values: object, least: float = 0, most: float = math.inf) -> None:
    """Require a mapping from names to such numbers. `what` begins the message, as in "The weight"."""
    if not isinstance(values, Mapping):
        raise SettingError(f"{what} must map names to numbers, not {values!r}.")
    for name, value in values.items():
        _check_range(f"{what} of {name!r}", value, least, most, strict=False)


def check_count(key: str, value: object, least: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SettingError(f"{setting(key)} must be a whole number, {least} or more, not {value!r}.")


def check_flag(key: str, value: object) -> None:
    if not isinstance(value, bool):
        raise SettingError(f"{setting(key)} must be true or false, not {value!r}.")


def check_choice(key: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise SettingError(f"{setting(key)} cannot be {value!r}. Choose from {', '.join(choices)}.")


def check_encoding(value: Any) -> None:
    """Require None, or the name of a text encoding."""
    try:
        "".encode("utf-8" if value is None else value)
    except (LookupError, TypeError):
        raise SettingError(
            f"{setting('data.encoding')} is {value!r}. Name an encoding as Python does, such as cp1251 or shift_jis."
        ) from None


def _check_range(name: str, value: object, least: float, most: float, strict: bool) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    inside = least < number < most if strict else least <= number <= most
    if math.isfinite(number) and inside:
        return
    if math.isinf(most):
        allowed = f"above {least:g}" if strict else f"of at least {least:g}"
    else:
        allowed = f"above {least:g} and below {most:g}" if strict else f"from {least:g} to {most:g}"
    raise SettingError(f"{name} must be a number {allowed}, not {value!r}.")
