import polars as pl
import pytest
from support import accepted, claims, probabilities

import sfvjax
from sfvjax import constraints as c
from sfvjax import testing
from sfvjax.decide import Threshold
from sfvjax.errors import InfeasibleError, SfvjaxWarning

LISTS = ("parents", "children", "lived_in")
FACTS = pl.DataFrame({"entity": "e", "slot": "s", "value": ["X", "z"], "truth": [True, False]})

# A constraint, its claims, the probabilities of the candidates in order, and which are accepted.
CASES = {
    "implies": (c.Implies("born_in", "lived_in"), ["e born_in p .9", "e lived_in p .3"], [0.6, 0.6], [1, 1]),
    "implies a value that has rivals": (
        c.Implies("died", "alive", other_value="no"),
        ["e alive yes .8", "e died p .4", "e died q .4"],
        [0.6, 0.2, 0.2],
        [1, 0, 0],
    ),
    "excludes": (
        c.Excludes("parents", "children"),
        ["e children p .7", "e parents P .9"],
        [0.4, 0.6],
        [0, 1],
    ),
    "order of dates": (
        c.Order("born", "died"),
        ["e born 1990-05-01 .8", "e born 1950 .1", "e died 1980 .6", "e died 1990 .3"],
        [0.1, 0.6, 0.4, 0.3],
        [0, 1, 0, 1],
    ),
    "strict order of numbers": (
        c.Order("a", "b", strict=True),
        ["e a 9 .9", "e b 9 .5", "e b 10 .2"],
        [0.7, 0.2, 0.3],
        [1, 1, 0],
    ),
    "inverse": (
        c.Inverse("parents", "children"),
        ["ann children bob .9", "bob parents ann .3"],
        [0.6, 0.6],
        [1, 1],
    ),
    "symmetric, with names": (
        c.Symmetric("spouse", names={"q1": "Ann", "q2": "Bob"}),
        ["q1 spouse Bob .9", "q2 spouse Cy .5"],
        [0.7, 0.3],
        [1, 0],
    ),
    "at most": (
        c.AtMost("parents", 2),
        ["e parents p .9", "e parents q .8", "e parents r .75"],
        [0.75, 0.65, 0.6],
        [1, 1, 0],
    ),
    "exactly one": (
        c.ExactlyOne("s", ["x", "y"]),
        ["e s x .3", "e s y .1", "e s z .9"],
        [0.6, 0.4, 0],
        [1, 0, 0],
    ),
    "an unclaimed option": (c.ExactlyOne("s", ["x", "y"]), ["e s x .3", "e s z .9"], [0.3, 0], [1, 0]),
    "facts": (c.Facts(FACTS), ["e s x .2", "e s y .9", "e s z .9"], [1, 0, 0], [1, 0, 0]),
    "linear": (c.Linear([[1, 1]], 1), ["e s x .9", "f s y .5"], [0.7, 0.3], [1, 0]),
    "exclusion": (c.Exclusion(), ["e s x .9", "e s y .5"], [0.7, 0.3], [1, 0]),
    "list bound": (c.ListBound(0.5), ["e parents x .9", "e parents y .5"], [0.7, 0.3], [1, 0]),
}


def table(rows):
    frame = claims(*(f"a {row}" for row in rows))
    return frame, [slot for slot in LISTS if slot in frame["slot"]]


def fuse(rows, *constraints, **options):
    frame, lists = table(rows)
    return sfvjax.aggregate(frame, list_slots=lists, constraints=[c.Exclusion(), *constraints], **options)


@pytest.mark.parametrize("name", CASES)
def test_probabilities_and_decisions(name):
    constraint, rows, x, chosen = CASES[name]
    values = fuse(rows, constraint).values
    assert values["probability"].to_list() == pytest.approx(x, abs=1e-9)
    assert values["accepted"].to_list() == chosen


@pytest.mark.parametrize("name", CASES)
def test_conformance(name):
    frame, lists = table(CASES[name][1])
    assert testing.check_constraint(CASES[name][0], frame, list_slots=lists) is None


def test_an_unclaimed_consequence_in_a_list_leaves_the_premise_free():
    result = fuse(["e born_in p .9", "e lived_in q .9"], c.Implies("born_in", "lived_in"))
    assert probabilities(result) == {"p": 0.9, "q": 0.9}


def test_exactly_one_overrules_a_threshold():
    assert accepted(fuse(["e s x .3", "e s y .2"], c.ExactlyOne("s"), decision=Threshold(0.9))) == {"x"}


def test_a_fact_that_nobody_claimed_empties_its_slot():
    with pytest.warns(SfvjaxWarning, match="not among the candidates"):
        assert accepted(fuse(["e s y .9", "f s w .9"], c.Facts(FACTS))) == {"w"}


def test_contradictions_name_the_constraints_and_slots():
    facts = c.Facts(pl.DataFrame({"entity": "e", "slot": ["parents", "children"], "value": "p"}))
    with pytest.raises(InfeasibleError) as caught:
        fuse(["e children p", "e parents p", "f s x"], facts, c.Excludes("parents", "children"))
    assert caught.value.slots == [("e", "children"), ("e", "parents")]
    assert "Facts, Excludes(parents, children)" in str(caught.value)


def test_what_cannot_be_honoured_is_warned_of():
    with pytest.warns(SfvjaxWarning, match="'spuose', which no claim has"):
        fuse(["e spouse f"], c.Symmetric("spuose"))
    with pytest.warns(SfvjaxWarning, match="'Tuesday'"):
        fuse(["e born Tuesday", "e died 1990"], c.Order("born", "died"))
    with pytest.warns(SfvjaxWarning, match="as little as possible"):
        assert accepted(fuse(["e s x .9"], c.Linear([[1], [-1]], [0.8, -0.3]))) == {"x"}
