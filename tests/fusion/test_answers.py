import polars as pl
import pytest
from support import claims

import sfvjax
from sfvjax.io.tables import read_values
from sfvjax.shapes import Claims

CLAIMS = claims(
    *("a e clear =x 0.8", "b e clear y 0.1", "a e even p 0.4", "b e even q 0.4", "a e faint u 0.2", "b e faint v 0.1"),
    *("a e tags s 0.9", "a e tags t 0.7", "a e tags w 0.1", "a f tags s 0.2", "a f tags t 0.1"),
)
RESULT = {
    "preset": "paper",
    "list_slots": ["tags"],
    "constraints": ["exclusion"],
    "decision": sfvjax.decide.Threshold(0.3, 0.3),
}


def test_each_slot_has_its_answers_or_the_chance_that_it_has_none():
    answers = sfvjax.aggregate(CLAIMS, **RESULT).answers
    assert answers.drop("probability").rows() == [
        ("e", "clear", "=x", "accepted"),
        ("e", "even", "p", "tie"),
        ("e", "faint", None, "no answer"),
        ("e", "tags", "s", "accepted"),
        ("e", "tags", "t", "accepted"),
        ("f", "tags", None, "no answer"),
    ]
    assert answers["probability"].to_list() == pytest.approx([0.8, 0.4, 1 - 0.2 - 0.1, 0.9, 0.7, 0.8 * 0.9])


def test_the_file_is_the_table_with_formulas_guarded(tmp_path):
    result = sfvjax.aggregate(CLAIMS, **RESULT)
    result.write(tmp_path)
    assert pl.read_csv(tmp_path / "answers.csv").equals(
        result.answers.with_columns(pl.col("value").replace("=x", "'=x"))
    )
    assert "=x" in read_values(tmp_path / "answers.csv")["value"]


def test_a_further_column_named_rank_goes_through_and_orders_nothing():
    plain = sfvjax.aggregate(Claims(CLAIMS))
    ranked = sfvjax.aggregate(Claims(CLAIMS.with_columns(rank=pl.int_range(pl.len()).cast(float))))
    assert ranked.values.equals(plain.values)
    assert sorted(ranked.claims["rank"]) == list(range(len(CLAIMS)))
