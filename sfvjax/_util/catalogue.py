"""The built-in options and presets, by their command-line names.

`conf/` is the one list of them. It is read here as plain YAML, so that the library needs no Hydra.
"""

import inspect
import pkgutil
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from sfvjax._util.checks import check_choice
from sfvjax.errors import SettingError

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has the folder inside the package, and a checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
PARTS = ("grouping", "evidence", "weights", "loss", "constraints", "decision")  # The groups that make up a method.


def names(group: str) -> list[str]:
    """The options of a config group, such as "loss"."""
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def targets(group: str) -> dict[str, Any]:
    """The class or function behind each option of a group."""
    return {name: pkgutil.resolve_name(_option(group, name)["_target_"]) for name in names(group)}


def part(group: str, name: str) -> Any:
    """An option with its default settings."""
    check_choice(group, name, names(group))
    option = _option(group, name)
    target = pkgutil.resolve_name(option["_target_"])
    if option.get("_partial_"):
        return target
    parameters = inspect.signature(target).parameters.values()
    if needed := [parameter.name for parameter in parameters if parameter.default is parameter.empty]:
        raise SettingError(f"{name!r} needs settings. Give {option['_target_']}({', '.join(needed)}) in its place.")
    return target()


def default_preset(groups: Collection[str]) -> str:
    """The preset of a run that names none, and gives parts of these groups.

    The loss and the weights act on the claims' confidences, which only the paper's method hands to the solver.
    """
    return "paper" if "loss" in groups or "weights" in groups else "auto"


def preset_options(name: str) -> dict[str, Any]:
    """The option, or the list of options, that a run with this preset selects in each group."""
    check_choice("preset", name, names("preset"))
    entries = [*_load("run")["defaults"], *_load(f"preset/{name}").get("defaults", [])]
    selections = [selection for entry in entries if isinstance(entry, dict) for selection in entry.items()]
    return {group.removeprefix("override /"): option for group, option in selections}


def _option(group: str, name: str) -> Mapping[str, Any]:
    """In a group that takes a list, each option's settings lie under its own name."""
    content = _load(f"{group}/{name}")
    return content if "_target_" in content else content[name]


@cache
def _load(name: str) -> Mapping[str, Any]:
    return yaml.safe_load((CONF / f"{name}.yaml").read_text(encoding="utf-8")) or {}
