"""The intervals of numbers and of sources hold with labels, and are not given without them."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal
from scipy.stats import binomtest

import sfvjax
from sfvjax.report.explanation import explain

ENDS = ["low", "high"]


def measured(seed, is_relative=False, count=500):
    """Simulated forecasts whose shared error is ten times their own, and their gold."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(10, 50, count)
    said = truth + rng.normal(0, 2, count) + rng.normal(0, 0.2, (4, count))
    truth, said = (np.exp(each / 5) if is_relative else each for each in (truth, said))
    source, entity = np.indices(said.shape).reshape(2, -1)
    claims = pl.DataFrame({"source": source, "entity": entity, "slot": "t", "value": said.ravel().round(3)})
    return claims, pl.DataFrame({"entity": range(count), "slot": "t", "value": truth.round(3)})


def fused(claims, **options):
    return sfvjax.aggregate(claims, **{"types": {"t": "number"}, "preset": "paper", **options})


@cache
def trained():
    claims, gold = measured(0)
    return fused(claims, train_gold=gold.head(100), preset="auto")


@pytest.mark.parametrize("is_relative", [False, True])
def test_labels_make_the_interval_of_a_number_hold(is_relative):
    found = []
    for claims, gold in (measured(seed, is_relative, count=300) for seed in range(12)):
        result = fused(claims, train_gold=gold.head(80))
        coverage = result.score(gold.tail(-80))["estimates"]["t"]["coverage"]
        found.append((coverage, result.model.scales["t"].margin.relative))
    covered, relative = np.mean(found, axis=0)
    assert covered == pytest.approx(0.9, abs=0.025)
    assert relative == pytest.approx(float(is_relative), abs=0.25)


def test_a_trained_model_keeps_its_intervals_until_it_is_fitted_again(tmp_path):
    (claims, gold), result = measured(0), trained()
    assert result.score(gold.tail(-100))["estimates"]["t"]["coverage"] == pytest.approx(0.9, abs=0.06)
    result.model.save(tmp_path / "model.json")
    model, one = sfvjax.load_model(tmp_path / "model.json"), claims.filter(entity=200)
    assert_frame_equal(model.apply(one).answers, result.answers.filter(entity="200"))
    assert_frame_equal(model.apply(one).sources.select("^precision.*$"), result.sources.select("^precision.*$"))
    assert model.refit(claims).answers["low"].count() == 0


def test_the_values_and_an_explanation_have_their_slots_interval():
    result = trained()
    assert_frame_equal(
        result.values.select("entity", *ENDS).unique(maintain_order=True), result.answers["entity", *ENDS]
    )
    low, high = result.answers.filter(entity="7").select(ENDS).row(0)
    assert f"The 90% interval of its number is from {low:g} to {high:g}." in result.explain("7")


def test_a_stored_run_with_the_old_names_claims_no_interval():
    result = fused(measured(0, count=20)[0])
    old = result.values.drop(ENDS).rename(lambda name: name.removeprefix("disagreement_"))
    assert explain(old.lazy(), result.claims.lazy(), None, "7", "t") == result.explain("7")
    assert "and disagree from" in result.explain("7")


def test_a_corrected_number_is_certain():
    claims, gold = measured(0, count=50)
    answers = fused(claims, train_gold=gold.head(30), corrections=gold.tail(1).with_columns(value=99)).answers
    assert answers.filter("corrected").select("estimate", *ENDS).rows() == [(99, 99, 99)]


@pytest.mark.parametrize("labels", ["none", "eight", "corrections", "an audit with gaps"])
def test_without_a_large_enough_sample_there_is_only_the_disagreement(labels):
    claims, gold = measured(0, count=50)
    with_gaps = fused(claims).audit(40).with_columns(verified=pl.when(pl.int_range(40) > 3).then(pl.lit("(ok)")))
    options = {
        "none": {},
        "eight": {"train_gold": gold.head(8)},
        "corrections": {"corrections": gold.head(30)},
        "an audit with gaps": {"train_gold": with_gaps},
    }
    result = fused(claims, **options[labels])
    assert result.answers.select(*ENDS, "^disagreement.*$").count().row(0) == (0, 0, 50, 50)
    assert (labels == "eight") == bool(result.model.precision_intervals)


def test_a_sources_interval_is_that_of_its_labelled_answers():
    panel = quiz([0.9, 0.7, 0.6], labels=3)
    intervals = panel.auto(train_gold=panel.gold.head(60), evidence="by_claim").model.precision_intervals
    for name, right in zip(intervals, (panel.answers == panel.truth)[:, :60].sum(axis=1), strict=True):
        assert intervals[name] == pytest.approx(binomtest(int(right), 60).proportion_ci())


def test_the_sources_intervals_hold_though_they_err_together():
    panel = quiz([0.95, 0.85, 0.8], labels=4, items=1000)
    is_misleading = np.random.default_rng(1).random(1000) < 0.3
    panel = panel._replace(truth=np.where(is_misleading, (panel.truth + 1) % 4, panel.truth))
    accuracy = pl.Series((panel.answers == panel.truth).mean(axis=1))
    unlabelled, sources = (panel.auto(train_gold=gold).sources for gold in (None, panel.gold.head(100)))
    assert (unlabelled["precision"] > accuracy + 0.1).all()
    assert unlabelled["precision_low"].count() == unlabelled["precision_high"].count() == 0
    for inside in (accuracy, sources["precision"]):
        assert inside.is_between(sources["precision_low"], sources["precision_high"]).all()
