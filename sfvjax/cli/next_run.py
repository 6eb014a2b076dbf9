"""The commands that the report shows: this run again, with the sheet that a person has downloaded."""

import shlex
from collections.abc import Sequence

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from sfvjax.cli.config import named_paths, out_folder, plain, shown_value
from sfvjax.cli.overrides import quoted
from sfvjax.io.paths import relative_path
from sfvjax.report.page import SHEET

_OF_THE_LAUNCH = ("default", "sweep", "out")  # These keys are set again, or belong to a sweep and not to its job.


def next_commands(config: DictConfig) -> dict[str, str]:
    """What `Result.write` takes as `commands`. Where nothing is fitted, an audit can only score."""
    is_fitted = config.model is None and config.plan.path is None
    keys = {"review": "corrections", "audit": "train.gold" if is_fitted else "data.gold"}
    return {view: _command(config, key) for view, key in keys.items()}


def _command(config: DictConfig, key: str) -> str:
    given = (override.partition("=") for override in HydraConfig.get().overrides.task)
    kept = [
        name + equals + shown_value(name, value)
        for name, equals, value in given
        if name.lstrip("+~") not in (key, *_OF_THE_LAUNCH)
    ]
    earlier = named_paths(plain(OmegaConf.select(config, key)), key)
    overrides = [*kept, _naming("out", [str(out_folder(config))]), _naming(key, [*earlier, SHEET])]
    return shlex.join(["python", "-m", "sfvjax.run", *_config_flags(), *map(_plainest, overrides)])


def _config_flags() -> list[str]:
    hydra = HydraConfig.get()
    folders = [source.path for source in hydra.runtime.config_sources if source.provider == "command-line"]
    flags = [f"--config-dir={relative_path(folder)}" for folder in folders]
    return flags if hydra.job.config_name == "run" else [*flags, f"--config-name={hydra.job.config_name}"]


def _naming(key: str, paths: Sequence[str]) -> str:
    """The override that gives a key these paths, in Hydra's grammar."""
    items = [quoted([f"{key}={relative_path(path)}"])[0].partition("=")[2] for path in paths]
    return f"{key}={items[0]}" if len(items) == 1 else f"{key}=[{','.join(items)}]"


def _plainest(override: str) -> str:
    """Without the marks that the command puts in by itself, wherever it does so."""
    bare = override.removeprefix("++").replace("'", "")
    return bare if quoted([bare]) == [override] else override
