"""The oracle lists the possible worlds by running the formulas as Python, and mixes them by least squares."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from support import claims

import sfvjax
from sfvjax import testing
from sfvjax.constraints import Exclusion, Logic, from_yaml
from sfvjax.constraints.hull import hull
from sfvjax.constraints.logic import inequalities, parse_formula
from sfvjax.errors import SettingError, SfvjaxWarning

EVENTS = "abcde"
CONNECTIVES = {"and": "and", "or": "or", "->": "<=", "==": "=="}  # As Python writes them between booleans.


def random_formula(rng, depth):
    """In our notation, and in Python's."""
    if depth == 0:
        return [rng.choice(list(EVENTS))] * 2
    if rng.random() < 0.2:
        return [f"(not {text})" for text in random_formula(rng, depth - 1)]
    left, right, sign = random_formula(rng, depth - 1), random_formula(rng, depth - 1), rng.choice(list(CONNECTIVES))
    return f"({left[0]} {sign} {right[0]})", f"({left[1]} {CONNECTIVES[sign]} {right[1]})"


def outcomes(possible, rows):
    """[candidates, outcomes]. Where an event is false, its slot may hold `no`, or something that nobody claimed."""
    columns = [
        [world[slot] if value == "yes" else not world[slot] and says_no[EVENTS.index(slot)] for slot, value in rows]
        for world in possible
        for says_no in itertools.product((False, True), repeat=len(EVENTS))
    ]
    return np.unique(np.array(columns, float), axis=0).T


@settings(max_examples=25)
@given(st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore:A rule names the slot")
def test_probabilities_are_the_nearest_mixture_of_worlds_and_decisions_are_one_world(seed):
    rng = np.random.default_rng(seed)
    ours, pythons = zip(*(random_formula(rng, rng.integers(1, 4)) for _ in range(rng.integers(1, 4))), strict=True)
    every = (dict(zip(EVENTS, truth, strict=True)) for truth in itertools.product((False, True), repeat=len(EVENTS)))
    possible = [world for world in every if all(eval(text, {}, world) for text in pythons)]
    if not possible:
        with pytest.raises(SettingError, match="contradict"):
            Logic(ours)
        return
    cells = itertools.product(range(8), EVENTS, ("yes", "no"))
    table = claims(
        *(f"s e{entity} {slot} {value} {rng.random()}" for entity, slot, value in cells if rng.random() < 0.6)
    )
    values = sfvjax.aggregate(table, constraints=[Exclusion(), Logic(ours)], preset="paper").values
    for own in values.join(table, on=["entity", "slot", "value"]).partition_by("entity"):
        corners = outcomes(possible, own.select("slot", "value").rows())
        x, stated = own["probability"].to_numpy(), own["confidence"].to_numpy()
        mixture, _ = nnls(np.vstack([corners, np.full(corners.shape[1], 1e4)]), np.append(stated, 1e4))
        np.testing.assert_allclose(x, corners @ mixture, atol=1e-6)
        assert (own["accepted"].to_numpy() == corners.T).all(axis=1).any()
        # In no possible world is the Brier score worse than before.
        assert (((x - corners.T) ** 2).sum(axis=1) <= ((stated - corners.T) ** 2).sum(axis=1) + 1e-9).all()


def test_the_correlation_polytopes_have_their_known_numbers_of_facets():
    """Deza and Laurent give 16, 56 and 368 for the cut polytopes of 4, 5 and 6 points, which are these."""
    for count, facets in ((3, 16), (4, 56), (5, 368)):
        truth = np.array(list(itertools.product((0, 1), repeat=count)))
        first, second = np.triu_indices(count)
        points = truth[:, first] * truth[:, second]
        A, b = hull(points, 1000)
        assert len(b) == facets
        assert (points @ A.T <= b).all()
    assert hull(points, 100) is None


@pytest.mark.parametrize(
    ("text", "bracketed"),
    [
        ("a == not b and c or d -> e", "a == ((((not b) and c) or d) -> e)"),
        ("a->b->c", "a implies (b implies c)"),
        ("a<->b", "a iff b"),
        ("""'per:age' or "and" or größe""", '''"per:age" or 'and' or "größe"'''),
    ],
)
def test_precedence_and_notation(text, bracketed):
    assert parse_formula(text) == parse_formula(bracketed)


@pytest.mark.parametrize(
    ("formulas", "words"),
    [
        ("a and", "ends where it needs the name"),
        ("(a or b", "closing parenthesis"),
        ("a b", "has 'b' where"),
        ("a & b", "has '&'"),
        ("a == b == c", "ambiguous"),
        ("__import__('os').system('true')", r"has '\('"),
        ("(" * 5000 + "a" + ")" * 5000, "too deeply"),
        ([], "a list of formulas"),
        ([f"e{k} -> e{k + 1}" for k in range(100)], "they are 101, and the most is 16"),
    ],
    ids=range(9),
)
def test_bad_formulas_are_refused(formulas, words):
    with pytest.raises(SettingError, match=words):
        Logic(formulas)


def test_unlinked_events_do_not_count_toward_the_limit():
    rows = [f"s e {name}{k} yes {p}" for k in range(20) for name, p in (("a", 0.8), ("b", 0.4))]
    result = sfvjax.aggregate(claims(*rows), constraints=[Logic([f"a{k} -> b{k}" for k in range(20)])], preset="paper")
    np.testing.assert_allclose(result.values["probability"], 0.6)


def test_too_many_combinations_are_refused():
    names = [f"a{k}" for k in range(14)]
    with pytest.raises(SettingError, match="over 4,096 combinations"):
        sfvjax.aggregate(claims(*(f"s e {name} yes" for name in names)), constraints=[Logic(" or ".join(names))])


def test_each_pattern_of_slots_is_worked_out_once():
    table = claims(*(f"s e{k} {slot} yes 0.9" for k in range(50) for slot in ("p", "q", "r")[: 2 + k % 2]))
    inequalities.cache_clear()
    for _ in range(2):
        sfvjax.aggregate(table, constraints=[Logic("not (p and q) and r")])
    assert inequalities.cache_info().misses == 2


@pytest.mark.parametrize(("list_slots", "expected"), [((), [0.35, 0.15, 0.5]), (["a"], [0.4, 0.4, 0.4])])
def test_spellings_that_were_not_grouped_are_one_event(list_slots, expected):
    table = claims("s e a Yes 0.6", "t e a yes 0.4", f"s e b yes {0.2 if list_slots else 0.25}")
    result = sfvjax.aggregate(
        table, list_slots=list_slots, grouping="exact", constraints=[Logic("a == b")], preset="paper"
    )
    np.testing.assert_allclose(result.values["probability"], expected)


def test_a_value_that_nobody_claims_is_reported():
    with pytest.warns(SfvjaxWarning, match="has a claim of 'yes'"):
        sfvjax.aggregate(claims("s e a true", "s e b true"), constraints=[Logic("a -> b")])


def test_rules_files_model_files_and_conformance(save, tmp_path):
    (logic,) = from_yaml(save("- logic:\n    formulas:\n      - both == (rain and wind)\n    value: 1\n", "rules.yaml"))
    assert logic == Logic(["both == (rain and wind)"], value="1")
    table = claims("s e both 1 0.9", "s e rain 1 0.6", "s e wind 1 0.7", "s f both 1 0.6", "s f rain 0 0.8")
    sfvjax.aggregate(table, constraints=[logic]).model.save(tmp_path / "model.json")
    assert sfvjax.load_model(tmp_path / "model.json").constraints == (logic,)
    testing.check_constraint(logic, table)


def test_real_forecasts_improve(real_data):
    folder = real_data / "tables/forecast_logic_markets"
    formulas = ["not_P == not P", "para_P == P", "P_and_Q == P and Q", "P_or_Q == P or Q", "Q_and_not_P == Q and not P"]
    table, gold = pl.read_csv(folder / "claims.csv").filter(value="yes"), pl.read_csv(folder / "gold.csv")
    judged = sfvjax.aggregate(table, constraints=[Logic(formulas)], preset="paper").values.join(
        gold, on=["entity", "slot"]
    )
    assert ((judged["probability"] - (judged["value_right"] == "yes")) ** 2).mean() == pytest.approx(0.162, abs=1e-4)
