"""Fuse claims: `python -m sfvjax.run --help`."""

from typing import Any

from omegaconf import DictConfig

from sfvjax.cli.launch import launch


def main(config: DictConfig) -> dict[str, Any]:
    # A job is imported only to be run: --help needs neither Polars nor SciPy, and neither job needs the other.
    if config.data.get("shape") == "clusters":
        from sfvjax.cli.consensus import fuse_clusters

        return fuse_clusters(config)

    from sfvjax.cli.fuse import fuse

    return fuse(config)


if __name__ == "__main__":
    launch("run", main)
