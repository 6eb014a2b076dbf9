from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import Problem

import sfvjax
from sfvjax.constraints import Linear
from sfvjax.errors import SettingError
from sfvjax.losses import Huber
from sfvjax.solver.objective import stage

FLOAT32 = np.dtype(np.float32)


@dataclass
class Shrunk:
    """Its minimiser is `factor * confidence`."""

    factor: object

    def __call__(self, x, confidence):
        return (x - jnp.mean(self.factor) * confidence) ** 2


def test_a_changed_loss_gives_the_new_answer():
    loss = Shrunk(np.array([1.0, 0.5]))
    assert sfvjax.solve([0.8], [0], [0], loss=loss).x == pytest.approx(0.6)
    loss.factor[0] = 0.5
    assert sfvjax.solve([0.8], [0], [0], loss=loss).x == pytest.approx(0.4)
    loss.factor = 0.25
    assert sfvjax.solve([0.8], [0], [0], loss=loss).x == pytest.approx(0.2)


def test_a_frozen_loss_is_traced_once_for_each_value_of_its_fields():
    traced = []

    @dataclass(frozen=True)
    class Power:
        exponent: int
        is_frozen = True

        def __call__(self, x, confidence):
            traced.append(self.exponent)
            return (x - confidence) ** self.exponent

    for exponent in (2, 4, 2, 4):
        stage(Power(exponent), FLOAT32)
    assert traced == [2, 4]


def test_a_subclass_with_more_fields_does_not_inherit_the_promise_to_be_frozen():
    @dataclass(frozen=True)
    class Tagged(Huber):
        tags: object = None

    assert sfvjax.solve([0.8], [0], [0], loss=Tagged(tags=["robust"])).x == pytest.approx(0.8)


def test_kernels_are_shared_exactly_when_the_formulas_are_the_same():
    def formula(loss):
        return stage(loss, FLOAT32).formula

    def jitted(knots):
        return jax.jit(lambda x, c: (x - jnp.interp(c, jnp.linspace(0, 1, 2000), knots)) ** 2)

    knots = np.linspace(0, 1, 2000)
    bent = np.where(np.arange(2000) == 1000, 0.4, knots)
    assert formula(Huber(0.2)) == formula(lambda x, c: Huber(0.2)(x, c))
    assert formula(Huber(0.2)) != formula(Huber(0.2000001))
    assert formula(jitted(knots)) == formula(jitted(knots.copy()))
    assert formula(jitted(knots)) != formula(jitted(bent))


@pytest.mark.usefixtures("x64")
def test_a_closed_over_parameter_has_a_gradient_in_coupled_and_separate_slots():
    p, rng = Problem.random(3), np.random.default_rng(0)
    probe, linear = rng.normal(size=len(p.slot)), Linear(1.0 * (p.slot < 3)[None], 0.8)

    @jax.jit
    @jax.value_and_grad
    def f(width):
        return probe @ p.solve(loss=lambda x, c: jnp.cosh((x - c) / width), constraints=[linear]).x

    assert f(0.4)[1] == pytest.approx(float(f(0.4001)[0] - f(0.3999)[0]) / 0.0002, rel=1e-3)


def test_a_loss_with_a_pole_at_a_confidence_of_0_is_not_upset_by_padding():
    def divergence(x, c):
        return x * jnp.log(x / c) - x

    assert sfvjax.solve([0.9, 0.6], [0, 1], [0, 0], loss=divergence).x == pytest.approx([0.6, 0.4])


def test_an_array_as_delta_is_checked_and_stored(tmp_path):
    with pytest.raises(SettingError, match="delta"):
        Huber(jnp.array(-1.0))
    model = sfvjax.aggregate([{"source": "a", "entity": "Ada", "value": "London"}], loss=Huber(jnp.array(0.25))).model
    model.save(tmp_path / "model.json")
    assert sfvjax.load_model(tmp_path / "model.json").loss == Huber(0.25)


def test_an_array_over_the_claims_is_refused():
    with pytest.raises(SettingError, match="weight"):
        sfvjax.solve([0.9, 0.8], [0, 1], [0, 0], loss=lambda x, c: np.array([1.0, 2.0]) * (x - c) ** 2)
