"""The estimator on plain arrays: against SciPy, CVXPY and ppi-python, and by simulation."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from scipy.stats import power_divergence

from sfvjax.estimation.groups import GroupMeans
from sfvjax.estimation.intervals import critical_value, upper_margins
from sfvjax.estimation.prediction_powered import Estimator, Outcomes

Z = critical_value(0.95)
DRAWS = 400  # Each is a group of its own. A coverage of .95 then has a standard error of .011.


def outcomes(prediction, truth, in_sample, group=0, unit=None, limits=(0, 1), variance=0.0):
    arrays = np.broadcast_arrays(prediction, truth, in_sample, group)
    unit = np.arange(arrays[0].size) if unit is None else np.broadcast_to(unit, arrays[0].shape).ravel()
    prediction, truth, in_sample, group = (array.ravel() for array in arrays)
    label = np.where(in_sample, truth, np.nan)
    return Outcomes(group, unit, unit, prediction * 1.0, np.full(len(unit), variance), label, limits)


def repeated(prediction, truth, labels, **options):
    """From [draws, slots], each draw as a group."""
    draw, slot = np.indices(truth.shape)
    return GroupMeans(outcomes(prediction, truth, slot < labels, draw, **options), Z)


def judged(rng, rate, missed, invented, slots=600):
    truth = rng.random((DRAWS, slots)) < rate
    return np.where(truth, rng.random(truth.shape) > missed, rng.random(truth.shape) < invented), truth


def coverage(interval, truth):
    return np.mean((interval.low <= truth) & (truth <= interval.high))


@pytest.mark.parametrize(("right", "count"), [(0, 30), (1, 30), (12, 30), (97, 100), (1, 2)])
def test_labels_alone_invert_the_test_of_cressie_and_read(right, count):
    _, low, high = GroupMeans(outcomes(0.5, np.arange(count) < right, True), Z).interval
    for end in (high.item(), low.item()) if right else (high.item(),):
        test = power_divergence([right, count - right], [count * end, count * (1 - end)], lambda_="cressie-read")
        assert test.pvalue == pytest.approx(0.05, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_margin_is_the_greatest_mean_that_the_test_allows(seed):
    rng, count, power = np.random.default_rng(seed), 25, 2 / 3
    value = rng.gamma(1 + seed, size=count)
    value, unseen = value - value.mean(), 3.0 * seed
    p = cp.Variable(count + 1, nonneg=True)
    fits = cp.mean(cp.power(count * p[:-1], -power)) <= 1 + power * (power + 1) * Z**2 / (2 * count)
    greatest = cp.Problem(cp.Maximize(p @ np.append(value, unseen)), [cp.sum(p) == 1, fits]).solve(cp.CLARABEL)
    margin = upper_margins(value / count, np.zeros(count, int), np.array([unseen / count]), Z)
    assert margin.item() == pytest.approx(greatest, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_sample_gives_the_interval_of_ppi_python(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Those of its own imports.
        from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    rng = np.random.default_rng(seed)
    prediction = rng.beta(0.4, 0.4, 20_000)
    truth, in_sample = rng.random(len(prediction)) < 0.8 * prediction, np.arange(len(prediction)) < 3000
    data, theirs = outcomes(prediction, truth, in_sample), (truth[in_sample] * 1.0, *np.split(prediction, [3000]))
    weighted = Estimator.of(data, np.array([0.6])).estimate
    assert weighted == pytest.approx(ppi_mean_pointestimate(*theirs, lam=0.6), abs=1e-12)
    _, low, high = GroupMeans(data, Z).interval
    assert np.ravel([low, high]) == pytest.approx(
        np.ravel(ppi_mean_ci(*theirs, alpha=0.05)), abs=0.02 * (high - low).item()
    )


@pytest.mark.parametrize("labels", [30, 100])
@pytest.mark.parametrize(
    ("rate", "missed", "invented"),
    [(0.5, 0.1, 0.1), (0.5, 0.06, 0), (0.5, 0.5, 0.5), (0.5, 0.9, 0.9), (0.2, 0, 0.6), (0.03, 1, 0), (0.9, 0.3, 0)],
)
def test_the_interval_holds_and_is_no_wider_than_without_judges(rate, missed, invented, labels):
    prediction, truth = judged(np.random.default_rng(labels), rate, missed, invented)
    ours, alone = (repeated(each, truth, labels).interval for each in (prediction, 0))
    assert coverage(ours, rate) >= 0.92
    assert (ours.high - ours.low <= alone.high - alone.low + 1e-9).all()


def test_good_judges_narrow_the_interval_however_timid_they_are():
    prediction, truth = judged(np.random.default_rng(0), 0.5, 0.05, 0.05, slots=2000)
    ours, alone = (repeated(each, truth, 100).interval for each in (0.45 + 0.1 * prediction, 0))
    assert np.mean(ours.high - ours.low) < 0.6 * np.mean(alone.high - alone.low)


def test_slots_that_err_together_count_as_one():
    prediction, truth = judged(np.random.default_rng(0), 0.4, 0.2, 0.1, slots=200)
    unit = np.arange(truth.size).reshape(truth.shape)
    fivefold = (np.repeat(each, 5, axis=1) for each in (prediction, truth))
    together = repeated(*fivefold, 5 * 30, unit=np.repeat(unit, 5, axis=1)).interval
    assert np.stack(together) == pytest.approx(np.stack(repeated(prediction, truth, 30).interval), abs=1e-6)


@pytest.mark.parametrize("labels", [2, 10])
def test_ratings_of_small_groups_hold_and_gain_from_the_other_groups(labels):
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.3, 0.95, (DRAWS, 1))
    truth = 1 + rng.binomial(4, chance, (DRAWS, 100))
    prediction = (truth - 1 + rng.normal(0, 0.7, truth.shape) + rng.normal(0, 0.1, chance.shape)).clip(1, 5)
    found, true_mean = repeated(prediction, truth, labels, limits=(1, 5)).interval, 1 + 4 * chance.ravel()
    assert coverage(found, true_mean) >= 0.92
    assert abs(found.estimate - true_mean).mean() < 0.7 * abs(truth[:, :labels].mean(axis=1) - true_mean).mean()


def test_skewed_numbers_with_no_ends_hold():
    rng = np.random.default_rng(0)
    truth = rng.lognormal(size=(DRAWS, 500))
    prediction = truth * rng.lognormal(0.3, 0.5, truth.shape)
    assert coverage(repeated(prediction, truth, 30, limits=(-np.inf, np.inf)).interval, np.exp(1 / 2)) >= 0.92


@pytest.mark.parametrize(("shares_questions", "flipped"), [(True, 0.02), (True, 0.15), (False, 0.15)])
def test_a_difference_holds_and_is_narrower_where_it_is_paired(shares_questions, flipped):
    rng, found = np.random.default_rng(0), []
    group, question = np.indices((2, 300))
    for _ in range(150):
        first = rng.random(300) < 0.6
        other = first if shares_questions else rng.permutation(first)
        truth = np.stack([first, other & (rng.random(300) > flipped)])
        prediction = np.where(rng.random(truth.shape) < 0.25, True, truth)
        unit = question if shares_questions else question + 300 * group
        means = GroupMeans(outcomes(prediction, truth, question < 50, group, unit), Z)
        _, low, high = np.array(means.differences(0))[:, 1]
        found.append((low <= -0.6 * flipped <= high, high - low, np.hypot(*(means.interval.high - means.interval.low))))
    covered, width, unpaired = np.mean(found, axis=0)
    assert covered >= 0.92
    assert width < (0.9 if shares_questions else 1.05) * unpaired


@pytest.mark.parametrize("labels", [0, 60])
def test_the_labels_that_it_asks_for_give_the_width(labels):
    prediction, truth = judged(np.random.default_rng(0), 0.4, 0.1, 0.1, slots=1500)
    prediction = prediction if labels else np.full(truth.shape, 0.4)
    means = repeated(prediction, truth, labels, variance=0.4 * 0.6)
    _, low, high = repeated(prediction, truth, labels + np.median(means.more_labels(0.1))).interval
    assert np.mean(high - low) == pytest.approx(0.1, rel=0.1)
    assert np.isnan(means.more_labels(0.01)).all()
