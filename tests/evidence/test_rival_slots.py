"""Rival slots as questions, from a plain table that only declares its structure."""

import numpy as np
import polars as pl
import pytest
from support import claims

from sfvjax.data.claims import Claims, Structure
from sfvjax.data.table import fold_numbers
from sfvjax.evidence import ByClaim, Pooled, Terms
from sfvjax.evidence.earlier.rival_slots import Questions
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import tabulate


def questions(rows, **structure):
    read = Claims(rows, frozenset(rows["slot"]), structure=Structure(rival_slots=True, **structure))
    return Questions.unweighted(tabulate(read, Exact()))


def answers(regrouped):
    rows = regrouped.table.rows.select("source", "entity", "value", "confidence").rows()
    return {row[:3]: row[3] for row in rows}


def test_the_slots_of_a_value_are_the_answers_to_one_question():
    regrouped = questions(claims("a e fruit fig", "b e tree fig 0.75", "b e tree oak"))
    assert not regrouped.table.is_list.any()
    assert answers(regrouped) == {
        ("a", "e fig", "fruit"): 1,
        ("b", "e fig", "tree"): 0.75,
        ("b", "e fig", ""): 0.25,
        ("b", "e oak", "tree"): 1,
    }


def test_a_near_miss_is_a_share_of_a_claim_and_only_an_own_claim_leaves_the_rest_to_none():
    near_misses = pl.DataFrame({"entity": "e", "slot": "tree", "value": "oak", "other": ["elm", "ash"], "share": 0.5})
    rows = claims("a e tree elm", "b e tree oak", "c e tree oak", "c e tree elm 0")
    found = answers(questions(rows, near_misses=near_misses))
    assert {(source, value): share for (source, name, value), share in found.items() if name == "e elm"} == {
        ("a", "tree"): 1,
        ("b", "tree"): 0.5,
        ("c", "tree"): 0.5,
        ("c", ""): 0.5,
    }
    assert {name for _, name, _ in found} == {"e elm", "e oak"}


def test_names_with_spaces_do_not_run_together():
    rows = claims("a e s x", "a e s x", "a e s x")
    rows = rows.with_columns(entity=pl.Series(["e f", "e", "e"]), value=pl.Series(["g", "f g", "f%20g"]))
    assert len(questions(rows).table.slots) == 3


@pytest.mark.parametrize(("units", "expected"), [({}, ["e", "f"]), ({"e": "whole", "f": "whole"}, ["whole"])])
def test_the_questions_of_one_sampling_unit_fall_in_one_fold(units, expected):
    table = questions(claims(*(f"a {entity} s {value}" for entity in "ef" for value in "xyz")), units=units).table
    unit = table.structure.sampling_unit(table.slots["entity"])
    assert unit.unique().sort().to_list() == expected
    assert len(set(fold_numbers(unit, 3))) == len(expected)


def test_a_declared_group_holds_among_the_questions():
    rows = claims("a e s x", "b e s x", "c e t x").with_columns(group=pl.Series(["team", "team", None]))
    assert Pooled().fit(questions(rows).table).estimates.panel.families.first == [0, 0, 2]


def test_each_original_candidate_gets_the_term_of_its_answer():
    def model(weighted):
        terms = ByClaim()(weighted)
        target = np.bincount(terms.candidate, terms.target)
        return Terms(target, np.ones(len(target)), np.arange(len(target)), contribution=terms.target)

    terms = questions(claims("a e fruit fig 0.5", "b e tree ash 0.25", "b e tree fig 0.75")).terms(model)
    assert terms.target.tolist() == terms.contribution.tolist() == [0.5, 0.25, 0.75]
