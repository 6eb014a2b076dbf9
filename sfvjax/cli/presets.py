"""Which method a command line selects, and the line that names it."""

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sfvjax._util import catalogue
from sfvjax._util.terminal import printable
from sfvjax.cli.launch import group_of, was_given

_SHAPES = ("data=records", "data=spans", "data=clusters")  # These keep `auto` whichever parts are named.


def with_default_preset(arguments: list[str]) -> list[str]:
    """The arguments, with the preset that their parts select. A defaults list cannot depend on an override."""
    overrides = [argument for argument in arguments if "=" in argument and not argument.startswith("-")]
    groups = {group_of(override) for override in overrides}
    chosen = catalogue.default_preset(groups)
    is_settled = groups & {"preset", "model", "prior"} or any(shape in overrides for shape in _SHAPES)
    if is_settled or chosen == catalogue.default_preset(()):
        return arguments
    first = arguments.index(overrides[0])  # Hydra wants the overrides side by side.
    return [*arguments[:first], f"preset={chosen}", *arguments[first:]]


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
