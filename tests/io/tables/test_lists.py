"""A list in a cell: a source's draws, its alternatives, or several true values."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax.errors import InputError
from sfvjax.io.tables import read_claims

DRAWS = {"sample": "*"}


def rows_of(*lists, entity="e", **more):
    return [{"source": f"m{k}", "entity": entity, "value": items, **more} for k, items in enumerate(lists)]


def accepted(rows, **settings):
    return sfvjax.aggregate(rows, decision="top", **settings).values.filter("accepted")["value"].to_list()


@pytest.mark.parametrize("seed", range(3))
def test_draws_in_a_list_are_fused_as_draws_in_rows_are(seed):
    rng = np.random.default_rng(seed)
    lists = [row for entity in "pqrstu" for row in rows_of(*rng.choice(list("wxyz"), (3, 7)).tolist(), entity=entity)]
    long = [row | {"value": value, "sample": k} for row in lists for k, value in enumerate(row["value"])]
    assert_frame_equal(sfvjax.aggregate(lists).values, sfvjax.aggregate(long).values)


@pytest.mark.parametrize("seed", range(5))
def test_the_commonest_draw_of_one_model_wins(seed):
    draws = np.random.default_rng(seed).choice(["ash", "elm"], 9).tolist()
    assert accepted(rows_of(draws)) == [Counter(draws).most_common(1)[0][0]]


def test_draws_at_the_end_of_a_path_or_in_several_rows_are_all_counted():
    rows = [{"source": "m", "entity": "e", "choices": [{"text": text} for text in texts]} for texts in ("xxy", "yy")]
    claims = read_claims(rows, columns={"value": "choices.*.text"})
    assert claims.rows.select("value", "sample").rows() == list(zip("xxyyy", "01234", strict=True))


def test_a_hard_question_among_others_may_have_no_repeated_draw():
    rows = rows_of(list("xxy"), entity="easy") + rows_of(list("xyz"), entity="hard")
    assert read_claims(rows).rows["sample"].to_list() == list("012012")


@pytest.mark.parametrize(
    "rows",
    [
        rows_of(["oak", "elm"]),
        rows_of(["oak", "elm"], ["elm", "oak"], ["elm"]),
        rows_of(["oak", "elm"], ["oak", "elm"], confidence=0.4),
        rows_of(["oak", "elm"], ["oak", "elm"], confidence=[0.9, 0.8]),
        rows_of(*[["to", "be", "or", "not", "to", "be"]] * 2),
        rows_of([["oak", "elm"], ["oak", "elm"], ["oak"]]),
        rows_of(["oak", "elm"], ["oak", "ash"], ["oak", "elm", "oak"]),
        rows_of(["oak", "elm"], ["elm", "oak"]) + rows_of(list("xxy"), list("xxx"), list("yyx"), entity="f"),
    ],
)
def test_lists_that_may_be_several_true_values_are_refused_with_both_remedies(rows):
    for ordered in (rows, rows[::-1]):
        with pytest.raises(InputError, match=r"'m0' lists .* `list_slots`.* columns=\{\"sample\": \"\*\"\}"):
            read_claims(ordered)
    assert "sample" not in read_claims(rows, ["value"]).rows.columns
    assert read_claims(rows, columns=DRAWS).rows["sample"].null_count() == 0


def test_lists_are_judged_over_all_the_files(save):
    files = [save('{"entity": 1, "value": ["la", "di", "la"]}', f"{name}.jsonl") for name in "ab"]
    with pytest.raises(InputError, match=r"a\.jsonl: 'a' lists"):
        read_claims(files)


def test_alternatives_keep_their_probabilities():
    claims = read_claims(rows_of(list("xyz"), list("xyz"), confidence=[0.67, 0.17, 0.17]))
    assert claims.rows.columns[-1] == "confidence"
    assert claims.rows["confidence"].to_list() == [0.67, 0.17, 0.17] * 2


def test_a_list_slot_may_have_draws_of_lists():
    claims = read_claims(rows_of([["oak", "elm"], ["oak"]]), ["value"], columns=DRAWS)
    assert claims.rows.select("value", "sample").rows() == [("oak", "0"), ("elm", "0"), ("oak", "1")]


def test_draws_within_a_sample_keep_its_name():
    rows = pl.DataFrame(rows_of(["x", "x"], ["y"], sample="warm"))
    assert read_claims(rows).rows["sample"].to_list() == ["warm/0", "warm/1", "warm"]


def test_draws_cannot_be_declared_without_lists():
    with pytest.raises(InputError, match="no value is a list of draws"):
        read_claims(rows_of("x"), columns=DRAWS)
