"""What differs between Hydra 1.3 and Hydra 1.4, which Python 3.14 needs."""

from typing import Any

import hydra
import omegaconf
from omegaconf import OmegaConf


def main_options() -> dict[str, Any]:
    """The arguments of `hydra.main` that give the same behaviour on both."""
    if hydra.__version__.startswith("1.3."):
        return {"version_base": "1.3"}
    # A config names the user's own parts by design, so its targets cannot be listed in advance.
    return {"execution_whitelist": vars(hydra.utils)["UNSAFE_DISABLE_EXECUTION_CHECKS"]}


def register_resolver(name: str, resolver: Any) -> None:
    is_old = omegaconf.__version__.startswith(("2.2.", "2.3."))
    register: Any = OmegaConf.register_new_resolver if is_old else OmegaConf.register_resolver
    register(name, resolver, replace=True)
