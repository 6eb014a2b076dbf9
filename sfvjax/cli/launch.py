"""What the entry points share: starting Hydra, building parts from a config, and reporting failures."""

import signal
import sys
import textwrap
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sfvjax.cli.overrides import quoted
from sfvjax.cli.sweep import Sweep, Terminated
from sfvjax.errors import SettingError, SfvjaxError, SfvjaxWarning

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
EXTRAS = {
    **dict.fromkeys(("sweep=parallel", "hydra/launcher=joblib"), ("joblib", "hydra_joblib_launcher")),
    **dict.fromkeys(("sweep=search", "hydra/sweeper=optuna"), ("optuna", "hydra_optuna_sweeper")),
}


def launch(name: str, job: Callable[[DictConfig], dict[str, Any]]) -> None:
    """Run `job`, which returns its scores, on the config `name` with the overrides on the command line."""
    sys.argv[1:] = quoted(sys.argv[1:])
    signal.signal(signal.SIGTERM, _terminate)
    OmegaConf.register_new_resolver("options", _options, replace=True)
    sweep = Sweep.current = Sweep()

    def guarded(config: DictConfig) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", SfvjaxWarning)
                warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
                return sweep.attempt(lambda: job(config)) if in_sweep() else job(config)
        except (SfvjaxError, OmegaConfBaseException) as error:
            sys.exit(f"Error: {error}")

    try:
        _check_extras(sys.argv[1:])
        try:
            hydra.main(str(CONF), name, version_base="1.3")(guarded)()
        finally:
            failed = sweep.finish()
    except KeyboardInterrupt:
        sys.exit(130)
    except SfvjaxError as error:
        sys.exit(f"Error: {error}")
    if failed:
        sys.exit(1)


def _terminate(number: int, _: object) -> NoReturn:
    raise Terminated(128 + number)  # Unwind, to clear scratch files.


def _check_extras(arguments: list[str]) -> None:
    for argument, (extra, plugin) in EXTRAS.items():
        if argument in arguments and not (find_spec("hydra_plugins") and find_spec(f"hydra_plugins.{plugin}")):
            raise SettingError(f"{argument} needs an extra. Install it with: pip install 'sfvjax[{extra}]'")


def _options(*groups: str) -> str:
    """The options of each config group, as lines for `--help`."""
    listed = {group: ", ".join(sorted(path.stem for path in (CONF / group).glob("*.yaml"))) for group in groups}
    return "\n".join(
        textwrap.fill(options, 100, initial_indent=f"  {group:<13}", subsequent_indent=" " * 15)
        for group, options in listed.items()
    )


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
