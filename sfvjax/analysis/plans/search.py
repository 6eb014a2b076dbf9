"""Find the policy with the most worth for any budget.

All the calls have one order, by their worth over their cost, which is the best order for trials that end at the first
success. A source's k-th sample counts as 1 / k of its first. A subset of the sources takes its own calls in that
order, so only subsets are searched, as for `best_subsets`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from sfvjax._util.segments import evenly_spaced, ranks, sums
from sfvjax.analysis.plans.policy import STOP, Policy, Route
from sfvjax.analysis.plans.rehearsal import Outcome, Rehearsal
from sfvjax.analysis.plans.stopping import candidate_thresholds
from sfvjax.analysis.subsets import Points, Subset, frontier, per_cost, rounded, undominated

_MOST_CALLS = 128  # Before the reserve. It bounds the time of the search.
_CALLS_COMPARED = 8  # Subsets are compared by their first calls alone, since few slots get further.
_MOST_FINALISTS = 4  # So many of the best then get all their calls, as does the whole pool.
_CALLS_TO_A_STEP = 4  # A step has one call for so many before it, since one more among many changes little.
_MOST_OVERSPEND, _SPENDING_CONFIDENCE = 1.1, 0.95  # Later entities cost at most so many budgets, this surely.
# With no gold each source votes in the answer that it is judged by, so even a useless one adds a little worth. The plan
# then has the fewest sources that come within one point of the best.
_SELF_AGREEMENT = 0.01


class Offer(NamedTuple):
    """A policy, with the least budget that it can be trusted to keep, and its mean worth in the pilot."""

    policy: Policy
    budget: float
    worth: float


class Search:
    """The offers of all the routes that were tried. `draws` says how often each source can be asked about a slot."""

    def __init__(self, rehearsal: Rehearsal, draws: Mapping[str, int]) -> None:
        self._rehearsal, self._order = rehearsal, _order_of_calls(rehearsal, draws)
        self._entity = ranks(rehearsal.paths.slots["entity"])[rehearsal.paths.slot]
        self._offers: dict[Route, list[Offer]] = {}
        best = frontier(rehearsal.costs, self._points)
        finalists = [*(best[place] for place in evenly_spaced(len(best), _MOST_FINALISTS)), frozenset(draws)]
        self._try([self._route(subset, _MOST_CALLS) for subset in finalists])
        self._fixed = [
            Offer(Policy.always(calls), *rounded(np.array([outcome.cost[0], outcome.worth.mean()])).tolist())
            for calls, outcome in sorted(rehearsal.outcomes.items())
        ]
        self._all_offers = [*(offer for own in self._offers.values() for offer in own), *self._fixed]

    @property
    def most_useful_budget(self) -> float:
        """No higher one buys more worth."""
        return max(self._all_offers, key=_merit).budget

    def plan(self, budget: float) -> Offer:
        """The best policy for a budget that pays for at least one call."""
        offers = _affordable(self._all_offers, budget)
        best = max(offers, key=_merit)
        if self._rehearsal.has_gold:
            return best
        as_good = (offer for offer in offers if offer.worth >= best.worth - _SELF_AGREEMENT)
        return max(as_good, key=lambda offer: (-len(set(offer.policy.usual_calls)), _merit(offer)))

    def subset(self, budget: float) -> Offer:
        """Likewise among the policies that always make the same calls, of all that have been played."""
        return max(_affordable(self._fixed, budget), key=_merit)

    def _points(self, subsets: Sequence[Subset]) -> list[Points]:
        routes = [self._route(subset, _CALLS_COMPARED) for subset in subsets]
        self._try(routes)
        return [np.array([(offer.budget, offer.worth) for offer in self._offers[route]]) for route in routes]

    def _try(self, routes: Sequence[Route]) -> None:
        new = [route for route in dict.fromkeys(routes) if route not in self._offers]
        for route, stages in zip(new, self._rehearsal.along(new), strict=True):
            self._offers[route] = self._offers_along(route, stages)

    def _offers_along(self, route: Route, stages: Outcome) -> list[Offer]:
        thresholds = candidate_thresholds(stages)
        outcome = stages.followed(thresholds)
        points = rounded(np.column_stack([self._least_budgets(outcome.cost), outcome.worth.mean(axis=1)]))
        return [Offer(Policy(route, tuple(thresholds[k].tolist())), *points[k].tolist()) for k in undominated(points)]

    def _route(self, subset: Subset, most_calls: int) -> Route:
        calls = [source for source in self._order if source in subset][:most_calls]
        reserve = tuple(source for source in dict.fromkeys(self._order) if source not in calls)
        steps, made = [], 0
        while made < len(calls):
            size = max(made // _CALLS_TO_A_STEP, 1)
            steps.append(tuple(calls[made : made + size]))
            made += size
        return Route(tuple(steps), reserve)

    def _least_budgets(self, cost: np.ndarray) -> np.ndarray:
        """float[policies], from float[policies, paths]: the mean, or more if its upper bound would overspend that."""
        mean, entities = cost.mean(axis=1), self._entity.max() + 1
        influence = [sums(own, self._entity) / len(own) for own in cost - mean[:, None]]
        error = np.linalg.norm(influence, axis=1) * math.sqrt(entities / (entities - 1))
        upper_bound = mean + stdtrit(entities - 1, _SPENDING_CONFIDENCE) * error
        return np.maximum(mean, upper_bound / _MOST_OVERSPEND)


def _order_of_calls(rehearsal: Rehearsal, draws: Mapping[str, int]) -> list[str]:
    """The source of each call that can be made."""
    rehearsal.play([source] for source in draws)
    calls = []
    for source, count in draws.items():
        first = float(rounded(rehearsal.outcomes[source,].worth.mean()))
        for worth in first / np.arange(1, min(count, _MOST_CALLS) + 1):
            calls.append((-per_cost(worth, rehearsal.costs[source]), -worth, source))
    return [source for *_, source in sorted(calls)]


def _affordable(offers: Iterable[Offer], budget: float) -> list[Offer]:
    most = float(rounded(np.array(budget)))
    return [offer for offer in offers if offer.budget <= most]


def _merit(offer: Offer) -> tuple[float, bool, float]:
    """Of equal policies, one that goes on after a failed call is better, and then a cheaper one."""
    return offer.worth, offer.policy.thresholds[-1] != STOP, -offer.budget
