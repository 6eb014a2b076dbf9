"""What `auto` makes of each kind of confidence."""

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_series_equal
from support import claims

import sfvjax
from sfvjax.evidence import Pooled


def auto(table, **options):
    return sfvjax.aggregate(table, preset="auto", **options)


@pytest.mark.parametrize("with_complement", [False, True])
def test_stated_probabilities_that_agree_stay_near_their_level(with_complement):
    rng = np.random.default_rng(0)
    level = rng.uniform(0.05, 0.95, 300)
    stated = (level + rng.normal(0, 0.03, (4, 300))).clip(0, 1)
    rows = [f"s{s} e{e:03} q yes {p}" for (s, e), p in np.ndenumerate(stated)]
    rows += [f"s{s} e{e:03} q no {1 - p}" for (s, e), p in np.ndenumerate(stated) if with_complement]
    found = auto(claims(*rows)).values.filter(value="yes")["probability"].to_numpy()
    assert abs(found - level).mean() < 0.1
    assert found[level < 0.35].max() < 0.5 < found[level > 0.7].min()


def test_a_full_distribution_is_one_answer():
    simulated = quiz([0.95, 0.8, 0.7, 0.6, 0.5], labels=5)
    options = pl.DataFrame({"option": [f"v{label}" for label in range(5)]})
    spread = simulated.claims.join(options, how="cross").with_columns(
        value="option", confidence=pl.when(pl.col("option") == pl.col("value")).then(0.8).otherwise(0.05)
    )
    precision = auto(spread.drop("option")).sources["precision"]
    assert precision.is_sorted(descending=True)
    assert precision.min() > 0.45  # Five answers, of which one can be right, would have at most 0.2.


def scored(seed=0):
    """Three equal sources, whose confidence is higher when they are right."""
    simulated = quiz([0.6] * 3, labels=20, items=1000, seed=seed, is_open=True)
    is_right = (simulated.answers == simulated.truth).ravel()
    return simulated, np.random.default_rng(seed).beta(np.where(is_right, 4, 2), np.where(is_right, 2, 4))


def test_a_bare_score_counts_by_its_rank_and_not_by_its_scale():
    simulated, confidence = scored()
    table = simulated.claims.with_columns(confidence=confidence)
    squeezed = pl.when(source="s00").then(0.9 + pl.col("confidence") / 10).otherwise("confidence")
    before, after = (auto(each).values["probability"] for each in (table, table.with_columns(confidence=squeezed)))
    assert_series_equal(before, after, abs_tol=0.03)


def test_a_score_settles_disagreements():
    simulated, confidence = scored()
    table = simulated.claims.with_columns(confidence=confidence)
    ranked, unranked = (
        auto(table, decision="top", evidence=Pooled(calibration=on)).score(simulated.gold)["f1"] for on in (True, False)
    )
    assert ranked > unranked + 0.05


def test_samples_count_as_their_frequencies():
    draws = claims("a e s x", "a e s x", "a e s x", "a e s y", "b e s y").with_columns(sample=pl.Series([*"12341"]))
    stated = claims("a e s x .75", "a e s y .25", "b e s y")
    as_one_answer = Pooled(priors={"draw_correlation": 1, "consistency_power": 0})
    assert_series_equal(auto(draws, evidence=as_one_answer).values["probability"], auto(stated).values["probability"])


@pytest.mark.parametrize("list_slots", [[], ["value"]])
def test_agreeing_samples_add_evidence_as_correlated_observations(list_slots):
    """With a correlation of 1/2, `n` samples are worth `2 n / (n + 1)` answers."""

    def fused(samples, **options):
        rows = [{"source": "m", "entity": "q", "value": "x", "sample": k} for k in range(samples)]
        return sfvjax.aggregate(rows, list_slots=list_slots, **options)

    one = fused(1)
    results = [fused(samples, model=one.model) for samples in (1, 3, 19)]
    weights = np.array([result.claims["weight"][0] for result in results])
    np.testing.assert_allclose(weights / weights[0], [1, 1.5, 1.9])
    assert np.diff([fused(samples).values["probability"][0] for samples in (1, 3, 19)]).min() > 0.005


@pytest.mark.parametrize(("labels", "steady_sources", "steadiness"), [(2, 1, 1), (2, 2, 1), (4, 1, 1), (2, 1, 0.95)])
def test_a_poor_source_gains_nothing_by_repeating_itself(labels, steady_sources, steadiness):
    """Three judges draw each sample anew, and are right three times in four. The others guess once, and repeat that."""
    rng = np.random.default_rng(0)
    truth, guess = rng.integers(labels, size=400), rng.integers(labels, size=(steady_sources, 400))
    rows = []
    for sample in range(2):
        wrong = (truth + rng.integers(1, labels, (3, 400))) % labels
        judged = np.where(rng.random(wrong.shape) < 0.75, truth, wrong)
        repeated = np.where(rng.random(guess.shape) < steadiness, guess, (guess + 1) % labels)
        rows += [(f"s{k}", entity, value, sample) for (k, entity), value in np.ndenumerate([*judged, *repeated])]
    table = pl.DataFrame(rows, ["source", "entity", "value", "sample"], orient="row")
    result = sfvjax.aggregate(table)
    assert result.score(dict(enumerate(truth.tolist())))["f1"] > 0.87
    weights = result.model.evidence.fitted["panel"]["consistency_weight"]
    assert max(weights[3:]) < min(weights[:3])


def test_a_judge_that_changes_its_verdict_with_the_order_counts_for_less():
    """Four judges are misled alike, where they do not just pick the first. Two are steady and right."""
    rng = np.random.default_rng(0)
    truth, is_misleading = rng.integers(2, size=400), rng.random(400) < 0.5
    rows = []
    for order in range(2):
        for judge in range(6):
            steady = truth ^ (rng.random(400) < 0.05)
            fickle = np.where(rng.random(400) < 0.45, order, truth ^ is_misleading)
            rows += [
                (f"s{judge}", str(k), str(own), str(order)) for k, own in enumerate(steady if judge < 2 else fickle)
            ]
    table = pl.DataFrame(rows, ["source", "entity", "value", "sample"], orient="row")
    gold = pl.DataFrame({"entity": range(400), "value": truth})
    weighed, alike = (sfvjax.aggregate(table, evidence=Pooled(priors={"consistency_power": power})) for power in (2, 0))
    assert weighed.score(gold)["f1"] > max(0.9, alike.score(gold)["f1"] + 0.05)

    def consistency(judge):
        verdicts = table.filter(source=judge).group_by("entity").agg(pl.col("value").n_unique())
        return (verdicts["value"] == 1).mean()

    squares = np.array([consistency(f"s{judge}") for judge in range(6)]) ** 2
    stored = weighed.model.evidence.fitted["panel"]["consistency_weight"]
    np.testing.assert_allclose(stored, squares / squares.mean(), rtol=0.02)
