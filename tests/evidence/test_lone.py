"""A model of a pool, applied to a part of it; and a source that has only its own samples."""

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import sfvjax
from sfvjax.data import table
from sfvjax.evidence import lone

ACCURACIES = [0.9, 0.85, 0.85, 0.8, 0.8, 0.6, 0.4]


def alone(model, claims, source):
    return model.apply(claims.filter(source=source)).answers["probability"]


@pytest.mark.parametrize("is_open", [False, True])
def test_with_labels_a_lone_answer_is_as_probable_as_its_source_is_right(is_open):
    panel = quiz(ACCURACIES, labels=4, items=800, is_open=is_open)
    model = panel.auto(train_gold=panel.gold.head(150), decision="top").model
    found = [alone(model, panel.claims, f"s{number:02}").mean() for number in range(7)]
    assert found == pytest.approx(ACCURACIES, abs=0.06)


def test_without_labels_it_is_as_probable_as_the_whole_pool_finds_it():
    result = (panel := quiz(ACCURACIES, labels=4, items=800)).auto(decision="top")
    believed = result.claims.group_by("source").agg(pl.col("probability").mean()).sort("source")
    found = [alone(result.model, panel.claims, source).mean() for source in believed["source"]]
    assert found == pytest.approx(believed["probability"].to_list(), abs=0.01)
    assert found[-1] < 0.45


def test_a_confidence_counts_as_far_as_it_tells():
    panel = quiz(ACCURACIES, labels=4, items=800)
    confidence = np.random.default_rng(1).random(panel.answers.shape)
    confidence[5] = (confidence[5] + (panel.answers[5] == panel.truth)) / 2
    claims = panel.claims.with_columns(confidence=confidence.ravel())
    model = sfvjax.aggregate(claims, decision="top").model
    telling, idle = (
        model.apply(
            [{"source": source, "entity": k, "slot": "q0", "value": "v1", "confidence": k / 10} for k in (1, 9)]
        )
        .values["probability"]
        .diff()[1]
        for source in ("s05", "s04")
    )
    assert telling > 0.6
    assert abs(idle) < 0.1


def test_only_a_source_that_speaks_of_the_entity_is_taken_to_be_silent(monkeypatch):
    panel = quiz(ACCURACIES, labels=4, items=1000, is_open=True)._replace(slots=5)
    claims = panel.claims.sample(fraction=0.97, seed=0)
    model = sfvjax.aggregate(claims, decision="top").model
    assert alone(model, claims, "s00").mean() > 0.6
    passed_over = claims.filter((pl.col("source") == "s00") | (pl.col("slot") != "q0"))
    answers = model.apply(passed_over).answers
    assert answers.filter(slot="q0")["probability"].mean() < 0.3

    monkeypatch.setattr(table, "PART_CLAIMS", 101)
    assert_frame_equal(model.apply(passed_over).answers, answers)


def test_a_refit_keeps_what_it_knows_of_an_absent_source():
    panel = quiz(ACCURACIES, labels=4, items=400)
    model = panel.auto(decision="top").model
    later = model.refit(quiz(ACCURACIES[:5], labels=4, items=50, seed=1).claims).model
    assert alone(later, panel.claims, "s06").mean() == pytest.approx(alone(model, panel.claims, "s06").mean(), abs=0.02)


def test_the_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    rank = rng.uniform(-0.5, 1, 500)
    truth = rng.random(500) < 1 / (1 + np.exp(0.5 - 3 * rank))
    answers = lone._Answers(np.zeros(500), rank, truth, np.ones(500))
    ours = answers.regression(np.zeros(500, int), np.zeros((1, 2)), spread=0.5)[0]
    features = np.column_stack([np.ones(500), rank - rank.mean()])
    weight = np.full(500, 0.5**2)  # Against its default penalty, that is a prior with the spread 0.5.
    level, slope = LogisticRegression(fit_intercept=False, tol=1e-10).fit(features, truth, weight).coef_[0]
    assert ours == pytest.approx([level - slope * rank.mean(), slope], abs=1e-5)


@pytest.mark.parametrize("sources", [1, 2, 3])
def test_a_common_class_does_not_overrule_the_majority_of_the_samples(sources):
    panel = quiz([0.65] * 9, labels=3, items=600, frequencies=[0.55, 0.3, 0.15])
    claims = panel.claims.with_columns(sample="source", source=pl.col("source").str.tail(1).cast(int) % sources)
    accuracy = sfvjax.aggregate(claims, decision="top").score(panel.gold)["recall"]
    assert accuracy > panel.vote_accuracy() - 0.015
