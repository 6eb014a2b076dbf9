"""Let the levels of an ordered scale support their neighbours."""

from dataclasses import replace

import numpy as np
import polars as pl

from sfvjax._util.segments import starts, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence import Terms
from sfvjax.solver.arrays import moments

_SHARPNESS = 0.5  # The weights are log-odds that take errors to be independent, so they are tempered as in `Pooled`.


def with_order(terms: Terms, table: ClaimTable, weight: np.ndarray) -> Terms:
    """Share the probability of each single-valued slot's ranked candidates out again, by their distances.

        p(c) is proportional to exp(-sharpness * sum over the claims of weight * |rank(c) - rank(claim)|)

    The likeliest is so the weighted median. A claim's weight is its contribution to the evidence, or else `weight`
    (float[claims]) times its confidence.
    """
    count = len(table.slot)
    target, term_weight = moments(terms.target, terms.weight, terms.candidate, count)
    claim_weight = weight * table.confidence if terms.contribution is None else np.asarray(terms.contribution)
    levels = pl.DataFrame(
        {
            "id": np.arange(count),
            "slot": table.slot,
            "rank": table.rows["rank"].gather(starts(table.row_candidate)),
            "support": sums(claim_weight, table.candidate).clip(0),
            "target": target,
        }
    )
    levels = levels.filter(pl.col("rank").is_not_null(), ~table.is_list)
    # A step up to the next level leads away from the claims below it, and toward all the others.
    below = pl.col("support").cum_sum() - pl.col("support")
    step = pl.col("rank").diff().fill_null(0) * (2 * below - pl.col("support").sum())
    levels = levels.with_columns(distance=step.cum_sum().over("slot", order_by=["rank", "id"]))
    odds = (-_SHARPNESS * (pl.col("distance") - pl.col("distance").min())).exp()
    shared_out = levels.select((pl.col("target").sum().clip(0, 1) * odds / odds.sum()).over("slot")).to_series()

    ids = levels["id"].to_numpy()
    kept = ~np.isin(terms.candidate, ids)
    return replace(
        terms,
        target=np.append(terms.target[kept], shared_out),
        weight=np.append(terms.weight[kept], term_weight[ids]),
        candidate=np.append(np.asarray(terms.candidate)[kept], ids),
    )
