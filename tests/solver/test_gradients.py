import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import Problem, losses

import sfvjax

LOSSES = losses()
SMOOTH = ["quadratic", "huber", "log", "quartic"]
NAMES = ("confidence", "weight", "bound")


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", SMOOTH)
def test_gradients_match_finite_differences(name):
    p, rng = Problem.random(3), np.random.default_rng(0)
    probe = rng.normal(size=len(p.slot))

    def f(data):
        return probe @ p.solve(loss=LOSSES[name], **data).x

    data = {key: getattr(p, key) for key in NAMES}
    gradient = jax.jit(jax.grad(f))(data)
    for key in NAMES:
        step = 1e-6 * rng.normal(size=len(data[key]))
        numeric = (f({key: data[key] + step}) - f({key: data[key] - step})) / 2
        assert gradient[key] @ step == pytest.approx(numeric, rel=1e-4), key


@pytest.mark.parametrize("name", SMOOTH[:3])
def test_gradients_are_finite_at_the_edges_in_float32(name):
    confidence, weight = jnp.array([1, 0, 1, 0.5, 0.7, 0.9]), jnp.array([1.0, 1, 1, 0, 1, 1])

    def f(confidence, weight, bound):
        x = sfvjax.solve(confidence, range(6), [0, 0, 0, 1, 2, 3], weight=weight, bound=bound, loss=LOSSES[name]).x
        return x @ jnp.arange(6.0)

    gradients = jax.jit(jax.grad(f, (0, 1, 2)))(confidence, weight, jnp.array([1, 1, 0, jnp.inf]))
    assert all(np.isfinite(g).all() for g in gradients)
    assert gradients[0][5] == pytest.approx(5, rel=1e-4)


@pytest.mark.usefixtures("x64")
def test_forward_mode_eager_mode_and_vmap_agree():
    p = Problem.random(4, slots=3)

    def x(bound):
        return p.solve(bound=bound).x

    np.testing.assert_allclose(jax.jacfwd(x)(p.bound), jax.jacrev(x)(p.bound), atol=1e-12)
    np.testing.assert_allclose(jax.vmap(x)(jnp.array([0.5, 1.0])), [x(0.5), x(1.0)], atol=1e-12)
    np.testing.assert_allclose(jax.jit(lambda: x(0.5))(), x(0.5))
