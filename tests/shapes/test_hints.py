import pytest
from support import claims

import sfvjax


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["a Rye s x", "b RYE s x"], "entity names 'RYE' and 'Rye'"),
        (["7 e s x", "7.0 e s x"], "source names '7' and '7.0'"),
        (["a e s 7", "b e s 7.0"], "values '7' and '7.0' compete"),
        (["a e t 20.1", "b e t 20.2"], 'types={"t": "number"}'),
        (["a e t.x $5", "b e t.x 6"], 'types={"t.x": "money"}'),
        (['a e s {"x":1}'], "1 value in JSON"),
        (["a e s ['x','y']"], "1 value in JSON"),
        (["a e s Abstain", "b e s Abstain", "c e s x"], "'Abstain' is the likeliest value in 1 of 1 slot"),
    ],
)
def test_a_doubt_gets_one_note(rows, words):
    (note,) = sfvjax.aggregate(claims(*rows), preset="paper").notes
    assert words in note


def test_ordinary_claims_get_none():
    rows = "a e s [sic]", "b e s [sic]", "c e s -1", "a f s 7.0", "a g s 7", "a e label 0", "b e label 1"
    assert sfvjax.aggregate(claims(*rows, "c e label 1")).notes == ()


@pytest.mark.parametrize("values", [("2025550143", "2025550148"), ("+442079460018", "+442079460081"), ("1912", "1921")])
def test_codes_are_not_advised_to_be_numbers(values):
    assert sfvjax.aggregate(claims(f"a e s {values[0]}", f"b e s {values[0]}", f"c e s {values[1]}")).notes == ()
