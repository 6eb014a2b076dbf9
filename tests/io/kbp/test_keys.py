import pytest

from sfvjax.errors import InputError
from sfvjax.io.kbp import read_gold, read_runs

KEY_LINES = {
    "2012": "1|{query}:per:title|D2|{number}|1|{value}|0|10:15|1|0:40",
    "2013": "1|{query}:per:title|D2|{value}|10-15|0-3,50-53||C|C|0|{letter}|1",
    "2014": "1|{query}:per:title|D1:7-9,D2:100-140,D2:20-60|{value}|D2:10-15|{letter}|C|1",
    "coldstart2015": "1|{query}:per:title|D2:0-40|{value}|D2:10-15|{letter}|NAM|C|Q1:1|NAM",
}


@pytest.mark.parametrize("layout", KEY_LINES)
def test_correct_and_redundant_values_are_true(write, line_of, layout):
    judged = [
        ("Q1", " potter ", 1, "C"),
        ("Q1", "mayor", 2, "R"),
        ("Q1", "pot", 3, "X"),
        ("Q2", "cook", -1, "W"),
    ]
    lines = [KEY_LINES[layout].format(query=q, value=v, number=n, letter=c) for q, v, n, c in judged]
    gold = read_gold(write("key", *lines))
    provenance = read_runs(write("run", line_of[layout])).rows["provenance"].item()
    assert gold.rows.rows() == [("Q1", "per:title", value, provenance) for value in ("mayor", "potter")]
    assert gold.covered.to_dict(as_series=False) == {"entity": ["Q1", "Q2"]}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "the key is empty"),
        (["Q1|per:age|team|NIL"], "line 1: this is a line of a run"),
        (["1|Q1:per:age|D1:0-9|40|D1:1-2|yes|C|1"], "line 1: column 6 holds 'yes'"),
        (["1|Q1:per:age|D1:0-9|40|D1:1-2|C|C|one"], "line 1: column 8 holds 'one'"),
    ],
)
def test_bad_keys(write, lines, message):
    with pytest.raises(InputError, match=message):
        read_gold(write("key", *lines))


def test_real_key(real_data):
    gold = read_gold(real_data / "kbp/2013/key.tsv")
    assert (gold.rows.height, gold.covered.height) == (6444, 100)
