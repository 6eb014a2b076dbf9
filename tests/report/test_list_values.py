"""Rows of a review sheet that are each about one value of a list."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import accepted, claims, gold, probabilities

import sfvjax
from sfvjax.errors import InfeasibleError, InputError

KIDS = claims("a e kids Anne .9", "b e kids Anne .9", "a e kids Ralph .6", "b e kids Rex .3", "a f kids Bo .9")
OPTIONS = {"preset": "paper", "list_slots": ["kids"], "constraints": ["exclusion"]}


def filled(result, **cells):
    """Its queue, with a correction for each of these list values."""
    return result.review().with_columns(correction=pl.col("list_value").replace_strict(cells, default=None))


def corrected(**cells):
    return sfvjax.aggregate(KIDS, corrections=filled(sfvjax.aggregate(KIDS, **OPTIONS), **cells), **OPTIONS)


@pytest.mark.parametrize(
    ("cells", "changes"),
    [
        ({"Ralph": "(ok)", "Rex": "(ok)"}, {"Ralph": 1, "Rex": 0}),
        ({"Ralph": "(no)", "Rex": "(YES)"}, {"Ralph": 0, "Rex": 1}),
        ({"Ralph": "(none)"}, {"Ralph": 0}),
        ({"Rex": "Rex"}, {"Rex": 1}),
        ({"Ralph": "Rolf"}, {"Ralph": 0, "Rolf": 1}),
        ({"Ralph": "Ralph | Byron"}, {"Ralph": 1, "Byron": 1}),
    ],
)
def test_a_row_settles_its_value_and_leaves_the_rest_of_the_list(cells, changes):
    result = corrected(**cells)
    assert probabilities(result) == pytest.approx({"Anne": 0.9, "Ralph": 0.6, "Rex": 0.3, "Bo": 0.9} | changes)
    assert set(result.answers.filter("corrected")["value"]) == {value for value, x in changes.items() if x}
    assert set(result.review()["list_value"]) == {"Anne", "Ralph", "Rex", "Bo"} - set(changes)
    assert len(result.claims) == len(KIDS)


def test_a_row_finds_its_value_with_or_without_its_identity():
    table = claims("a e n 007", "a e n 7", "a e n 1-2")
    sheet = filled(sfvjax.aggregate(table, list_slots=["n"]), **{"007": "(no)", "1-2": "(no)"})
    rewritten = sheet.with_columns(pl.col("list_value", "answer").replace({"007": "7", "1-2": "2-Jan"}))
    for saved in (rewritten, sheet.drop("identity"), sheet.drop("list_value")):
        assert accepted(sfvjax.aggregate(table, list_slots=["n"], corrections=saved, decision="top")) == {"7"}
    with pytest.raises(InputError, match="column 'list_value'"):
        sfvjax.aggregate(table, list_slots=["n"], corrections=sheet.with_columns(list_value=pl.lit("8")))


def test_a_value_that_is_ruled_out_stays_so_in_another_spelling():
    sheet = filled(sfvjax.aggregate(KIDS, list_slots=["kids"]), Anne="(no)")
    respelt = KIDS.with_columns(pl.col("value").str.to_uppercase())
    result = sfvjax.aggregate(respelt, list_slots=["kids"], corrections=sheet)
    assert result.values.filter(reason="refuted").select("supporters", "probability").rows() == [(2, 0)]


def test_confirmed_values_may_exceed_a_lists_bound():
    options = {"preset": "paper", "list_slots": ["kids"]}
    table = claims("a e kids Anne .9", "b e kids Ralph .9", "c e kids Rex .9")
    sheet = filled(sfvjax.aggregate(table, **options), Anne="(yes)", Ralph="(yes)")
    assert accepted(sfvjax.aggregate(table, corrections=sheet, **options)) >= {"Anne", "Ralph"}


def test_a_list_teaches_once_all_its_values_are_settled():
    def sources(corrections):
        return sfvjax.aggregate(KIDS, list_slots=["kids"], corrections=corrections).sources.drop("agreement")

    plain = sfvjax.aggregate(KIDS, list_slots=["kids"])
    assert_frame_equal(sources(filled(plain, Anne="(yes)", Rex="(no)")), sources(None))
    one_by_one = sources(filled(plain, Anne="(yes)", Ralph="(yes)", Rex="(no)"))
    assert_frame_equal(one_by_one, sources(gold("e kids Anne", "e kids Ralph")))
    assert not one_by_one.equals(sources(None))


@pytest.mark.parametrize(("cells", "whole"), [({"Rex": "(yes)"}, "Anne"), ({"Rex": "(no)"}, "Anne | Rex")])
def test_a_value_that_contradicts_its_whole_list_is_refused(cells, whole):
    sheet = filled(sfvjax.aggregate(KIDS, **OPTIONS), **cells)
    added = pl.DataFrame({"entity": "e", "slot": "kids", "correction": [whole]})
    with pytest.raises(InputError, match="puts 'Rex' in the list"):
        sfvjax.aggregate(KIDS, corrections=pl.concat([sheet, added], how="diagonal"), **OPTIONS)


def test_a_list_value_of_a_single_valued_slot_is_refused():
    sheet = filled(sfvjax.aggregate(KIDS, **OPTIONS), Rex="(no)")
    with pytest.raises(InputError, match="is single-valued"):
        sfvjax.aggregate(KIDS, corrections=sheet)


def test_a_member_of_a_records_set_is_corrected_in_its_own_type():
    sources = {
        name: [{"id": 1, "sizes": sizes}] for name, sizes in {"a": [4, 6, 9], "b": [6, 4], "c": [9, 4, 6]}.items()
    }
    sheet = filled(sfvjax.aggregate_records(sources), **{"9": "8"})
    result = sfvjax.aggregate_records(sources, corrections=sheet)
    assert sorted(result.records()[0]["sizes"]) == [4, 6, 8]
    assert set(result.review()["list_value"]) == {"4", "6"}


def test_a_confirmed_span_rules_out_those_that_overlap_it():
    marks = [("a", 0, 2), ("b", 0, 2), ("c", 1, 3), ("a", 5, 6), ("b", 5, 6), ("c", 5, 6)]
    table = [{"source": s, "document": "d", "start": start, "end": end, "label": "PER"} for s, start, end in marks]
    plain = sfvjax.aggregate_spans(table)
    assert plain.review()["doubt"].max() < 0.6
    assert accepted(sfvjax.aggregate_spans(table, corrections=filled(plain, **{"1-3": "(yes)"}))) == {"1-3", "5-6"}
    assert accepted(sfvjax.aggregate_spans(table, corrections=filled(plain, **{"5-6": "5:7"}))) == {"0-2", "5-7"}
    with pytest.raises(InfeasibleError, match="the correction that accepts '1-3' in 'd', 'PER'"):
        sfvjax.aggregate_spans(table, corrections=filled(plain, **{"0-2": "(yes)", "1-3": "(yes)"}))
