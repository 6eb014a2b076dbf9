import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal
from support import accepted, claims, gold, kinds, probabilities

import sfvjax
from sfvjax.constraints import AtMost, Exclusion, Hierarchy, Order, Symmetric
from sfvjax.decide import Threshold, Top
from sfvjax.errors import InfeasibleError, InputError
from sfvjax.io.simulate import simulate
from sfvjax.notes import Kind

BORN = claims("a ada born Paris .9", "b ada born Paris .8", "c ada born London .1", "a bo born Rome .9")
CHILDREN = claims("a ada kids Anne .9", "b ada kids Anne .9", "a ada kids Ralph .2", "b ada kids Rex .9")


def no_answer(entity, slot):
    return pl.DataFrame([(entity, slot, None)], dict.fromkeys(("entity", "slot", "value"), pl.String), orient="row")


@pytest.mark.parametrize(
    "method",
    [{}, {"preset": "auto"}, {"loss": "log"}, {"loss": "huber"}, {"constraints": []}, {"decision": Threshold(1, 1)}],
    ids=str,
)
@pytest.mark.parametrize("value", ["London", "Ely", None])
def test_a_correction_is_kept_by_every_method(method, value):
    corrections = gold(f"ada born {value}") if value else no_answer("ada", "born")
    result = sfvjax.aggregate(BORN, corrections=corrections, **method)
    answer = result.answers.filter(entity="ada").select("value", "probability", "corrected")
    assert answer.rows() == [(value, pytest.approx(1), True)]
    assert probabilities(result)["Paris"] == pytest.approx(0, abs=1e-6)
    assert result.sources["source"].to_list() == ["a", "b", "c"]
    assert len(result.claims) == len(BORN)


@pytest.mark.parametrize("preset", ["paper", "auto"])
def test_random_corrections_are_all_kept_in_any_order(preset):
    simulated, truth = simulate(entities=30, teams=3)
    slots = simulated.rows.select("entity", "slot").unique(maintain_order=True).sample(40, seed=1)
    corrections = truth.table.join(slots, on=["entity", "slot"], how="semi")
    result = sfvjax.aggregate(simulated, preset=preset, corrections=corrections)
    kept = result.answers.join(slots, on=["entity", "slot"], how="semi").select(corrections.columns)
    assert_frame_equal(kept, corrections, check_row_order=False)
    shuffled = sfvjax.aggregate(
        simulated, preset=preset, corrections=corrections.sample(fraction=1, shuffle=True, seed=2)
    )
    assert_frame_equal(shuffled.values, result.values)


def test_a_correction_finds_the_candidate_that_it_spells():
    values = sfvjax.aggregate(BORN, preset="auto", corrections=gold("ada born LONDON")).values.filter(entity="ada")
    assert values.select("value", "supporters", "reason").rows() == [
        ("LONDON", 1, "corrected"),
        ("Paris", 2, "refuted"),
    ]


def test_a_typed_correction_finds_its_number():
    table = claims("a inv total $1,200", "b inv total $7,200", "c inv total $7,200")
    result = sfvjax.aggregate(table, types={"total": "money"}, corrections=gold("inv total $1200.00"))
    assert result.answers.select("value", "estimate").rows() == [("$1200.00", 1200)]
    assert len(result.values) == 2


def test_a_corrected_list_is_complete():
    corrections = gold("ada kids Anne", "ada kids Ralph", "ada kids Byron", "ada kids Zoe")
    assert accepted(sfvjax.aggregate(CHILDREN, list_slots=["kids"], corrections=corrections)) == set(
        corrections["value"]
    )


def test_two_values_for_a_single_valued_slot_are_refused():
    with pytest.raises(InputError, match=r"'Ely' and 'London' for 'ada', 'born', which is single-valued"):
        sfvjax.aggregate(BORN, corrections=gold("ada born London", "ada born Ely"))


def test_a_slot_that_nobody_answered_is_kept_with_a_note():
    result = sfvjax.aggregate(BORN, preset="auto", corrections=gold("cy born Oslo"))
    assert accepted(result) == {"Paris", "Rome", "Oslo"}
    assert Kind.UNCLAIMED in kinds(result)


def test_no_corrections_change_nothing():
    assert_frame_equal(
        sfvjax.aggregate(BORN, corrections=no_answer("ada", "born").clear()).values, sfvjax.aggregate(BORN).values
    )


def test_corrections_flow_through_the_constraints():
    table = claims("a ada born 1990 .9", "b ada born 1815 .3", "a ada died 1852 .4", "b ada died 1999 .9")
    rules = [Exclusion(), Order("born", "died")]
    assert accepted(sfvjax.aggregate(table, preset="paper", constraints=rules)) == {"1990", "1999"}
    result = sfvjax.aggregate(table, preset="paper", constraints=rules, corrections=gold("ada died 1852"))
    assert accepted(result) == {"1815", "1852"}
    assert probabilities(result)["1990"] == pytest.approx(0, abs=1e-6)


def test_a_correction_reaches_another_entity():
    table = claims("a ann spouse bo .2", "a bo spouse ann .2", "b bo spouse cy .9")
    result = sfvjax.aggregate(table, constraints=[Exclusion(), Symmetric("spouse")], corrections=gold("ann spouse bo"))
    assert accepted(result) == {"ann", "bo"}


def test_what_a_correction_lies_within_is_true_too(save):
    table = claims("a ada born France .3", "b ada born Paris .9", "c ada born Spain .9")
    places = Hierarchy(save("child,parent\nLyon,France\nParis,France"))
    result = sfvjax.aggregate(table, constraints=[Exclusion(), places], corrections=gold("ada born Lyon"))
    assert probabilities(result) == pytest.approx({"Lyon": 1, "France": 1, "Paris": 0, "Spain": 0}, abs=1e-6)
    assert accepted(result) == {"Lyon"}


def test_a_contradiction_names_the_corrections_and_the_constraint():
    table = claims("a ada born 1815", "a ada died 1852")
    with pytest.raises(InfeasibleError) as error:
        sfvjax.aggregate(table, constraints=[Order("born", "died")], corrections=gold("ada born 1900", "ada died 1852"))
    assert all(words in str(error.value) for words in ("'born' to '1900'", "'died' to '1852'", "Order"))
    with pytest.raises(InfeasibleError, match=r"(?s)(?=.*AtMost).*'kids' to 'Anne' and 'Ralph'"):
        sfvjax.aggregate(
            CHILDREN,
            list_slots=["kids"],
            constraints=[AtMost("kids", 1)],
            corrections=gold("ada kids Anne", "ada kids Ralph"),
        )


def test_an_explanation_tells_of_the_correction():
    text = sfvjax.aggregate(BORN, corrections=gold("ada born Ely")).explain("ada", "born")
    assert "'Ely' has probability 1.000: accepted, because a correction" in text
    assert "'Paris' has probability 0.000: not accepted, because a correction" in text


def test_corrections_show_that_two_sources_err_together():
    panel = quiz([0.95, 0.5], labels=20, items=300, seed=3, is_open=True)
    panel = panel.joined(panel.answers[1])
    assert panel.accuracy() < 0.6
    taught = panel.auto(decision=Top(), corrections=panel.gold.head(40))
    assert taught.score(panel.gold.tail(260))["recall"] > 0.9
    assert taught.sources["family"].to_list() == ["s00", "s01", "s01"]


def test_labels_do_not_make_families_of_independent_sources():
    for seed in range(3):
        panel = quiz([0.8, 0.7, 0.7, 0.6], labels=2, items=200, seed=seed)
        assert panel.auto(corrections=panel.gold.head(60)).sources["family"].n_unique() == 4


def test_a_model_keeps_corrections_without_learning_from_them():
    panel = quiz([0.9, 0.7, 0.6], labels=4, items=50)
    fitted = panel.auto()
    result = fitted.model.apply(panel.claims, corrections=gold("e00000 q0 other"))
    assert result.answers["value"][0] == "other"
    others = pl.col("entity") != "e00000"
    np.testing.assert_allclose(result.values.filter(others)["probability"], fitted.values.filter(others)["probability"])


REPLIES = {
    "a": [{"id": 1, "shop": {"city": "Bonn"}, "note": "x", "items": [{"name": "Desk", "qty": 1}], "tags": ["new"]}],
    "b": [{"id": 1, "shop": {"city": "Bonn"}, "note": "x", "items": [{"name": "Desk", "qty": 1}], "tags": ["new"]}],
    "c": [{"id": 1, "shop": {"city": "Köln"}, "items": [{"name": "Desk", "qty": 2}, {"name": "Lamp", "qty": 1}]}],
}


def test_records_are_corrected_through_their_sheet():
    sheet = sfvjax.aggregate_records(REPLIES).review()
    written = {"shop.city": "Ulm", "note": "(none)", "tags": "old | sold"}
    sheet = sheet.with_columns(correction=pl.col("slot").replace_strict(written, default=None))
    is_lamp = pl.col("choices").str.starts_with("Lamp")
    is_desks_count = pl.col("choices").str.contains(r"\| 2 ")
    sheet = sheet.with_columns(correction=pl.when(is_desks_count).then(pl.lit("3")).otherwise("correction"))
    assert sfvjax.aggregate_records(REPLIES, corrections=sheet).records() == [
        {"id": 1, "shop": {"city": "Ulm"}, "note": None, "items": [{"name": "Desk", "qty": 3}], "tags": ["old", "sold"]}
    ]
    with_lamp = sheet.with_columns(correction=pl.when(is_lamp).then(pl.lit("Lamp")))
    [record] = sfvjax.aggregate_records(REPLIES, corrections=with_lamp).records()
    assert [item["name"] for item in record["items"]] == ["Desk", "Lamp"]
