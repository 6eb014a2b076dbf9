"""Agreement is not copying: the same panels as answers and as clusterings."""

import numpy as np
import pytest
from panels import Quiz

import sfvjax
from sfvjax.weights.dependence import Dependence

ITEMS, LABELS = 500, 40


def noisy(rng, labels, accuracy):
    return np.where(rng.random(ITEMS) < accuracy, labels, (labels + rng.integers(1, LABELS, ITEMS)) % LABELS)


def panel(seed, independent, accuracy, related, fidelity):
    """The related sources follow one that is right three times in four."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(LABELS, size=ITEMS)
    original = noisy(rng, truth, 0.75)
    followed = [(truth, accuracy)] * independent + [(original, fidelity)] * related
    return truth, np.array([noisy(rng, labels, share) for labels, share in followed])


def as_answers(truth, answers):
    return Quiz(answers, truth, is_open=True).accuracy()


def as_clusterings(truth, answers):
    return sfvjax.score_clusters(truth, sfvjax.aggregate_clusters(list(answers)).labels)["bcub"]["f1"]


@pytest.mark.parametrize("score", [as_answers, as_clusterings])
@pytest.mark.parametrize(("good", "accuracy", "poor"), [(3, 0.98, 2), (4, 1, 2), (4, 0.98, 3), (6, 0.97, 4)])
def test_a_close_majority_is_right(score, good, accuracy, poor):
    assert score(*panel(good, good, accuracy, poor, fidelity=0.88)) > 0.98


@pytest.mark.parametrize("score", [as_answers, as_clusterings])
@pytest.mark.parametrize(("good", "copies", "fidelity"), [(3, 3, 0.97), (3, 7, 1), (5, 9, 0.97)])
def test_copies_lose_to_enough_witnesses(score, good, copies, fidelity):
    assert score(*panel(good, good, 0.9, copies, fidelity)) > 0.9


def test_the_poor_sources_are_the_family():
    truth, answers = panel(0, 3, 0.99, 2, fidelity=0.88)
    assert Quiz(answers, truth, is_open=True).auto().sources["family"].to_list() == ["s00", "s01", "s02", "s03", "s03"]


def test_independent_skills_are_recovered():
    skill, off_diagonal = np.array([0.95, 0.8, 0.7, 0.5, 0.2]), 1 - np.eye(5)
    dependence = Dependence.fit(np.outer(skill, skill) * off_diagonal, 10_000 * off_diagonal)
    np.testing.assert_allclose(dependence.skill, skill, atol=0.01)
    assert not dependence.correlation(open_share=1).any()
