"""Seeded properties of `auto`: what should not change its answers, and where it must do at least as well as a vote."""

import numpy as np
import polars as pl
import pytest
from panels import SILENT, Quiz, confused, quiz
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax.evidence import Pooled
from sfvjax.io.simulate import simulate

SEEDS = range(3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("labels", [2, 4, 15, 60])
def test_junk_sources_do_no_harm(labels, seed):
    good = quiz([0.85, 0.8, 0.85, 0.8], labels, seed=seed)
    crowded = good.joined(np.random.default_rng(seed + 10).integers(labels, size=(6, len(good.truth))))
    assert crowded.accuracy() > good.accuracy() - 0.02
    precision = crowded.auto().sources["precision"]
    assert precision[:4].min() > precision[4:].max() + 0.15


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("labels", "is_open"), [(2, False), (5, False), (20, True)])
def test_copies_of_a_weak_source_count_as_one(labels, is_open, seed):
    alone = quiz([0.6, 0.8, 0.8, 0.8, 0.7, 0.7], labels, seed=seed, is_open=is_open)
    crowded = alone.joined(alone.answers[[0] * 7])
    assert crowded.auto().sources["family"].to_list() == ["s00", "s01", "s02", "s03", "s04", "s05"] + ["s00"] * 7
    assert crowded.accuracy() > alone.accuracy() - 0.02
    assert crowded.accuracy() > crowded.accuracy(evidence=Pooled(redundancy=False)) + 0.1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("labels", "is_open"), [(2, False), (20, True)])
def test_good_independent_sources_are_not_copies(labels, is_open, seed):
    sources = quiz([0.97, 0.97, 0.95, 0.6, 0.6, 0.6, 0.55], labels, seed=seed, is_open=is_open).auto().sources
    assert sources["family"].equals(sources["source"])


@pytest.mark.parametrize(("good", "lazy", "labels"), [(3, 2, 2), (3, 4, 2), (5, 5, 2), (3, 4, 4)])
def test_sources_that_favour_one_label_do_not_take_over(good, lazy, labels):
    simulated = quiz([0.8] * (good + lazy), labels, items=1000)
    simulated.answers[good:][np.random.default_rng(1).random((lazy, 1000)) < 0.7] = 1
    assert simulated.accuracy() > max(simulated.vote_accuracy() - 0.01, 0.82)


def test_a_few_sources_with_any_confusions_beat_their_vote():
    gains = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        sources, labels = rng.integers(3, 8), rng.integers(2, 5)
        confusions = 0.4 * np.eye(labels) + 0.6 * rng.dirichlet(np.ones(labels), (sources, labels))
        simulated = confused(confusions, rng.dirichlet(np.full(labels, 3)), items=800, seed=seed)
        gains.append(simulated.accuracy() - simulated.vote_accuracy())
    assert np.mean(gains) > 0.03
    assert min(gains) > -0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_names_change_nothing(seed):
    """The new names sort the other way round."""
    mixed = simulate(entities=30, seed=seed)[0]
    claims = pl.concat([mixed.rows, quiz([0.9, 0.7, 0.6, 0.6], labels=3, seed=seed).claims], how="diagonal")
    keys = ["entity", "slot", "value"]
    old = {key: claims[key].unique().sort() for key in ["source", *keys]}
    new = {key: pl.Series([f"n{9999 - k}" for k in range(len(names))]) for key, names in old.items()}
    renamed = claims.with_columns(pl.col(key).replace_strict(old[key], new[key]) for key in old)
    lists = pl.Series(sorted(mixed.list_slots)).replace_strict(old["slot"], new["slot"]).to_list()

    before = sfvjax.aggregate(claims, list_slots=mixed.list_slots, preset="auto", grouping="exact").values
    after = sfvjax.aggregate(renamed, list_slots=lists, preset="auto", grouping="exact").values
    after = after.with_columns(pl.col(key).replace_strict(new[key], old[key]) for key in keys)
    assert_frame_equal(*(values.select(*keys, "probability").sort(keys) for values in (before, after)), abs_tol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("frequencies", [(0.93, 0.07), (0.85, 0.1, 0.05)])
def test_a_rare_class_keeps_its_share(frequencies, seed):
    simulated = quiz([0.8, 0.75, 0.8], len(frequencies), items=2000, seed=seed, frequencies=frequencies)
    assert simulated.accuracy() > simulated.vote_accuracy()
    base_rate = simulated.auto().values.filter(value="v0")["base_rate"]
    assert base_rate[0] == pytest.approx(frequencies[0], abs=0.06)


def test_there_is_no_cliff_in_the_number_of_labels():
    """The mean probability of a value that three of five sources give rises gently from a few labels to open ones."""
    means = []
    for labels in (6, 8, 12, 13, 20, 31, 34, 50, 70, 200):
        simulated = quiz([0.7] * 5, labels, items=1000)
        result = simulated.auto()
        assert result.score(simulated.gold)["f1"] > simulated.vote_accuracy() - 0.02
        means.append(result.values.filter(supporters=3)["probability"].mean())
    assert abs(np.diff(means)).max() < 0.06


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("items", [2, 6])
def test_with_few_entities_it_follows_a_clear_vote(items, seed):
    values = quiz([0.9, 0.7, 0.7, 0.6, 0.6], labels=3, items=items, seed=seed).auto().values
    assert values.filter(pl.col("supporters") >= 3)["accepted"].all()


@pytest.mark.parametrize("is_open", [False, True])
def test_when_each_source_dissents_in_turn_the_majority_wins(is_open):
    truth = np.random.default_rng(1).integers(3, size=600)
    dissents = np.arange(600) % 3 == np.arange(3)[:, None]
    values = Quiz((truth + dissents) % 3, truth, is_open=is_open).auto().values
    assert values["accepted"].equals(values["supporters"] == 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_rules_are_judged_by_when_they_fire(seed):
    """Each rule gives one label or none. Those for label 0 fire often and mean little."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=3000)
    label = np.array([0, 0, 0, 0, 1, 1, 1, 1])[:, None]
    rate = np.where(label == truth, 0.5, np.where(label == 0, 0.35, 0.03))
    answers = np.where(rng.random(rate.shape) < rate, label, SILENT)
    covered = (answers != SILENT).any(axis=0)
    simulated = Quiz(answers[:, covered], truth[covered])
    assert simulated.accuracy() > simulated.vote_accuracy()
