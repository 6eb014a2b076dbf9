"""The conformance checks pass the built-in parts, and catch broken ones."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import absolute, claims, quartic

from sfvjax import testing
from sfvjax._util import catalogue
from sfvjax.constraints import Implies, SlotBounds, implies, sum_at_most
from sfvjax.decide import Threshold
from sfvjax.evidence import Learned, Terms
from sfvjax.metrics import Credit
from sfvjax.metrics.clusters.partition import BUILT_IN

CHECKS = {
    "grouping": testing.check_grouping,
    "evidence": testing.check_evidence,
    "weights": testing.check_weighting,
    "loss": testing.check_loss,
    "decision": testing.check_decision,
    "metrics": testing.check_metric,
}
# Training compiles for seconds, so `learned` is tried below and not with every part.
OPTIONS = [(group, name) for group in CHECKS for name in catalogue.names(group) if name not in ("file", "learned")]
PLACES = claims("a e born_in p .9", "b e born_in p .9", "a e lived_in p .1", "b e lived_in q .9")


@pytest.mark.parametrize(("group", "name"), OPTIONS)
def test_built_in_parts_conform(group, name):
    for preset in ("paper", "auto"):
        assert CHECKS[group](catalogue.part(group, name), preset=preset) is None


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_cluster_metrics_conform(name):
    assert testing.check_cluster_metric(BUILT_IN[name]) is None


def test_parts_are_checked_with_labels_where_the_preset_needs_them():
    assert testing.check_evidence(Learned(through_projection=False)) is None
    assert testing.check_constraint(Implies("born_in", "lived_in"), PLACES, preset="learned") is None


def promising(part, promise):
    def wrapper(*arguments):
        return part(*arguments)

    setattr(wrapper, promise, True)
    return wrapper


def terms(claims, target, **more):
    return replace(Terms(target, claims.weight, claims.table.candidate), **more)


class FirstProbability:
    def fit(self, candidates, labelled):
        return Threshold(candidates["probability"][0])


class Median:
    is_fixed = True

    def fit(self, candidates, labelled):
        return Threshold(candidates["probability"].median())


def by_position(overlap):
    sides = overlap.key, overlap.response
    weights = [1 + np.arange(len(side.size)) for side in sides]
    return [Credit(w * s.sums(overlap.shared**2), w * s.size**2) for w, s in zip(weights, sides, strict=True)]


@pytest.mark.parametrize(
    ("check", "part", "words"),
    [
        (testing.check_grouping, lambda spellings: np.arange(len(spellings)) // 3, "order|other slots"),
        (testing.check_grouping, lambda frame: frame["value"].to_physical() % (len(frame) // 50 + 1), "other slots"),
        (testing.check_evidence, lambda c: terms(c, c.table.confidence * c.table.confidence.mean()), "other claims"),
        (testing.check_evidence, lambda c: terms(c, 1 / (1 + c.table.source)), "order"),
        (testing.check_evidence, lambda c: terms(c, c.table.confidence, contribution=np.ones(2)), "for each claim"),
        (testing.check_loss, lambda x, c: -absolute(x, c), "not convex"),
        (testing.check_loss, promising(quartic, "pools_claims"), "not affine"),
        (testing.check_loss, promising(quartic, "is_quadratic"), "not a multiple"),
        (testing.check_loss, promising(quartic, "is_frozen"), "can change"),
        (testing.check_weighting, lambda feedback: np.arange(len(feedback)), "order"),
        (testing.check_weighting, lambda feedback: feedback["precision"] - 0.5, ">= 0"),
        (testing.check_weighting, promising(lambda feedback: feedback["precision"], "is_uniform"), "not every"),
        (testing.check_decision, FirstProbability(), "order"),
        (testing.check_decision, Median(), "is_fixed"),
        (testing.check_metric, lambda evaluation: evaluation.values["probability"][0], "order"),
        (testing.check_cluster_metric, lambda o: [Credit(s.size, 2 * s.size) for s in (o.key, o.response)], "perfect"),
        (testing.check_cluster_metric, by_position, "names or the order"),
    ],
)
def test_broken_parts_are_caught(check, part, words):
    with pytest.raises(AssertionError, match=words):
        check(part)


def test_an_idle_fickle_or_overreaching_constraint_is_caught():
    table, calls = claims("a e s x .9", "a f s y .2"), []

    def fickle(candidates):
        calls.append(None)
        return implies(candidates, [0], [len(calls) % 2])

    def one_in_all(candidates):
        return sum_at_most(candidates, candidates["id"], pl.repeat(0, len(candidates), eager=True))

    with pytest.raises(AssertionError, match="changes nothing"):
        testing.check_constraint(lambda candidates: implies(candidates, [1], [0]), table)
    with pytest.raises(AssertionError, match="on chance"):
        testing.check_constraint(fickle, table)
    with pytest.raises(AssertionError, match="within_entity"):
        testing.check_constraint(promising(one_in_all, "within_entity"), table)


def test_a_constraint_that_counts_candidates_cannot_promise_to_need_only_slots():
    def shared_out(candidates):
        return SlotBounds(0.5 / np.bincount(candidates["slot_id"]))

    testing.check_constraint(shared_out, PLACES)
    with pytest.raises(AssertionError, match="needs_only_slots"):
        testing.check_constraint(promising(shared_out, "needs_only_slots"), PLACES)
