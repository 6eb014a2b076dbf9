from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from support import accepted, claims, probabilities

import sfvjax
from sfvjax.constraints import AtMost, NoOverlap
from sfvjax.data.spans import Offsets
from sfvjax.decide import Threshold
from sfvjax.errors import SfvjaxWarning
from sfvjax.testing import check_constraint

LABELS = ["LOC", "PER"]


def random_spans(seed, count=14):
    rng = np.random.default_rng(seed)
    start = rng.integers(10, size=count)
    return Offsets(rng.integers(2, size=count), start, start + rng.integers(1, 5, count))


def positions(spans):
    return [{(document, at) for at in range(start, end)} for document, start, end in zip(*spans, strict=True)]


def as_claims(spans, seed):
    rng = np.random.default_rng(seed)
    rows = [
        ("a", f"d{document}", rng.choice(LABELS), f"{start}-{end}", rng.uniform(0.3, 1))
        for document, start, end in zip(*spans, strict=True)
    ]
    table = pl.DataFrame(rows, ["source", "entity", "slot", "value", "confidence"], orient="row")
    return table.unique(["entity", "slot", "value"], keep="first").sort("entity", "slot", "value")


@pytest.mark.parametrize("seed", range(20))
def test_pairs_and_cliques_are_those_of_the_positions(seed):
    spans = random_spans(seed)
    covered = positions(spans)
    pairs = [(i, j) for i, j in product(range(len(covered)), repeat=2) if i != j and covered[i] & covered[j]]
    assert sorted(zip(*spans.overlapping(), strict=True)) == pairs

    sets = {frozenset(i for i, own in enumerate(covered) if at in own) for at in set().union(*covered)}
    clique, member = spans.cliques()
    found = [frozenset(member[clique == number]) for number in np.unique(clique)]
    assert sorted(map(sorted, found)) == sorted(sorted(own) for own in sets if not any(own < other for other in sets))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_probabilities_and_decisions_are_the_best_coherent_ones(seed, nested):
    import cvxpy as cp

    table = as_claims(random_spans(seed, count=11), seed)
    values = sfvjax.aggregate(table, list_slots=LABELS, constraints=[NoOverlap(nested)], preset="paper").values
    covered = [
        {(entity, at) for at in range(*map(int, value.split("-")))} for entity, value in table["entity", "value"].rows()
    ]
    clashes = [
        (i, j)
        for (i, one), (j, other) in combinations(enumerate(covered), 2)
        if one & other and not (nested and (one < other or other < one))
    ]
    groups = clashes if nested else [[i for i, own in enumerate(covered) if at in own] for at in set().union(*covered)]
    x = cp.Variable(len(table), nonneg=True)
    rows = [cp.sum(x[list(group)]) <= 1 for group in groups]
    cp.Problem(cp.Minimize(cp.sum_squares(x - table["confidence"].to_numpy())), rows).solve()
    assert values["probability"].to_numpy() == pytest.approx(x.value, abs=1e-4)
    assert not any(values["accepted"][i] and values["accepted"][j] for i, j in clashes)


@pytest.mark.parametrize("seed", range(20))
def test_the_best_nested_set_is_the_best_of_all_subsets(seed):
    spans = random_spans(seed, count=11)
    covered, gain = positions(spans), np.random.default_rng(seed).uniform(0.1, 1, 11)
    clashes = np.array(
        [[bool(one & other) and not (one < other or other < one) for one in covered] for other in covered]
    )
    np.fill_diagonal(clashes, False)
    subsets = np.array(list(product([False, True], repeat=11)))
    allowed = subsets[~((subsets @ clashes) & subsets).any(axis=1)]
    assert spans.best_nested(gain).tolist() == allowed[np.argmax(allowed @ gain)].tolist()


def test_crossing_spans_need_an_integer_program_only_under_a_further_constraint(monkeypatch):
    table = claims("a d PER 0-4 .9", "a d PER 2-6 .7", "a d PER 0-1 .8", "a d PER 5-8 .9", "a d PER 6-7 .95")
    options = {"list_slots": ["PER"], "preset": "paper", "decision": Threshold(list=0.1)}
    fewer = sfvjax.aggregate(table, constraints=[NoOverlap(nested=True), AtMost("PER", 3)], **options)
    assert fewer.values["accepted"].sum() == 3
    monkeypatch.setattr("scipy.optimize.milp", None)
    values = sfvjax.aggregate(table, constraints=[NoOverlap(nested=True)], **options).values
    assert values.filter("accepted")["value"].to_list() == ["0-1", "0-4", "5-8", "6-7"]


def test_it_conforms():
    check_constraint(NoOverlap(), as_claims(random_spans(0), 0), list_slots=LABELS)


def test_spans_that_only_touch_or_lie_in_other_documents_are_free():
    table = claims("a d1 PER 0-2", "a d1 PER 2:4", "a d2 PER [1,3]", "a d1 topic sport")
    assert len(accepted(sfvjax.aggregate(table, list_slots=["PER"], constraints=["no_overlap"]))) == 4


def test_values_that_are_no_spans_are_named():
    table = claims("a d PER 0-2", "a d PER 5-3")
    with pytest.warns(SfvjaxWarning, match="1 value among spans free, such as '5-3'"):
        assert (
            probabilities(sfvjax.aggregate(table, list_slots=["PER"], constraints=[NoOverlap()], preset="paper"))["5-3"]
            == 1
        )
    with pytest.warns(SfvjaxWarning, match="No claimed value is a span"):
        sfvjax.aggregate(claims("a d PER Ada"), constraints=[NoOverlap()])
