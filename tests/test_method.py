"""Parts go by their names, and the pipeline treats a user's as it does the built-in ones."""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import pytest
from support import accepted, claims, gold, probabilities, quartic

import sfvjax
from sfvjax._util import catalogue
from sfvjax._util.catalogue import PARTS
from sfvjax.decide import Threshold, Top
from sfvjax.errors import SettingError
from sfvjax.evidence import Pooled, Terms
from sfvjax.grouping import Exact
from sfvjax.losses import Huber, Quadratic
from sfvjax.weights import InverseRank, Uniform

TABLE = claims("a e s x .9", "b e s x .2", "c e s x .1", "c e s X .8")


def test_a_name_stands_for_its_part():
    by_name = sfvjax.aggregate(TABLE, preset="auto", weights="inverse_rank", loss="huber", decision="top")
    by_object = sfvjax.aggregate(TABLE, preset="auto", weights=InverseRank(), loss=Huber(), decision=Top())
    assert by_name.model == by_object.model
    assert sfvjax.solve([0.9, 0.2, 0.1], [0, 0, 0], [0], loss="huber").x == pytest.approx([0.2], abs=1e-6)


@pytest.mark.parametrize("group", PARTS)
@pytest.mark.parametrize("wrong", ["best", "../run", 3])
def test_a_wrong_part_gets_the_choices(group, wrong):
    with pytest.raises(SettingError, match=", ".join(catalogue.names(group))):
        sfvjax.aggregate(TABLE, **{group: wrong})


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"constraints": ["at_most"]}, r"AtMost\(slot, k\)"),
        ({"weights": "file"}, r"from_table\(path\)"),
        ({"decision": Top}, r"Give an instance: Top\("),
        ({"evidence": lambda claims: claims.weight}, "must return Terms"),
    ],
)
def test_an_incomplete_part_is_refused(parts, words):
    with pytest.raises(SettingError, match=words):
        sfvjax.aggregate(TABLE, **parts)


def test_a_subclass_is_not_taken_for_its_parent():
    class Caseless(Exact):
        def __call__(self, spellings):
            return spellings["value"].cast(str).str.to_lowercase()

    class ByResponses(Uniform):
        def __call__(self, feedback):
            return 1 + feedback["responses"]

    class Quartic(Quadratic):
        def __call__(self, x, confidence):
            return quartic(x, confidence)

    class Median(Threshold):
        def fit(self, candidates, labelled):
            return Threshold(candidates["probability"].median())

    assert len(sfvjax.aggregate(TABLE, grouping=Caseless()).values) == 1
    assert sfvjax.aggregate(TABLE, weights=ByResponses()).sources["weight"].to_list() == [2, 2, 2]
    assert sfvjax.aggregate(TABLE, loss=Quartic()).values.equals(sfvjax.aggregate(TABLE, loss=quartic).values)
    assert sfvjax.aggregate(
        TABLE, decision=Median(), constraints=[], preset="paper"
    ).model.decision.single == pytest.approx(0.6)


def test_a_models_part_can_be_swapped_for_an_unfitted_one():
    model = sfvjax.aggregate(TABLE, decision=Threshold(0.99), preset="paper").model
    assert accepted(sfvjax.aggregate(TABLE, model=replace(model, decision=Top()))) == {"X"}


@dataclass(frozen=True)
class Constant:
    """Every candidate is as probable as the labelled ones were true."""

    needs_labels: bool

    def fit(self, table):
        return self.giving(0.125)

    def train(self, model, labelled):
        assert labelled.bound.tolist() == [1]
        return self.giving(labelled.label.mean() / 2)

    def giving(self, probability):
        def model(claims):
            count = len(claims.table.slot)
            return Terms(jnp.full(count, probability), jnp.ones(count), np.arange(count))

        return model


def test_a_users_evidence_is_trained_if_there_are_labels():
    assert probabilities(sfvjax.aggregate(TABLE, evidence=Constant(False), preset="paper")) == {"x": 0.125, "X": 0.125}
    trained = sfvjax.aggregate(TABLE, evidence=Constant(True), train_gold=gold("e s x"), preset="paper")
    assert probabilities(sfvjax.aggregate(claims("z f s y"), model=trained.model)) == {"y": 0.25}
    with pytest.raises(SettingError, match="Constant evidence needs labels"):
        sfvjax.aggregate(TABLE, evidence=Constant(True))


def test_fitting_must_give_something_that_is_not_fitted_again():
    class Endless(Pooled):
        def fit(self, table):
            return self

    with pytest.raises(SettingError, match="no `fit` of its own"):
        sfvjax.aggregate(TABLE, evidence=Endless())
