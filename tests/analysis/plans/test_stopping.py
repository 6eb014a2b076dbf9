"""The thresholds against exhaustive search, and a policy's calls against its replay."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from sfvjax.analysis.plans.policy import GO_ON, NO_ANSWER, STOP_IF_ANSWERED, Policy, Route
from sfvjax.analysis.plans.rehearsal import Outcome
from sfvjax.analysis.plans.stopping import candidate_thresholds


@pytest.mark.parametrize("seed", range(5))
def test_the_first_threshold_is_the_best_of_all_at_any_price(seed):
    rng = np.random.default_rng(seed)
    margin = rng.integers(0, 6, 60) / 6
    worth = np.stack([rng.random(60) < margin, *[rng.random(60) < 0.9] * 2]).astype(float)
    stages = Outcome(np.repeat([[1.0], [5], [5]], 60, axis=1), np.stack([margin] * 3), worth, worth)
    ours = stages.followed(candidate_thresholds(stages))
    for price in (0.01, 0.05, 0.1, 0.2):
        best = max(np.where(margin >= cut, worth[0] - price, worth[1] - 5 * price).mean() for cut in np.arange(7) / 6)
        assert (ours.worth - price * ours.cost).mean(axis=1).max() == pytest.approx(best)


def test_a_policy_makes_the_calls_that_its_replay_pays_for():
    route = Route((("a",), ("b",), ("a", "a")), reserve=("c",))
    stage_of, calls_by_stage = {1: 0, 2: 1, 4: 2, 5: 3}, np.array([[1], [2], [4], [5]])
    for margins in product([NO_ANSWER, 0.0, 0.7], repeat=4):
        for thresholds in product([STOP_IF_ANSWERED, 0.5, GO_ON], [STOP_IF_ANSWERED, 0.5, GO_ON], [STOP_IF_ANSWERED]):
            policy, calls = Policy(route, thresholds), Counter()
            while source := policy.next_source(calls, lambda own=margins, made=calls: own[stage_of[made.total()]]):
                calls[source] += 1
            stages = Outcome(calls_by_stage, np.array(margins)[:, None], calls_by_stage, calls_by_stage)
            assert stages.followed(np.array([thresholds])).cost.item() == calls.total()
