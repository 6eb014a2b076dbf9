"""Constraints declared in a YAML file."""

import difflib
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from sfvjax.constraints.logic import Excludes, Implies, Inverse, Order, Symmetric
from sfvjax.constraints.sums import AtMost, ExactlyOne
from sfvjax.errors import InputError, SettingError
from sfvjax.io.paths import PathLike
from sfvjax.io.text import read_text

RULES: dict[str, Any] = {
    "implies": Implies,
    "excludes": Excludes,
    "order": Order,
    "inverse": Inverse,
    "symmetric": Symmetric,
    "at_most": AtMost,
    "exactly_one": ExactlyOne,
}
_TYPED: dict[str, Any] = {"k": int, "strict": {"true": True, "false": False}.__getitem__}


def from_yaml(path: PathLike) -> list[Any]:
    """The constraints in a YAML list whose items look like `- at_most: {slot: parents, k: 2}`.

    Slots and values are read as text, so `no` and `007` stay as they are.
    """
    if path is None:
        raise SettingError("The rules constraint needs a YAML file. Add constraints.rules.path=FILE.")
    try:
        items = yaml.load(read_text(Path(path)), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid YAML. {' '.join(str(error).split())}") from None
    if not isinstance(items, list):
        raise InputError(f"{path}: the rules must be a list, with items like '- symmetric: {{slot: spouse}}'.")
    return [_rule(item, f"{path}, rule {number}") for number, item in enumerate(items, 1)]


def _rule(item: Any, where: str) -> Any:
    if not isinstance(item, dict) or len(item) != 1:
        raise InputError(f"{where}: write each rule as one name with its settings, after a dash of its own.")
    ((name, settings),) = item.items()
    if name not in RULES:
        close = difflib.get_close_matches(name, RULES, 1) or RULES
        raise InputError(f"{where}: there is no rule {name!r}. Use {' or '.join(close)}.")
    try:
        return RULES[name](**{key: _TYPED.get(key, lambda v: v)(value) for key, value in settings.items()})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        takes = ", ".join(field.name for field in fields(RULES[name]))
        raise InputError(f"{where}: bad settings for {name} ({error}). It takes {takes}.") from None
