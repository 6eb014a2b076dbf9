import polars as pl
import pytest
from support import accepted, claims, gold, probabilities

import sfvjax
from sfvjax.errors import SettingError
from sfvjax.weights import InverseRank, QuadraticPenalty, from_table

TABLE = claims(
    *("a e s x 0.9", "b e s x 0.5", "c e s y 0.8"),
    *("a f s p 0.7", "b f s q 0.6", "c f s q 1.0"),
    *("a e l u", "d e l v"),
)
GOLD = gold("e s x", "f s p")


def weights(weighting, **options):
    sources = sfvjax.aggregate(TABLE, list_slots=["l"], weights=weighting, **options).sources
    return sources["weight"].to_list()


def test_quadratic_penalty_follows_equation_4():
    expected = [1 - (0.01 + 0.09) / 2, 1 - (0.25 + 0.36) / 2, 1 - (0.64 + 1) / 2]
    assert weights(QuadraticPenalty(), train_gold=GOLD)[:3] == pytest.approx(expected)


def test_inverse_rank_gives_a_source_without_feedback_the_median():
    assert weights(InverseRank(), train_gold=GOLD) == pytest.approx([1, 2 / 3, 1 / 3, 2 / 3])
    assert weights(InverseRank(reciprocal=True), train_gold=GOLD) == pytest.approx([1, 1 / 2, 1 / 3, 1 / 2])


def test_bootstrapping_takes_the_unweighted_result_as_truth():
    assert weights(InverseRank()) == pytest.approx([1 / 2, 1, 1 / 2, 1 / 2])


def test_list_slots_stay_unweighted():
    x = probabilities(sfvjax.aggregate(TABLE, list_slots=["l"], weights=InverseRank(), train_gold=GOLD))
    assert x["u"] == x["v"]


def test_by_slot_trusts_each_source_where_it_is_good():
    rows = [f"{s} e{i} {slot} {s}{slot}" for s in "ab" for i in range(6) for slot in ("age", "city")]
    truth = gold(*(f"e{i} {row}" for i in range(5) for row in ("age aage", "city bcity")))
    result = sfvjax.aggregate(claims(*rows), weights=InverseRank(by_slot=True), train_gold=truth)
    assert accepted(result) == {"aage", "bcity"}


def test_a_users_function_is_a_weighting():
    assert weights(lambda feedback: feedback["precision"], train_gold=GOLD) == [1, 0.5, 0, 0.5]
    with pytest.raises(SettingError, match="one weight for each"):
        weights(lambda feedback: [1])


def test_weights_from_a_table_must_cover_the_sources():
    table = pl.DataFrame({"source": ["a", "b"], "weight": [2.0, 0.0]})
    assert weights(from_table(table, default=1)) == [2, 0, 1, 1]
    with pytest.raises(SettingError, match="c, d"):
        weights(from_table(table))
    with pytest.raises(SettingError, match="weight of 'a'"):
        weights({"a": -1})
