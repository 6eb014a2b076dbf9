"""Pairs that are probably one list value."""

import polars as pl
import pytest

from sfvjax.grouping.spellings import variant_pairs


def pairs(*slots):
    rows = [(n, value) for n, values in enumerate(slots) for value in values]
    values = pl.DataFrame(rows, {"slot_id": pl.Int64, "value": pl.String}, orient="row")
    return variant_pairs(values.with_row_index("id")).rows()


def test_a_part_of_a_name_pairs_within_its_slot():
    assert pairs(["MOSS", "Ada Moss", "Ben Moss"], ["Ada", "Ben Roe"]) == [(0, 1), (0, 2), (1, 0), (2, 0)]


@pytest.mark.parametrize(
    "values",
    [
        [],
        ["Apollo", "Apollo 11"],
        ["C", "C++", "C #"],
        ["oak", "oak +"],
        ["guilty", "not guilty"],
        ["no", "no answer"],
        ["Al Roe", "Al Roe Jr."],
        ["Al Roe", "Roe Al"],
        ["12", "12 oaks"],
    ],
)
def test_no_pairs(values):
    assert pairs(values) == []


def test_a_very_common_word_pairs_with_nothing():
    assert pairs(["oak", *(f"oak {a}{b}" for a in "bcdfg" for b in "hjklm")]) == []
