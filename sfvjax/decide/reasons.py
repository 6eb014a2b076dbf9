"""Why each candidate was accepted or not, and which constraints bound it."""

import numpy as np
import polars as pl

from sfvjax._util.segments import sums
from sfvjax.decide.accept import MARGIN, Verdicts
from sfvjax.fusion.inference import Inference

# The `reason` column's words, each with what an explanation says. The first that applies is given.
REASONS = {
    "required": "accepted, because a constraint requires it, though its slot alone would not have chosen it",
    "chosen": "accepted",
    "ancestor": "true, but a more specific value was accepted",
    "overruled": "not accepted, because a constraint forbids it together with other decisions",
    "respelling": "not accepted, because it looks like another spelling of a more probable value",
    "unlikely": "not accepted, because it does not exceed the threshold",
    "outranked": "not accepted, because the slot takes one value and another has the stronger case",
}


def reasons(inference: Inference, verdicts: Verdicts, threshold: np.ndarray) -> pl.Series:
    v = verdicts
    cases = [v.accepted & v.overruled, v.accepted, v.holds, v.overruled, v.echoes, inference.x <= threshold + MARGIN]
    return pl.Series(list(REASONS)).gather(np.select(cases, list(range(len(cases))), len(cases)))


def binding(inference: Inference) -> pl.Series:
    """For each candidate that the constraints moved, the names of those that are tight at it; else null."""
    table, coherence, x = inference.table, inference.coherence, inference.x
    moved = abs(x - inference.evidence) > 1e-7
    full = (sums(x, table.slot) >= coherence.bound - 1e-7)[table.slot]
    tight = {"exclusion": full & ~table.is_list, "list_bound": full & table.is_list}
    for rows in coherence.rows:
        touched = abs(rows.A).T @ (rows.A @ x >= rows.b - 1e-7) > 0
        tight[rows.name] = tight.get(rows.name, False) | touched
    ids = np.flatnonzero(moved)
    names = [pl.when(pl.Series(mask[ids])).then(pl.lit(name)) for name, mask in tight.items()]
    joined = pl.select(pl.concat_str(names, separator="; ", ignore_nulls=True).replace("", None)).to_series()
    return pl.Series([None], dtype=pl.String).new_from_index(0, len(x)).scatter(ids, joined)
