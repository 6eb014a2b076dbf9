"""The figures of the whole data set, as the output files and the report have them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.errors import SettingError
from sfvjax.estimation.queries import DIFFERENCE, ESTIMATE, FIGURES, MEASURE
from sfvjax.report.frontier import FRONTIER, flat, frontier_chart

MOST_ROWS = 100  # Of each table in the report.
_PADDING = 0.05  # Of an axis, at each end.


@dataclass(frozen=True, eq=False)
class Figures:
    """The fields are as in `Result.write` and `Result`."""

    estimates: Mapping[str, pl.DataFrame]
    agreement: pl.DataFrame
    source_pairs: pl.DataFrame
    frontier: pl.DataFrame | None = None

    def __post_init__(self) -> None:
        tables = self.estimates if isinstance(self.estimates, Mapping) else {"estimates": None}
        for title, table in tables.items():
            if not isinstance(table, pl.DataFrame) or not {*ESTIMATE, "labelled"} <= set(table.columns):
                raise SettingError(
                    f"{quoted(title)} is no table of estimates. Give each by its title, as in "
                    'estimates={"Pass rate": result.rate("yes")}.'
                )
        if self.frontier is not None and getattr(self.frontier, "schema", None) != FRONTIER:
            raise SettingError("`frontier` is not that of a plan. Give it as in frontier=plan.frontier.")

    def tables(self) -> dict[str, pl.DataFrame]:
        """By the names of their files."""
        tables = {"agreement.csv": self.agreement, "source_pairs.csv": self.source_pairs}
        if self.estimates:
            titled = (table.select(pl.lit(title).alias(MEASURE), pl.all()) for title, table in self.estimates.items())
            rows = pl.concat(titled, how="diagonal_relaxed")
            tables["estimates.csv"] = rows.select(pl.exclude(FIGURES), *(name for name in FIGURES if name in rows))
        if self.frontier is not None:
            tables["frontier.csv"] = flat(self.frontier)
        return tables

    def for_page(self) -> dict[str, Any]:
        pairs = self.source_pairs.sort(
            pl.coalesce("kappa", "f1"), descending=True, nulls_last=True, maintain_order=True
        )
        agreement = self.agreement.filter(pl.col("slots") > 0)
        return {
            "estimates": [_chart(title, table) for title, table in self.estimates.items()],
            "agreement": _shown(agreement) | {"axis": (min(agreement["alpha_low"].min() or 0, 0), 1)},
            "pairs": _shown(pairs),
            "frontier": None if self.frontier is None else frontier_chart(self.frontier),
        }


def _shown(table: pl.DataFrame) -> dict[str, Any]:
    """The first rows, the number of all of them, and the columns that have anything."""
    filled = [column.name for column in table if column.count()]
    return {"rows": table.head(MOST_ROWS).to_dicts(), "count": len(table), "columns": filled}


def _chart(title: str, table: pl.DataFrame) -> dict[str, Any]:
    by = [name for name in table.columns if name not in FIGURES]
    chart = {**_shown(table), "title": title, "by": by, "axis": _axis(table.select(ESTIMATE))}
    if DIFFERENCE[0] in table:
        chart["difference_axis"] = _axis(table.select(*DIFFERENCE, zero=0.0))
    return chart | {"has_width": "more_labels" in table}


def _axis(numbers: pl.DataFrame) -> tuple[float, float]:
    least, most = numbers.select(least=pl.min_horizontal(pl.all().min()), most=pl.max_horizontal(pl.all().max())).row(0)
    padding = _PADDING * (most - least) or 1
    return least - padding, most + padding
