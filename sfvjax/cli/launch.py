"""What the entry points share: starting Hydra, building parts from a config, and reporting failures."""

import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sfvjax.cli.overrides import quoted
from sfvjax.errors import SettingError, SfvjaxError, SfvjaxWarning

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def launch(name: str, job: Callable[[DictConfig], Any]) -> None:
    """Run `job` on the config `name`, with the overrides on the command line."""
    sys.argv[1:] = quoted(sys.argv[1:])
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwind, to clear scratch files.

    def guarded(config: DictConfig) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", SfvjaxWarning)
                warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
                return job(config)
        except (SfvjaxError, OmegaConfBaseException) as error:
            sys.exit(f"Error: {error}")

    try:
        hydra.main(str(CONF), name, version_base="1.3")(guarded)()
    except KeyboardInterrupt:
        sys.exit(130)


def build(config: DictConfig, group: str) -> Any:
    """The part, or the parts by name, that a config group selects."""
    try:
        return hydra.utils.instantiate(config.get(group, {}), _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, SfvjaxError):
            raise error.__cause__ from None
        raise SettingError(f"Cannot build `{group}`: {error.__cause__ or error}") from None


def plain(node: Any) -> Any:
    """A config value as plain Python."""
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node


def was_given(group: str) -> bool:
    """Whether the command line sets a config group or anything in it."""
    keys = (override.split("=")[0].lstrip("+~") for override in HydraConfig.get().overrides.task)
    return any(key.split(".")[0] == group for key in keys)


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def out_folder(config: DictConfig) -> Path:
    """Where this job's files go: `out`, or in a sweep a numbered folder in it."""
    return Path(HydraConfig.get().runtime.output_dir if in_sweep() else config.out).expanduser()
