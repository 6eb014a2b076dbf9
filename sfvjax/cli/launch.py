"""What the entry points share: starting Hydra, building parts from a config, and reporting failures."""

import atexit
import gc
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

from sfvjax._util import catalogue
from sfvjax._util.terminal import escape_unwritable_output, printable
from sfvjax._util.wording import command_line_names
from sfvjax.cli import compilation, versions
from sfvjax.cli.overrides import quoted
from sfvjax.cli.sweep import Sweep, Terminated
from sfvjax.errors import SettingError, SfvjaxError, SfvjaxWarning

# The extra and the Hydra plugin that an argument needs.
_JOBLIB, _OPTUNA = ("joblib", "hydra_joblib_launcher"), ("optuna", "hydra_optuna_sweeper")
EXTRAS = {
    "sweep=parallel": _JOBLIB,
    "hydra/launcher=joblib": _JOBLIB,
    "sweep=search": _OPTUNA,
    "hydra/sweeper=optuna": _OPTUNA,
}
_SIGNALLED = 128  # A process that a signal ends exits with this plus the signal's number.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # At Python's default, collecting garbage slows the large imports.
_HELP_WIDTH, _HELP_INDENT = 100, 15


def launch(name: str, job: Callable[[DictConfig], dict[str, Any]]) -> None:
    """Run `job`, which returns its scores, on the config `name` with the overrides on the command line."""
    sys.argv[1:] = quoted(sys.argv[1:])
    escape_unwritable_output()
    signal.signal(signal.SIGTERM, _terminate)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Python's last collection would go through all of JAX's objects.
    compilation.configure_jax()
    versions.register_resolver("options", _options)
    sweep = Sweep.current = Sweep()

    def guarded(config: DictConfig) -> Any:
        try:
            with command_line_names(), warnings.catch_warnings():
                warnings.simplefilter("default", SfvjaxWarning)
                warnings.showwarning = _show_warning
                return sweep.attempt(lambda: job(config)) if in_sweep() else job(config)
        except (SfvjaxError, OmegaConfBaseException) as error:
            sys.exit(printable(f"Error: {error}"))

    try:
        _check_extras(sys.argv[1:])
        try:
            hydra.main(str(catalogue.CONF), name, **versions.main_options())(guarded)()
        finally:
            failed = sweep.finish()
    except KeyboardInterrupt:
        sys.exit(_SIGNALLED + signal.SIGINT)
    except SfvjaxError as error:
        sys.exit(printable(f"Error: {error}"))
    if failed:
        sys.exit(1)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    if not compilation.mends_cache(message):
        print(printable(f"Warning: {message}"), file=sys.stderr)


def _terminate(number: int, _: object) -> NoReturn:
    raise Terminated(_SIGNALLED + number)  # Unwind, to clear scratch files.


def _check_extras(arguments: list[str]) -> None:
    for argument, (extra, plugin) in EXTRAS.items():
        if argument in arguments and not (find_spec("hydra_plugins") and find_spec(f"hydra_plugins.{plugin}")):
            raise SettingError(f"{argument} needs an extra. Install it with: pip install 'sfvjax[{extra}]'")


def _options(*groups: str) -> str:
    """The options of each config group, as lines for `--help`."""
    indent = " " * _HELP_INDENT
    lines = []
    for group in groups:
        heading = f"  {group}".ljust(_HELP_INDENT)
        names = ", ".join(catalogue.names(group))
        lines.append(textwrap.fill(names, _HELP_WIDTH, initial_indent=heading, subsequent_indent=indent))
    return "\n".join(lines)


def build(config: DictConfig, group: str) -> Any:
    """The part, or the parts by name, that a config group selects."""
    node = config.get(group, {})
    settings = OmegaConf.to_container(node, resolve=True, throw_on_missing=True) if OmegaConf.is_config(node) else node
    try:
        return hydra.utils.instantiate(_literal(settings), _convert_="all")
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
