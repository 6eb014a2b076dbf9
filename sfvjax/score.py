"""Score a response against a key: `python -m sfvjax.score --help`."""

import json
from typing import Any

from omegaconf import DictConfig

from sfvjax.cli.launch import launch, out_folder


def main(config: DictConfig) -> dict[str, Any]:
    from sfvjax.cli.scoring import score  # Imports Polars, which --help does not need.

    score(config)
    return json.loads((out_folder(config) / "metrics.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    launch("score", main)
