import numpy as np
import polars as pl
import pytest
from support import accepted, claims, probabilities

import sfvjax
from sfvjax import testing
from sfvjax.constraints import Exclusion, Hierarchy
from sfvjax.errors import InputError

NODES = "1 France -, 2 Paris 1, 3 Lyon 1, 4 USA -, 5 Texas 4, 6 Paris 5, 7 Austin 5, 8 Germany -, 9 York 4, 10 York 9"
NODES += ", 11 Ohio 4, 12 Texas 7"
TREE = pl.DataFrame([node.split() for node in NODES.split(",")], ["id", "name", "parent"], orient="row")


def fuse(*rows, tree=TREE, lists=(), **options):
    table = claims(*(f"s{k} e {row}" for k, row in enumerate(rows)))
    return sfvjax.aggregate(
        table, preset="paper", list_slots=lists, constraints=[Exclusion(), Hierarchy(tree, **options)]
    )


def test_a_place_does_not_exclude_its_ancestor_and_the_specific_one_is_accepted():
    result = fuse("at Lyon .8", "at France .9")
    assert probabilities(result) == pytest.approx({"Lyon": 0.8, "France": 0.9})
    assert accepted(result) == {"Lyon"}
    assert result.claims["verdict"].all()


def test_weak_children_leave_the_answer_at_the_parent():
    assert accepted(fuse("at Lyon .3", "at Paris .3", "at France .9")) == {"France"}


def test_siblings_exclude_each_other_and_lend_their_support_to_the_parent():
    x = probabilities(fuse("at Lyon", "at Paris", "at France", "at Germany"))
    assert x == pytest.approx({"Lyon": 0.4, "Paris": 0.4, "France": 0.8, "Germany": 0.2})


def test_cities_sum_to_at_most_their_country():
    x = probabilities(fuse("city Lyon .6", "city Austin .3", "country France .2", "country USA .5"))
    assert x == pytest.approx({"Lyon": 0.4, "France": 0.4, "Austin": 0.3, "USA": 0.5})


def test_in_lists_each_city_is_at_most_its_country():
    x = probabilities(fuse("cities Lyon .9", "cities Paris .9", "countries France .3", lists=["cities", "countries"]))
    assert x == pytest.approx({"Lyon": 0.6, "France": 0.6, "Paris": 0.9})  # Paris may be the one in Texas.


def test_an_ambiguous_name_implies_one_of_its_parents():
    x = probabilities(fuse("city Paris .9", "country France .1", "country USA .2"))
    assert x == pytest.approx({"Paris": 0.7, "France": 0.3, "USA": 0.4})


def test_an_unclaimed_parent_competes_with_known_rivals_only():
    result = fuse("city Lyon .9", "country Germany .5")
    assert probabilities(result) == pytest.approx({"Lyon": 0.7, "Germany": 0.3})
    assert accepted(result) == {"Lyon"}
    assert accepted(fuse("city Lyon .9", "country Gaul .5")) == {"Lyon", "Gaul"}


def test_a_name_may_stand_for_its_own_ancestor():
    assert accepted(fuse("at York", "at USA")) == {"York"}
    assert accepted(fuse("city York", "state York")) == {"York"}
    assert len(accepted(fuse("at Texas", "at Austin"))) == 1
    assert accepted(fuse("at York", tree=pl.DataFrame({"child": "York", "parent": "York"}))) == {"York"}


def test_a_city_is_not_accepted_with_a_state_beside_its_own():
    assert accepted(fuse("city Austin", "country USA", "country Ohio .6")) == {"Austin", "USA"}


def test_kbp_slots_are_linked_and_others_can_be():
    rows = ("per:city_of_birth Lyon .9", "per:country_of_birth France .3", "per:country_of_death Germany .9")
    assert probabilities(fuse(*rows)) == pytest.approx({"Lyon": 0.6, "France": 0.6, "Germany": 0.9})
    assert probabilities(fuse("town Lyon .9", "land France .3", chains=[["town", "land"]]))["Lyon"] == pytest.approx(
        0.6
    )


def test_a_cycle_of_ids_is_an_error():
    with pytest.raises(InputError, match="own ancestors: a, b"):
        fuse("at a", tree=pl.DataFrame({"child": ["a", "b", "c"], "parent": ["b", "a", "a"]}))


def test_accepted_cities_always_lie_in_the_accepted_country():
    rng = np.random.default_rng(0)
    tree = pl.DataFrame({"child": [f"c{k}" for k in range(12)], "parent": [f"n{k % 4}" for k in range(12)]})
    rows = [
        f"s{s} e{e} {slot} {prefix}{rng.integers(count)} {rng.random()}"
        for e in range(300)
        for s in range(4)
        for slot, prefix, count in (("city", "c", 12), ("country", "n", 4))
    ]
    values = sfvjax.aggregate(claims(*rows), preset="paper", constraints=[Exclusion(), Hierarchy(tree)]).values
    both = values.filter("accepted").pivot("slot", index="entity", values="value").drop_nulls()
    assert len(both) > 200
    assert all(
        int(city[1:]) % 4 == int(country[1:]) for _, city, country in both.select("entity", "city", "country").rows()
    )


@pytest.mark.parametrize("loss", [sfvjax.losses.Quadratic(), sfvjax.losses.Huber(), sfvjax.losses.Log()])
def test_conformance(loss):
    table = claims(
        "a e city Paris", "b e city Lyon .7", "a e country France .4", "b e country Texas", "c e country USA"
    )
    assert testing.check_constraint(Hierarchy(TREE), table, loss=loss) is None
