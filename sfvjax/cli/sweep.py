"""Run the jobs of a `-m` sweep so that none stops the others, and gather how each ended.

A job may run in another process or on another machine, so it leaves its outcome in a file, in a scratch
folder that belongs to this sweep alone.
"""

import io
import json
import math
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sfvjax.cli.config import as_yaml, shown_value
from sfvjax.errors import SettingError, SfvjaxError
from sfvjax.io.folder import scratch_folder

NO_OBJECTIVE = (
    "The search maximises the cross-validated F1, and there is none. "
    "Use sfvjax.run with train.gold=FILE train.folds=5, and keep f1 in `metrics`."
)
_CONFIG, _BEST_TRIAL = "multirun.yaml", "optimization_results.yaml"  # Hydra writes these itself.


@dataclass
class Outcome:
    """How one job ended. Cross-validated scores have `cv_` before their names."""

    job: int
    settings: dict[str, str]
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None


@dataclass
class Sweep:
    """One sweep. `Starter` fills it in before the launcher copies it to any worker."""

    current: ClassVar["Sweep"]
    cleanup: ClassVar[ExitStack] = ExitStack()  # It holds a lock, so it must not be copied to the workers.
    scratch: Path | None = None
    searching: bool = False

    def start(self, config: DictConfig) -> None:
        self.searching = "optuna" in config.hydra.sweeper._target_
        if self.searching:
            swept = any(item.startswith("train.folds=") and "," in item for item in config.hydra.overrides.task)
            if not (swept or OmegaConf.select(config, "train.folds")) or "f1" not in config.get("metrics", {}):
                raise SettingError(NO_OBJECTIVE)
        folder = Path(config.hydra.sweep.dir).absolute()
        from sfvjax.io.folder import check_out  # Imports Polars, which --help does not need.

        check_out(folder, ["summary.csv", "summary.svg", *self._hydras_files])
        try:
            self.scratch = self.cleanup.enter_context(scratch_folder(folder))
        except OSError as error:
            raise SettingError(f"Cannot write the results to {folder} ({error}). Choose another `out`.") from None

    def attempt(self, job: Callable[[], Mapping[str, Any]]) -> float:
        """Run one job, and return what a search maximises. Its text is printed in one piece."""
        hydra = HydraConfig.get()
        overrides = (item.partition("=") for item in hydra.overrides.task)
        settings = {key: shown_value(key, value) for key, _, value in overrides}
        outcome = Outcome(hydra.job.num, settings, error="The job was stopped before it finished.")
        text = io.StringIO()
        self._record(outcome)
        try:
            with redirect_stdout(text):
                scores = job()
            outcome.scores = _numbers(scores.get("cross_validation", {}), "cv_") | _numbers(scores)
            outcome.error = NO_OBJECTIVE if self.searching and "cv_f1" not in outcome.scores else None
        except (SfvjaxError, OmegaConfBaseException) as error:
            outcome.error = str(error) or type(error).__name__
        except BaseException as error:  # Polars' panics are not `Exception`s.
            if isinstance(error, KeyboardInterrupt | Terminated):
                raise
            traceback.print_exc()
            outcome.error = f"{type(error).__name__}: {error}"
        self._record(outcome)
        print(f"Job {outcome.job}{' failed' if outcome.error else ''}\n{text.getvalue()}", flush=True)
        return outcome.scores.get("cv_f1", -math.inf)

    def finish(self) -> list[Outcome]:
        """Clear up, and return how each job that started ended."""
        if self.scratch is None:
            return []
        outcomes = [Outcome(**json.loads(path.read_text())) for path in self.scratch.glob("*.json")]
        self.cleanup.close()
        self._adopt_hydras_files(self.scratch.parent)
        return outcomes

    @property
    def _hydras_files(self) -> list[str]:
        return [_CONFIG, _BEST_TRIAL] if self.searching else [_CONFIG]

    def _adopt_hydras_files(self, folder: Path) -> None:
        from sfvjax.io.folder import adopt, replace_text

        names = [name for name in self._hydras_files if (folder / name).exists()]
        for name in names:
            replace_text(folder / name, as_yaml(OmegaConf.load(folder / name)))
        adopt(folder, names, writer="hydra")

    def _record(self, outcome: Outcome) -> None:
        assert self.scratch is not None, "The `sweep` callback is missing from hydra.callbacks."
        partial = self.scratch / f"{outcome.job}.partial"
        partial.write_text(json.dumps(asdict(outcome)))
        partial.replace(partial.with_suffix(".json"))


class Terminated(SystemExit):
    """The process was told to stop, which ends a whole sweep and not only its current job."""


class Starter(Callback):
    """Hands the sweep its config. Hydra turns a callback's exceptions into warnings, so this one exits."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            Sweep.current.start(config)
        except (SfvjaxError, OmegaConfBaseException) as error:
            sys.exit(f"Error: {error}")


def _numbers(scores: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    return {prefix + k: v for k, v in scores.items() if isinstance(v, float) and not math.isnan(v)}
