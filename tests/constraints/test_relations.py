import polars as pl
import pytest
from support import accepted, claims, probabilities

import sfvjax
from sfvjax import constraints as c
from sfvjax import testing
from sfvjax.decide import Threshold
from sfvjax.errors import InfeasibleError, SettingError, SfvjaxWarning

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
    return sfvjax.aggregate(
        frame, list_slots=lists, constraints=[c.Exclusion(), *constraints], preset="paper", **options
    )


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


def kept(values, constraint, types=None, **options):
    """The accepted values, when three sources give each slot's values in turn."""
    rows = [
        {"source": source, "entity": "e", "slot": slot, "value": value}
        for slot, own in values.items()
        for source, value in zip("xyz", own if isinstance(own, list) else [own] * 3, strict=True)
    ]
    result = sfvjax.aggregate(rows, types=types, constraints=["exclusion", constraint], decision="top", **options)
    return result.answers["value"].to_list()


@pytest.mark.parametrize(
    ("late", "early", "limit", "types"),
    [
        ("€4k", "€400", "2.500 €", {"a": "money", "b": "money"}),
        ("4k", "400", "2k", {"b": "money"}),
        ("£4,000", "£400", "£2,500", None),
        ("1/2", "1/8", "25%", {"a": "number", "b": "number"}),
        ("01/09/2020", "09/01/2020", "05/06/2020", {"a": "date:dmy", "b": "date:mdy"}),
        ("1. Dezember 2020", "1. März 2020", "2020-06", {"a": "date"}),
        ("03/04/2021", "03/04/2019", "2020", None),
        ("2020-06-01T09:30:00Z", "2020-06-01T10:30+02:00", "2020-06-01 09:00", None),
        ("2020-06-02T09:30", "2020-06-01T23:30", "2020-06-01", None),
        ("high", "low", "mid", {"a": "ordinal:low<mid<high"}),
        ("9", "2", "5", {"a": "ordinal", "b": "number"}),
    ],
)
def test_an_order_reads_its_slots_types(late, early, limit, types):
    assert kept({"a": [late, late, early], "b": limit}, c.Order("a", "b"), types) == [early, limit]


def test_a_strict_order_holds_within_one_day():
    times = {"a": "1 June 2020, 9:00", "b": "1 June 2020, 17:00"}
    assert kept(times, c.Order("a", "b", strict=True)) == list(times.values())


def test_an_order_compares_only_within_one_scale():
    with pytest.warns(SfvjaxWarning, match="'¥900' and '€20'"):
        assert kept({"a": "¥900", "b": "€20"}, c.Order("a", "b"), {"a": "money"}) == ["¥900", "€20"]
    with pytest.raises(SettingError, match="levels differ"):
        kept({"a": "hi", "b": "hi"}, c.Order("a", "b"), {"a": "ordinal:lo<hi", "b": "ordinal:lo<mid<hi"})


FEES = {"a": ["$1,500", "$1,500", "$70"], "b": "1500 USD"}


@pytest.mark.parametrize(
    ("constraint", "fee"),
    [
        (c.Excludes("a", "b"), "$70"),
        (c.Excludes("a", "b", value="1.5k", other_value="$1500.00"), "$70"),
        (c.Excludes("a", "b", value="€1500"), "$1,500"),
        (c.Implies("b", "a"), "$1,500"),
        (c.Implies("b", "a", other_value="70.00"), "$70"),
        (c.ExactlyOne("a", ["70", "80"]), "$70"),
        (c.Facts(pl.DataFrame({"entity": ["e"], "slot": "a", "value": "USD 70"})), "$70"),
        (c.Logic(["b", "not a"], value="1500"), "$70"),
    ],
)
def test_rules_name_and_compare_values_by_their_types(constraint, fee):
    assert kept(FEES, constraint, {"a": "money", "b": "money"}) == [fee, "1500 USD"]


def test_rules_keep_apart_what_case_tells_apart():
    assert kept({"a": "2 mV", "b": "2 MV"}, c.Excludes("a", "b")) == ["2 mV", "2 MV"]
    rows = ["e children Sn .8", "e children SN .8", "e parents SN .8"]
    assert fuse(rows, c.Excludes("parents", "children")).values["probability"].to_list() == pytest.approx(
        [0.5, 0.8, 0.5]
    )
