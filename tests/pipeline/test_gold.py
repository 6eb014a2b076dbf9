"""Gold is matched with the claims as the user meant it, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import claims, gold

import sfvjax
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.grouping import Spellings
from sfvjax.io.tables import read_claims
from sfvjax.types import Number

NAMES = {"source": "model", "entity": "question", "value": "said"}
TABLE = pl.DataFrame(
    {"model": list("abab"), "question": list("ppqq"), "said": list("xxyy"), "truth": ["z", "z", None, None]}
)


def counts(scores):
    return scores["correct"], scores["responses"], scores["answers"]


def test_a_merged_spelling_is_right_in_memory_on_disk_and_for_the_baselines(tmp_path):
    table = claims("a e s Oslo", "b e s Oslo", "c e s OSLO.", "a e l Ash", "b e l Ash", "c e l ash", "a f s Ely")
    truth = gold("e s OSLO.", "e l ash", "e l Oak", "f s Rye")
    result = sfvjax.aggregate(table, grouping="spellings", list_slots=["l"])
    scores = result.write(tmp_path, truth)
    assert counts(scores) == (2, 3, 4)
    assert {row["correct"] for row in scores["comparison"]} == {2}
    for response in (result.values, tmp_path / "values.csv", tmp_path / "values.parquet"):
        assert counts(sfvjax.score_slots(truth, response)) == (2, 3, 4)


def rows_of(*rows, names=("entity", "value")):
    return [dict(zip(names, row, strict=True)) for row in rows]


def said(*values, entity="e"):
    return [{"source": f"s{k}", "entity": entity, "value": value} for k, value in enumerate(values)]


@pytest.mark.parametrize(
    ("claimed", "true", "options", "correct"),
    [
        ("7.0", "7", {}, 1),
        ("Zoe\u0308", "Zo\u00eb", {"grouping": "exact"}, 1),
        ("OAK", "oak.", {}, 1),
        ("OAK", "oak", {"grouping": "exact"}, 0),
        ("9 June 1870", "1870-06-09", {}, 1),
        ("Acme", "ACME, Inc.", {}, 1),
        ("Bombay", "mumbai", {"grouping": Spellings(aliases={"Bombay": "Mumbai"})}, 1),
        ("10", "1", {}, 0),
        ("1.000", "1", {}, 0),
        ("2.2", "2.20", {}, 0),
        ("2.2", "2.20", {"grouping": "exact"}, 0),
        ("2.2", "2.20", {"types": {"value": "number"}}, 1),
        ("2.2", "2.3", {"types": {"value": Number(tolerance=0.2)}}, 1),
        ("$5", "\u20ac5", {"types": {"value": "money"}}, 0),
        ("1870-06-09", "09/06/1870", {"types": {"value": "date:dmy"}}, 1),
        ("Unknown", "unknown", {"types": {"value": "date"}}, 1),
    ],
)
def test_gold_matches_a_claim_wherever_the_run_would_merge_the_two(claimed, true, options, correct, tmp_path):
    truth = {"e": true}
    assert len(sfvjax.aggregate(said(claimed, true), **options).values) == 2 - correct
    result = sfvjax.aggregate(said(claimed, claimed), **options)
    assert {row["correct"] for row in result.write(tmp_path, truth)["comparison"]} == {correct}
    assert sfvjax.score_slots(truth, tmp_path / "values.csv")["correct"] == correct
    trained = sfvjax.aggregate(said(claimed, claimed), train_gold=truth, **options)
    assert trained.held_out["label"].to_list() == [correct]


def test_the_spelling_of_the_gold_changes_no_result_and_no_score():
    rng, trees = np.random.default_rng(0), np.array(["Ash", "Elm", "Oak"])
    true = rng.choice(trees, 24)
    matrix = np.where(rng.random((24, 3)) < 0.7, true[:, None], rng.choice(trees, (24, 3)))
    respelt = np.array([f"{tree.upper()}." for tree in true])

    def outcome(truth):
        result = sfvjax.aggregate(matrix, wide=True, train_gold=truth)
        validated = sfvjax.cross_validate(matrix, truth, wide=True, folds=2, metrics=["f1"])
        worth = sfvjax.source_value(matrix, truth, wide=True).select("source", "accuracy", "loss_without")
        return result.values.rows(), result.score(truth), validated, worth.rows()

    assert outcome(respelt) == outcome(true)


def test_gold_merges_no_claims():
    table = said("Jo Ash", "Jo A. Ash", "Jo B. Ash", "1870", "9 June")
    plain = sfvjax.aggregate(table).values.select("value", "spellings")
    trained = sfvjax.aggregate(table, train_gold={"e": "9 June 1870"})
    assert_frame_equal(trained.values.select("value", "spellings"), plain)
    assert trained.evaluate({"e": "jo b. ash"}).judged.filter("correct")["value"].to_list() == ["Jo B. Ash"]


def test_alike_values_of_a_list_each_find_their_own_truth():
    truth = rows_of(("e", "NO"), ("e", "No"), ("e", "ACME"), ("e", "ACME INC"))
    answers = rows_of(("e", "NO"), ("e", "No"), ("e", "acme"), ("e", "acme inc"))
    assert counts(sfvjax.score_slots(truth, answers, list_slots=["value"])) == (4, 4, 4)
    assert counts(sfvjax.score_slots(truth[:1], answers[:2], list_slots=["value"])) == (1, 2, 1)


def test_a_run_with_parts_of_the_users_own_is_scored_from_its_file_or_refused(tmp_path):
    sfvjax.aggregate(said("Oak"), constraints=[lambda candidates: []]).write(tmp_path / "a")
    assert sfvjax.score_slots({"e": "oak"}, tmp_path / "a/answers.csv")["correct"] == 1
    sfvjax.aggregate(said("Oak"), grouping=Spellings(key=str.lower)).write(tmp_path / "b")
    with pytest.raises(InputError, match="exact=True"):
        sfvjax.score_slots({"e": "oak"}, tmp_path / "b/values.csv")
    assert sfvjax.score_slots({"e": "oak"}, tmp_path / "b/values.csv", exact=True)["correct"] == 0


def assert_refused(table, truth, words, **options):
    with pytest.raises(InputError, match=words):
        sfvjax.aggregate(table, **options).score(truth)
    with pytest.raises(InputError, match=words):
        sfvjax.aggregate(table, train_gold=truth, **options)


@pytest.mark.parametrize(
    ("kind", "claimed", "true"),
    [("date", "1870-06-09", "06/09/1870"), ("number", "12", "a dozen or so"), ("ordinal:low<high", "low", "lo")],
)
def test_gold_that_its_type_cannot_read_is_refused(kind, claimed, true):
    assert_refused(said(claimed), {"e": true}, f"cannot read the gold's '{true}'", types={"value": kind})


def test_a_subset_of_the_sources_need_not_have_the_unparsed_gold():
    worth = sfvjax.source_value(said("3", "3", "many"), train_gold={"e": "many"}, types={"value": "number"})
    assert len(worth) == 3


PETS = [row for entity in "abcd" for row in said("cat", "cat", "dog", entity=entity)]


@pytest.mark.parametrize(
    ("truth", "words"),
    [
        (rows_of(("a", "cat"), ("a", "dog"), ("a", "dog")), "as votes"),
        (rows_of(("a", "cat"), ("a", "dog"), ("b", "cat"), ("b", "cat")), "as votes"),
        (rows_of(("a", "cat"), ("a", "dog"), ("b", "Cat"), ("c", "dog")), "as votes"),
        (rows_of(("a", "cat"), ("a", None)), "no answer"),
        (rows_of(("a", "cat", "Ida"), ("a", "dog", "Max"), names=("entity", "value", "source")), "different people"),
    ],
)
def test_conflicting_labels_are_refused(truth, words):
    assert_refused(PETS, truth, words)
    with pytest.raises(InputError, match=words):
        sfvjax.score_slots(truth[::-1], rows_of(("a", "cat")))
    assert sfvjax.aggregate(PETS, list_slots=["value"]).score(truth)["correct"]


def test_labels_conflict_across_files_beside_the_claims_and_by_type(save):
    files = [save(f"entity,value\na,{pet}\n", f"{pet}.csv") for pet in ("cat", "dog")]
    assert_refused(PETS, files, "different people or files")
    assert_refused(said("3"), rows_of(("e", "3"), ("e", "4")), "different values", types={"value": "number"})
    table = TABLE.with_columns(truth=pl.Series(list("xzyy")))
    with pytest.raises(InputError, match="conflicting labels"):
        sfvjax.aggregate(table, columns=NAMES).score(table, columns={"value": "truth"})


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(
    "truth",
    [
        rows_of(("a", "cat"), ("a", "kitten"), ("b", "cat")),
        rows_of(("a", "cat"), ("a", "Cat"), ("a", "cat"), ("b", "cat")),
        rows_of(("a", "cat"), ("a", "feline"), ("b", "cat"), ("b", "feline")),
        rows_of(("a", "cat"), ("a", "cat"), ("a", "puss"), ("b", "cat"), ("b", "tom"), ("z", "ox"), ("z", "cow")),
    ],
)
def test_aliases_and_labels_that_agree_are_no_conflict(truth, copies):
    assert counts(sfvjax.aggregate(PETS).score(truth * copies))[:2] == (2, 2)


def test_nists_scoring_stays_strict(save):
    key = save("1\tQ1:per:title\tD2\tart\u00a0dealer\t10-15\t0-3\t0-40\tC\tC\tC\tC\t1\n", "key.tsv")
    for value, correct in (("art\u00a0dealer", 1), ("art dealer", 0)):
        row = {"entity": "Q1", "slot": "per:title", "value": value, "spellings": '["art dealer", "art\u00a0dealer"]'}
        assert sfvjax.score_slots(key, [row], slots=pl.DataFrame([row]), anydoc=True)["correct"] == correct


def test_gold_has_the_claims_names_but_its_own_value_comes_first():
    result = sfvjax.aggregate(TABLE, columns=NAMES)
    assert counts(result.score([{"question": "p", "said": "x"}])) == (1, 1, 1)
    assert counts(result.score([{"question": "p", "said": "x", "value": "z"}])) == (0, 1, 1)


def test_columns_describe_the_gold_of_claims_that_are_read_already():
    read, truth = read_claims(claims("a p value x")), [{"question": "p", "said": "x"}]
    assert counts(sfvjax.aggregate(read, columns=NAMES, train_gold=truth).score(truth)) == (1, 1, 1)


def test_beside_the_claims_an_empty_cell_is_no_label():
    assert counts(sfvjax.aggregate(TABLE, columns=NAMES).score(TABLE, columns={"value": "truth"})) == (0, 1, 1)


def test_the_claims_are_never_their_own_gold(save):
    with pytest.raises(InputError, match=r"'said' holds claims.*'truth'"):
        sfvjax.aggregate(TABLE, columns=NAMES).score(TABLE.reverse())
    with pytest.raises(InputError, match="'said' holds claims"):
        sfvjax.aggregate(TABLE, columns=NAMES, train_gold=TABLE)
    files = [save("entity,value\ne,x\n", name) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match="'value' holds claims"):
        sfvjax.aggregate(files).score(files[0])
    wide = pd.DataFrame({"a": ["x"], "b": ["x"], "truth": ["y"]})
    with pytest.raises(InputError, match=r"'truth' holds claims.*`sources`"):
        sfvjax.aggregate(wide, wide=True).score(wide, columns={"value": "truth"})
    chosen = sfvjax.aggregate(wide, wide=True, sources=["a", "b"])
    assert counts(chosen.score(wide, columns={"value": "truth"})) == (0, 1, 1)


@pytest.mark.parametrize(
    "truth", [np.array([4, 9, -1]), [4, 9, -1], pd.Series([-1, 9, 4], index=[2, 1, 0]), {1: 9, 0: 4.0, 2: -1}]
)
def test_gold_as_values_alone(truth):
    result = sfvjax.aggregate(np.array([[4, 4], [5, -1], [6, 6]]), wide=True, no_answer=[-1])
    assert counts(result.score(truth)) == (1, 3, 2)


def test_gold_by_position_needs_claims_by_position():
    matrix = pd.DataFrame({"a": [4, 5], "b": [4, 5]})
    with pytest.raises(InputError, match="3 values by position, but the claims have 2 rows"):
        sfvjax.aggregate(matrix, wide=True).score([4, 5, 6])
    with pytest.raises(InputError, match="the claims name their entities"):
        sfvjax.aggregate(matrix[::-1], wide=True).score([5, 4])


def test_a_saved_index_names_the_entities_of_claims_and_gold_alike(save):
    frame = pd.DataFrame({"a": ["x", "y"], "b": ["x", "y"], "truth": ["x", "y"]}, index=[1, 0])
    result = sfvjax.aggregate(save(frame.to_csv()), wide=True, sources=["a", "b"])
    assert (
        result.score(frame["truth"])["f1"] == result.score(save(frame.to_csv()), columns={"value": "truth"})["f1"] == 1
    )


def test_cross_validation_reads_as_aggregate_does():
    table = TABLE.with_columns(truth=pl.lit("x"))
    scores = sfvjax.cross_validate(table, table, folds=2, columns=NAMES, gold_columns={"value": "truth"}, no_answer="k")
    assert counts(scores) == (1, 2, 2)


def test_a_name_that_the_gold_spells_otherwise_gets_a_warning():
    with pytest.warns(SfvjaxWarning, match=r"'3:s' against '3\.0:s'"):
        sfvjax.aggregate(claims("a 3.0 s x", "a 4 s x")).score(gold("3 s x", "4 s x"))
