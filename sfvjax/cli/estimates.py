"""The `estimate` keys of `python -m sfvjax.run`, and what it prints of the whole data set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from sfvjax._util.checks import check_flag
from sfvjax._util.wording import listed, quoted
from sfvjax.cli import display
from sfvjax.cli.config import given_keys
from sfvjax.errors import SettingError
from sfvjax.pipeline.result import Result

_MEASURES = ("rate", "mean", "win_rate")
_MOST_TYPES = 4  # More would not fit on a line.


@dataclass(frozen=True)
class Estimates:
    """What to estimate. The `options` are those of `Result.rate`."""

    rate: Any
    mean: bool
    win_rate: Mapping[Any, str] | None
    options: Mapping[str, Any]

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "Estimates":
        check_flag("estimate.mean", keys["mean"])
        if keys["rate"] is None and not keys["mean"] and keys["win_rate"] is None:
            for key in given_keys():
                group, _, name = key.partition(".")
                if group == "estimate" and name not in _MEASURES:
                    raise SettingError(f"{key} needs estimate.rate=VALUE, estimate.mean=true or estimate.win_rate.")
        options = {name: value for name, value in keys.items() if name not in _MEASURES}
        return cls(keys["rate"], keys["mean"], keys["win_rate"], options)

    def tables(self, result: Result) -> dict[str, pl.DataFrame]:
        """By their titles, which say at what confidence any interval is."""
        tables = {}
        if self.rate is not None:
            tables[f"Rate of {quoted(self.rate)}"] = result.rate(self.rate, **self.options)
        if self.mean:
            tables["Mean"] = result.mean(**self.options)
        if self.win_rate is not None:
            tables["Win rate"] = result.win_rate(self.win_rate, **self.options)
        return {
            f"{title}, at {100 * self.options['confidence']:g}% confidence" if table["low"].count() else title: table
            for title, table in tables.items()
        }


def show_estimates(tables: Mapping[str, pl.DataFrame]) -> None:
    for title, table in tables.items():
        print()
        display.show(title)
        display.show_first_rows(table, "estimates.csv")
    if tables and not any(table["labelled"].sum() for table in tables.values()):
        display.show(
            "With no labels there is no interval, and the estimates share any bias of the sources. "
            "Draw a sample with review.audit=100, fill it in, and give it as train.gold or estimate.gold."
        )


def show_agreement(result: Result) -> None:
    alphas = result.agreement.drop_nulls("alpha")
    if len(alphas) <= _MOST_TYPES:
        display.show_pairs("Agreement (Krippendorff's alpha)", alphas.select("slot", "alpha").rows())
    if "uninformative" in result.sources and len(names := result.sources.filter("uninformative")["source"]):
        display.show(f"The answers of {listed(names.to_list(), _MOST_TYPES)} say nothing of which value is true.")
