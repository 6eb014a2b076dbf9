"""Accept candidates by their thresholds, keep the accepted set coherent, and give the reason for each verdict.

A decision is a vector of 0s and 1s that satisfies the constraints' rows. It is first made slot by slot. Where
that breaks a row, an integer program picks the coherent decision with the most probability above the thresholds.

The likeliest values of an equation's fields need not satisfy it together. So there the likeliest combination is taken
as given, and the rest is decided as usual.
"""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import scipy  # It loads `optimize`, which is slow to import, only when that is used.
import scipy.sparse as sp

from sfvjax._util.columns import filled, is_in, take
from sfvjax._util.graphs import components
from sfvjax._util.segments import copy_numbers, maxima, sums, winners
from sfvjax.constraints.coherence import Coherence
from sfvjax.constraints.equations.posterior import Posterior
from sfvjax.data.claims import CORRECTOR
from sfvjax.data.table import ClaimTable
from sfvjax.decide.thresholds import NO_THRESHOLD, TIE_DECIMALS, Threshold
from sfvjax.errors import SfvjaxWarning
from sfvjax.grouping.spellings import variant_pairs
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear

MARGIN = 1e-9  # Probabilities closer than this are equal.
TIME_LIMIT = 60  # Seconds for one integer program.
_BATCH_COMPONENTS = 200  # In one integer program.
# Ties between coherent decisions go to the better supported, and then to the earlier candidates.
_SUPPORT_BONUS, _POSITION_BONUS = 1e-5, 1e-7
_COST_SCALE = 1e4  # Lifts those bonuses above the integer solver's tolerances.
_VIOLATION_COST = 1e7  # Outweighs any gain.
_VIOLATION_GAP = 1e-6
_FIRM_GAIN = 100  # Of a value that is decided already. The values of other slots give way to it.

_SOLVER_ERROR = 1e-7  # A smaller move or slack than this may be the solver's own error.


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What a decision is made from.

    Attributes:
        x: float[candidates], the coherent probabilities.
        evidence: float[candidates], the probabilities before the constraints.
        support: float[candidates], the sum of weight times confidence, which breaks ties.
        is_settled: bool[candidates], those that a correction settles. Their `x` is 0 or 1, and decides them.
        posterior: What the equations say, if there are any.
    """

    table: ClaimTable
    coherence: Coherence
    x: np.ndarray
    evidence: np.ndarray
    support: np.ndarray
    is_settled: np.ndarray
    posterior: Posterior | None = None

    @cached_property
    def is_outermost(self) -> np.ndarray:
        """bool[candidates]."""
        return self.coherence.nesting.is_outermost(len(self.x))

    @cached_property
    def is_only_denied(self) -> np.ndarray:
        """bool[candidates]: sources name it but none claims it, and no other value lies within it."""
        table, is_only_denied = self.table, self.table.supporters == 0
        if is_only_denied.any():
            is_only_denied &= sums(~is_in(table.sources, [CORRECTOR])[table.source], table.candidate) > 0
        is_only_denied[self.coherence.nesting.parent] = False
        return is_only_denied

    @cached_property
    def eligible(self) -> np.ndarray:
        """bool[candidates]: all in a list-valued slot, and the best outermost one in a single-valued slot."""
        eligible = self.table.is_list.copy()
        competes = self.is_outermost & ~self.table.is_refusal
        eligible[winners(self.table.slot, np.where(competes, self.x, -1), self.support)] = True
        return eligible

    @cached_property
    def none(self) -> np.ndarray:
        """float[slots]: the probability that none of its candidates is true."""
        table = self.table
        none_of_list = np.ones(len(table.slots))
        np.multiply.at(none_of_list, table.slot, 1 - self.x)
        none_of_single = 1 - sums(self.x * self.is_outermost, table.slot)
        return np.where(table.slots["is_list"], none_of_list, none_of_single).clip(0, 1)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What was decided. Each array is bool[candidates].

    Attributes:
        accepted: The answers.
        holds: The answers, and the values that they lie within.
        respelling: List values left out only because another spelling of them was accepted.
        overruled: Where the constraints changed what the slot would have decided alone.
        forbidden: Those that their slots or an equation chose, and that a linear constraint then ruled out.
        runner_up: Those that answer a slot because the constraints rule out its likeliest value.
    """

    accepted: np.ndarray
    holds: np.ndarray
    respelling: np.ndarray
    overruled: np.ndarray
    forbidden: np.ndarray
    runner_up: np.ndarray


def accept(beliefs: Beliefs, decision: Threshold) -> Verdicts:
    """Maximise the sum of `x - threshold` over the candidates that hold, subject to the constraints."""
    table, posterior = beliefs.table, beliefs.posterior
    threshold = decision.in_table(table)[table.slot]
    gain, respelling = _gains(beliefs, threshold, bool(decision.distinct))
    holds = wanted = holds_alone = _as_corrected(beliefs, _decide_each_slot(beliefs, passes=gain > 0))
    if posterior is not None:
        beliefs = _given_the_choice(beliefs, posterior, decision.answers_disputes)
        gain, respelling = _gains(beliefs, threshold, bool(decision.distinct) & ~posterior.is_bound)
        gain[posterior.is_ruled_out] = -1
        holds = wanted = _as_corrected(beliefs, _decide_each_slot(beliefs, passes=gain > 0))
    runner_up = np.zeros_like(holds)
    if beliefs.coherence.rows:
        # With no threshold, a candidate is worth its probability, and not that plus 1.
        gain = np.where(threshold == NO_THRESHOLD, np.minimum(gain, beliefs.x + MARGIN), gain)
        # A value that passes only the lower threshold of a disputed slot gives way to one that passes its own.
        above_usual = beliefs.x - decision(table.slots)[table.slot]
        gain = np.minimum(gain, above_usual.clip(MARGIN))
        if posterior is not None:
            gain[posterior.is_chosen & holds] = _FIRM_GAIN
        holds = _as_corrected(beliefs, _repair(beliefs, holds, gain))
        runner_up = _runners_up(beliefs, holds, threshold) if decision.answers_disputes else runner_up
        holds = holds | runner_up
    return Verdicts(
        accepted=_most_specific(beliefs, holds),
        holds=holds,
        respelling=respelling & ~holds & ~beliefs.is_settled,
        overruled=holds != holds_alone,
        forbidden=wanted & ~holds,
        runner_up=runner_up,
    )


def reasons(beliefs: Beliefs, verdicts: Verdicts, threshold: np.ndarray) -> pl.Series:
    """For each candidate, the first word that applies. `report.reasons` has a sentence for each."""
    x = beliefs.x
    applies = {
        "corrected": verdicts.accepted & beliefs.is_settled,
        "refuted": ~verdicts.holds & beliefs.is_settled,
        "runner_up": verdicts.runner_up,
        "required": verdicts.accepted & verdicts.overruled,
        "chosen": verdicts.accepted,
        "ancestor": verdicts.holds,
        "overruled": verdicts.overruled,
        "respelling": verdicts.respelling,
        "refusal": beliefs.table.is_refusal,
        "unlikely": x <= threshold + MARGIN,
        "denied": beliefs.is_only_denied,
        "tied": _equals_the_answer(beliefs, verdicts.accepted),
        "outranked": np.ones(len(x), bool),
    }
    first = np.select(list(applies.values()), np.arange(len(applies), dtype=np.uint8))
    return take(pl.Series(list(applies), dtype=pl.String), first)


def binding_constraints(beliefs: Beliefs) -> pl.Series:
    """For each candidate that the constraints moved, the names of those that are tight at it; else null."""
    table, coherence, x = beliefs.table, beliefs.coherence, beliefs.x
    moved, binding = np.flatnonzero(abs(x - beliefs.evidence) > _SOLVER_ERROR), filled(None, len(x), pl.String)
    if not len(moved):
        return binding
    at_bound = (sums(x, table.slot) >= coherence.bound - _SOLVER_ERROR)[table.slot]
    tight = {"exclusion": at_bound & ~table.is_list, "list_bound": at_bound & table.is_list}
    for linear in coherence.rows:
        tight_rows = linear.A @ x >= linear.b - _SOLVER_ERROR
        tight[linear.name] = tight.get(linear.name, False) | (abs(linear.A).T @ tight_rows > 0)
    if beliefs.posterior is not None:
        tight |= beliefs.posterior.moved_by
    names = [pl.when(pl.Series(mask[moved])).then(pl.lit(name)) for name, mask in tight.items()]
    joined = pl.select(pl.concat_str(names, separator="; ", ignore_nulls=True).replace("", None)).to_series()
    return binding.scatter(moved, joined)


def conflicts(beliefs: Beliefs, verdicts: Verdicts) -> pl.Series:
    """For each candidate that a constraint has ruled out, the true values that it cannot stand beside; else null.

    They are those that add to a row which it would break. Each is named with its slot, and any other entity.
    """
    table, holds = beliefs.table, verdicts.holds
    lost, names = np.flatnonzero(verdicts.overruled & ~holds), filled(None, len(holds), pl.String)
    if not len(lost) or not beliefs.coherence.rows:
        return names
    rows = beliefs.coherence.rows
    would_break = sp.vstack([_would_break(linear, holds) for linear in rows], format="csr")[:, lost]
    adds_to = sp.vstack([linear.A > 0 for linear in rows], format="csr")
    place, other = (would_break.T @ adds_to).nonzero()
    loser, rival = lost[place[holds[other]]], other[holds[other]]

    rivals = take(table.slots, table.slot[rival]).with_columns(take(table.value, rival), id=loser, rival=rival)
    is_elsewhere = pl.Series(table.entity[table.slot[loser]] != table.entity[table.slot[rival]])
    elsewhere = pl.when(is_elsewhere).then(pl.format("{}, ", "entity")).otherwise(pl.lit(""))
    rivals = rivals.with_columns(name=pl.format("{} ({}{})", "value", elsewhere, "slot")).sort("id", "rival")
    joined = rivals.group_by("id", maintain_order=True).agg(pl.col("name").str.join("; "))
    return names.scatter(joined["id"], joined["name"])


def _would_break(linear: Linear, holds: np.ndarray) -> sp.csr_array:
    """bool[rows, candidates]: where accepting the candidate as well would take the row beyond its limit."""
    entries, slack = linear.A.tocoo(), linear.b - linear.A @ holds
    exceeds = entries.data > slack[entries.row] + MARGIN
    return sp.csr_array((exceeds[exceeds], (entries.row[exceeds], entries.col[exceeds])), entries.shape)


def _gains(beliefs: Beliefs, threshold: np.ndarray, distinct: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
    """float[candidates], what accepting each is worth; and bool[candidates], those left out as respellings."""
    x, child, parent = beliefs.x, beliefs.coherence.nesting.child, beliefs.coherence.nesting.parent
    gain = x - threshold - MARGIN
    is_barred = beliefs.table.is_refusal | (beliefs.is_only_denied & (threshold != NO_THRESHOLD))
    gain[is_barred] = gain[is_barred].clip(max=-MARGIN)
    # A more specific value is taken only if it is at least as likely as not, given its parent.
    gain_given_parent = np.where(x[child] > MARGIN, x[child] - x[parent] / 2 + MARGIN, -1)
    np.minimum.at(gain, child, gain_given_parent)
    respelling = _respellings(beliefs, beliefs.table.is_list & (gain > 0) & distinct)
    gain[respelling] = -MARGIN
    return gain, respelling


def _given_the_choice(beliefs: Beliefs, posterior: Posterior, may_rise: bool) -> Beliefs:
    """The probabilities if the equations' likeliest combination is true."""
    given = np.where(posterior.is_bound, posterior.is_chosen, beliefs.x * posterior.scale).clip(max=1)
    given = given if may_rise else np.minimum(given, beliefs.x)
    return replace(beliefs, x=np.where(beliefs.is_settled, beliefs.x, given))


def _as_corrected(beliefs: Beliefs, holds: np.ndarray) -> np.ndarray:
    return np.where(beliefs.is_settled, beliefs.x.round() == 1, holds)


def _respellings(beliefs: Beliefs, passes: np.ndarray) -> np.ndarray:
    """bool[candidates]: those that pass, and look like another spelling of a more probable one that does."""
    table, ids = beliefs.table, np.flatnonzero(passes)
    respelling = np.zeros(len(passes), bool)
    if len(ids):
        pairs = variant_pairs(pl.DataFrame({"id": ids, "slot_id": table.slot[ids], "value": table.value.gather(ids)}))
        best_first = np.lexsort((-beliefs.support[ids], -beliefs.x[ids].round(TIE_DECIMALS)))
        rank = np.zeros(len(passes), int)
        rank[ids[best_first]] = np.arange(len(ids))
        respelling[pairs["id"].filter(rank[pairs["id"]] > rank[pairs["other"]])] = True
    return respelling


def _decide_each_slot(beliefs: Beliefs, passes: np.ndarray) -> np.ndarray:
    """bool[candidates]: the eligible ones that pass, and below each its best child that passes, and so on down."""
    nesting = beliefs.coherence.nesting
    order = np.argsort(nesting.parent, kind="stable")
    child, parent = nesting.child[order], nesting.parent[order]
    holds = frontier = beliefs.eligible & passes
    while (edges := np.flatnonzero(frontier[parent] & passes[child])).size:
        children = child[edges]
        frontier = np.zeros_like(holds)
        frontier[children[winners(parent[edges], beliefs.x[children], beliefs.support[children])]] = True
        holds = holds | frontier
    return holds


def _most_specific(beliefs: Beliefs, holds: np.ndarray) -> np.ndarray:
    """bool[candidates]: those that hold and have no child that does, and of them one in a single-valued slot."""
    table, nesting = beliefs.table, beliefs.coherence.nesting
    accepted = holds.copy()
    if len(nesting.child):
        accepted[nesting.parent[holds[nesting.child]]] = False
        singles = np.flatnonzero(accepted & ~table.is_list)
        accepted &= table.is_list
        accepted[singles[winners(table.slot[singles], beliefs.x[singles], beliefs.support[singles])]] = True
    return accepted


def _repair(beliefs: Beliefs, holds: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Decide again, by integer programming, each connected component in which `holds` breaks a row."""
    table, rows = beliefs.table, beliefs.coherence.rows
    rivals = np.flatnonzero(beliefs.is_outermost & ~table.is_list)
    one_answer = sp.csr_array((np.ones(len(rivals)), (table.slot[rivals], rivals)), (len(table.slots), len(holds)))
    G = sp.vstack([*(linear.A for linear in rows), one_answer], format="csr")
    limit = np.concatenate([*(linear.b for linear in rows), np.ones(len(table.slots))]) + MARGIN
    broken = G @ holds > limit
    if not broken.any():
        return holds

    _, row_component, component = components(G)
    gain = _with_tie_breaks(gain, beliefs.support, component)
    to_repair = np.unique(row_component[broken])
    for maximiser in (linear.maximiser for linear in rows if linear.maximiser is not None):
        best = maximiser(gain * np.isin(component, to_repair))  # Under fewer rows, so it is optimal if it is feasible.
        solved = np.setdiff1d(to_repair, row_component[G @ best > limit])
        holds, to_repair = np.where(np.isin(component, solved), best, holds), np.setdiff1d(to_repair, solved)
    if not len(to_repair):
        return holds
    holds = holds.copy()
    for batch in np.array_split(to_repair, math.ceil(len(to_repair) / _BATCH_COMPONENTS)):
        own_rows, own_columns = np.isin(row_component, batch), np.isin(component, batch)
        holds[own_columns] = _best_decision(G[own_rows][:, own_columns], limit[own_rows], gain[own_columns])
    return holds


def _runners_up(beliefs: Beliefs, holds: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """bool[candidates]: the next answer of each unanswered slot whose likeliest value the other answers rule out.

    A projection gives the rivals of such a value nothing of what it loses. So they are judged by

        P(value | those that are ruled out are false) = evidence / (1 - their evidence)
    """
    table, evidence, slot = beliefs.table, beliefs.evidence, beliefs.table.slot
    is_blocked = np.zeros_like(holds)
    for linear in beliefs.coherence.rows:
        is_blocked[_would_break(linear, holds).indices] = True
    is_open = sums(holds | beliefs.is_settled | ~beliefs.is_outermost | table.is_list, slot) == 0
    is_open &= is_blocked[winners(slot, evidence, beliefs.support)]
    rest = np.maximum(1 - sums(evidence * is_blocked, slot), sums(evidence * ~is_blocked, slot))
    gain = evidence / rest.clip(MARGIN)[slot] - threshold - MARGIN

    passes = is_open[slot] & ~is_blocked & ~beliefs.is_only_denied & (gain > 0)
    if beliefs.posterior is not None:
        passes &= ~beliefs.posterior.is_ruled_out
    if not passes.any():
        return passes
    gain = np.select([holds, passes], [_FIRM_GAIN, gain], -_FIRM_GAIN)
    return passes & _repair(beliefs, holds | passes, gain)


def _with_tie_breaks(gain: np.ndarray, support: np.ndarray, component: np.ndarray) -> np.ndarray:
    """The bonuses depend only on the component, so that it gets the same decision alone as in a batch."""
    position = copy_numbers(component)
    most_support = maxima(support, component).clip(MARGIN)[component]
    return gain + _SUPPORT_BONUS * support / most_support + _POSITION_BONUS / np.sqrt(1 + position)


def _best_decision(G: sp.csr_array, limit: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Maximise `gain @ z` over binary `z` with `G @ z <= limit`, or as nearly within the limit as any can be."""
    cost = -_COST_SCALE * gain
    options = {"mip_rel_gap": 0, "time_limit": TIME_LIMIT}
    result = scipy.optimize.milp(
        cost,
        integrality=1,
        bounds=scipy.optimize.Bounds(0, 1),
        constraints=scipy.optimize.LinearConstraint(G, ub=limit),
        options=options,
    )
    if result.x is None:
        message = (
            "No set of accepted values satisfies the constraints, though the probabilities do. "
            "The decisions break them as little as possible."
        )
        warnings.warn(SfvjaxWarning(message, kind=Kind.INEXACT, subject="constraints"), stacklevel=2)
        return _least_violation(G, limit, cost)
    if not result.success:
        message = f"After {TIME_LIMIT} s, the decisions are coherent but may not be the most probable ones."
        warnings.warn(SfvjaxWarning(message, kind=Kind.INEXACT, subject="time limit"), stacklevel=2)
    return result.x.round() == 1


def _least_violation(G: sp.csr_array, limit: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The same program with a costly slack variable for each row."""
    sizes = [len(cost), len(limit)]
    result = scipy.optimize.milp(
        np.concatenate([cost, np.full(len(limit), _VIOLATION_COST)]),
        integrality=np.repeat([1, 0], sizes),
        bounds=scipy.optimize.Bounds(0, np.repeat([1, np.inf], sizes)),
        constraints=scipy.optimize.LinearConstraint(sp.hstack([G, -sp.eye_array(len(limit))]), ub=limit),
        options={"mip_rel_gap": _VIOLATION_GAP},
    )
    return result.x[: len(cost)].round() == 1


def _equals_the_answer(beliefs: Beliefs, accepted: np.ndarray) -> np.ndarray:
    """bool[candidates]: whether a rival has the probability and the support of its single-valued slot's answer."""
    slot, equal = beliefs.table.slot, ~beliefs.table.is_list & ~accepted
    for measure in (beliefs.x, beliefs.support):
        if equal.any():
            equal &= abs(measure - maxima(np.where(accepted, measure, -np.inf), slot)[slot]) <= MARGIN
    return equal
