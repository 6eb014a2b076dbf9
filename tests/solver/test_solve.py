import pickle
import subprocess
import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import Problem, losses

import sfvjax
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.solver.kernels import Iterate, bracketed_search
from sfvjax.solver.objective import Objective, stage

LOSSES = losses()
BUILT_IN = ["quadratic", "huber", "log"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", LOSSES)
def test_matches_a_general_solver(name, seed):
    p = Problem.random(seed, largest=(9, 40)[seed % 2])
    x, converged = solution = p.solve(loss=LOSSES[name])
    assert converged
    assert 0 <= solution.residual < 1e-9
    assert solution.iterations > 0
    assert x.min() >= 0
    assert (p.sums @ x <= p.bound + 1e-12).all()
    assert p.objective(name, x).value <= p.oracle(name)[1] + 1e-6


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", LOSSES)
def test_the_fallback_search_alone_finds_the_minimum(name):
    p = Problem.random(7)

    @jax.jit
    def searched(confidence, weight, bound):
        f = Objective.of(stage(LOSSES[name], confidence.dtype), confidence, weight, p.candidate, len(p.slot))
        return bracketed_search(f, p.slot, bound, Iterate(f.mean, lam=0 * bound, unsolved=bound > 0, step=0))

    x, _, unsolved, _ = searched(p.confidence, p.weight, p.bound)
    assert not unsolved.any()
    assert (p.sums @ x <= p.bound + 1e-12).all()
    assert p.objective(name, np.asarray(x)).value <= p.oracle(name)[1] + 1e-6


@pytest.mark.usefixtures("x64")
def test_equal_weights_give_the_simplex_projection():
    c = np.random.default_rng(0).random(30)
    x = sfvjax.solve(c, np.arange(30), np.zeros(30, int)).x
    np.testing.assert_allclose(x, optax.projections.projection_simplex(c), atol=1e-14)


@pytest.mark.parametrize("name", BUILT_IN)
def test_order_does_not_matter(name):
    p, rng = Problem.random(1), np.random.default_rng(0)
    rows, names = rng.permutation(len(p.candidate)), rng.permutation(len(p.slot))
    shuffled = Problem(p.confidence[rows], p.weight[rows], names[p.candidate[rows]], p.slot[names.argsort()], p.bound)
    np.testing.assert_allclose(shuffled.solve(loss=LOSSES[name]).x[names], p.solve(loss=LOSSES[name]).x, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize(
    ("confidence", "weight", "bound", "expected"),
    [
        ([1, 1, 1, 1], [1, 1, 1, 1], 1, [0.25] * 4),
        ([1, 0], [1, 1], 1, [1, 0]),
        ([0, 0], [1, 1], 1, [0, 0]),
        ([0.9, 0.8], [0, 1], 1, [0, 0.8]),
        ([0.9, 0.8], [0, 0], 1, [0, 0]),
        ([0.9, 0.8], [1, 1], 0, [0, 0]),
        ([0.9, 1], [1, 1], np.inf, [0.9, 1]),
        ([0.9, 0.8], [1e-15, 1e6], 1, [0.2, 0.8]),
    ],
)
def test_edge_cases(name, dtype, confidence, weight, bound, expected):
    n = len(confidence)
    x, converged = sfvjax.solve(
        np.array(confidence, dtype),
        range(n),
        [0] * n,
        weight=np.array(weight, dtype),
        bound=bound,
        loss=LOSSES[name],
    )
    assert converged
    assert x.dtype == dtype
    np.testing.assert_allclose(x, expected, atol=1e-8 if dtype == np.float64 else 1e-5)


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_claims_and_gaps(name):
    assert sfvjax.solve([], [], [], loss=LOSSES[name]).x.shape == (0,)
    assert sfvjax.solve([], [], [0], loss=LOSSES[name]).x.tolist() == [0]
    np.testing.assert_allclose(sfvjax.solve([0.4], [1], [0, 5, 5], loss=LOSSES[name]).x, [0, 0.4, 0])


def test_huber_takes_the_minimiser_nearest_the_means():
    huber = LOSSES["huber"]
    assert sfvjax.solve([0.1, 0.9], [0, 0], [0], loss=huber).x == pytest.approx(0.5)
    assert sfvjax.solve([0.9, 0.7], [0, 1], [0, 0], loss=huber).x == pytest.approx([0.6, 0.4], abs=1e-6)


@pytest.mark.parametrize("name", BUILT_IN)
def test_float32_is_close_to_float64(name):
    p = Problem.random(2, slots=300)
    single = replace(p, **{k: getattr(p, k).astype(np.float32) for k in ("confidence", "weight", "bound")})
    x, converged = single.solve(loss=LOSSES[name])
    assert converged
    assert (p.sums @ x <= p.bound + 1e-5).all()
    best = p.objective(name, p.solve(loss=LOSSES[name]).x).value
    assert p.objective(name, x.astype(float)).value == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", BUILT_IN)
def test_one_huge_slot_among_many_batches_of_small_ones(name, dtype):
    rng = np.random.default_rng(0)
    huge = 100_000 if name == "quadratic" else 16_000  # The other losses pad it to eight times its size.
    slot = np.concatenate([np.zeros(huge, int), np.repeat(np.arange(1, 80_001), 2)])
    c, w = rng.uniform(0.05, 1, (2, len(slot))).astype(dtype)
    x, converged = sfvjax.solve(c, np.arange(len(slot)), slot, weight=w, loss=LOSSES[name])
    assert converged
    tolerance = 1e-9 if dtype == np.float64 else 1e-3
    np.testing.assert_allclose(np.bincount(slot, x), np.minimum(np.bincount(slot, c), 1), atol=tolerance)
    x, c, w = (a[:huge].astype(float) for a in (x, c, w))
    slopes = {
        "quadratic": x - c,
        "huber": (x - c).clip(-0.1, 0.1),
        "log": (x - c) / (x * (1 - x)).clip(1e-300),
    }
    slope = w * slopes[name]
    is_positive = x > np.finfo(float).eps  # Beyond the rounding of a sum of 1.
    assert slope[is_positive].max() - slope.min() <= 10 * tolerance * abs(slope.min())


def test_a_solution_is_a_pair_that_keeps_its_diagnostics():
    def solved(weight):
        return sfvjax.solve([0.9, 0.7, 0.1], [0, 1, 2], [0, 0, 0], weight=weight)

    for solution in (pickle.loads(pickle.dumps(solved(np.ones(3)))), jax.jit(solved)(np.ones(3))):
        x, converged = solution
        assert converged
        assert x == pytest.approx([0.6, 0.4, 0])
        assert solution.iterations == 2  # The first step drops the third candidate, and the second is exact.
        assert solution.residual < 1e-6
    assert sfvjax.solve([0.5], [0], [0]).iterations == 0


def test_a_changed_solution_keeps_its_other_fields():
    solution = sfvjax.Solution(np.ones(2), True, 1e-9, 3)
    changed = replace(solution, x=np.zeros(2))
    assert (changed.converged, changed.residual, changed.iterations) == (True, 1e-9, 3)
    assert repr(changed) == "Solution(x=array([0., 0.]), converged=True)"
    assert jax.tree.map(np.ndim, solution).residual == 0
    assert len(jax.tree.leaves(solution)) == 4
    assert sfvjax.Solution(solution.x, True).residual is None


@pytest.mark.parametrize(
    "solver", [lambda row: sfvjax.solve(row, [0, 1], [0, 0]), lambda row: sfvjax.project(row[None])]
)
def test_a_batch_of_solutions_keeps_every_field(solver):
    x, converged = solution = jax.jit(jax.vmap(solver))(jnp.array([[0.9, 0.7], [0.2, 0.3]]))
    np.testing.assert_allclose(x, [[0.6, 0.4], [0.2, 0.3]], atol=1e-6)
    assert (converged.tolist(), solution.iterations.tolist()) == ([True, True], [1, 0])
    assert (solution.residual < 1e-6).all()


def test_jax_arrays_can_be_closed_over_under_jit():
    confidence, candidate, slot, bound = jnp.array([0.9, 0.8]), jnp.arange(2), jnp.zeros(2, int), jnp.ones(1)

    def solved(confidence, weight):
        return sfvjax.solve(confidence, candidate, slot, weight=weight, bound=bound).x

    assert jax.jit(lambda weight: solved(confidence, weight))(jnp.ones(2)) == pytest.approx([0.55, 0.45])
    too_high = confidence + 0.15
    with pytest.raises(InputError, match=r"confidence\[0\]"):
        jax.jit(lambda weight: solved(too_high, weight))(jnp.ones(2))


def test_a_loss_that_gives_nan_is_reported():
    with pytest.warns(SfvjaxWarning, match="did not converge"):
        solution = sfvjax.solve([0.9, 0.8], [0, 1], [0, 0], loss=lambda x, c: jnp.sqrt(x - 2 - c))
    assert not solution.converged


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"confidence": [0.5, 1.5]}, r"confidence\[1\]. is 1.5"),
        ({"confidence": [np.nan, 1]}, r"confidence\[0\]. is nan"),
        ({"confidence": [0.5]}, "shape"),
        ({"weight": [1, -1]}, r"weight\[1\]"),
        ({"weight": [1, np.inf]}, "finite"),
        ({"bound": -1}, "bound"),
        ({"candidate": [0, 2]}, "between 0 and 1"),
        ({"candidate": [0.0, 1.0]}, "integers"),
        ({"slot": [0, -1]}, "negative"),
        ({"slot": [0, 1], "bound": [1]}, r"slot\[1\]"),
    ],
)
def test_bad_arguments_are_named(change, words):
    with pytest.raises(InputError, match=words):
        sfvjax.solve(**{"confidence": [0.5, 0.5], "candidate": [0, 1], "slot": [0, 0], **change})


def test_traced_indices_and_a_loss_class_are_refused():
    with pytest.raises(InputError, match="cannot be traced"):
        jax.jit(lambda slot: sfvjax.solve([0.5], [0], slot).x)(np.zeros(1, int))
    with pytest.raises(SettingError, match="Huber"):
        sfvjax.solve([0.5], [0], [0], loss=sfvjax.losses.Huber)


def test_solve_needs_neither_polars_nor_hydra_and_sets_nothing():
    code = (
        "import sys, jax; sys.modules.update(polars=None, hydra=None); before = dict(jax.config.values);"
        "import sfvjax; x = sfvjax.solve([0.9, 0.7], [0, 1], [0, 0]).x; sfvjax.project([[0.9, 0.7]]);"
        "assert x.dtype == 'float64' and before == dict(jax.config.values)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_parts_give_the_same_answer_as_the_whole(monkeypatch):
    rng = np.random.default_rng(0)
    slot, candidate = np.sort(rng.integers(0, 90, 200)), np.sort(rng.integers(0, 200, 500))
    arguments = rng.random(500), candidate, slot
    whole = sfvjax.solve(*arguments).x
    monkeypatch.setattr("sfvjax.solver.separate._PART_CLAIMS", 16)
    np.testing.assert_array_equal(sfvjax.solve(*arguments).x, whole)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_small_problem_gets_the_same_answer_with_the_padding_of_a_large_one(monkeypatch, name):
    p = Problem.random(0)
    small = p.solve(loss=LOSSES[name]).x
    monkeypatch.setattr("sfvjax.solver.separate._SMALL_SIZE", 0)
    np.testing.assert_allclose(p.solve(loss=LOSSES[name]).x, small, atol=1e-12)
