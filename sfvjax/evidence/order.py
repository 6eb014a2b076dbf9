"""Candidates that have ranks, and so support their neighbours."""

from dataclasses import replace

import numpy as np
import polars as pl

from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.protocol import Terms
from sfvjax.solver.arrays import moments, segment_softmax

_SHARPNESS = 0.5  # The weights are log-odds that take errors to be independent, so they are tempered.


def has_ranks(table: ClaimTable) -> bool:
    """Without types, a column of that name is the input's own."""
    return table.is_typed and "rank" in table.rows.columns


def distances(table: ClaimTable, claim_weight: np.ndarray) -> np.ndarray:
    """float[candidates]: `the sum over its slot's claims of weight * |its rank - the claim's|`, less the slot's least.

    It is thus 0 at the weighted median. It is NaN in a list, and for a value that has no rank.
    """
    levels = pl.DataFrame(
        {
            "id": np.arange(len(table.slot)),
            "slot": table.slot,
            "rank": table.rows["rank"].gather(table.first_row),
            "support": sums(claim_weight, table.candidate).clip(0),
        }
    )
    levels = levels.filter(pl.col("rank").is_not_null(), ~table.is_list)
    # A step up to the next level leads away from the claims below it, and toward all the others.
    below = pl.col("support").cum_sum() - pl.col("support")
    step = pl.col("rank").diff().fill_null(0) * (2 * below - pl.col("support").sum())
    levels = levels.with_columns(distance=step.cum_sum().over("slot", order_by=["rank", "id"]))
    distance = np.full(len(table.slot), np.nan)
    distance[levels["id"]] = levels.select(pl.col("distance") - pl.col("distance").min().over("slot")).to_series()
    return distance


def with_order(terms: Terms, table: ClaimTable, weight: np.ndarray) -> Terms:
    """For evidence that ignores ranks: share the ranked candidates' total out by `softmax(-sharpness * distance)`.

    A claim's weight is its contribution to the evidence, or else `weight` (float[claims]) times its confidence.
    """
    target, term_weight = moments(terms.target, terms.weight, terms.candidate, len(table.slot))
    claim_weight = weight * table.confidence if terms.contribution is None else np.asarray(terms.contribution)
    distance = distances(table, claim_weight)
    ids = np.flatnonzero(~np.isnan(distance))
    slot = table.slot[ids]
    shared_out = sums(target[ids], slot).clip(0, 1)[slot] * segment_softmax(-_SHARPNESS * distance[ids], slot)
    kept = ~np.isin(terms.candidate, ids)
    return replace(
        terms,
        target=np.append(terms.target[kept], shared_out),
        weight=np.append(terms.weight[kept], term_weight[ids]),
        candidate=np.append(np.asarray(terms.candidate)[kept], ids),
    )
