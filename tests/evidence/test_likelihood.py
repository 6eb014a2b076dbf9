"""The likelihood: its posterior against the generative story, and its fit against what was simulated."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from panels import SILENT, confused, know_or_guess
from scipy.optimize import minimize
from scipy.special import softmax

from sfvjax.evidence import Pooled, Priors
from sfvjax.evidence.likelihood import LIST, SINGLE, posterior
from sfvjax.evidence.observations import Observations
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io.tables.claims import read_claims

KNOWLEDGE, GUESS_RATE = [0.8, 0.6, 0.5, 0.4, 0.2], [0.1, 0.6, 0.3, 0.9, 0.5]
VALUES = 30
PRIORS = Priors(coincidence=1 / VALUES)


def fitted(claims, lists=(), **settings):
    table = tabulate(read_claims(claims, lists), Exact())
    estimates = Pooled(priors=PRIORS, **settings).fit(table).estimates
    return estimates.arrays, Observations(estimates.panel, table, np.ones(len(table.source)))


def joint_by_story(answers, parameters):
    """P(hypothesis, answers) for one item, by each claimed value, "other" and `SILENT` for no answer."""
    answered = parameters.true_values[SINGLE]
    prior = {value: answered / VALUES for value in answers if value != SILENT}
    prior |= {"other": answered, SILENT: 1 - answered}

    def chance(source, answer, truth):
        knows = 0 if truth == SILENT else parameters.knowledge[source]
        guesses = parameters.guess_rate[source, SINGLE]
        return knows * (answer == truth) + (1 - knows) * (1 - guesses if answer == SILENT else guesses / VALUES)

    return {t: p * np.prod([chance(s, answer, t) for s, answer in enumerate(answers)]) for t, p in prior.items()}


def test_the_posterior_is_that_of_the_generative_story():
    simulated = know_or_guess(KNOWLEDGE, GUESS_RATE, 0.7, VALUES, items=200)
    parameters, observations = fitted(simulated.claims, redundancy=False)
    replied = [(item, own) for item, own in enumerate(simulated.answers.T) if (own != SILENT).any()]

    expected = {}
    for item, answers in replied:
        joint = joint_by_story(answers, parameters)
        expected |= {f"v{value}-{item}": own / sum(joint.values()) for value, own in joint.items()}
    found = np.exp(posterior(parameters, observations).log_probability)
    np.testing.assert_allclose(found, [expected[value] for value in observations.table.value], rtol=1e-9)


def test_on_open_answers_em_comes_near_the_rates_of_maximum_likelihood():
    simulated = know_or_guess(KNOWLEDGE, GUESS_RATE, 0.8, VALUES, items=1000)
    parameters, _ = fitted(simulated.claims)
    patterns = Counter(pattern(answers) for answers in simulated.answers.T if (answers != SILENT).any())

    def objective(rates):
        changed = parameters._replace(knowledge=rates[:5], guess_rate=rates[5:, None])
        return -sum(count * np.log(sum(joint_by_story(own, changed).values())) for own, count in patterns.items())

    best = minimize(objective, np.full(10, 0.5), bounds=[(0.001, 0.999)] * 10)
    np.testing.assert_allclose([*parameters.knowledge[:-1], *parameters.guess_rate[:-1, SINGLE]], best.x, atol=0.02)


def pattern(answers):
    """Which sources agree is all that matters of open answers."""
    return tuple(SILENT if answer == SILENT else list(answers).index(answer) for answer in answers)


@pytest.mark.parametrize("seed", range(3))
def test_the_rates_of_open_answers_are_recovered(seed):
    parameters, _ = fitted(know_or_guess(KNOWLEDGE, GUESS_RATE, 0.8, VALUES, items=4000, seed=seed).claims)
    np.testing.assert_allclose(parameters.knowledge[:-1], KNOWLEDGE, atol=0.04)
    np.testing.assert_allclose(parameters.guess_rate[:-1, SINGLE], GUESS_RATE, atol=0.04)
    assert parameters.true_values[SINGLE] == pytest.approx(0.8, abs=0.04)


def test_the_rates_of_lists_are_recovered():
    """Each source finds a share of two true values, and adds a Poisson number of guesses."""
    rng, rows = np.random.default_rng(0), []
    knowledge, guess_rate = [0.9, 0.8, 0.7, 0.6, 0.5], [0.3, 1.5, 0.6, 1.0, 2.0]
    for item in range(1000):
        true = np.arange(rng.poisson(2))
        for source, (finds, guesses) in enumerate(zip(knowledge, guess_rate, strict=True)):
            values = {*true[rng.random(len(true)) < finds], *rng.integers(2 * VALUES, size=rng.poisson(guesses))}
            rows += [(f"s{source}", f"e{item // 20}", f"q{item % 20}", f"v{value}") for value in values]
    claims = pl.DataFrame(rows, ["source", "entity", "slot", "value"], orient="row").with_columns(confidence=1.0)
    parameters, _ = fitted(claims, [f"q{slot}" for slot in range(20)])
    np.testing.assert_allclose(parameters.knowledge[:-1], knowledge, atol=0.04)
    np.testing.assert_allclose(parameters.guess_rate[:-1, LIST], guess_rate, atol=0.12)
    assert parameters.true_values[LIST] == pytest.approx(2, abs=0.15)


def dawid_skene(answers, classes):
    """Maximum likelihood by EM from a vote: the class frequencies, and the posterior of each [item, class]."""
    given = np.eye(classes)[answers]
    belief = given.mean(axis=0)
    for _ in range(100):
        counts = np.einsum("it,sig->stg", belief, given) + 1e-3
        log_confusion = np.log(counts / counts.sum(axis=2, keepdims=True))
        belief = softmax(np.log(belief.mean(axis=0)) + np.einsum("sig,stg->it", given, log_confusion), axis=1)
    return belief.mean(axis=0), belief


@pytest.mark.parametrize("seed", range(3))
def test_with_many_answers_it_agrees_with_dawid_and_skene(seed):
    """Each source has confusions of its own, and the classes are unequally common."""
    rng, frequencies = np.random.default_rng(seed), [0.6, 0.3, 0.1]
    confusions = 0.3 * np.eye(3) + 0.7 * rng.dirichlet(np.ones(3), (12, 3))
    simulated = confused(confusions, frequencies, items=3000, seed=seed)
    oracle_frequencies, oracle = dawid_skene(simulated.answers, 3)

    parameters, observations = fitted(simulated.claims)
    labels = observations.panel.classes.labels[0]
    found_frequencies = [parameters.class_frequency[0, labels.index(f"v{label}")] for label in range(3)]
    np.testing.assert_allclose(found_frequencies, oracle_frequencies, atol=0.03)
    np.testing.assert_allclose(found_frequencies, frequencies, atol=0.04)

    label = observations.table.value.str.slice(1).cast(int).to_numpy()
    found = np.exp(posterior(parameters, observations).log_probability)
    assert abs(found - oracle[observations.table.slot, label]).mean() < 0.04
    oracle_accuracy = (oracle.argmax(axis=1) == simulated.truth).mean()
    assert simulated.accuracy() > max(oracle_accuracy - 0.03, simulated.vote_accuracy() + 0.02)
