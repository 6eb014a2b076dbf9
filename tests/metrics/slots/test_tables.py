import polars as pl
import pytest

from sfvjax.errors import InputError, SettingError
from sfvjax.metrics.slots import load_key, score_by
from sfvjax.metrics.slots.api import score_slots


def table(*rows, also=()):
    return pl.DataFrame(rows, schema=["entity", "slot", "value", *also], orient="row")


def counts(result):
    return result["correct"], result["responses"], result["answers"]


GOLD = table(
    ("ada", "city", "Ely"),
    ("ada", "city", "City of Ely"),
    ("ada", "pets", "cat"),
    ("ada", "pets", "newt"),
    ("bo", "city", None),
)


def test_gold_rows_are_spellings_or_answers_by_kind():
    answers = table(("ada", "city", " City of Ely"), ("ada", "pets", "cat"), ("ada", "pets", "newt"))
    assert counts(score_slots(GOLD, answers, list_slots=["pets"])) == (3, 3, 3)
    assert counts(score_slots(GOLD, answers, list_slots="pets")["list"]) == (2, 2, 2)
    assert counts(score_slots(GOLD, answers)) == (2, 3, 2)


def test_only_covered_slots_are_scored():
    answers = table(("ada", "city", "Ely"), ("bo", "city", "Rye"), ("cy", "city", "Rye"))
    assert counts(score_slots(GOLD, answers)) == (1, 2, 2)
    assert counts(score_slots(GOLD, answers, answerable=True)) == (1, 1, 2)
    assert counts(score_slots(GOLD, answers, slots=answers)) == (1, 2, 1)


def test_case_matters_only_to_an_exact_comparison():
    answers = table(("ada", "city", "ELY"))
    assert score_slots(GOLD, answers)["correct"] == 1
    assert [score_slots(GOLD, answers, exact=True, nocase=nocase)["correct"] for nocase in (False, True)] == [0, 1]
    with pytest.raises(SettingError, match="`nocase` must be true or false"):
        score_slots(GOLD, answers, nocase="no")


def test_a_values_file_gives_its_accepted_rows_and_kinds(tmp_path):
    rows = [("ada", "city", "Ely", False, "single"), ("ada", "pets", "cat", True, "list")]
    table(*rows, also=["accepted", "kind"]).write_csv(tmp_path / "values.csv")
    GOLD.write_csv(tmp_path / "gold.csv")
    assert counts(score_slots(tmp_path / "gold.csv", str(tmp_path / "values.csv"))) == (1, 1, 3)


def test_abstaining_scores_zero_but_other_data_is_an_error():
    assert score_slots(GOLD, table(("ada", "city", "Ely", False), also=["accepted"]))["f1"] == 0
    with pytest.raises(InputError, match="no slot in common: one has 'ada:town'"):
        score_slots(GOLD, table(("ada", "town", "Ely")))


def test_a_source_counts_once_for_each_value():
    rows = [("ada", "city", value, source) for value, source in (("Ely", "a"), ("Ely", "a"), ("Rye", "a"))]
    claims = table(*rows, ("ada", "city", "Ely", "b"), also=["source"])
    scores = score_by(load_key(GOLD), claims).select("source", "correct", "responses")
    assert scores.rows() == [("a", 1, 2), ("b", 1, 1)]
