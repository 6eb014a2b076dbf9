"""Gold is matched with the claims as the user meant it, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import claims, gold

import sfvjax
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io.tables import read_claims, read_gold

NAMES = {"source": "model", "entity": "question", "value": "said"}
TABLE = pl.DataFrame(
    {"model": list("abab"), "question": list("ppqq"), "said": list("xxyy"), "truth": ["z", "z", None, None]}
)


def counts(scores):
    return scores["correct"], scores["responses"], scores["answers"]


def test_a_merged_spelling_is_right_in_memory_on_disk_and_for_the_baselines(tmp_path):
    table = claims("a e s Oslo", "b e s Oslo", "c e s OSLO.", "a e l Ash", "b e l Ash", "c e l ash", "a f s Ely")
    truth = gold("e s OSLO.", "e l ash", "e l Oak", "f s ELY")
    result = sfvjax.aggregate(table, grouping="spellings", list_slots=["l"])
    scores = result.write(tmp_path, truth)
    assert counts(scores) == (2, 3, 4)
    assert {row["correct"] for row in scores["comparison"]} == {2}
    for response in (result.values, tmp_path / "values.csv", tmp_path / "values.parquet"):
        assert counts(sfvjax.score_slots(truth, response)) == (2, 3, 4)


@pytest.mark.parametrize(
    ("claimed", "true", "correct"),
    [
        ("7.0", "7", 1),
        ("2.5", "2.50", 1),
        ("Zoe\u0308", "Zo\u00eb", 1),
        ("10", "1", 0),
        ("1.000", "1", 0),
        ("07", "7", 0),
    ],
)
def test_numbers_and_unicode_forms_match_in_scoring_and_in_training(claimed, true, correct):
    table, truth = claims(f"a e s {claimed}"), gold(f"e s {true}")
    assert sfvjax.score_slots(truth, table)["correct"] == correct
    assert tabulate(read_claims(table), Exact()).labels(read_gold(truth)).tolist() == [correct]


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
