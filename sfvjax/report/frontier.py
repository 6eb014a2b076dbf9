"""A plan's frontier: its columns, and its chart of accuracy against cost."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from sfvjax.io.tables.sheets import as_one_cell

_PADDING = 0.04  # Of the cost axis, at each end.
_TICKS = 5  # Intervals on the accuracy axis, each of which is a round number.
_ROUND_STEPS = (0.01, 0.02, 0.04, 0.05, 0.1, 0.2)
_MOST_COST_TICKS = 6
_MOST_SOURCES = 40  # Of those that are drawn alone, the most accurate.


class FrontierRow(msgspec.Struct, forbid_unknown_fields=True):
    """As `Plan.frontier` describes it."""

    kind: Literal["plan", "subset", "source"]
    sources: list[str]
    budget: float
    cost: float
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    basis: Literal["gold", "pool"]
    chosen: bool


FRONTIER: Mapping[str, Any] = (
    {"kind": pl.String, "sources": pl.List(pl.String)}
    | dict.fromkeys(("budget", "cost", "accuracy", "accuracy_low", "accuracy_high"), pl.Float64)
    | {"basis": pl.String, "chosen": pl.Boolean}
)


def flat(frontier: pl.DataFrame) -> pl.DataFrame:
    """As a CSV file can hold it."""
    return frontier.with_columns(as_one_cell(pl.col("sources")))


def frontier_chart(frontier: pl.DataFrame) -> dict[str, Any]:
    """The rows of each kind with their places `x`, `y`, `y_low` and `y_high` from 0 to 1, and the ticks of the axes.

    The costs are on a logarithmic axis, on which a free source has the first place. The accuracies reach down to the
    plans' intervals, and a source that is worse than that is drawn at the bottom.
    """
    paid = frontier["cost"].filter(frontier["cost"] > 0).log10().to_numpy()
    least, most = (paid.min(), paid.max()) if len(paid) else (0, 0)
    padding = _PADDING * (most - least) or 1
    least, most = least - padding, most + padding
    lowest = frontier.filter(kind="plan")["accuracy_low"].to_numpy().min()
    levels = _levels(lowest, frontier["accuracy_high"].to_numpy().max())

    def height(name: str) -> pl.Expr:
        return ((pl.col(name) - levels[0]) / (levels[-1] - levels[0])).clip(0, 1)

    across = ((pl.col("cost").log10() - least) / (most - least)).clip(0, 1)
    rows = frontier.with_columns(
        x=across, y=height("accuracy"), y_low=height("accuracy_low"), y_high=height("accuracy_high")
    )
    sources = rows.filter(kind="source").sort("accuracy", descending=True, maintain_order=True)
    return {
        "plans": rows.filter(kind="plan").sort("cost", maintain_order=True).to_dicts(),
        "subsets": rows.filter(kind="subset").sort("cost", maintain_order=True).to_dicts(),
        "sources": sources.head(_MOST_SOURCES).to_dicts(),
        "source_count": len(sources),
        "chosen": rows.filter("chosen").to_dicts(),
        "has_gold": frontier["basis"][0] == "gold",
        "levels": levels.tolist(),
        "costs": [(cost, (math.log10(cost) - least) / (most - least)) for cost in _round_costs(least, most)],
    }


def _levels(lowest: float, highest: float) -> np.ndarray:
    """Evenly spaced round accuracies that take in these two."""
    for step in _ROUND_STEPS:
        top = min(max(math.ceil(highest / step), _TICKS) * step, 1)
        if top - _TICKS * step <= lowest:
            break
    return top - step * np.arange(_TICKS, -1, -1)


def _round_costs(least: float, most: float) -> list[float]:
    """Of the form 1, 2 or 5 times a power of ten, between two logarithms, and few enough to be read."""
    costs = [digit * 10.0**power for power in range(math.floor(least), math.ceil(most)) for digit in (1, 2, 5)]
    within = [cost for cost in costs if least <= math.log10(cost) <= most]
    return within[:: math.ceil(len(within) / _MOST_COST_TICKS) or 1]
