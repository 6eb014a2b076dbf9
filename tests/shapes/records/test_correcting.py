import polars as pl
import pytest

import sfvjax
from sfvjax.errors import InputError

RECORD = {
    "id": 1,
    "buyer": {"name": "Ada", "age": 36},
    "tags": ["new", "big"],
    "steps": ["cut", "cut", "glue"],
    "box": [1, 2, 30, 40],
    "lines": [{"name": "shelf", "n": 2}, {"name": "drawer", "n": 5}],
}
BARE = {"id": 2, "tags": ["old", "old"], "lines": []}


def corrected(*corrections, records=(RECORD, BARE)):
    rows = [dict(zip(("entity", "slot", "correction"), each, strict=True)) for each in corrections]
    return sfvjax.aggregate_records(dict.fromkeys("abc", records), corrections=rows)


@pytest.mark.parametrize(
    ("slot", "cell", "meant"),
    [
        ("tags", "new | late", ["new", "late"]),
        ("tags", "late | late", ["late", "late"]),
        ("tags", "(none)", []),
        ("steps", "glue | fold | glue", ["glue", "fold", "glue"]),
        ("steps", "(none)", []),
        ("box", "1 | 1 | 30 | 45", [1, 1, 30, 45]),
        ("box.3", "45", [1, 2, 30, 45]),
        ("box.1", "(none)", [1, None, 30, 40]),
        ("lines", "(none)", []),
        ("lines", '[{"name": "drawer", "n": 6}, {"name": "knob"}]', [{"name": "drawer", "n": 6}, {"name": "knob"}]),
        ("buyer.age", "37", {"name": "Ada", "age": 37}),
        ("buyer.name", "007", {"name": "007", "age": 36}),
        ("buyer", "(none)", {"name": None, "age": None}),
    ],
)
def test_a_correction_settles_its_field(slot, cell, meant):
    assert corrected(("1", slot, cell)).records() == [RECORD | {slot.split(".")[0]: meant}, BARE]


def test_the_answers_agree_with_a_list_that_is_corrected_whole():
    answers = corrected(("1", "lines", '[{"name": "drawer", "n": 6}]')).answers.filter("corrected")
    assert answers["value"].to_list() == [None, None, "6", "drawer"]


def test_a_correction_fills_a_field_that_no_source_has_in_that_record():
    result = corrected(("2", "buyer.age", "50"), ("2", "steps", "cut | cut"))
    assert result.records()[1] == BARE | {"buyer": {"age": 50}, "steps": ["cut", "cut"]}
    assert result.records(probabilities=True)[1]["buyer"] == {"age": {"value": 50, "probability": 1}}


def test_a_correction_fills_a_list_that_every_source_leaves_null():
    nulls = {"id": 2, "tags": None, "steps": None, "lines": None}
    result = corrected(
        ("2", "tags", "old"), ("2", "steps", "cut | cut"), ("2", "lines", '[{"n": 1}]'), records=[RECORD, nulls]
    )
    assert result.records()[1] == {"id": 2, "tags": ["old"], "steps": ["cut", "cut"], "lines": [{"n": 1}]}


def test_a_correction_brings_in_the_whole_of_a_rejected_item():
    rare = RECORD | {"lines": [*RECORD["lines"], {"name": "knob", "n": 1}]}
    sources = {"a": [rare], "b": [RECORD], "c": [RECORD], "d": [RECORD]}
    fix = [{"entity": "1/lines[2]", "slot": "lines.n", "value": "4"}]
    assert sfvjax.aggregate_records(sources, corrections=fix).records()[0]["lines"][2] == {"name": "knob", "n": 4}


@pytest.mark.parametrize(
    ("corrections", "words"),
    [
        ([("1", "buyer.nmae", "Bo")], "Choose among"),
        ([("3", "buyer.name", "Bo")], "no record or item of that name"),
        ([("1", "lines.n", "3")], r"such as '1/lines\[0\]'"),
        ([("1", "buyer.name", "Bo | Cy")], "single-valued"),
        ([("1", "box", "1 | 2"), ("1", "box.0", "5")], "the whole list"),
    ],
)
def test_mistakes(corrections, words):
    with pytest.raises(InputError, match=words):
        corrected(*corrections)


def bill(*lines):
    record = {
        "id": "2031/7",
        "lines": [{"name": name, "unit": "piece", "vat": 20, "price": price} for name, price in lines],
    }
    return {key: [record] for key in "abc"}


def sheet_for(sources, item, column="correction"):
    result = sfvjax.aggregate_records(sources)
    sheet = result.review() if column == "correction" else result.audit(1)
    is_own = (pl.col("entity") == f"2031/7/lines[{item}]") & (pl.col("slot") == "lines.price")
    return sheet.with_columns(pl.when(is_own).then(pl.lit("99")).alias(column))


def prices(sources, sheet):
    return [line["price"] for line in sfvjax.aggregate_records(sources, corrections=sheet).records()[0]["lines"]]


def test_a_correction_follows_its_item():
    sheet = sheet_for(bill(("tea", 3), ("bun", 3), ("bun", 3), ("jam", 5)), 2)
    assert prices(bill(("jam", 5), ("egg", 3), ("bun", 3), ("bun", 3), ("tea", 3)), sheet) == [5, 3, 3, 99, 3]
    assert prices(bill(("egg", 7), ("jam", 6)), sheet_for(bill(("tea", 3), ("jam", 5)), 1)) == [7, 99]


def test_the_sheets_of_two_runs_may_name_two_items_alike():
    now = bill(("egg", 7), ("tea", 3), ("jam", 5))
    sheets = pl.concat(
        [sheet_for(bill(("tea", 3)), 0), sheet_for(now, 0).with_columns(pl.col("correction").str.head(1))]
    )
    assert prices(now, sheets) == [9, 99, 5]


@pytest.mark.filterwarnings("ignore:The scores hold only for the rows")
def test_labels_follow_their_items_too():
    sheet = sheet_for(bill(("tea", 3), ("jam", 99)), 1, "verified")
    scores = sfvjax.aggregate_records(bill(("egg", 7), ("tea", 3), ("jam", 99))).score(sheet)
    assert (scores["correct"], scores["responses"]) == (1, 1)


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ([("tea", 3)], [("jam", 5)]),
        ([("tea", 3), ("tea", 4)], [("tea", 4)]),
        ([("tea", 3)], [("tea", 3), ("tea", 3)]),
    ],
    ids=["replaced", "gone", "doubled"],
)
def test_a_correction_whose_item_cannot_be_told_is_refused(before, now):
    with pytest.raises(InputError, match="changed too much"):
        prices(bill(*now), sheet_for(bill(*before), 0))


def test_a_sheet_without_identities_holds_only_while_the_items_stay():
    sheet = sheet_for(bill(("tea", 3), ("jam", 5)), 1).drop("identity")
    assert prices(bill(("tea", 3), ("jam", 5)), sheet) == [3, 99]
    with pytest.raises(InputError, match="the items have changed"):
        prices(bill(("egg", 7), ("tea", 3), ("jam", 5)), sheet)
