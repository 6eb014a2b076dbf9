from functools import partial

import numpy as np
import polars as pl
import pytest
from support import accepted, claims

import sfvjax
from sfvjax.constraints import Hierarchy, Nesting, SlotBounds, implies, sum_at_most
from sfvjax.errors import SfvjaxWarning
from sfvjax.notes import Kind

TABLE = claims("a e s animal .9", "b e s cat .8", "a f s dog .7")


def cat_is_an_animal(candidates):
    return [Nesting(child=np.array([1]), parent=np.array([0])), implies(candidates, [1], [0])]


def test_a_users_nesting_comes_before_the_others_wherever_it_is_listed():
    seen = []

    def watching(candidates):
        seen.append(candidates["exclusive"].to_list())
        return []

    nests = partial(cat_is_an_animal)
    nests.nests_values = True
    result = sfvjax.aggregate(TABLE, constraints=["exclusion", watching, nests], weights="inverse_rank")
    assert seen == [[False, False, True]]
    assert result.values["probability"].to_list() == pytest.approx([0.9, 0.8, 0.7])
    assert accepted(result) == {"cat", "dog"}


def test_a_nesting_must_be_declared():
    with pytest.warns(SfvjaxWarning, match="nests_values"):
        assert accepted(sfvjax.aggregate(TABLE, constraints=[cat_is_an_animal])) == {"animal", "dog"}


def test_a_user_can_bound_slots():
    result = sfvjax.aggregate(
        TABLE, constraints=[lambda candidates: SlotBounds(np.array([np.inf, 0.25]))], preset="paper"
    )
    assert result.values["probability"].to_list() == pytest.approx([0.9, 0.8, 0.25])


def test_a_hierarchy_warns_once():
    with pytest.warns(SfvjaxWarning) as caught:
        sfvjax.aggregate(TABLE, constraints=[Hierarchy(pl.DataFrame({"child": ["Lyon"], "parent": "France"}))])
    assert [warning.message.kind for warning in caught] == [Kind.NO_MATCH]


def test_a_partial_goes_by_its_functions_name():
    def total(candidates, most):
        return sum_at_most(candidates, candidates["id"], candidates["slot"], most)

    values = sfvjax.aggregate(TABLE, constraints=[partial(total, most=2)], preset="paper").values
    assert set(values["constraints"]) == {"total"}


def test_every_constraint_sees_each_candidates_spellings():
    seen = []
    table = claims("a e s KÖLN", "b e s Köln", "c e s KÖLN", "c e s Bonn", "a f s Köln")
    sfvjax.aggregate(table, grouping="spellings", constraints=[lambda frame: seen.extend(frame["spellings"]) or []])
    assert [list(spellings) for spellings in seen] == [["Bonn"], ["KÖLN", "Köln"], ["Köln"]]
