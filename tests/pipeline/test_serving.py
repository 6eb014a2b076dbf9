"""The quick way through a request gives what the general one does, or gives way to it."""

from dataclasses import fields, replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal

import sfvjax
from sfvjax.data.table import ClaimTable
from sfvjax.fusion.dataset import InMemory
from sfvjax.grouping import Exact, Spellings
from sfvjax.grouping.forms import NAME_WORDS, normal_forms
from sfvjax.grouping.numerals import NUMBER_WORDS
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io.tables.claims import read_claims
from sfvjax.pipeline import serving
from sfvjax.pipeline.serving import request_table

PLAIN = {"source": "a", "entity": "Ada", "slot": "born", "value": "London", "confidence": 0.5}
ORDINARY = ["Oak", "oak", "OAK", "Oak Hill", "oakhill", "Oa kHill", "Elm", "7", "007", "2001", "null", "NaN"]
# In each family the spellings are joined, or kept apart, by some rule beyond case and spaces.
FAMILIES = [
    ["Oak", "the Oak", "An Oak", "theoak", "Oak Co", "Oak Company", "Oak and Co", "Oak GmbH", "Oak.", '"Oak"'],
    ["Ada Moss", "Ada K Moss", "Ada L Moss", "Sir Ada Moss", "Doctor Ada Moss", "Dr Ada Moss", "Ada  Moss"],
    ["7", "seven", "7.0", "age 7", "7 years old", "700", "7 00", "seven hundred", "7%", "7 percent"],
    ["2001", "May 2001", "3 May 2001", "2001-05-03", "May"],
    ["mW", "MW", "mw", "m W", "5 mW", "5 MW", "CoCl2", "cocl2"],
    ["a\tb", "a b", "a\x00b", "[1, 2]", '["x"]', '{"a": 1}', "=1", "R&amp;D", "R&D"],
]
ODD_CELLS = [None, "", " x", "x\n", "e\u0301", "0.5", 2, True, 1.5, -0.1, float("nan"), ["x"], np.float32(0.5)]


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    rows = [
        {"source": source, "entity": str(entity), "slot": slot, "value": value, "confidence": rng.uniform()}
        for entity in range(20)
        for slot in ("born", "kin")
        for source, value in zip("abc", rng.choice(["Oak", "Elm"], 3, p=[0.8, 0.2]).tolist(), strict=True)
    ]
    return sfvjax.aggregate(rows, list_slots=["kin"]).model


@st.composite
def requests(draw):
    """Plain requests. In some, a source repeats itself or gives a slot several spellings of one value."""
    values = draw(st.sampled_from([ORDINARY] * len(FAMILIES) + FAMILIES))
    cells = {
        "source": st.sampled_from(["a", "b", "c", "A", "new one", "10", "9"]),
        "entity": st.sampled_from(["Ada", "ada", "Ada M"][: draw(st.integers(1, 3))]),
        "slot": st.sampled_from(draw(st.sampled_from([["born"], ["kin"], ["born", "kin", "Other"]]))),
        "value": st.sampled_from(values),
        "confidence": st.sampled_from([0, 1, 0.0, 0.5, 1.0]) | st.floats(0, 1),
    }
    left_out = draw(st.sets(st.sampled_from(["slot", "confidence"])))
    keys = [key for key in draw(st.permutations(list(cells))) if key not in left_out]
    row = st.fixed_dictionaries({key: cells[key] for key in keys})
    return draw(st.lists(row, min_size=1, max_size=12, unique_by=draw(st.sampled_from([None, reply]))))


def reply(row):
    return row["source"], row["entity"], row.get("slot")


def assert_same_table(table, expected):
    for field in fields(ClaimTable):
        ours, theirs = getattr(table, field.name), getattr(expected, field.name)
        if isinstance(theirs, pl.DataFrame):
            assert_frame_equal(ours, theirs, check_exact=True)
        elif isinstance(theirs, pl.Series):
            assert_series_equal(ours, theirs)
        elif isinstance(theirs, np.ndarray):
            np.testing.assert_array_equal(ours, theirs, strict=True)
        else:
            assert repr(ours) == repr(theirs)


@settings(max_examples=200)
@given(requests(), st.sampled_from([Spellings(), Spellings(), Exact()]))
def test_a_plain_request_gets_the_general_table_and_result(model, rows, grouping):
    model = replace(model, grouping=grouping)
    table, claims = request_table(rows, model), read_claims(rows)
    assert claims.notes == ()
    assert_same_table(table, tabulate(replace(claims, list_slots=model.list_slots), grouping))
    general = sfvjax.aggregate(rows, model=model)
    assert_frame_equal(InMemory(table).apply(model).values, general.values, check_exact=True)
    assert_frame_equal(model.apply(rows).claims, general.claims, check_exact=True)


def test_no_rule_acts_on_a_text_that_is_grouped_by_case_and_spaces_alone(model, monkeypatch):
    """A new rule of `Spellings` that looks for words must add them to those that serving avoids."""
    known = {word for family in [ORDINARY, *FAMILIES] for text in family for word in text.split(" ")}
    words, rng = sorted(known | NAME_WORDS | NUMBER_WORDS | {"Pa", "ms", "per", "cent"}), np.random.default_rng(0)
    made_up = {" ".join(rng.choice(words, rng.integers(1, 5))) for _ in range(5000)}
    monkeypatch.setattr(serving, "tabulate", lambda *_: None)
    texts = [text for text in sorted(made_up) if request_table([PLAIN, PLAIN | {"value": text}], model)]
    keys, links = normal_forms(pl.Series(texts))
    assert len(texts) > 50
    assert keys.to_list() == [text.lower().replace(" ", "") for text in texts]
    assert links.is_empty()


@pytest.mark.parametrize("key", PLAIN)
def test_a_cell_that_needs_reading_is_left_to_the_reader(model, key):
    for cell in ODD_CELLS:
        is_plain = key != "confidence" and cell == "0.5"
        assert (request_table([PLAIN, PLAIN | {key: cell}], model) is not None) == is_plain


@pytest.mark.parametrize(
    "rows",
    [
        [],
        "claims.csv",
        ["claims.csv"],
        PLAIN,
        pl.DataFrame([PLAIN]),
        [PLAIN] * 1000,
        [PLAIN, None],
        [PLAIN | {"sample": "1"}],
        [PLAIN | {"Value": "Paris"}],
        [{"entity": "Ada", "value": "London"}],
        [PLAIN, {"source": "b", "entity": "Ada", "value": "London"}],
    ],
)
def test_other_inputs_are_left_to_the_reader(model, rows):
    assert request_table(rows, model) is None


@pytest.mark.parametrize(
    "parts",
    [
        {"types": {"born": sfvjax.types.Date()}},
        {"grouping": Spellings(aliases={"Londres": "London"})},
        {"grouping": Spellings(names=False)},
        {"grouping": lambda spellings: spellings["slot_id"]},
    ],
)
def test_other_models_are_left_to_the_general_path(model, parts):
    assert request_table([PLAIN], replace(model, **parts)) is None
