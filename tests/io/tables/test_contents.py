"""Gold, values, weights and hierarchies."""

import polars as pl
import pytest

from sfvjax.errors import InputError
from sfvjax.io.tables import read_gold, read_hierarchy, read_values, read_weights
from sfvjax.io.tables.delimited import guard_formulas


def test_gold_covers_slots_without_an_answer(save):
    gold = read_gold(save("entity,value\ne,x\ne,x\ne,y\nf,\n"))
    assert gold.rows.rows() == [("e", "value", "x"), ("e", "value", "y")]
    assert gold.covered.rows() == [("e", "value"), ("f", "value")]


def test_values_of_our_own(save):
    path = save("entity,slot,value,probability,accepted,kind,confidence\ne,s,'-5,0.5,FALSE,list,9\n")
    row = {"entity": "e", "slot": "s", "value": "-5", "accepted": False, "probability": 0.5, "kind": "list"}
    assert read_values(path).to_dicts() == [row]


def test_values_of_another_system(save):
    assert read_values(save("entity,value\ne,'-5\nf,\n")).rows() == [("e", "value", "'-5", True, None)]
    assert read_values(save("entity,value,confidence\ne,x,0.25\n"))["probability"].to_list() == [0.25]


def test_only_formulas_are_guarded():
    frame = pl.DataFrame({"text": ["=1", "+1", "-1", "@a", "\ta", "\ra", "''=1", "'a", "a=1", None], "n": -1})
    guarded = ["'=1", "+1", "-1", "'@a", "'\ta", "'\ra", "'''=1", "'a", "a=1", None]
    assert guard_formulas(frame).rows() == [(text, -1) for text in guarded]


def test_weights(save):
    assert read_weights(save("source,weight,claims\n'@a,2,7\nb,0,1\nb,0.0,1\n")).rows() == [
        ("@a", 2),
        ("b", 0),
    ]
    by_slot = read_weights(save("source;slot;weight\na;s;0,5\na;;1,250\n"))
    assert by_slot.rows() == [("a", 0.5, "s"), ("a", 1.25, None)]


def test_weights_that_conflict_across_files(save):
    with pytest.raises(InputError, match=r"b\.csv, line 3.*'x' is repeated with another weight"):
        read_weights([save("source,weight\nx,1\n", "a.csv"), save("source,weight\ny,1\nx,2\n", "b.csv")])


def test_hierarchy_of_names(save):
    rows = read_hierarchy(save("child,parent\nParis,France\nParis,Texas\nParis,France\nTexas,US\nAtlantis,\n"))
    assert rows["id"].equals(rows["name"])
    assert rows.drop("name").rows() == [
        ("Paris", "France"),
        ("Paris", "Texas"),
        ("Texas", "US"),
        ("Atlantis", None),
        ("France", None),
        ("US", None),
    ]


@pytest.mark.parametrize("marker", ["", "-1", "NULL"])
def test_hierarchy_of_ids(save, marker):
    rows = read_hierarchy(save(f"id,name,parent\n0,York,{marker}\n1,York,0\n"))
    assert rows.rows() == [("0", "York", None), ("1", "York", "0")]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_gold, "entity,slot,value\ne,,x", "line 2, column 'slot'"),
        (read_values, "entity,value,accepted\ne,x,maybe", "line 2.*'maybe' is neither"),
        (read_values, "entity,value,accepted\ne,x,", "line 2.*the cell is neither"),
        (read_values, "entity,value,probability\ne,x,2", "line 2.*'2' is outside"),
        (read_weights, "source,weight\na,-1", "line 2.*'-1' is negative"),
        (read_weights, "source,weight\na,inf", "line 2.*not a finite number"),
        (read_weights, "source,weight\na,", "line 2.*is empty"),
        (read_weights, "source;weight\na;1,250", "line 2.*thousands"),
        (read_weights, "source;weight\na;0,5\nb;1.250", "line 3.*thousands"),
        (read_hierarchy, "name,parent\na,b", "no 'child' column.*id,name,parent"),
        (read_hierarchy, "child,parent\n,b", "line 2, column 'child'"),
        (read_hierarchy, "id,name,parent\n1,a,\n2,b,7", "line 3.*'7' is no node's id"),
        (read_hierarchy, "id,name,parent\n1,a,\n1,b,", "line 3.*another name"),
    ],
)
def test_faults(save, read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(save(content))
