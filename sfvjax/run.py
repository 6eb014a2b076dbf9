"""Fuse claims: `python -m sfvjax.run --help`."""

from typing import Any

from omegaconf import DictConfig

from sfvjax.cli.launch import launch


def main(config: DictConfig) -> dict[str, Any]:
    from sfvjax.cli import consensus, fuse  # They import Polars and SciPy, which --help does not need.

    return consensus.fuse_clusters(config) if config.data.get("shape") == "clusters" else fuse.fuse(config)


if __name__ == "__main__":
    launch("run", main)
