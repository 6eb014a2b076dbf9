"""Fuse claims: `python -m sfvjax.run --help`."""

from omegaconf import DictConfig

from sfvjax.cli.launch import launch


def main(config: DictConfig) -> None:
    from sfvjax.cli.fuse import fuse  # Imports JAX, which --help does not need.

    fuse(config)


if __name__ == "__main__":
    launch("run", main)
