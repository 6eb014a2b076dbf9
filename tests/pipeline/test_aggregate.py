import pickle

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import accepted, claims, gold, probabilities

import sfvjax
from sfvjax.constraints import ListBound
from sfvjax.decide import Threshold
from sfvjax.errors import InputError, SettingError
from sfvjax.io.simulate import simulate
from sfvjax.losses import Huber
from sfvjax.method import Model, preset
from sfvjax.notes import Kind
from sfvjax.weights import InverseRank

CITY = claims("a e city Graz 0.8", "b e city Graz 0.6", "c e city Linz 0.9")


def test_the_lone_claim_gives_up_twice_as_much():
    result = sfvjax.aggregate(CITY, preset="paper")
    assert probabilities(result) == pytest.approx({"Graz": 0.5, "Linz": 0.5})
    assert accepted(result) == {"Graz"}  # The tie goes to the better supported.
    assert result.claims["accepted"].to_list() == [True, True, False]


def test_no_constraints_is_plain_averaging():
    assert probabilities(sfvjax.aggregate(CITY, constraints=[], preset="paper")) == pytest.approx(
        {"Graz": 0.7, "Linz": 0.9}
    )


def test_a_threshold_abstains():
    assert accepted(sfvjax.aggregate(CITY, decision=Threshold(single=0.6), preset="paper")) == set()


def test_a_source_counts_once_at_its_highest_confidence():
    result = sfvjax.aggregate(pl.concat([CITY, claims("c e city Linz 0.2", "c e city Linz 0.9")]), preset="paper")
    assert probabilities(result) == pytest.approx({"Graz": 0.5, "Linz": 0.5})
    assert len(result.claims) == 5


def test_samples_count_by_their_frequency():
    draws = claims(*["m e s x"] * 3, "m e s y").with_columns(sample=pl.Series(list("1234")))
    assert probabilities(sfvjax.aggregate(draws, preset="paper")) == pytest.approx({"x": 0.75, "y": 0.25})


def test_zero_confidence_counts_against():
    result = sfvjax.aggregate(claims("a e s x 0.6", "b e s x 0", "c e s y 0.5"))
    assert accepted(result) == {"y"}
    assert result.values["supporters"].to_list() == [1, 1]


def test_frames_of_each_library_agree():
    expected = sfvjax.aggregate(CITY).values
    for table in (pd.DataFrame(CITY.to_dicts()), CITY.to_arrow()):
        assert_frame_equal(sfvjax.aggregate(table).values, expected)


def test_row_order_changes_nothing():
    simulated, _ = simulate(entities=20)
    options = {"list_slots": simulated.list_slots, "loss": Huber(), "weights": InverseRank(by_slot=True)}
    a, b = (sfvjax.aggregate(simulated.rows.sample(fraction=1, shuffle=True, seed=s), **options) for s in (1, 2))
    for name in ("values", "claims", "sources"):
        assert_frame_equal(getattr(a, name), getattr(b, name), check_exact=True)


LISTS = claims("a e kids p", "b e kids p", "a e kids q", "b e kids r", "a f kids s", "a f kids t")


def test_list_bounds_and_thresholds_are_fitted():
    result = sfvjax.aggregate(LISTS, list_slots=["kids"], train_gold=gold("e kids p", "f kids u"), preset="paper")
    assert result.model.constraints[1].by_slot == pytest.approx({"kids": (1 / 3 + 0) / 2})
    assert probabilities(result) == pytest.approx({"p": 0.5, "q": 0, "r": 0, "s": 1 / 6, "t": 1 / 6})
    assert result.model.decision.by_slot == pytest.approx({"kids": 1 / 6})
    assert accepted(result) == {"p"}
    assert not result.notes


def test_lists_without_training_data_fall_back_and_say_so():
    result = sfvjax.aggregate(LISTS, list_slots=["kids"], preset="paper")
    assert probabilities(result) == pytest.approx({"p": 0.8, "q": 0.6, "r": 0.6, "s": 1, "t": 1})
    assert "mean list length" in result.notes[0]
    assert [note.kind for note in result.notes] == [Kind.FALLBACK] * 2


def test_a_given_precision_is_kept():
    options = {"constraints": [ListBound(precision=0.5)], "train_gold": gold("e kids p")}
    assert probabilities(sfvjax.aggregate(LISTS, list_slots=["kids"], **options, preset="paper"))["s"] == pytest.approx(
        0.5
    )


def test_settings_that_do_not_go_together():
    with pytest.raises(SettingError, match=r"`train_claims`.*`train_gold`"):
        sfvjax.aggregate(CITY, train_claims=CITY)
    with pytest.raises(SettingError, match=r"'best'\. Choose from auto, learned, paper"):
        sfvjax.aggregate(CITY, preset="best")
    with pytest.raises(InputError, match="covers none"):
        sfvjax.aggregate(CITY, train_gold=gold("other city Graz"))


def test_a_method_is_told_from_a_model_by_its_type():
    model = sfvjax.aggregate(CITY, preset="auto").model
    assert isinstance(model, Model)
    assert not isinstance(preset("auto"), Model)
    assert isinstance(preset("auto").evidence, sfvjax.evidence.Evidence)
    assert not isinstance(model.evidence, sfvjax.evidence.Evidence)


def test_each_note_has_a_kind_that_survives_pickling():
    table = pl.concat([CITY, CITY.head(1).with_columns(value=None, confidence=None)], how="vertical_relaxed")
    table = table.with_columns(comment=pl.lit("x"), confidence=pl.Series([None, 0.5, 0.5, 0.5]))
    result = sfvjax.aggregate(table, preset="auto", train_gold=gold("e city Graz"))
    notes = pickle.loads(pickle.dumps(result.notes))
    assert notes == result.notes
    assert [note.kind for note in notes] == [Kind.SET_ASIDE, Kind.SET_ASIDE, Kind.ASSUMED]


def test_a_list_slot_may_occur_in_the_training_claims_alone():
    result = sfvjax.aggregate(CITY, list_slots=["kids"], train_claims=LISTS, train_gold=gold("e kids p"))
    assert result.model.list_slots == {"kids"}


def test_scores_come_with_baselines():
    table = pl.concat([CITY, claims("a f city Wels 0.9", "c f city Steyr 0.4")])
    scores = sfvjax.aggregate(table, preset="paper").score(gold("e city Graz", "f city Wels"))
    assert scores["brier"] == pytest.approx((2 * 0.5**2 + 2 * 0.25**2) / 4)
    assert {row["system"]: row["f1"] for row in scores["comparison"]} == pytest.approx(
        {
            "sfvjax": 1,
            "vote": 0.5,
            "averaging": 0.5,
            "best source": 1,
            "median source": 2 / 3,
            "worst source": 0,
        }
    )


def test_the_paper_reproduces_on_its_own_input(real_data):
    def runs(year):
        folder = real_data / "kbp" / year
        return [folder / "runs" / name for name in (folder / "meaningful_confidence.txt").read_text().split()]

    result = sfvjax.aggregate(
        runs("2013"), train_claims=runs("2012"), train_gold=real_data / "kbp/2012/key.tsv", preset="paper"
    )
    this = real_data / "kbp/2013"
    scores = result.score(this / "key.tsv", slots=this / "slots.txt", answerable=True)
    assert scores["single"]["f1"] == pytest.approx(0.772, abs=0.005)
    assert scores["list"]["f1"] == pytest.approx(0.365, abs=0.005)
