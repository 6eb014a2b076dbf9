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


@cache
def names(group: str) -> tuple[str, ...]:
    """The options of a config group, such as "loss"."""
    return tuple(sorted(path.stem for path in (CONF / group).glob("*.yaml")))


def targets(group: str) -> dict[str, Any]:
    """The class or function behind each option of a group."""
    return {name: target(group, name) for name in names(group)}


@cache
def target(group: str, name: str) -> Any:
    return pkgutil.resolve_name(_option(group, name)["_target_"])


def part(group: str, name: str) -> Any:
    """An option with its default settings."""
    check_choice(group, name, names(group))
    option, build = _option(group, name), target(group, name)
    if option.get("_partial_"):
        return build
    parameters = inspect.signature(build).parameters.values()
    if needed := [parameter.name for parameter in parameters if parameter.default is parameter.empty]:
        raise SettingError(f"{name!r} needs settings. Give {option['_target_']}({', '.join(needed)}) in its place.")
    return build()


def default_preset(groups: Collection[str]) -> str:
    """The preset of a run that names none, and gives parts of these groups.

    The loss and the weights act on the claims' confidences, which only the paper's method hands to the solver.
    """
    return "paper" if "loss" in groups or "weights" in groups else "auto"


def preset_options(name: str) -> dict[str, Any]:
    """The option, or the list of options, that a run with this preset selects in each group."""
    check_choice("preset", name, names("preset"))
    return selections("run") | selections(f"preset/{name}")


def selections(config: str) -> dict[str, Any]:
    """The options that a config such as "data/spans" selects in its list of defaults, by group."""
    entries = [entry for entry in _load(config).get("defaults", []) if isinstance(entry, dict)]
    selected = (selection for entry in entries for selection in entry.items())
    return {group.removeprefix("override /").partition("@")[0]: option for group, option in selected}


def _option(group: str, name: str) -> Mapping[str, Any]:
    """In a group that takes a list, each option's settings lie under its own name."""
    content = _load(f"{group}/{name}")
    return content if "_target_" in content else content[name]


@cache
def _load(name: str) -> Mapping[str, Any]:
    return yaml.safe_load((CONF / f"{name}.yaml").read_text(encoding="utf-8")) or {}
