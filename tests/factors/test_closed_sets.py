"""With labels, any value of a closed set can be the answer, whether or not a source gave it."""

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax.constraints import Hierarchy
from sfvjax.data.closed_sets import ClosedSet

GRADES = ["poor", "fair", "good", "fine", "superb"]
TRUTH = np.random.default_rng(0).integers(1, 5, 300)


def graded(names=GRADES, truth_names=None):
    """Three judges who are each one grade too harsh, so that none ever gives the highest."""
    rows = [
        {"source": source, "entity": f"e{k:03}", "slot": "grade", "value": names[true - 1]}
        for k, true in enumerate(TRUTH)
        for source in "abc"
    ]
    gold = [{"entity": f"e{k:03}", "slot": "grade", "value": (truth_names or names)[t]} for k, t in enumerate(TRUTH)]
    return pl.DataFrame(rows), pl.DataFrame(gold)


@pytest.fixture(scope="module")
def trained():
    rows, gold = graded()
    return sfvjax.aggregate(rows, train_gold=gold[:100])


def test_harsh_judges_are_corrected(trained):
    assert trained.answers["value"].to_list() == graded()[1]["value"].to_list()
    assert trained.score(graded()[1][100:])["f1"] == 1
    assert trained.sources["precision"].max() < 0.5


def test_every_value_is_a_candidate_and_no_claim_is_made_up(trained):
    assert len(trained.values) == len(GRADES) * len(TRUTH)
    assert trained.values.group_by("entity").agg(pl.sum("probability"))["probability"].max() <= 1
    assert len(trained.claims) == 3 * len(TRUTH)
    assert trained.sources["source"].to_list() == ["a", "b", "c"]
    assert "No source claimed it" in trained.explain("e200")


def test_without_labels_only_claimed_values_are_candidates():
    assert len(sfvjax.aggregate(graded()[0]).values) == len(TRUTH)


def test_a_saved_model_offers_the_same_values_to_an_entity_alone(trained, tmp_path):
    trained.write(tmp_path, graded()[1])
    request = graded()[0].filter(entity="e200").to_dicts()
    alone = sfvjax.load_model(tmp_path / "model.json").apply(request)
    assert_frame_equal(alone.values, trained.values.filter(entity="e200"))


def test_a_large_table_in_parts_gets_the_same_values(trained, monkeypatch):
    monkeypatch.setattr("sfvjax.data.table.PART_CLAIMS", 100)
    assert_frame_equal(trained.model.apply(graded()[0]).values, trained.values)


def test_the_labels_may_use_other_words_than_the_sources():
    rows, gold = graded(truth_names=list("EDCBA"))
    assert sfvjax.aggregate(rows, train_gold=gold[:100]).score(gold[100:])["f1"] == 1


def test_spellings_of_one_value_are_one_option():
    rows, gold = graded(list("12345"), [f"{k}.0" for k in range(1, 6)])
    result = sfvjax.aggregate(rows, train_gold=gold[:100])
    assert len(result.values) == len(GRADES) * len(TRUTH)
    assert result.score(gold[100:])["f1"] == 1


def test_held_out_predictions_have_the_unclaimed_values(trained):
    answers = trained.held_out.filter("eligible")
    assert len(answers) == 100
    assert answers["label"].min() == 1


def test_an_answer_that_no_source_gave_counts_as_overruling_the_vote(trained):
    (note,) = (note for note in trained.notes if "most sources give" in note)
    share = trained.values.filter("accepted").select((pl.col("supporters") == 0).mean()).item()
    assert share > 0.5
    assert int(note.removeprefix("In ").partition("%")[0]) >= round(100 * share)


def test_a_saved_models_threshold_is_chosen_on_labels_in_another_case(trained):
    rows, gold = graded(truth_names=[grade.upper() for grade in GRADES])
    decision = sfvjax.decide.Precision(0.9, confidence=0.9)
    result = sfvjax.aggregate(rows, model=trained.model, train_gold=gold[100:], decision=decision)
    assert result.score(gold)["recall"] > 0.95


def test_a_corrected_slot_has_only_its_correction_and_its_claims():
    rows, gold = graded()
    fixes = [{"entity": "e200", "slot": "grade", "value": "superb"}, {"entity": "e201", "slot": "grade", "value": None}]
    result = sfvjax.aggregate(rows, train_gold=gold[:100], corrections=fixes)
    assert result.answers.filter("corrected")["value"].to_list() == ["superb", None]
    assert not result.values.select("entity", "value").is_duplicated().any()
    assert result.score(gold[202:])["f1"] == 1


def test_a_stray_answer_competes_with_the_closed_set(trained):
    request = [
        {"source": s, "entity": "x", "slot": "grade", "value": v}
        for s, v in zip("abc", ["?", "good", "good"], strict=True)
    ]
    result = trained.model.apply(request)
    assert sorted(result.values["value"]) == sorted(["?", *GRADES])
    assert result.answers["value"].to_list() == ["fine"]


def test_open_answers_have_no_closed_set():
    simulated = quiz([0.9, 0.8, 0.7], labels=3, items=60, is_open=True)
    assert simulated.auto(train_gold=simulated.gold).values["supporters"].min() == 1


def test_under_a_hierarchy_an_unclaimed_parent_does_not_drag_its_child_down():
    simulated = quiz([0.9, 0.9, 0.9], labels=3, items=100)
    tree = Hierarchy([{"child": "v0", "parent": "v1"}])
    result = simulated.auto(train_gold=simulated.gold, constraints=["exclusion", tree])
    assert result.values.filter(value="v0", supporters=3)["accepted"].all()


@pytest.mark.parametrize("names", [GRADES, [1, 2, 3, 4, 5], list("12345")])
def test_a_record_gets_an_unclaimed_value_in_the_type_of_its_field(names):
    sources = {s: [{"id": k, "grade": names[true - 1]} for k, true in enumerate(TRUTH)] for s in "abc"}
    truth = [{"id": k, "grade": names[true]} for k, true in enumerate(TRUTH)]
    assert sfvjax.aggregate_records(sources, train_gold=truth[:100]).records() == truth


@pytest.mark.parametrize("kind", ["ordinal", "number"])
def test_levels_learn_each_sources_offset_and_scale(kind):
    """One judge is harsh, one keeps to the middle of the scale, and one counts the other way round."""
    rng = np.random.default_rng(1)
    truth = rng.integers(1, 8, 500)
    means = {"harsh": truth - 2, "timid": 4 + (truth - 4) / 2, "reversed": 8 - truth}
    ratings = {
        source: (mean + rng.normal(0, 0.5, 500)).round().clip(1, 7).astype(int) for source, mean in means.items()
    }
    rows = [{"source": s, "entity": k, "value": int(own[k])} for s, own in ratings.items() for k in range(500)]
    labels = [{"entity": k, "value": int(truth[k])} for k in range(100)]
    value_type = sfvjax.types.Ordinal() if kind == "ordinal" else sfvjax.types.Number(tolerance=0)
    answers = sfvjax.aggregate(rows, types={"value": value_type}, train_gold=labels, decision="top").answers
    answers = answers.sort(pl.col("entity").cast(int))
    design = np.column_stack([np.ones(500), *ratings.values()])
    regression = (design @ np.linalg.lstsq(design[:100], truth[:100])[0]).round()
    error = abs(answers["value"].cast(float).to_numpy() - truth)[100:].mean()
    assert error < abs(regression - truth)[100:].mean() + 0.08


def test_a_later_set_keeps_the_earlier_spellings_and_adds_its_own_values():
    earlier = ClosedSet(["No", "Yes"], {"no": 0, "yes": 1}, None)
    later = ClosedSet(["maybe", "yes."], {"maybe": 0, "yes.": 1, "yes": 1}, None)
    assert earlier.followed_by(later) == ClosedSet(
        ["No", "Yes", "maybe"], {"no": 0, "yes": 1, "yes.": 1, "maybe": 2}, None
    )
