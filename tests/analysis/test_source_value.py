from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from panels import quiz
from scipy.stats import binomtest
from support import claims, gold

import sfvjax
from sfvjax.analysis.subsets import cost_of, frontier
from sfvjax.decide import Top
from sfvjax.errors import SettingError

PANEL = quiz([0.9, 0.7, 0.65, 0.3], labels=6, items=300, seed=5, is_open=True)
METHOD = {"preset": "auto", "grouping": "exact", "decision": Top()}
COSTS = {"s00": 10, "s01": 2, "s02": 1, "s03": 1}


@cache
def right_with(sources):
    """bool[items]: what a plain run on these sources gets right."""
    result = sfvjax.aggregate(PANEL.claims.filter(pl.col("source").is_in(sources)), **METHOD)
    return result.evaluate(PANEL.gold).judged.filter("accepted")["correct"].to_numpy()


def test_each_row_is_what_separate_runs_give():
    rows = sfvjax.source_value(PANEL.claims, PANEL.gold, **METHOD)
    assert rows["source"][0] == "s00"
    for row in rows.iter_rows(named=True):
        right = int((PANEL.answers[int(row["source"][1:])] == PANEL.truth).sum())
        assert (row["answers"], row["accuracy"], row["basis"]) == (300, pytest.approx(right / 300), "gold")
        assert (row["accuracy_low"], row["accuracy_high"]) == pytest.approx(binomtest(right, 300).proportion_ci())
        lost = right_with(tuple(COSTS)) * 1.0 - right_with(tuple(name for name in COSTS if name != row["source"]))
        assert row["loss_without"] == pytest.approx(lost.mean())
        assert row["loss_without_high"] - row["loss_without"] == pytest.approx(1.96 * lost.std() / np.sqrt(300))


def test_without_gold_the_scores_are_expected_ones():
    rows = sfvjax.source_value(PANEL.claims, **METHOD)
    assert rows["basis"].unique().to_list() == ["expected"]
    assert rows.select("^.*_(low|high)$").count().row(0) == (0, 0, 0, 0)
    assert rows["source"][0] == "s00"
    assert rows.sort("accuracy", descending=True)["source"].to_list() == list(COSTS)


def test_no_subset_beats_the_one_for_its_budget():
    best = sfvjax.best_subsets(PANEL.claims, PANEL.gold, costs=COSTS, **METHOD)
    for size in range(1, 5):
        for subset in combinations(COSTS, size):
            affordable = best.filter(pl.col("budget") <= sum(COSTS[name] for name in subset))
            assert affordable["f1"].max() >= right_with(subset).mean() - 1e-9
    assert best["f1"].to_list() == pytest.approx([right_with(tuple(subset)).mean() for subset in best["sources"]])


def test_a_large_pool_is_searched_well_with_few_fits():
    rng = np.random.default_rng(0)
    skill, costs = rng.uniform(0.05, 1, 14), {f"{k:02}": int(cost) for k, cost in enumerate(rng.integers(1, 9, 14))}

    @cache
    def score(subset):
        return 1 - np.exp(-sum(skill[int(name)] for name in subset) / 2)

    found = frontier(costs, lambda subsets: [np.array([[cost_of(each, costs), score(each)]]) for each in subsets])
    assert score.cache_info().currsize <= 2 * 14 + 186
    members = np.arange(2**14)[:, None] >> np.arange(14) & 1
    all_costs, all_scores = members @ list(costs.values()), 1 - np.exp(-members @ skill / 2)
    for budget in range(1, sum(costs.values()) + 1):
        ours = max((score(subset) for subset in found if cost_of(subset, costs) <= budget), default=0)
        assert ours > all_scores[all_costs <= budget].max() - 0.03


def test_a_lone_source_is_worth_the_whole_score():
    rows = sfvjax.source_value(claims("a e s x"), gold("e s x"), costs={"a": 0})
    assert rows.select("loss_without", "cost", "budgets").rows() == [(1, 0, [0])]


@pytest.mark.parametrize(("costs", "words"), [({"s00": 1}, "no cost for 's01'"), (COSTS | {"s00": -1}, "s00")])
def test_bad_costs_are_refused(costs, words):
    with pytest.raises(SettingError, match=words):
        sfvjax.source_value(PANEL.claims, costs=costs)
