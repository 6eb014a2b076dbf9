"""Which spellings become one value."""

import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.grouping import Exact, Spellings
from sfvjax.grouping.forms import normal_forms

SAME = [
    ["New  York", "new york", "NEW\u00a0YORK", "New-York", '"New York"', "New York.", "NewYork"],
    ["Zürich", "Zurich", "Zu\u0308rich", "Z&#252;rich", "\uff3aurich"],
    ["Straße", "STRASSE"],
    ["Pike & Sons", "Pike &amp; Sons", "Pike &amp;amp; Sons", "Pike and Sons"],
    ["O'Neil", "O\u2019Neil", "ONeil"],
    ["U.S.", "US", "U. S.", "the U.S"],
    ["J.R.R. Vale", "J. R. R. Vale", "JRR Vale"],
    ["A", "a", "(A)", "A."],
    ["Йошкар", "Йошкар".upper()],
    ["2001-05-03", "May 3, 2001", "3rd of May 2001", "2001/5/3", "May 2001", "2001", "2001-XX-XX", "May 3"],
    ["2001-05-03T15:04:00", "2001-05-03 15:04"],
    ["3:04 p.m.", "3:04PM"],
    ["4,310.50", "4310.50", "4310.5", "4,310.500"],
    ["$4,310.50", "$4310.5"],
    ["-4,310.50 euros", "-4310.5 euros"],
    ["1,000", "1000", "1000.0", "1,000.00", "one thousand", "a thousand"],
    ["1.5 million", "1,500,000", "one million five hundred thousand"],
    ["two hundred and six", "206"],
    ["44", "forty-four", "44-year-old", "44 years old", "aged 44"],
    [".5", "0.5"],
    ["$1.50", "$1.5"],
    ["5%", "5 percent", "5.0 %", "five per cent"],
    ["Tribune Co.", "the Tribune Company", "Tribune"],
    ["Acme, Inc.", "Acme Incorporated"],
    ["Ada K. Moss", "Ada Moss", "Dr. Ada K. Moss", "Doctor Ada Moss"],
    ["St. Ives", "Saint Ives"],
    ["12 kg", "12 KG", "12Kg"],
    ["40 mg", "40mg", "40 MG"],
    ["8 GB", "8gb", "8 GB."],
    ["64 KB", "64 kB"],
    ["500 ml", "500 ML"],
    ["3 \u00b5m", "3 \u03bcm"],
    ["$7m", "$7M"],
    ["9 pm", "9 PM", "9 Pm"],
    ["M", "m"],
    ["Ms. Ada Moss", "ms ada moss"],
    ["221B Elm Road", "221b elm road"],
    ["McAdam", "Mcadam", "McADAM"],
    ["NaHCO3", "nahco3", "NAHCO3"],
]
APART = [
    ["15:04", "15:05", "1504", "15.04"],
    ["0012", "12", "1 2", "1-2", "1,2", "1/2"],
    ["C", "C++", "C#", "C-"],
    ["-5", "5", "(5)", "5!", "$5", "5%", "5'", '5"', ".5"],
    ["1.5", "15", "1.10", "1.1", "1.000", "1", "1000"],
    ["12345678901234567890", "12345678901234567891"],
    ["A", "the", "an", "?", "!", "...", "-", "", "the A", "™", "®"],
    ["a|b|c", "a|b|", "a|b", "a||b"],
    ["no", "no answer"],
    ["Al Roe Jr.", "Al Roe Sr.", "Al Roe", "Mrs. Al Roe"],
    ["мой", "мои", "かき", "がき", "कल", "काल", "कुल", "ไม่", "ไม้"],
    ["10²", "102", "1½", "11/2"],
    ["x-1", "x1", "x+1", "f'x", "fx"],
    ["A minor", "minor", "A. Moss", "Moss", "Dr Moss"],
    ["2001", "2001-05-03", "2001-06-03"],
    ["May 2001", "2001-05-03", "2001-05-04", "2001"],
    ["2001-05-03", "2001-05-03T15:04", "2001-05-03T15:05", "2001-05-03T15:04Z", "2001-05-03T15:04:01"],
    ["2001", "2001-05-03", "2001-06-01T10:00"],
    ["2001", "2001-06-01T10:00"],
    ["3/4/2001", "2001-03-04", "2001-04-03"],
    ["nineteen eighty", "99", "one two", "3", "one and two"],
    ["Acme Inc", "Acme Ltd", "Acme"],
    ["Ada K. Moss", "Ada L. Moss", "Ada Moss"],
    ["vitamin A pills", "vitamin B pills", "salt or pepper", "salt pepper"],
    ["30 mV", "30 MV", "30 mv"],
    ["a 2.5mJ pulse", "a 2.5MJ pulse"],
    ["100 Mb/s", "100 MB/s", "100 Mbps", "100 MBps"],
    ["4 nm", "4 nM", "4 Nm", "4 ms", "4 mS", "4 m s", "4 Pa", "4 pA"],
    ["6 m", "6 M", "6 s", "6 S", "6 A", "6 Å", "6 cal", "6 Cal"],
    ["mWh", "MWh"],
    ["ls -r", "ls -R"],
    ["\\Gamma", "\\gamma"],
    ["CoCl2", "COCl2", "aBc7", "abC7"],
    ["x>y", "x>>y", "x>=y", "x=y", "x<y", "x\u2260y", "x y"],
]


def groups(slots, grouping=None):
    """The groups of each slot, as sorted lists."""
    rows = [(n, value, False, 1) for n, values in enumerate(slots) for value in sorted(values)]
    value = pl.Enum(sorted({row[1] for row in rows}))
    schema = {"slot_id": pl.Int64, "value": value, "is_list": pl.Boolean, "supporters": pl.Int64}
    found = [{} for _ in slots]
    for row, label in zip(rows, (grouping or Spellings())(pl.DataFrame(rows, schema, orient="row")), strict=True):
        found[row[0]].setdefault(label, []).append(row[1])
    return [sorted(slot.values()) for slot in found]


@pytest.mark.parametrize("values", SAME, ids=lambda values: values[0])
def test_one_value(values):
    assert groups([values]) == [[sorted(values)]]


@pytest.mark.parametrize("values", APART, ids=lambda values: values[0])
def test_different_values(values):
    assert groups([values]) == [[[value] for value in sorted(values)]]


def test_slots_do_not_affect_one_another():
    assert [len(slot) for slot in groups(SAME + APART)] == [1] * len(SAME) + [len(values) for values in APART]


def test_a_text_has_the_same_forms_in_any_company():
    """Most rules are skipped when no text needs them."""
    known = [text for values in SAME + APART for text in values]
    words, rng = [*" ".join(known).split(), *".,;:!?'\"`()&-$%/\\_"], np.random.default_rng(0)
    made_up = [rng.choice(["", " ", " ", "  "]).join(rng.choice(words, rng.integers(1, 5))) for _ in range(500)]
    texts = pl.Series("value", known + made_up)
    parts = [normal_forms(texts.slice(start, 10), names=True) for start in range(0, len(texts), 10)]
    keys, links = normal_forms(texts, names=True)
    assert pl.concat(own_keys for own_keys, _ in parts).to_list() == keys.to_list()
    assert {row for _, own in parts for row in own["full", "short"].rows()} == set(links["full", "short"].rows())


def test_a_spelling_in_another_slot_completes_nothing():
    assert groups([["OakCo", "Oak"], ["Oak Co"]])[0] == [["Oak"], ["OakCo"]]


def test_no_spellings():
    assert groups([]) == groups([], Exact()) == []


def test_exact():
    assert groups([["a", "A"]], Exact()) == [[["A"], ["a"]]]


def test_without_names():
    assert groups([["the Oak", "Oak", "OAK", "Oak Ltd"]], Spellings(names=False)) == [
        [["OAK", "Oak"], ["Oak Ltd"], ["the Oak"]]
    ]


def test_aliases_match_any_spelling_and_follow_chains_and_cycles():
    grouping = Spellings(aliases={"NYC": "Gotham", "gotham": "New York", "x": "y", "y": "z", "z": "x"})
    assert groups([["N.Y.C.", "new york", "x", "z"]], grouping) == [[["N.Y.C.", "new york"], ["x", "z"]]]
    assert groups([["a", "b"]], Spellings(aliases={})) == [[["a"], ["b"]]]


def test_aliases_from_a_table(tmp_path):
    path = tmp_path / "aliases.csv"
    path.write_text("alias,value\n007,Bond\n")
    grouping = Spellings(aliases=path)
    assert groups([["007", "7", "bond"]], grouping) == [[["007", "bond"], ["7"]]]
    assert Spellings(**json.loads(json.dumps(asdict(grouping)))) == grouping
    path.write_text("alias,value\n007,Bond\n007,Moss\n")
    with pytest.raises(InputError, match="another value"):
        groups([["007"]], grouping)


def test_a_key_replaces_the_rules():
    assert groups([["ab", "ac", "AB"]], Spellings(key=lambda text: text[0])) == [[["AB"], ["ab", "ac"]]]


@pytest.mark.parametrize(
    "settings",
    [{"names": "no"}, {"key": "lower"}, {"key": len}, {"aliases": {1: "a"}}, {"aliases": {"CO": "x", "Co": "y"}}],
)
def test_bad_settings(settings):
    with pytest.raises(SettingError, match=r"`(names|key|aliases)`"):
        groups([["a"]], Spellings(**settings))


def listed(lists, **options):
    """The candidates' spellings, given each source's list, or each of its samples' lists."""
    rows = [
        {"source": str(key[0]), "sample": key[-1], "entity": "e", "slot": "s", "value": value}
        for key, values in lists.items()
        for value in values
    ]
    values = sfvjax.aggregate(rows, **{"list_slots": ["s"], **options}).values
    return sorted(json.loads(merged) if merged else [value] for value, merged in values["value", "spellings"].rows())


def test_values_in_one_list_are_different_values():
    lists = {"a": ["Al Roe", "Al B. Roe", "Oslo"], "b": ["AL ROE", "AL B. ROE"], "c": ["al roe", "oslo"]}
    assert listed(lists) == [["AL B. ROE", "Al B. Roe"], ["AL ROE", "Al Roe", "al roe"], ["Oslo", "oslo"]]


def test_a_list_overrules_any_grouping_and_any_type():
    assert listed({"a": ["x", "y"]}, grouping=lambda spellings: spellings["slot_id"]) == [["x"], ["y"]]
    assert listed({"a": ["$4", "4 USD"]}, types={"s": "money"}) == [["$4"], ["4 USD"]]
    lists = {"a": ["7.0", "7.9"], "b": ["7.1", "7.8"]}
    assert listed(lists, types={"s": "number:1"}) == [["7.0", "7.1"], ["7.8", "7.9"]]


def test_samples_and_single_values_are_not_side_by_side():
    assert listed({("a", 1): ["Sn"], ("a", 2): ["SN"]}) == [["SN", "Sn"]]
    assert listed({("a", 1): ["Sn", "SN"], ("a", 2): ["SN"]}) == [["SN"], ["Sn"]]
    assert listed({"a": ["Sn", "SN"]}, list_slots=[]) == [["SN", "Sn"]]


def test_a_record_with_an_empty_list_lists_nothing():
    records = {"a": [{"id": 1, "tags": ["Red"]}], "b": [{"id": 1, "tags": ["RED"]}], "c": [{"id": 1, "tags": []}]}
    assert sfvjax.aggregate_records(records).values["supporters"].to_list() == [2]


@pytest.mark.parametrize("seed", range(5))
def test_no_candidate_has_two_values_of_one_list_whatever_the_sources_are_called(seed):
    rng, pool = np.random.default_rng(seed), ["ab", "Ab", "aB", "AB", "a b", "A.B.", "cd", "CD"]
    lists = [rng.choice(pool, rng.integers(1, 4), replace=False).tolist() for _ in range(6)]
    found = listed(dict(zip("uvwxyz", lists, strict=True)))
    assert all(len(set(spellings) & set(values)) <= 1 for spellings in found for values in lists)
    assert listed(dict(zip("uvwxyz", lists[::-1], strict=True))) == found
