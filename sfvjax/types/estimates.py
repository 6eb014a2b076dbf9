"""Each numeric candidate's estimate, with an interval that holds if the candidate is right."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from sfvjax.data.table import ClaimTable
from sfvjax.types.scales import Scale, measured, measurements

COVERAGE = 0.9
_STANDARD_ERRORS = 1.645  # A Gaussian interval of that coverage reaches so far to each side.
_DIGITS = 12  # Further ones are rounding error.


def estimates(table: ClaimTable, scales: Mapping[str, Scale], weight: np.ndarray, is_given: np.ndarray) -> pl.DataFrame:
    """`estimate`, `low`, `high` and, if any has one, `unit`, with a row for each candidate.

    With no tolerance a candidate has one number, which is all three. So has one that a correction gives.

    Args:
        weight: float[claims].
        is_given: bool[candidates], whether a correction gives it. Its row then comes first.
    """
    row_weight = (weight * ~is_given[table.candidate] * table.confidence / np.bincount(table.claim))[table.claim]
    rows = table.rows.with_columns(id=table.row_candidate, weight=row_weight)
    exact = rows.unique("id", keep="first", maintain_order=True)
    result = exact.select(estimate="number", low="number", high="number", unit="unit")
    result = result if result["unit"].count() else result.drop("unit")

    rows = measured(rows.filter(pl.col("weight") > 0), scales)
    if rows.is_empty():
        return result
    numbers, precision = measurements(rows, group="id", weight="weight"), _precision(rows, scales)
    position, margin = numbers.estimate(precision), _STANDARD_ERRORS * numbers.standard_error(precision)
    candidates = rows.unique("id", keep="first", maintain_order=True)
    estimate, *ends = (_as_numbers(position + offset, candidates) for offset in (0, -margin, margin))
    columns = {"estimate": estimate, "low": np.minimum(*ends), "high": np.maximum(*ends)}
    return result.with_columns(result[name].clone().scatter(candidates["id"], each) for name, each in columns.items())


def _as_numbers(position: np.ndarray, candidates: pl.DataFrame) -> np.ndarray:
    """The inverse of the positions that `measured` gives."""
    given = pl.lit(pl.Series(position))
    number = pl.when("relative").then(pl.col("number").sign() * given.exp()).otherwise(given)
    return candidates.select(number.round_sig_figs(_DIGITS)).to_series().to_numpy()


def _precision(rows: pl.DataFrame, scales: Mapping[str, Scale]) -> np.ndarray:
    """float[rows]."""
    known = [(slot, *entry) for slot, scale in scales.items() for entry in scale.precision.items()]
    known_frame = pl.DataFrame(known, {"slot": pl.String, "source": pl.String, "precision": pl.Float64}, orient="row")
    keys = rows.select("slot", "source").cast(pl.String)
    found = keys.join(known_frame, on=["slot", "source"], how="left", maintain_order="left")
    return found["precision"].fill_null(1.0).to_numpy()
