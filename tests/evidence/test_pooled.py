"""Pooled evidence from end to end: its switches, its priors, small cases and saved models."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal
from support import accepted, claims, probabilities

import sfvjax
from sfvjax.constraints import Exclusion, Hierarchy
from sfvjax.decide import ExpectedF, Top
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Pooled
from sfvjax.io.simulate import simulate


def auto(table, **options):
    return sfvjax.aggregate(table, preset="auto", **options)


@pytest.mark.parametrize("seed", range(3))
def test_auto_beats_the_paper_and_a_vote(seed):
    table, truth = simulate(seed=seed)
    scores = {row["system"]: row["f1"] for row in auto(table).score(truth.table)["comparison"]}
    assert scores["sfvjax"] > max(scores["vote"], sfvjax.aggregate(table, preset="paper").score(truth.table)["f1"])


def test_reliability_is_found_without_labels():
    simulated = quiz([0.9, 0.75, 0.5, 0.3, 0.3], labels=5, is_open=True)
    first, second, middle, *weak = simulated.auto().sources["precision"]
    assert first > second > middle > max(weak)
    assert simulated.accuracy() > simulated.accuracy(evidence=Pooled(reliability=False))


def test_silence_counts_against_a_value():
    """All sources speak of every entity, and only one gives a spouse."""
    names = [f"{source} e{entity} name n{entity}" for source in "abcde" for entity in range(20)]
    spouses = [f"{source} e{entity} spouse p{entity}" for source in "abcde" for entity in range(1, 20)]
    table = claims(*names, *spouses, "a e0 spouse lone")
    counted, ignored = (probabilities(auto(table, evidence=Pooled(silence=on)))["lone"] for on in (True, False))
    assert counted < 0.2 < 0.5 < ignored


def test_agreeing_once_is_not_copying_but_a_group_is():
    table = claims("a e s x", "b e s x", "c e s x", "d e s y", "f e s y")
    assert accepted(auto(table, decision=Top())) == {"x"}
    assert accepted(auto(table.with_columns(group=pl.Series([*"ggg", None, None])), decision=Top())) == {"y"}


def test_a_bias_toward_a_label_is_discounted():
    simulated = quiz([0.8] * 7, items=1000)
    simulated.answers[3:][np.random.default_rng(1).random((4, 1000)) < 0.7] = 1
    assert simulated.accuracy() > simulated.accuracy(evidence=Pooled(label_bias=False)) + 0.02


def test_agreement_says_more_if_guesses_seldom_coincide():
    table = claims("a e s x", "b e s x", "c e s y")
    rare, common = (probabilities(auto(table, evidence=Pooled(priors={"coincidence": c})))["x"] for c in (0.001, 0.3))
    assert rare > common


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"answer": 1}, "answers"),
        ({"rule_share": 2}, "rule_share"),
        ({"recalibration": {"vote": "x"}}, "vote"),
        (3, "dict"),
    ],
)
def test_bad_priors_are_refused(priors, words):
    with pytest.raises(SettingError, match=words):
        Pooled(priors=priors)


@pytest.mark.parametrize(
    ("rows", "winner"),
    [
        (["a e s x .9", "a e s y .1"], "x"),
        (["a e s x .55", "b e s y .95"], "y"),
        (["a e s x .8"] * 5 + ["b e s y .8", "c e s y .8"], "y"),
        (["a e s x .8", "b e s y .8", "c e s x 0", "d e s x 0"], "y"),
        ([f"s{k} e s {'xxy'[k % 3]}" for k in range(999)], "x"),
        (["a e s Köln", "b e s KÖLN", "c e s Bonn", "d e s Köln"], "Köln"),
        (["a e s x 0"], "x"),
    ],
)
def test_small_cases(rows, winner):
    result = auto(claims(*rows), decision=Top())
    assert accepted(result) == {winner}
    assert 0 <= result.values["probability"].sum() <= 1 + 1e-12


def test_agreement_raises_certainty_and_denial_lowers_it():
    x = probabilities(auto(claims("a e s x .7", "b e s x .7", "c e s x .7", "a f s y .7", "b g s z 0")))
    assert x["x"] > x["y"] > x["z"]


def test_a_list_drops_a_shorter_spelling_only_if_asked():
    table = claims(*(f"{s} e kids {v}" for s in "abc" for v in ("Ann_Lee", "Bo")), "a e kids Lee", "b e kids Lee")
    table = table.with_columns(pl.col("value").str.replace("_", " "))
    assert accepted(auto(table, list_slots=["kids"], decision=ExpectedF(3, distinct=True))) == {"Ann Lee", "Bo"}
    assert len(accepted(auto(table, list_slots=["kids"], decision=ExpectedF(3)))) == 3


def test_pooling_passes_support_along_a_hierarchy():
    tree = pl.DataFrame({"child": ["Lyon", "Bonn"], "parent": ["France", "Germany"]})
    table = claims("a e s Lyon", "b e s France", "c e s France", "d e s Bonn", "f e s Bonn")
    assert accepted(auto(table, decision=Top(), constraints=[Exclusion(), Hierarchy(tree)])) == {"Lyon"}


def test_unbounded_scores_need_the_option_that_the_error_names():
    table = claims("a e s x -3", "a e s y -40", "b e s y 0.2", "b e s x 0.3")
    with pytest.raises(InputError, match='scores="rank"'):
        auto(table)
    assert accepted(auto(table, scores="rank", decision=Top())) == {"x"}


def test_row_order_changes_nothing():
    table, _ = simulate(entities=30)
    shuffled = replace(table, rows=table.rows.sample(fraction=1, shuffle=True, seed=0))
    assert_frame_equal(auto(table).values, auto(shuffled).values, check_exact=True)


def test_a_large_table_is_fitted_on_a_sample(monkeypatch):
    table, truth = simulate(entities=300)
    whole = auto(table).score(truth.table)["f1"]
    monkeypatch.setattr("sfvjax.fusion.fit.MAX_CLAIMS", len(table.rows) // 3)
    assert auto(table).score(truth.table)["f1"] == pytest.approx(whole, abs=0.03)


def test_a_saved_model_answers_alone_as_in_a_batch_and_takes_strangers(tmp_path):
    table, truth = simulate(entities=40)
    closed = quiz([0.8, 0.7, 0.7], items=60).claims
    table = replace(table, rows=pl.concat([table.rows, closed], how="diagonal"))
    fitted = sfvjax.aggregate(table, preset="learned", train_gold=truth)
    fitted.write(tmp_path)
    for entity, slot in fitted.values.select("entity", "slot").unique().sort(pl.all()).gather_every(29).rows():
        alone = replace(table, rows=table.rows.filter(entity=entity, slot=slot))
        values = sfvjax.aggregate(alone, model=tmp_path / "model.json").values
        assert_frame_equal(values, fitted.values.filter(entity=entity, slot=slot), abs_tol=1e-10, rel_tol=0)
    strangers = claims("new e odd x", "newer e odd x", "newest e odd y", "s00 e q0 maybe")
    x = probabilities(sfvjax.aggregate(strangers, model=tmp_path / "model.json"))
    assert 1 > x["x"] > x["y"] > 0
