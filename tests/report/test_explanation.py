import polars as pl
import pytest
from support import claims, command

import sfvjax
from sfvjax.constraints import Excludes, NoOverlap
from sfvjax.decide import Threshold
from sfvjax.errors import InputError
from sfvjax.grouping import Spellings

TABLE = claims("a e city Köln .9", "b e city KÖLN .7", "c e city Bonn .95", "a e age 3")


def test_an_explanation_tells_the_whole_story(tmp_path):
    result = sfvjax.aggregate(TABLE, grouping=Spellings(), weights={"a": 1, "b": 1, "c": 1})
    text = result.explain("e", "city")
    for words in (
        "probability 0.550: accepted",
        "alone gave 0.800; it was moved by exclusion",
        "Merged spellings: 'KÖLN', 'Köln'",
        "'c' claimed 'Bonn': confidence 0.95, weight 1",
        "another has the stronger case",
    ):
        assert words in text
    assert "moved" not in result.explain("e", "age")
    result.write(tmp_path)
    assert command("explain", tmp_path, "e", "city", cwd=tmp_path).stdout == text + "\n"
    assert "Name the folder" in command("explain", "nowhere", "e", cwd=tmp_path).stderr


def test_the_constraint_that_overruled_a_value_is_named():
    result = sfvjax.aggregate(claims("a e p x .9", "a e q x .7"), constraints=[Excludes("p", "q")])
    assert result.values["reason"].to_list() == ["chosen", "overruled"]
    assert "moved by Excludes(p, q)" in result.explain("e", "q")
    assert "There is no answer" in result.explain("e", "q")
    assert result.values["conflicts"].to_list() == [None, "x (p)"]


def test_a_span_that_lost_to_less_probable_ones_names_them():
    table = claims("a d ORG 0-4 .5", "b d LOC 0-2 .45", "c d PER 2-4 .45", "a other PER 1-3 .9")
    result = sfvjax.aggregate(table, preset="paper", constraints=[NoOverlap()], decision=Threshold(0.3))
    assert "cannot be true together with what was accepted: 0-2 (LOC); 2-4 (PER)." in result.explain("d", "ORG")
    assert result.values["conflicts"].count() == 1


def test_an_explanation_cuts_nothing():
    titles = [f"{'A very long title, ' * 40}part {k}" for k in range(25)]
    rows = [{"source": f"s{k}", "entity": "e", "value": titles[k if k < 25 else 0]} for k in range(45)]
    text = sfvjax.aggregate(rows, preset="paper").explain("e")
    assert all(f"{row['source']!r} claimed {row['value']!r}" in text for row in rows)


def test_a_tie_is_not_called_a_win():
    result = sfvjax.aggregate(claims("a e s x", "b e s y", "c e s z 0.5", "a f s x 0.9", "b f s y 0.8"), preset="paper")
    assert result.values["reason"].to_list() == ["chosen", "tied", "outranked", "chosen", "outranked"]
    assert "A tie: the evidence is equal for 2 values" in result.explain("e")
    assert "tie" not in result.explain("f")


def test_a_field_left_empty_is_said_once_however_its_values_are_spelled():
    cities = {"a": "Köln", "b": "KÖLN", "c": "Bonn", "d": None}
    text = sfvjax.aggregate_records({name: [{"id": "e", "city": city}] for name, city in cities.items()}).explain("e")
    assert "Merged spellings" in text
    assert [line for line in text.splitlines() if "'d'" in line] == ["Left empty by 'd'."]


def test_a_wrong_name_gets_suggestions():
    result = sfvjax.aggregate(TABLE.with_columns(entity=pl.lit("Ada")))
    with pytest.raises(InputError, match="Did you mean 'Ada'"):
        result.explain("Adda", "city")
    with pytest.raises(InputError, match="age, city"):
        result.explain("Ada")
