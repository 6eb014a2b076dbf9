import re

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal
from scipy.stats import binom, binomtest
from support import kinds

import sfvjax
from sfvjax.decide import Precision
from sfvjax.decide.precision import Trials
from sfvjax.errors import SettingError
from sfvjax.notes import Kind, collecting_notes

PROMISE = Precision(0.9, confidence=0.9)
DRAWS = 200
# If the promise failed exactly as often as it may, the count of failures would exceed this once in a thousand seeds.
MOST_FAILURES = binom.ppf(0.999, DRAWS, 0.1)


def answers(probability, label=None, entity=None):
    names = (pl.Series(np.arange(len(probability)) if entity is None else entity)).cast(pl.String)
    frame = pl.DataFrame({"entity": names, "unit": names, "probability": probability, "eligible": True})
    return frame.with_columns(matched_probability="probability", label=pl.lit(None) if label is None else label * 1.0)


def promise_note(notes):
    [note] = [note for note in notes if note.kind == Kind.PROMISE]
    return note


@pytest.mark.parametrize(("right", "count"), [(0, 5), (22, 22), (95, 100), (1, 1), (270, 300)])
def test_bounds_are_clopper_and_pearsons(right, count):
    trials = Trials.above(np.zeros(1), np.ones(count), np.arange(count) < right, pl.Series(range(count)))
    oracle = binomtest(right, count, 0.9, alternative="greater")
    assert trials.p_value(0.9) == pytest.approx([oracle.pvalue])
    assert trials.lower_bound(0.8) == pytest.approx([oracle.proportion_ci(0.8).low])


def test_answers_about_one_entity_count_by_kishs_formula():
    probability, unit = np.array([0.9, 0.8, 0.7, 0.6]), pl.Series(list("aaab"))
    trials = Trials.above(np.array([0.95, 0.7, 0.6]), probability, np.ones(4), unit)
    assert trials.total == pytest.approx([0, 9 / 9, 16 / 10])


@pytest.mark.parametrize(
    ("accuracy", "slots", "least_answered"),
    [
        pytest.param(lambda p: 0.7 + 0.3 * p, 1, 0.25, id="overconfident"),
        pytest.param(lambda p: 0.895 + 0 * p, 1, 0, id="just short everywhere"),
        pytest.param(lambda p: np.where(p > 0.8, 0.8, 0.92), 1, 0, id="worst at the top"),
        pytest.param(lambda p: 0.895 + 0 * p, 10, 0, id="slots that err together"),
    ],
)
def test_the_promise_fails_no_more_often_than_it_may(accuracy, slots, least_answered):
    rng, population = np.random.default_rng(0), np.linspace(0, 1, 2000)
    candidates, failures, answered = answers(population), 0, []
    for _ in range(DRAWS):
        probability = rng.random(300)
        columns = probability, rng.random(300) < accuracy(probability), np.arange(300)
        with pytest.MonkeyPatch.context() as patch, collecting_notes():
            patch.setattr("sfvjax.decide.precision._Promise._entities_needed", lambda *_: None)  # It is slow.
            cut = PROMISE.fit(candidates, answers(*(column.repeat(slots) for column in columns))).single
        above = population[population > cut]
        failures += len(above) > 0 and accuracy(above).mean() < 0.9
        answered.append(len(above) / len(population))
    assert failures <= MOST_FAILURES
    assert np.mean(answered) >= least_answered


def test_with_too_few_labels_nothing_is_accepted_and_the_note_says_how_many():
    def fitted(count):
        with collecting_notes() as notes:
            cut = PROMISE.fit(answers(np.ones(50)), answers(np.ones(count), np.ones(count))).single
        return cut, promise_note(notes)

    assert 0.9**22 < 0.1 < 0.9**21
    assert fitted(22)[0] < 1
    for count in (0, 10, 21):
        cut, note = fitted(count)
        assert cut == 1
        assert 22 <= int(re.search(r"needs about (\d+)", note)[1]) <= 24


def test_a_target_out_of_reach_asks_for_no_more_labels():
    with collecting_notes() as notes:
        PROMISE.fit(answers(np.ones(50)), answers(np.ones(100), np.arange(100) % 2))
    assert "Lower the target" in promise_note(notes)


@pytest.mark.parametrize("settings", [{"confidence": 0}, {"confidence": 1}, {"target": 1, "confidence": 0.9}])
def test_a_promise_that_cannot_be_tested_is_refused(settings):
    with pytest.raises(SettingError):
        Precision(**settings)


@pytest.fixture(scope="module")
def panel():
    return quiz([0.8, 0.7, 0.7, 0.6], labels=3, items=1500, seed=2)


@pytest.fixture(scope="module")
def promised(panel):
    return panel.auto(train_gold=panel.gold.head(400), decision=PROMISE)


def test_a_promise_holds_on_the_other_slots(panel, promised):
    scores = promised.score(panel.gold.tail(1100))
    assert panel.accuracy() < 0.9 < scores["precision"]
    assert scores["recall"] > 0.5
    assert "400 labelled entities" in promise_note(promised.notes)


def test_a_saved_promise_decides_each_entity_as_the_batch_did(panel, promised, tmp_path):
    promised.write(tmp_path)
    some = pl.col("entity") >= "e01400"
    again = sfvjax.load_model(tmp_path / "model.json").apply(panel.claims.filter(some))
    assert_frame_equal(again.values, promised.values.filter(some))
    assert len(pl.read_csv(tmp_path / "held_out.csv")) == len(promised.held_out)
    assert "From 400 held-out answers" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_held_out_prediction_does_not_depend_on_its_own_label(panel, promised):
    is_first = pl.col("entity") == "e00000"
    changed = panel.gold.head(400).with_columns(value=pl.when(is_first).then(pl.lit("other")).otherwise("value"))
    before, after = promised.held_out, panel.auto(train_gold=changed).held_out
    assert before.filter(is_first)["label"].sum() == 1
    assert after.filter(is_first)["label"].sum() == 0
    assert_frame_equal(before.filter(is_first).select("probability"), after.filter(is_first).select("probability"))
    assert not np.allclose(before["probability"], after["probability"])


def test_corrections_never_count_toward_a_promise(panel):
    result = panel.auto(corrections=panel.gold.head(300), train_gold=panel.gold.head(310), decision=PROMISE)
    assert result.held_out["entity"].n_unique() == 10
    assert result.values.filter("accepted")["reason"].to_list() == ["corrected"] * 300


def test_a_fixed_model_is_tested_on_its_own_predictions(panel):
    fitted = panel.auto()
    result = fitted.model.apply(panel.claims, train_gold=panel.gold.head(400), decision=PROMISE)
    own = fitted.values.filter(pl.col("entity") < "e00400")["probability"]
    np.testing.assert_allclose(result.held_out["probability"], own)
    assert result.score(panel.gold.tail(1100))["precision"] > 0.9


def test_without_a_confidence_nothing_is_promised(panel):
    result = panel.auto(decision=Precision(0.8))
    assert 0.8 <= result.values.filter("accepted")["probability"].mean() < 0.81
    assert "not promised" in promise_note(result.notes)
    assert Kind.PROMISE not in kinds(panel.auto())
    with pytest.raises(SettingError, match="train_gold"):
        _ = result.held_out
