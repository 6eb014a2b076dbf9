"""Fuse claims: `python -m sfvjax.run --help`."""

import sys
from typing import Any

from omegaconf import DictConfig

from sfvjax.cli.config import show_method, with_default_preset
from sfvjax.cli.launch import launch


def main(config: DictConfig) -> dict[str, Any]:
    show_method(config)
    from sfvjax.cli.fuse import fuse  # Imports Polars and SciPy, which --help does not need.

    return fuse(config)


if __name__ == "__main__":
    sys.argv[1:] = with_default_preset(sys.argv[1:])
    launch("run", main)
