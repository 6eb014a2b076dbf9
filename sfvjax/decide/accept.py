"""Accept candidates by their thresholds, and keep the accepted set coherent.

A decision is a vector of 0s and 1s that satisfies the constraints' rows. It is first made slot by slot. Where
that breaks a row, an integer program picks the coherent decision with the most probability above the thresholds.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, milp

from sfvjax._util.segments import maxima, winners
from sfvjax.constraints.coherence import Coherence
from sfvjax.data.table import Table
from sfvjax.errors import SfvjaxWarning
from sfvjax.grouping.variants import variant_pairs
from sfvjax.solver.coupled.polytope import components

MARGIN = 1e-9  # Probabilities closer than this are equal.
BATCH_PARTS = 200
TIME_LIMIT = 60  # Seconds for one integer program.


@dataclass(frozen=True, eq=False)
class Verdicts:
    """bool[candidates].

    Attributes:
        accepted: The answers.
        holds: The answers, and the values that they lie within.
        echoes: List values left out only because another spelling of them was accepted.
        overruled: Where the constraints changed what the slot would have decided alone.
    """

    accepted: np.ndarray
    holds: np.ndarray
    echoes: np.ndarray
    overruled: np.ndarray


def accept(
    table: Table,
    coherence: Coherence,
    x: np.ndarray,
    eligible: np.ndarray,
    threshold: np.ndarray,
    support: np.ndarray,
    distinct: bool,
) -> Verdicts:
    """The arrays have an element for each candidate. A `threshold` of -1 is none, and `support` breaks ties."""
    child, parent = (coherence.nesting[name].to_numpy() for name in ("id", "parent"))
    outer = np.ones(len(x), bool)
    outer[child] = False
    # A value is more specific than its parent, and is taken if it holds at least half of its probability.
    gain = x - threshold - MARGIN
    np.minimum.at(gain, child, np.where(x[child] > MARGIN, x[child] - x[parent] / 2 + MARGIN, -1))
    echoes = _echoes(table, table.is_list & (gain > 0) & distinct, x, support)
    gain[echoes] = -MARGIN
    alone = _descend(eligible & (gain > 0), child, parent, gain > 0, x, support)
    holds = alone
    if coherence.rows:
        gain = np.where(threshold < 0, np.minimum(gain, x + MARGIN), gain)
        holds = _repair(table, coherence, outer, alone, gain, support)
    accepted = holds.copy()
    accepted[parent[holds[child]]] = False
    if len(child):
        singles = np.flatnonzero(accepted & ~table.is_list)
        accepted &= table.is_list
        accepted[singles[winners(table.slot[singles], x[singles], support[singles])]] = True
    return Verdicts(accepted, holds, echoes & ~holds, holds != alone)


def _echoes(table: Table, passing: np.ndarray, x: np.ndarray, support: np.ndarray) -> np.ndarray:
    """bool[candidates]: the passing list values that look like another spelling of a more probable one."""
    echoes, ids = np.zeros(len(x), bool), np.flatnonzero(passing)
    if len(ids):
        pairs = variant_pairs(pl.DataFrame({"id": ids, "slot_id": table.slot[ids], "value": table.value.gather(ids)}))
        place = np.zeros(len(x), int)
        place[ids[np.lexsort((-support[ids], -x[ids].round(10)))]] = np.arange(len(ids))
        echoes[pairs["id"].filter(place[pairs["id"]] > place[pairs["other"]])] = True
    return echoes


def _descend(
    holds: np.ndarray, child: np.ndarray, parent: np.ndarray, able: np.ndarray, *scores: np.ndarray
) -> np.ndarray:
    """Extend each answer to its best able child, for as long as there is one."""
    order = np.argsort(parent, kind="stable")
    child, parent, front = child[order], parent[order], holds
    while (edges := np.flatnonzero(front[parent] & able[child])).size:
        front = np.zeros_like(holds)
        front[child[edges][winners(parent[edges], *(score[child[edges]] for score in scores))]] = True
        holds = holds | front
    return holds


def _repair(
    table: Table,
    coherence: Coherence,
    outer: np.ndarray,
    holds: np.ndarray,
    gain: np.ndarray,
    support: np.ndarray,
) -> np.ndarray:
    single = np.flatnonzero(outer & ~table.is_list)
    one_each = sp.csr_array((np.ones(len(single)), (table.slot[single], single)), (len(table.slots), len(holds)))
    G = sp.vstack([*(rows.A for rows in coherence.rows), one_each], format="csr")
    limit = np.concatenate([*(rows.b for rows in coherence.rows), np.ones(len(table.slots))]) + MARGIN
    if not (broken := G @ holds > limit).any():
        return holds
    _, row_part, part = components(G)
    holds, parts = holds.copy(), np.unique(row_part[broken])
    # Break ties as elsewhere, and by what lies in the component alone.
    by_part = np.argsort(part, kind="stable")
    place = np.empty(len(part))
    place[by_part] = np.arange(len(part)) - np.searchsorted(part[by_part], part[by_part])
    gain = gain + 1e-5 * support / maxima(support, part).clip(MARGIN)[part] + 1e-7 / np.sqrt(1 + place)
    for batch in np.array_split(parts, -(-len(parts) // BATCH_PARTS)):
        rows, columns = np.isin(row_part, batch), np.isin(part, batch)
        holds[columns] = _best(G[rows][:, columns], limit[rows], gain[columns])
    return holds


def _best(G: sp.csr_array, limit: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Maximise `gain @ z` over binary `z` with `G @ z <= limit`, or as nearly within the limit as any can be."""
    options = {"mip_rel_gap": 0, "time_limit": TIME_LIMIT}
    cost, n = -1e4 * gain, len(gain)  # Scaled so that the solver's tolerances do not hide the tie-breaks.
    result = milp(cost, integrality=1, bounds=Bounds(0, 1), constraints=LinearConstraint(G, ub=limit), options=options)
    if result.x is None:
        message = "No set of accepted values satisfies the constraints, though the probabilities do. "
        warnings.warn(message + "The decisions break them as little as possible.", SfvjaxWarning, stacklevel=2)
        counts = [n, len(limit)]
        result = milp(
            np.concatenate([cost, np.full(len(limit), 1e7)]),
            integrality=np.repeat([1, 0], counts),
            bounds=Bounds(0, np.repeat([1, np.inf], counts)),
            constraints=LinearConstraint(sp.hstack([G, -sp.eye_array(len(limit))]), ub=limit),
            options={"mip_rel_gap": 1e-6},
        )
    elif not result.success:
        message = f"After {TIME_LIMIT} s, the decisions are coherent but may not be the most probable ones."
        warnings.warn(message, SfvjaxWarning, stacklevel=2)
    return result.x[:n] > 0.5
