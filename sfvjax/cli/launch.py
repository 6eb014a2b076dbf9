"""Start Hydra, in version 1.3 or in the 1.4 that Python 3.14 needs, and report failures."""

import atexit
import gc
import signal
import sys
import textwrap
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NoReturn

import hydra
import omegaconf
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sfvjax._util import catalogue
from sfvjax._util.wording import command_line_names, escape_unwritable_output, printable
from sfvjax.cli import compilation
from sfvjax.cli.config import in_sweep
from sfvjax.cli.overrides import quoted
from sfvjax.cli.sweep import Outcome, Sweep, Terminated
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
    _register_resolver("options", _options)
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
            hydra.main(str(catalogue.CONF), name, **_main_options())(guarded)()
        finally:
            outcomes = sweep.finish()
            _summarise(sweep, outcomes)
    except KeyboardInterrupt:
        sys.exit(_SIGNALLED + signal.SIGINT)
    except SfvjaxError as error:
        sys.exit(printable(f"Error: {error}"))
    if any(outcome.error for outcome in outcomes):
        sys.exit(1)


def _summarise(sweep: Sweep, outcomes: list[Outcome]) -> None:
    if sweep.scratch and outcomes:
        from sfvjax.cli.ranking import summarise  # Imports Polars, which --help does not need.

        summarise(outcomes, sweep.scratch.parent)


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


def _main_options() -> dict[str, Any]:
    """The arguments of `hydra.main` that give the same behaviour on both."""
    if hydra.__version__.startswith("1.3."):
        return {"version_base": "1.3"}
    # A config names the user's own parts by design, so its targets cannot be listed in advance.
    return {"execution_whitelist": vars(hydra.utils)["UNSAFE_DISABLE_EXECUTION_CHECKS"]}


def _register_resolver(name: str, resolver: Any) -> None:
    is_old = omegaconf.__version__.startswith(("2.2.", "2.3."))
    register: Any = OmegaConf.register_new_resolver if is_old else OmegaConf.register_resolver
    register(name, resolver, replace=True)
