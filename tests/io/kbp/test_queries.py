import pytest

from sfvjax.errors import InputError
from sfvjax.io.kbp import read_slot_list


def queries(first_id="Q1"):
    return [
        "<?xml version='1.0' encoding='UTF-8'?>",
        "<kbpslotfill>",
        f'<query id="{first_id}"><ignore>per:age per:title</ignore><enttype>PER</enttype></query>',
        '<query id="Q2"><enttype> ORG </enttype><name>Ash &amp; Oak</name></query>',
        "</kbpslotfill>",
    ]


def test_plain_list(write):
    path = write("slots.txt", "Q2:org:website\r", "", " Q1:per:age", "Q2:org:website")
    assert read_slot_list(path).rows() == [("Q1", "per:age"), ("Q2", "org:website")]


@pytest.mark.parametrize(
    ("first_id", "layout", "count"),
    [("Q1", None, 39), ("Q1", "2012", 40), ("SF_ENG_900", None, 40), ("SF_ENG_900", "2013", 39)],
)
def test_queries_have_the_slots_of_their_type_and_year(write, first_id, layout, count):
    slots = read_slot_list(write("queries.xml", *queries(first_id)), layout)
    assert slots.height == count
    assert slots.filter(entity="Q2").height == 16
    assert "per:age" not in slots["slot"]
    assert ("per:employee_of" in slots["slot"]) == (count == 40)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Q1:per:age", "Q1 per:age"], "line 2: 'Q1 per:age' is not a slot"),
        ([], "no slots are listed"),
        (["<kbpslotfill/>"], "no slots are listed"),
        (queries()[:-1], "line 5: bad XML"),
        (["<a>", "<query><enttype>PER</enttype></query></a>"], "line 2: this query has no id"),
        (["<query id='Q1'><enttype>CAT</enttype></query>"], "enttype of Q1 is 'CAT'"),
        (["<query id='Q1'><enttype>PER</enttype><ignore>age</ignore></query>"], "ignores 'age'"),
        (["<query id='Q1'><enttype>PER</enttype><slot0>per:age</slot0></query>"], "cold start query"),
        (["<!DOCTYPE a [<!ENTITY t 'PER'>]>", "<a>&t;</a>"], "entity 't' is not expanded"),
    ],
)
def test_bad_lists(write, lines, message):
    with pytest.raises(InputError, match=message):
        read_slot_list(write("list", *lines))


@pytest.mark.parametrize("year", ["2012", "2013"])
def test_real_queries_give_the_official_list(real_data, year):
    folder = real_data / "kbp" / year
    assert read_slot_list(folder / "queries.xml").equals(read_slot_list(folder / "slots.txt"))
