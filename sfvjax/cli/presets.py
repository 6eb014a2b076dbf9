"""Which method a command line selects, and the line that names it."""

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sfvjax._util import catalogue
from sfvjax._util.terminal import printable
from sfvjax.cli.launch import group_of, was_given


def with_default_preset(arguments: list[str]) -> list[str]:
    """The arguments with the default that their parts select, since a defaults list cannot depend on an override."""
    overrides = [argument for argument in arguments if "=" in argument and not argument.startswith("-")]
    if catalogue.default_preset(set(map(group_of, overrides))) == "paper":
        return arguments
    first = arguments.index(overrides[0]) if overrides else 0  # Hydra wants the overrides side by side.
    return [*arguments[:first], "+default=auto", *arguments[first:]]


def given_preset() -> str | None:
    """The preset, if the command line has one."""
    return HydraConfig.get().runtime.choices["preset"] if was_given("preset") else None


def show_method(config: DictConfig) -> None:
    """Print the preset or the model, and the command line's changes to its parts."""
    hydra = HydraConfig.get()
    if config.model is not None:
        method = f"the model {config.model}"
    elif config.prior is not None:
        method = f"the model {config.prior}, fitted again"
    else:
        method = hydra.runtime.choices["preset"]
    changes = [override for override in hydra.overrides.task if group_of(override) in catalogue.PARTS]
    print(printable(f"Method: {method}" + (f", with {' '.join(changes)}" if changes else "")))
