from dataclasses import replace

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from support import Problem, losses

import sfvjax
from sfvjax.constraints import Linear
from sfvjax.errors import InfeasibleError, InputError, SfvjaxWarning
from sfvjax.solver.coupled import PLAIN, Plan
from sfvjax.solver.projection import Iterate
from sfvjax.solver.system import coupled_system

LOSSES = losses()


def rows_through(truth, seed, count, tight=0.5):
    """Random sparse rows that `truth` satisfies, some of them exactly, and some twice over."""
    rng = np.random.default_rng(seed)
    where = np.repeat(np.arange(count), 3), rng.integers(0, len(truth), 3 * count)
    A = sp.csr_array((rng.choice([-2, -1, 1, 1, 0.5], 3 * count), where), (count, len(truth)))
    A = sp.vstack([A, A[:2], -A[:1]]).tocsr()
    slack = rng.uniform(0, 0.3, A.shape[0]) * (rng.random(A.shape[0]) > tight)
    slack[[0, -1]] = 0
    return Linear(A, A @ truth + slack)


def inside(p, seed):
    x = np.random.default_rng(seed).uniform(0.05, 0.95, len(p.slot))
    return x * np.minimum(p.bound / (p.sums @ x), 1)[p.slot]


def coupled(seed, slots=12, rows=20):
    p = Problem.random(seed, slots)
    return p, rows_through(inside(p, seed), seed, rows)


def check(p, linear, name):
    x, converged = solution = p.solve(loss=LOSSES[name], constraints=[linear])
    assert solution.residual < 1e-6
    best, minimum = p.oracle(name, lambda x: [linear.A @ x <= linear.b])
    assert converged
    assert max((linear.A @ x - linear.b).max(), (p.sums @ x - p.bound).max(), -x.min(), x.max() - 1) < 1e-9
    assert p.objective(name, x).value <= minimum + 1e-6 * max(minimum, 1)
    if name == "quadratic":
        np.testing.assert_allclose(x, best, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", LOSSES)
def test_matches_a_general_solver(name, seed):
    check(*coupled(seed, rows=(5, 20, 80)[seed]), name)


@pytest.mark.parametrize("name", ["quadratic", "huber", "log"])
def test_one_giant_component(name):
    check(*coupled(0, slots=150, rows=600), name)


def mutual(seed, pairs=400):
    """Slots of three candidates, each as probable as one in a random other slot; and one small component apart."""
    rng, count = np.random.default_rng(seed), 2 * pairs
    candidate = np.repeat(np.arange(count + 2), 2)
    slot = np.append(np.arange(count) // 3, [count // 3 + 1, count // 3 + 2])
    p = Problem(*rng.uniform(0.05, 1, (2, len(candidate))), candidate, slot, np.ones(slot[-1] + 1))
    left, right = np.append(rng.permutation(count), [count, count + 1]).reshape(-1, 2).T
    A = sp.eye_array(count + 2, format="csr")
    return p, Linear(sp.vstack([A[left] - A[right], A[right] - A[left]]), 0)


@pytest.mark.parametrize("name", ["quadratic", "huber", "log"])
def test_a_tangled_component_is_solved_without_a_sparse_factorisation(monkeypatch, name):
    monkeypatch.delattr("sfvjax.solver.normal.splu")
    monkeypatch.setattr("sfvjax.solver.system._NARROW", 32)
    p, linear = mutual(0)
    assert coupled_system([linear], p.slot, p.bound).polytope.is_tangled.sum() == 1
    check(p, linear, name)


def test_a_long_chain_is_not_tangled():
    n = 5000
    chain = sp.eye_array(n - 1, n) - sp.eye_array(n - 1, n, k=1)
    shuffled = Linear(chain.tocsr()[:, np.random.default_rng(0).permutation(n)], 0)
    assert not coupled_system([shuffled], np.arange(n), np.ones(n)).polytope.is_tangled.any()


@pytest.mark.usefixtures("x64")
def test_traced_numbers_give_the_same_answer_in_a_tangled_component(monkeypatch):
    monkeypatch.setattr("sfvjax.solver.system._NARROW", 32)
    p, linear = mutual(1)

    def solved(weight):
        return p.solve(weight=weight, loss=LOSSES["log"], constraints=[linear])

    traced = jax.jit(solved)(p.weight)
    assert traced.converged
    np.testing.assert_allclose(traced.x, solved(p.weight).x, atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_interior_point_fallback_alone(monkeypatch, seed):
    def give_up(polytope, mean, variance, y, effort):
        return Iterate(np.zeros_like(mean), y, np.ones(polytope.components, bool), 0)

    monkeypatch.setattr("sfvjax.solver.projection.active_set", give_up)
    check(*coupled(seed, rows=30 * seed + 4), "quadratic")


@pytest.mark.parametrize("seed", range(3))
def test_weights_of_very_different_sizes(seed):
    p, linear = coupled(seed, rows=40)
    p.weight *= 10 ** np.random.default_rng(seed).uniform(-3, 3, len(p.slot))[p.candidate]
    x, converged = p.solve(constraints=[linear])
    assert converged
    assert (linear.A @ x - linear.b).max() < 1e-9
    assert p.objective("quadratic", x).value <= p.oracle("quadratic", lambda x: [linear.A @ x <= linear.b])[1] + 1e-6


def test_a_column_in_twenty_thousand_rows():
    n = 20_000
    c = np.append(np.random.default_rng(0).random(n), 0)
    below_last = Linear(sp.hstack([sp.eye(n), -np.ones((n, 1))]), 0)
    x, converged = sfvjax.solve(c, range(n + 1), range(n + 1), constraints=[below_last])
    assert converged
    np.testing.assert_allclose(x[:-1], np.minimum(c[:-1], x[-1]), atol=1e-9)
    assert (c - x).sum() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", ["quadratic", "huber", "log"])
def test_pins_zero_bounds_and_zero_weights(name):
    # x0 = 1 empties its slot, x2 <= x1 follows it to 0, and x4, with no evidence, rises only as far as x3.
    A = [[-1, 0, 0, 0, 0, 0], [0, -1, 1, 0, 0, 0], [0, 0, 0, 1, -1, 0], [0, 0, 0, 0, -1, 1]]
    x, converged = sfvjax.solve(
        [0.1, 0.9, 0.9, 0.6, 0.9, 0.9], range(6), [0, 0, 1, 2, 3, 4], weight=[1, 1, 1, 1, 0, 1],
        bound=[1, 1, np.inf, 1, 0], loss=LOSSES[name], constraints=[Linear(A, [-1, 0, 0, 0])],
    )  # fmt: skip
    assert converged
    np.testing.assert_allclose(x, [1, 0, 0, 0.6, 0.6, 0], atol=1e-6)


@pytest.mark.parametrize("name", ["quadratic", "huber", "log"])
def test_float32(name):
    p, linear = coupled(5)
    single = replace(p, confidence=p.confidence.astype("f4"), weight=p.weight.astype("f4"), bound=p.bound.astype("f4"))
    x, converged = single.solve(loss=LOSSES[name], constraints=[linear])
    assert converged
    assert x.dtype == np.float32
    np.testing.assert_allclose(x, p.solve(loss=LOSSES[name], constraints=[linear]).x, atol=2e-3)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", ["quadratic", "huber", "log"])
def test_gradients_with_dependent_rows(name):
    (p, linear), rng = coupled(1), np.random.default_rng(0)
    probe = rng.normal(size=len(p.slot))

    def f(data):
        return probe @ p.solve(loss=LOSSES[name], constraints=[linear], **data).x

    data = {key: getattr(p, key) for key in ("confidence", "weight", "bound")}
    gradient = jax.jit(jax.grad(f))(data)
    for key, value in data.items():
        step = 1e-5 * rng.normal(size=len(value))
        numeric = (f({key: value + step}) - f({key: value - step})) / 2
        assert gradient[key] @ step == pytest.approx(numeric, rel=2e-3), key


@given(st.integers(0, 10**6))
def test_coherence_never_moves_the_averages_away_from_a_coherent_truth(seed):
    """Predd and others' theorem, in its strong form: the projection satisfies Pythagoras' inequality."""
    p, rng = Problem.random(seed, slots=5), np.random.default_rng(seed)
    truth = rng.integers(0, 2, len(p.slot)).astype(float) if seed % 2 else inside(p, seed)
    p.bound = np.maximum(p.bound, p.sums @ truth)
    total = np.bincount(p.candidate, p.weight)
    mean = np.bincount(p.candidate, p.weight * p.confidence) / total
    x, converged = p.solve(constraints=[rows_through(truth, seed, 10)] if seed % 3 else [])
    assert converged
    assert total @ (x - truth) ** 2 + total @ (x - mean) ** 2 <= total @ (mean - truth) ** 2 + 1e-7


def test_a_contradiction_names_its_constraints_and_slots():
    constraints = [
        Linear([[0, 0, 1]], 0.5, "harmless"),
        Linear([[-1, 0, 0]], -0.6, "left"),
        Linear([[0, -1, 0]], -0.6),
    ]
    with pytest.raises(InfeasibleError, match=r"slots 4: left, constraints\[2\], bound"):
        sfvjax.solve([0.5] * 3, range(3), [4, 4, 7], constraints=constraints)
    for impossible in (
        Linear([[1], [-1]], [0, -1], "pins"),
        Linear([[0]], -1, "pins"),
        Linear([[-1]], -2, "pins"),
    ):
        for loss in ("quadratic", "log"):
            with pytest.raises(InfeasibleError, match="pins"):
                sfvjax.solve([0.5], [0], [0], loss=loss, constraints=[impossible])


def test_failure_to_converge_is_reported(monkeypatch):
    monkeypatch.setattr("sfvjax.solver.coupled.PLAIN", Plan(0, (replace(PLAIN.schedules[0], max_steps=1),)))
    p, linear = coupled(0)
    with pytest.warns(SfvjaxWarning, match="did not converge"):
        solution = p.solve(loss=LOSSES["huber"], constraints=[linear])
    assert not solution.converged
    assert solution.residual > 1e-3


def test_bad_rows_are_refused():
    with pytest.raises(InputError, match="2 columns for 1"):
        sfvjax.solve([0.5], [0], [0], constraints=[Linear([[1, 1]], 1)])
    with pytest.raises(InputError, match="for each row"):
        Linear([[1, 1]], [1, 2])
    with pytest.raises(InputError, match="finite"):
        Linear([[np.nan]], 1)
