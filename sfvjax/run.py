"""Fuse claims: `python -m sfvjax.run --help`."""

import sys
from typing import Any

from omegaconf import DictConfig

from sfvjax.cli.launch import launch
from sfvjax.cli.presets import show_method, with_default_preset


def main(config: DictConfig) -> dict[str, Any]:
    show_method(config)
    # A job is imported only to be run: --help needs neither Polars nor SciPy, and neither job needs the other.
    if config.data.get("shape") == "clusters":
        from sfvjax.cli.consensus import fuse_clusters

        return fuse_clusters(config)

    from sfvjax.cli.fuse import fuse

    return fuse(config)


if __name__ == "__main__":
    sys.argv[1:] = with_default_preset(sys.argv[1:])
    launch("run", main)
