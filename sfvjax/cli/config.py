"""Read a command's config: build its parts, tell what the user gave, and save it with no absolute path."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, ListConfig, OmegaConf

from sfvjax._util import catalogue
from sfvjax._util.checks import check_choice
from sfvjax._util.parts import import_path
from sfvjax._util.wording import printable
from sfvjax.errors import SettingError, SfvjaxError
from sfvjax.io.paths import relative_path

# The last part of each config key that names files.
_PATH_KEYS = {
    *("path", "gold", "slots", "schema", "context", "hierarchy", "aliases", "corrections", "costs"),
    *("model", "prior", "out", "key", "response"),
}
# A path that is a whole value, or an item of a list, with or without quotes.
_ABSOLUTE_ITEM = re.compile(r"""(?<![^\[,'"\s])(?:/|[A-Za-z]:[/\\])[^\],'"]*""")


def build(config: DictConfig, group: str) -> Any:
    """The part, or the parts by name, that a config group selects."""
    node = config.get(group, {})
    settings = OmegaConf.to_container(node, resolve=True, throw_on_missing=True) if OmegaConf.is_config(node) else node
    return _instantiate(_literal(settings), group)


def shape_maker(name: str) -> Callable[..., Any]:
    """What takes the settings of the shape in `data.shape`: a built-in one's name, or the import path of a class."""
    if "." not in str(name):
        check_choice("data.shape", name, catalogue.names("shape"))
        name = import_path(catalogue.target("shape", name))
    return _instantiate({"_target_": name, "_partial_": True}, "data.shape")


def _instantiate(settings: Any, group: str) -> Any:
    try:
        return hydra.utils.instantiate(settings, _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, SfvjaxError):
            raise error.__cause__ from None
        raise SettingError(f"Cannot build `{group}`: {error.__cause__ or error}") from None


def _literal(settings: Any) -> Any:
    """Resolved settings that Hydra will not resolve again: a path with `${` in it becomes a `Path`."""
    if isinstance(settings, dict):
        return {key: _literal(value) for key, value in settings.items()}
    if isinstance(settings, list):
        return [_literal(value) for value in settings]
    return Path(settings) if isinstance(settings, str) and "${" in settings else settings


def plain(node: Any) -> Any:
    """A config value as plain Python."""
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node


def named_paths(node: Any, key: str = "") -> Iterator[str]:
    """The paths that any key within some `plain` settings names."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield from named_paths(value, name)
    elif isinstance(node, list):
        for item in node:
            yield from named_paths(item, key)
    elif isinstance(node, str) and _names_files(key):
        yield node


def was_given(group: str) -> bool:
    """Whether the command line sets a config group or anything in it."""
    return any(group_of(override) == group for override in HydraConfig.get().overrides.task)


def group_of(override: str) -> str:
    """The config group, or the key at the top level, that an override sets something in."""
    return override.lstrip("+~").partition("=")[0].partition(".")[0]


def given_keys() -> list[str]:
    return [override.split("=")[0].lstrip("+~") for override in HydraConfig.get().overrides.task]


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def out_folder(config: DictConfig) -> Path:
    """Where this job's files go: `out`, or in a sweep a numbered folder in it."""
    sweep = HydraConfig.get().sweep
    return Path(sweep.dir, str(sweep.subdir)).absolute() if in_sweep() else Path(config.out).expanduser()


def with_default_preset(arguments: list[str]) -> list[str]:
    """The arguments with the default that their parts select, since a defaults list cannot depend on an override."""
    overrides = [argument for argument in arguments if "=" in argument and not argument.startswith("-")]
    if catalogue.default_preset(set(map(group_of, overrides))) == "paper":
        return arguments
    first = arguments.index(overrides[0]) if overrides else 0  # Hydra wants the overrides side by side.
    return [*arguments[:first], "+default=auto", *arguments[first:]]


def chosen_preset() -> str:
    return HydraConfig.get().runtime.choices["preset"]


def show_method(config: DictConfig) -> None:
    """Print the preset or the model, and the command line's changes to its parts."""
    hydra = HydraConfig.get()
    if config.model is not None:
        method = f"the model {config.model}"
    elif config.prior is not None:
        method = f"the model {config.prior}, fitted again"
    else:
        method = chosen_preset()
    changes = [override for override in hydra.overrides.task if group_of(override) in (*catalogue.PARTS, "factors")]
    print(printable(f"Method: {method}" + (f", with {' '.join(changes)}" if changes else "")))


def as_yaml(config: DictConfig | ListConfig) -> str:
    """What Hydra adds about the machine and the job is left out."""
    settings = _with_relative_paths(OmegaConf.to_container(config))
    if hydra := settings.get("hydra"):
        overrides = (item.partition("=") for item in hydra["overrides"]["task"])
        task = [key + sign + shown_value(key, value) for key, sign, value in overrides]
        settings["hydra"] = {"launcher": hydra["launcher"], "sweeper": hydra["sweeper"], "overrides": {"task": task}}
    return OmegaConf.to_yaml(settings)


def shown_value(key: str, value: str) -> str:
    """The value of an override, which may be a path or a list of them."""
    if not _names_files(key):
        return value
    return _ABSOLUTE_ITEM.sub(lambda found: relative_path(found[0]), value)


def _with_relative_paths(node: Any, key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _with_relative_paths(value, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_with_relative_paths(item, key) for item in node]
    return relative_path(node) if isinstance(node, str) and _names_files(key) else node


def _names_files(key: object) -> bool:
    return str(key).lstrip("+").rpartition(".")[2] in _PATH_KEYS
