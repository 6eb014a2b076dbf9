"""When to stop along a route, by backward induction over the paths. For a *price* of cost in worth,

    value[last stage] = worth - price * cost
    value[stage] = worth - price * cost if margin >= threshold, and otherwise value[next stage]

Each threshold gives the greatest mean value. So a plan goes on where more replies are likely to help, and not where
it is merely unsure. Sweeping the price gives a policy for each cost.
"""

import numpy as np

from sfvjax.analysis.plans.policy import GO_ON, NO_ANSWER, STOP_IF_ANSWERED
from sfvjax.analysis.plans.rehearsal import Outcome

_PRICES = 64  # One is then about a sixth above the last.
_LEAST_GAIN = 1e-3  # Of worth. At the lowest price, all the further calls of a route together must gain this much.
_DECIMALS = 9  # Sums of values that agree this far are equal.


def candidate_thresholds(stages: Outcome) -> np.ndarray:
    """float[policies, steps]: those that are best at some price, and those that go just as far as each step."""
    steps, further_costs = len(stages.margin) - 1, np.diff(stages.cost[:-1, 0])
    as_far_as_each_step = np.where(np.tri(steps, dtype=bool).T, STOP_IF_ANSWERED, GO_ON)
    paid = further_costs[further_costs > 0]
    price = np.geomspace(_LEAST_GAIN / paid.sum(), 1 / paid.min(), _PRICES)[:, None] if len(paid) else np.zeros((1, 1))

    thresholds = np.full((len(price), steps), STOP_IF_ANSWERED)
    value = stages.worth[-1] - price * stages.cost[-1]
    for step in reversed(range(steps - 1)):
        margin, if_stopped = stages.margin[step], stages.worth[step] - price * stages.cost[step]
        thresholds[:, step] = _best_threshold(margin, value - if_stopped)
        value = np.where(margin >= thresholds[:, [step]], if_stopped, value)
    return np.unique(np.vstack([thresholds, as_far_as_each_step]), axis=0)


def _best_threshold(margin: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """float[prices], from float[paths] and from what going on gains in float[prices, paths].

    It lies midway between two margins, and is the lowest of those that tie. A slot with no answer always goes on.
    """
    answered = np.flatnonzero(margin != NO_ANSWER)
    order = answered[np.argsort(margin[answered], kind="stable")]
    levels, counts = np.unique(margin[order], return_counts=True)
    cuts = np.array([STOP_IF_ANSWERED, *(levels[:-1] + levels[1:]) / 2, GO_ON])
    gained = np.cumsum(np.pad(gain[:, order], ((0, 0), (1, 0))), axis=1)
    return cuts[gained[:, np.cumsum([0, *counts])].round(_DECIMALS).argmax(axis=1)]
