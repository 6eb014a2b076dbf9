"""What a pooled fit tells its user about the sources and about itself."""

import numpy as np
import polars as pl
import pytest
from panels import quiz
from support import claims, gold, kinds

import sfvjax
from sfvjax.notes import Kind

ACCURACIES = [0.95, 0.85, 0.7, 0.6, 0.5]


@pytest.mark.parametrize(("labels", "is_open"), [(3, False), (30, True)])
def test_the_estimates_are_near_the_sources_accuracies(labels, is_open):
    """The estimates allow for errors that all sources share. These have none, so the best are underrated."""
    for seed in range(8):
        simulated = quiz(ACCURACIES, labels, seed=seed, is_open=is_open)
        sources, measured = simulated.auto().sources, pl.Series((simulated.answers == simulated.truth).mean(axis=1))
        assert sources["precision"].arg_max() == 0
        assert (sources["precision"] - measured).abs().mean() < 0.07


def test_gold_gives_a_measured_precision_and_changes_no_estimate(tmp_path):
    table = claims("a e s x .9", "a e s y .1", "a f s x", "a g s x", "b e s y", "b f s x", "c g s y")
    result = sfvjax.aggregate(table, preset="auto")
    result.write(tmp_path, gold=gold("e s x", "f s x"))
    sources = pl.read_csv(tmp_path / "sources.csv")
    assert sources.select("measured_precision", "measured_answers").rows() == [(1.0, 2), (0.5, 2), (None, 0)]
    assert sources["precision"].to_list() == result.sources["precision"].to_list()
    assert "Measured precision" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("accuracies", "items", "is_uncertain"),
    [([0.8] * 4, 300, True), (ACCURACIES, 5, True), ([0.9, 0.6], 300, True), (ACCURACIES, 300, False)],
)
def test_a_note_says_when_the_sources_cannot_be_told_apart(accuracies, items, is_uncertain):
    assert (Kind.UNCERTAIN in kinds(quiz(accuracies, 4, items).auto())) == is_uncertain


def test_labels_are_advised_only_where_they_would_settle_something():
    split = quiz([0.8] * 4, 4, 300)
    assert Kind.UNCERTAIN not in kinds(split.auto(train_gold=split.gold.head(5)))
    assert Kind.UNCERTAIN not in kinds(sfvjax.aggregate(claims("a e s x", "b e s x", "c e s y")))


def test_a_note_says_when_the_majority_is_often_overruled():
    alone = quiz([0.5, 0.85, 0.85, 0.85], labels=10, is_open=True)
    assert Kind.OVERRULED not in kinds(alone.auto())
    assert Kind.OVERRULED in kinds(alone.joined(alone.answers[[0] * 5]).auto())


def test_an_explanation_names_the_base_rate_that_outweighs_a_majority():
    result = quiz([0.75] * 3, items=2000, frequencies=(0.95, 0.05)).auto()
    outweighed = result.values.filter(value="v1", supporters=2).row(0, named=True)
    assert not outweighed["accepted"]
    assert f"Before any claim it had {outweighed['base_rate']:.3f}" in result.explain(outweighed["entity"])


def test_a_claims_weight_is_the_log_likelihood_ratio_of_its_sources_answer():
    """For a source that is right with chance `a` among `n` labels, that is `log(a (n - 1) / (1 - a))`."""
    accuracies = np.array([0.9, 0.8, 0.7, 0.6, 0.5])
    weights = quiz(accuracies, labels=4, items=3000).auto().claims.group_by("source").agg(pl.col("weight").mean())
    np.testing.assert_allclose(weights.sort("source")["weight"], np.log(accuracies * 3 / (1 - accuracies)), atol=0.2)
