"""Why each candidate was accepted or not, and which constraints bound it."""

import numpy as np
import polars as pl

from sfvjax._util.columns import filled, take
from sfvjax._util.segments import maxima, sums
from sfvjax.decide.accept import MARGIN, Beliefs, Verdicts

_TOLERANCE = 1e-7  # A smaller move, or a smaller slack, may be the solver's own error.


def reasons(beliefs: Beliefs, verdicts: Verdicts, threshold: np.ndarray) -> pl.Series:
    """For each candidate, the first word that applies. `report.explanation` has a sentence for each."""
    x = beliefs.x
    applies = {
        "corrected": verdicts.accepted & beliefs.is_settled,
        "refuted": ~verdicts.holds & beliefs.is_settled,
        "required": verdicts.accepted & verdicts.overruled,
        "chosen": verdicts.accepted,
        "ancestor": verdicts.holds,
        "overruled": verdicts.overruled,
        "respelling": verdicts.respelling,
        "unlikely": x <= threshold + MARGIN,
        "denied": beliefs.is_only_denied,
        "tied": _equals_the_answer(beliefs, verdicts.accepted),
        "outranked": np.ones(len(x), bool),
    }
    first = np.select(list(applies.values()), np.arange(len(applies), dtype=np.uint8))
    return take(pl.Series(list(applies), dtype=pl.String), first)


def _equals_the_answer(beliefs: Beliefs, accepted: np.ndarray) -> np.ndarray:
    """bool[candidates]: whether a rival has the probability and the support of its single-valued slot's answer."""
    slot, equal = beliefs.table.slot, ~beliefs.table.is_list & ~accepted
    for measure in (beliefs.x, beliefs.support):
        if equal.any():
            equal &= abs(measure - maxima(np.where(accepted, measure, -np.inf), slot)[slot]) <= MARGIN
    return equal


def binding_constraints(beliefs: Beliefs, unconstrained: np.ndarray) -> pl.Series:
    """For each candidate that the constraints moved, the names of those that are tight at it; else null."""
    table, coherence, x = beliefs.table, beliefs.coherence, beliefs.x
    moved, binding = np.flatnonzero(abs(x - unconstrained) > _TOLERANCE), filled(None, len(x), pl.String)
    if not len(moved):
        return binding
    at_bound = (sums(x, table.slot) >= coherence.bound - _TOLERANCE)[table.slot]
    tight = {"exclusion": at_bound & ~table.is_list, "list_bound": at_bound & table.is_list}
    for linear in coherence.rows:
        tight_rows = linear.A @ x >= linear.b - _TOLERANCE
        tight[linear.name] = tight.get(linear.name, False) | (abs(linear.A).T @ tight_rows > 0)
    names = [pl.when(pl.Series(mask[moved])).then(pl.lit(name)) for name, mask in tight.items()]
    joined = pl.select(pl.concat_str(names, separator="; ", ignore_nulls=True).replace("", None)).to_series()
    return binding.scatter(moved, joined)
