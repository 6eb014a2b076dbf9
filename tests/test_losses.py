import numpy as np
import pytest
from support import Halved

import sfvjax
from sfvjax.errors import SettingError
from sfvjax.losses import Huber, Log, Quadratic

GRID = np.linspace(0.01, 0.99, 99)


def best_report(loss, chance):
    return GRID[np.argmin(chance * loss(GRID, 1.0) + (1 - chance) * loss(GRID, 0.0))]


@pytest.mark.parametrize("loss", [Quadratic(), Log()])
def test_proper_losses_reward_the_true_chance(loss):
    assert best_report(loss, 0.3) == pytest.approx(0.3)


def test_huber_is_not_proper():
    assert best_report(Huber(0.1), 0.3) < 0.1


def test_huber_with_no_limit_is_quadratic():
    assert np.allclose(Huber(np.inf)(GRID, 0.25), Quadratic()(GRID, 0.25))


@pytest.mark.parametrize("delta", [0, -1, "wide", float("nan")])
def test_huber_needs_a_positive_delta(delta):
    with pytest.raises(SettingError, match="delta"):
        Huber(delta)


def test_a_loss_that_pools_claims_need_not_be_proper():
    claim = {"source": "a", "entity": "Ada", "value": "London", "confidence": 0.8}
    result = sfvjax.aggregate([claim], preset="paper", loss=Halved())
    assert result.values["probability"].item() == pytest.approx(0.4)
    assert sfvjax.solve([0.9, 0.7], [0, 0], [0], loss=Halved()).x == pytest.approx([0.4])
    assert sfvjax.project([[0.9], [0.7]], loss=Halved()).x.item() == pytest.approx(0.4, abs=1e-5)
