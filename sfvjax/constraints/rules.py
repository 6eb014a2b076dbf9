"""Constraints declared in a YAML file."""

import difflib
import re
from dataclasses import fields, is_dataclass
from typing import Any

import msgspec
import yaml

from sfvjax._util import catalogue
from sfvjax._util.wording import setting
from sfvjax.constraints.coherence import Constraint
from sfvjax.errors import InputError, SettingError
from sfvjax.io.files import read_text
from sfvjax.io.paths import PathLike


class _TextLoader(yaml.BaseLoader):
    """Reads every scalar as text, apart from YAML's unquoted words for null."""


_NULL = "tag:yaml.org,2002:null"
_TextLoader.add_implicit_resolver(_NULL, re.compile(r"(?:~|null|Null|NULL|)$"), None)
_TextLoader.add_constructor(_NULL, lambda loader, node: None)


def from_yaml(path: PathLike, encoding: str | None = None) -> list[Constraint]:
    """The constraints in a YAML list of rules.

    Slots and values are read as text, so `no` and `007` stay as they are. A setting of `null` is the same as none.

    >>> from pathlib import Path
    >>> _ = Path("rules.yaml").write_text("- at_most: {slot: parents, k: 2}")
    >>> from_yaml("rules.yaml")
    [AtMost(slot='parents', k=2)]
    """
    if path is None:
        raise SettingError(f"The rules constraint needs a YAML file. Name it in {setting('constraints.rules.path')}.")
    try:
        items = yaml.load(read_text(path, encoding), _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid YAML. {' '.join(str(error).split())}") from None
    if not isinstance(items, list):
        raise InputError(f"{path}: the rules must be a list, with items like '- symmetric: {{slot: spouse}}'.")
    rules = {name: target for name, target in catalogue.targets("constraints").items() if _is_rule(target)}
    return [_rule(item, rules, f"{path}, rule {number}") for number, item in enumerate(items, 1)]


def _is_rule(target: Any) -> bool:
    """A rule is a built-in constraint that takes the name of a slot."""
    return is_dataclass(target) and any(field.type is str for field in fields(target))


def _rule(item: Any, rules: dict[str, Any], where: str) -> Constraint:
    if not isinstance(item, dict) or len(item) != 1:
        raise InputError(f"{where}: write each rule as one name with its settings, after a dash of its own.")
    ((name, settings),) = item.items()
    if name not in rules:
        close = difflib.get_close_matches(str(name), rules, 1) or rules
        raise InputError(f"{where}: there is no rule {name!r}. Use {' or '.join(close)}.")

    known = [field.name for field in fields(rules[name])]

    def refusal(cause: object) -> InputError:
        return InputError(f"{where}: bad settings for {name} ({cause}). It takes {', '.join(known)}.")

    if not isinstance(settings, dict):
        raise refusal("they must be a mapping")
    if unknown := [key for key in settings if key not in known]:
        raise refusal(f"there is no setting {unknown[0]!r}")
    given = {key: value for key, value in settings.items() if value is not None}
    try:
        return msgspec.convert(given, rules[name], strict=False)
    except msgspec.ValidationError as error:
        raise refusal(error) from None
