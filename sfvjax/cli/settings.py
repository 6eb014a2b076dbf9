"""A command's settings as they are saved beside its results, with no absolute path."""

import re
from typing import Any

from omegaconf import DictConfig, ListConfig, OmegaConf

from sfvjax.io.sharing import relative_path

# The last part of each config key that names files.
_PATH_KEYS = {
    *("path", "gold", "slots", "schema", "hierarchy", "aliases", "corrections", "costs"),
    *("model", "prior", "out", "key", "response"),
}
# A path that is a whole value, or an item of a list, with or without quotes.
_ABSOLUTE_ITEM = re.compile(r"""(?<![^\[,'"\s])(?:/|[A-Za-z]:[/\\])[^\],'"]*""")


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
