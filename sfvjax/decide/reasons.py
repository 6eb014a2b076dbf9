"""Why each candidate was accepted or not, and which constraints bound it."""

import numpy as np
import polars as pl

from sfvjax._util.segments import sums
from sfvjax.decide.accept import MARGIN, Beliefs, Verdicts

_TOLERANCE = 1e-7  # A smaller move, or a smaller slack, may be the solver's own error.


def reasons(x: np.ndarray, verdicts: Verdicts, threshold: np.ndarray) -> pl.Series:
    """For each candidate, the first word that applies. `report.explanation` has a sentence for each."""
    applies = {
        "required": verdicts.accepted & verdicts.overruled,
        "chosen": verdicts.accepted,
        "ancestor": verdicts.holds,
        "overruled": verdicts.overruled,
        "respelling": verdicts.respelling,
        "unlikely": x <= threshold + MARGIN,
        "outranked": np.ones(len(x), bool),
    }
    return pl.Series(list(applies)).gather(np.select(list(applies.values()), list(range(len(applies)))))


def binding_constraints(beliefs: Beliefs, unconstrained: np.ndarray) -> pl.Series:
    """For each candidate that the constraints moved, the names of those that are tight at it; else null."""
    table, coherence, x = beliefs.table, beliefs.coherence, beliefs.x
    at_bound = (sums(x, table.slot) >= coherence.bound - _TOLERANCE)[table.slot]
    tight = {"exclusion": at_bound & ~table.is_list, "list_bound": at_bound & table.is_list}
    for linear in coherence.rows:
        tight_rows = linear.A @ x >= linear.b - _TOLERANCE
        tight[linear.name] = tight.get(linear.name, False) | (abs(linear.A).T @ tight_rows > 0)
    moved = np.flatnonzero(abs(x - unconstrained) > _TOLERANCE)
    names = [pl.when(pl.Series(mask[moved])).then(pl.lit(name)) for name, mask in tight.items()]
    joined = pl.select(pl.concat_str(names, separator="; ", ignore_nulls=True).replace("", None)).to_series()
    return pl.repeat(None, len(x), dtype=pl.String, eager=True).scatter(moved, joined)
