"""The presets auto and learned, on simulated claims."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import accepted, claims, gold, probabilities

import sfvjax
from sfvjax.constraints import Exclusion, Hierarchy
from sfvjax.decide import ExpectedF, Top
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Pooled
from sfvjax.io.simulate import simulate


def auto(table, **options):
    return sfvjax.aggregate(table, preset="auto", **options)


def quiz(accuracies, slots=300, labels=None, seed=0):
    """Independent sources whose answer is right with the given chances. The truth is k % 2 or "t<k>"."""
    rng, rows = np.random.default_rng(seed), []
    for source, accuracy in enumerate(accuracies):
        for k in range(slots):
            right = rng.random() < accuracy
            value = labels[(k + (not right)) % 2] if labels else f"t{k}" if right else f"{'abyz'[rng.integers(4)]}{k}"
            rows.append(f"s{source} e{k} q {value}")
    return claims(*rows), gold(*(f"e{k} q {labels[k % 2] if labels else f't{k}'}" for k in range(slots)))


def accuracy(table, truth, **options):
    return auto(table, decision=Top(), **options).score(truth)["recall"]


@pytest.mark.parametrize("seed", range(3))
def test_auto_beats_the_paper_and_a_vote(seed):
    table, truth = simulate(seed=seed)
    scores = {row["system"]: row["f1"] for row in auto(table).score(truth.table)["comparison"]}
    assert scores["sfvjax"] > max(scores["vote"], sfvjax.aggregate(table).score(truth.table)["f1"])


def test_reliability_is_found_without_labels():
    table, truth = quiz([0.9, 0.75, 0.5, 0.3, 0.3])
    first, second, middle, *weak = auto(table).sources["precision"]
    assert min(first, second) > middle > max(weak)
    assert accuracy(table, truth) > accuracy(table, truth, evidence=Pooled(reliability=False))


@pytest.mark.parametrize("labels", [None, ("no", "yes")])
def test_copies_share_one_say(labels):
    table, truth = quiz([0.55, 0.8, 0.8, 0.8, 0.7, 0.7], labels=labels)
    copies = [table.filter(source="s0").with_columns(source=pl.lit(f"s0c{k}")) for k in range(6)]
    crowded = pl.concat([table, *copies])
    assert auto(crowded).sources["family"].to_list() == ["s0"] * 7 + [f"s{k}" for k in range(1, 6)]
    assert accuracy(crowded, truth) > accuracy(crowded, truth, evidence=Pooled(redundancy=False)) + 0.1


def test_agreeing_once_is_not_copying_but_a_group_is():
    table = claims("a e s x", "b e s x", "c e s x", "d e s y", "f e s y")
    assert accepted(auto(table, decision=Top())) == {"x"}
    assert accepted(auto(table.with_columns(group=pl.Series([*"ggg", None, None])), decision=Top())) == {"y"}


def test_a_bias_toward_a_label_is_discounted():
    table, truth = quiz([0.8] * 7, labels=("no", "yes"))
    biased = pl.col("source") >= "s3"
    sways = np.random.default_rng(1).random(len(table)) < 0.7
    table = table.with_columns(value=pl.when(biased & sways).then(pl.lit("yes")).otherwise("value"))
    assert accuracy(table, truth) > accuracy(table, truth, evidence=Pooled(label_bias=False)) + 0.02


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


def test_a_list_does_not_accept_two_spellings():
    table = claims(*(f"{s} e kids {v}" for s in "abc" for v in ("Ann_Lee", "Bo")), "a e kids Lee", "b e kids Lee")
    table = table.with_columns(pl.col("value").str.replace("_", " "))
    assert accepted(auto(table, list_slots=["kids"], decision=ExpectedF(3))) == {"Ann Lee", "Bo"}
    assert len(accepted(auto(table, list_slots=["kids"], decision=ExpectedF(3, distinct=False)))) == 3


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


def test_learning_helps_on_held_out_entities():
    table, truth = simulate()
    plain, learned = (sfvjax.cross_validate(table, truth.table, folds=2, preset=p) for p in ("auto", "learned"))
    assert learned["f1"] > plain["f1"]
    assert learned["log_loss"] < plain["log_loss"]
    assert learned["calibration_error"] < 0.05


def test_a_saved_model_answers_alone_as_in_a_batch_and_takes_strangers(tmp_path):
    table, truth = simulate(entities=40)
    closed = quiz([0.8, 0.7, 0.7], slots=60, labels=("no", "yes"))[0]
    table = replace(table, rows=pl.concat([table.rows, closed]))
    fitted = sfvjax.aggregate(table, preset="learned", train_gold=truth)
    fitted.write(tmp_path)
    for entity, slot in fitted.values.select("entity", "slot").unique().sort(pl.all()).gather_every(29).rows():
        alone = replace(table, rows=table.rows.filter(entity=entity, slot=slot))
        values = sfvjax.aggregate(alone, model=tmp_path / "model.json").values
        assert_frame_equal(values, fitted.values.filter(entity=entity, slot=slot), abs_tol=1e-10, rel_tol=0)
    strangers = claims("new e odd x", "newer e odd x", "newest e odd y", "s0 e q maybe")
    x = probabilities(sfvjax.aggregate(strangers, model=tmp_path / "model.json"))
    assert 1 > x["x"] > x["y"] > 0


def test_learned_needs_labels():
    with pytest.raises(SettingError, match='preset="auto"'):
        sfvjax.aggregate(claims("a e s x"), preset="learned")
