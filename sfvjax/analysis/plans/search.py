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
_MOST_OVERSPEND = 1.1  # Later entities are to cost at most so many budgets.
_CONFIDENCE = 0.95  # Of that, and of a gain over the plainer policy.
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
        """The best policy for a budget that pays for at least one call.

        The best of so many is partly luck. With gold, one that asks other sources than the best fixed subset must beat
        that by a paired test. Without, it gives way to one with fewer sources that is nearly as good.
        """
        offers = _affordable(self._all_offers, budget)
        best = max(offers, key=_merit)
        if not self._rehearsal.has_gold:
            as_good = (offer for offer in offers if offer.worth >= best.worth - _SELF_AGREEMENT)
            return max(as_good, key=lambda offer: (-len(offer.policy.sources), _merit(offer)))
        plain = self._best_like(self.subset(budget), budget)
        if set(best.policy.sources) == set(plain.policy.sources):
            return best
        gain = self._rehearsal.outcome_of(best.policy).worth - self._rehearsal.outcome_of(plain.policy).worth
        return best if gain.mean() > self._margins_of_error(gain).item() else plain

    def subset(self, budget: float) -> Offer:
        """Likewise among the policies that always make the same calls, of all that have been played."""
        return max(_affordable(self._fixed, budget), key=_merit)

    def _best_like(self, fixed: Offer, budget: float) -> Offer:
        """A fixed subset, going on after no answer if the budget allows, and stopping early if that loses nothing."""
        calls = fixed.policy.usual_calls
        route = Route((calls,), self._reserve(calls))
        self._try([route])
        like = max(_affordable([fixed, *self._offers[route]], budget), key=_merit)
        equals = (offer for offer in _affordable(self._all_offers, budget) if offer.worth == like.worth)
        return max([like, *(offer for offer in equals if set(offer.policy.sources) == set(calls))], key=_merit)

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
        steps, made = [], 0
        while made < len(calls):
            size = max(made // _CALLS_TO_A_STEP, 1)
            steps.append(tuple(calls[made : made + size]))
            made += size
        return Route(tuple(steps), self._reserve(calls))

    def _reserve(self, calls: Sequence[str]) -> tuple[str, ...]:
        return tuple(source for source in dict.fromkeys(self._order) if source not in calls)

    def _least_budgets(self, cost: np.ndarray) -> np.ndarray:
        """float[policies], from float[policies, paths]: the mean, or more if its upper bound would overspend that."""
        mean = cost.mean(axis=1)
        return np.maximum(mean, (mean + self._margins_of_error(cost)) / _MOST_OVERSPEND)

    def _margins_of_error(self, values: np.ndarray) -> np.ndarray:
        """Student's, to one side of the mean of each row of float[policies, paths]. It is entities that are drawn."""
        entities = self._entity.max() + 1
        influence = [sums(own - own.mean(), self._entity) / len(own) for own in values]
        standard_error = np.linalg.norm(influence, axis=1) * math.sqrt(entities / (entities - 1))
        return stdtrit(entities - 1, _CONFIDENCE) * standard_error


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
