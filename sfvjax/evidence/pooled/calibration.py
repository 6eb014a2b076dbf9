"""Put confidences on one scale: each becomes its rank among its source's own."""

import numpy as np
import polars as pl

from sfvjax.data.table import ClaimTable

KNOTS = 16
PRIOR_CLAIMS = 10  # A source's confidences are taken at face value, as firmly as this many claims could show.


def fit(table: ClaimTable) -> list[list[list[float]]]:
    """For each source, confidences from 0 to 1 and their ranks from -1 to 1, to interpolate between."""
    count, level, source = pl.len().over("source"), pl.col("level"), table.source[table.is_response]
    rank = (level.rank().over("source") - 0.5) / count
    blended = (count * rank + PRIOR_CLAIMS * level) / (count + PRIOR_CLAIMS)
    knots = (
        pl.DataFrame({"source": source, "level": table.confidence[table.is_response]})
        .with_columns(rank=2 * blended - 1, part=(rank * KNOTS).floor())
        .sort("source", "level")
        .group_by("source", "part", maintain_order=True)
        .agg(pl.col("level", "rank").get(pl.len() // 2))
    )
    ends = pl.DataFrame({"source": np.arange(len(table.sources))}).join(
        pl.DataFrame({"level": [0.0, 1.0], "rank": [-1.0, 1.0]}), how="cross"
    )
    knots = pl.concat([knots.drop("part"), ends]).unique(["source", "level"], keep="first").sort("source", "level")
    return [list(row[1:]) for row in knots.group_by("source", maintain_order=True).agg("level", "rank").iter_rows()]


def ranks(curves: list[list[list[float]]], source: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The rank of each confidence on its source's curve."""
    at = np.concatenate([2 * k + np.array(levels) for k, (levels, _) in enumerate(curves)])
    return np.interp(2 * source + level, at, np.concatenate([heights for _, heights in curves]))
