"""Score a response against a key: `python -m sfvjax.score --help`."""

from typing import Any

from omegaconf import DictConfig

from sfvjax.cli.launch import launch


def main(config: DictConfig) -> dict[str, Any]:
    from sfvjax.cli.scoring import score  # Imports Polars, which --help does not need.

    return score(config)


if __name__ == "__main__":
    launch("score", main)
