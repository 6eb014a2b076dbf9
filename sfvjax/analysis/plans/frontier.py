"""Cost against accuracy on held-out entities. A fold's model and policies have seen nothing of it.

The policy from the whole pilot need not be like those of the folds. So an interval also takes in the one that this
policy gets on the same entities, although they had a say in its choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sfvjax._util.segments import sums
from sfvjax.analysis.influence import accuracy_with_interval
from sfvjax.analysis.plans.policy import Policy
from sfvjax.analysis.plans.rehearsal import Rehearsal
from sfvjax.analysis.plans.search import Search
from sfvjax.report.frontier import FRONTIER

_BUDGETS = 24  # Where the whole plan costs a hundred times its first call, one is then about a fifth above the last.
_BEYOND = 1.01  # More than rounding to three digits takes away.


@dataclass(frozen=True, eq=False)
class Fold:
    """A search in the rest of a pilot, and a rehearsal of these entities under the model of that search."""

    search: Search
    held_out: Rehearsal


def held_out_frontier(search: Search, folds: Sequence[Fold], budget: float | None) -> pl.DataFrame:
    """As `Plan.frontier`, with this budget among the others, and with no row `chosen`. `search` has the whole pilot."""
    costs = folds[0].held_out.costs
    most_useful = max(own.most_useful_budget for own in (search, *(fold.search for fold in folds)))
    budgets = sorted({*_grid(list(costs.values()), most_useful), *([] if budget is None else [budget])})

    basis = "gold" if folds[0].held_out.has_gold else "pool"
    rows: list[tuple[object, ...]] = []
    for kind, choose in (("plan", Search.plan), ("subset", Search.subset)):
        for most in budgets:
            final = choose(search, most).policy
            cost, accuracy, low, high = _tested([choose(fold.search, most).policy for fold in folds], folds)
            *_, own_low, own_high = _tested([final] * len(folds), folds)
            rows.append(
                (kind, final.sources, most, cost, accuracy, min(low, own_low), max(high, own_high), basis, False)
            )
    for source in sorted(costs, key=costs.__getitem__):
        policies = [Policy.always([source])] * len(folds)
        rows.append(("source", [source], costs[source], *_tested(policies, folds), basis, False))
    is_new = pl.struct("kind", "sources", "cost", "accuracy").is_first_distinct()
    is_wanted = (pl.col("kind") == "plan") & pl.col("budget").eq_missing(budget)
    return pl.DataFrame(rows, FRONTIER, orient="row").filter(is_new | is_wanted)


def _grid(costs: Sequence[float], most: float) -> list[float]:
    """The cost of the cheapest call, and round budgets up to a little beyond `most`."""
    least = min((cost for cost in costs if cost > 0), default=0)
    steps = np.geomspace(least, most * _BEYOND, _BUDGETS) if 0 < least <= most else np.zeros(0)
    return [min(costs), *(budget for step in steps if (budget := float(f"{step:.3g}")) >= least)]


def _tested(policies: Sequence[Policy], folds: Sequence[Fold]) -> tuple[float, ...]:
    """The mean cost, and the accuracy with the ends of its interval. The slots of one entity may err together."""
    parts = []
    for policy, fold in zip(policies, folds, strict=True):
        outcome, paths = fold.held_out.outcome_of(policy), fold.held_out.paths
        cost, right = (sums(own[0], paths.slot) / np.bincount(paths.slot) for own in (outcome.cost, outcome.right))
        parts.append(paths.slots.with_columns(cost=cost, right=right))
    slots = pl.concat(parts)
    scored = slots.filter(pl.col("right").is_not_nan())
    return slots["cost"].to_numpy().mean(), *accuracy_with_interval(scored["right"], scored["entity"])
