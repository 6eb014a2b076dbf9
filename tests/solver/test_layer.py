import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import Problem, losses

import sfvjax
from sfvjax.errors import InputError
from sfvjax.losses import Huber

LOSSES = losses()
SHAPE = 2, 3, 4, 5  # Two axes of slots, then sources and candidates.


def batch(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(SHAPE) < 0.6
    mask[0, 0], mask[0, 1, :, 2] = False, False  # A slot and a candidate that are all padding.
    confidence = np.where(mask, rng.uniform(0.05, 0.95, SHAPE), np.nan)
    return confidence, rng.uniform(0.5, 2, (4, 1)), mask, rng.uniform(0.5, 2, SHAPE[:2])


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", ["quadratic", "huber", "log", "absolute"])
def test_matches_a_general_solver(name):
    confidence, weight, mask, bound = batch(0)
    solution = sfvjax.project(confidence, weight=weight, mask=mask, bound=bound, loss=LOSSES[name])
    slot, source, candidate = np.nonzero(mask.reshape(-1, 4, 5))
    p = Problem(confidence[mask], weight[source, 0], slot * 5 + candidate, np.arange(30) // 5, bound.ravel())
    x = np.asarray(solution.x)
    assert solution.converged
    assert solution.residual < 1e-9
    assert (x.sum(axis=-1) <= bound + 1e-12).all()
    assert (x[~mask.any(axis=-2)] == 0).all()
    assert p.objective(name, x.ravel()).value <= p.oracle(name)[1] + 1e-6


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", ["quadratic", "huber", "log"])
def test_one_compiled_step_gives_the_gradients_of_every_batch(name):
    rng, traces = np.random.default_rng(0), []
    probe = rng.normal(size=(2, 3, 5))

    @jax.jit
    @jax.value_and_grad
    def step(data, mask):
        def one(confidence, mask, bound):
            loss = Huber(data["delta"]) if name == "huber" else LOSSES[name]
            return sfvjax.project(confidence, weight=data["weight"], mask=mask, bound=bound, loss=loss).x

        traces.append(name)
        return (probe * jax.vmap(one)(data["confidence"], mask, data["bound"])).sum()

    for seed in range(2):
        confidence, weight, mask, bound = batch(seed)
        data = {"confidence": confidence, "weight": weight, "bound": bound, "delta": np.array(0.3)}
        _, gradient = step(data, mask)
        for key, value in data.items():
            change = 1e-6 * rng.normal(size=value.shape)
            up, down = (step({**data, key: np.asarray(value + sign * change)}, mask)[0] for sign in (1, -1))
            assert (gradient[key] * change).sum() == pytest.approx(float(up - down) / 2, rel=1e-3, abs=1e-13), key
    assert len(traces) == 1


def test_it_calls_nothing_on_the_host():
    def total(confidence):
        return sfvjax.project(confidence, loss=Huber()).x.sum()

    assert "callback" not in str(jax.make_jaxpr(jax.grad(total))(jnp.ones((2, 3))))


def test_votes_and_empty_batches():
    assert sfvjax.project([[1, 0], [1, 0], [0, 1], [1, 0]]).x == pytest.approx([0.75, 0.25])
    assert sfvjax.project(np.zeros((0, 2, 3))).x.shape == (0, 3)
    assert sfvjax.project(np.zeros((0, 3))).x.tolist() == [0, 0, 0]


def test_bad_values_are_refused_on_the_host_and_flagged_on_the_device():
    with pytest.raises(InputError, match=r"confidence\[0, 1\]` is 1.5"):
        sfvjax.project([[0.5, 1.5]])
    assert not sfvjax.project(jnp.array([[0.5, 1.5]])).converged
    with pytest.raises(InputError, match=r"\[sources, 1\]"):
        sfvjax.project(np.ones((2, 3)), weight=np.ones(2))
    with pytest.raises(InputError, match="must have the axes"):
        sfvjax.project([0.5, 0.5])
