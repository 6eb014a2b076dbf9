import numpy as np
import pytest

from sfvjax.errors import InputError, SettingError
from sfvjax.metrics.calibration import brier, calibration_error, log_loss, reliability

EVERY_METRIC = pytest.mark.parametrize("metric", [brier, log_loss, calibration_error, reliability])


def test_known_values():
    probability, correct = [0.1, 0.3, 0.6, 0.8], [False, True, True, True]
    assert brier(probability, correct) == pytest.approx((0.01 + 0.49 + 0.16 + 0.04) / 4)
    assert log_loss(probability, correct) == pytest.approx(-np.log(0.9 * 0.3 * 0.6 * 0.8) / 4)
    assert calibration_error(probability, correct, bins=2) == pytest.approx(0.3)
    first = {"lowest": 0.1, "highest": 0.3, "probability": 0.2, "accuracy": 0.5, "count": 2}
    assert reliability(probability, correct, bins=2)[0] == pytest.approx(first)


def test_log_loss_clips_only_certain_mistakes():
    assert log_loss([0, 1], [False, True]) == 0
    assert log_loss([0, 1], [True, False]) == pytest.approx(-np.log(1e-6))


def test_bins_have_equal_mass():
    probability = np.linspace(0, 1, 100) ** 4
    assert [row["count"] for row in reliability(probability, probability > 0.5)] == [10] * 10
    assert [row["count"] for row in reliability([0.2, 0.7], [0, 1])] == [1, 1]


def test_ties_stay_together_whatever_the_order():
    rng = np.random.default_rng(0)
    probability, correct = rng.choice([0, 0.25, 1], 200), rng.random(200) < 0.4
    order = np.argsort(correct)
    assert len(reliability(probability, correct)) == 3
    assert reliability(probability, correct) == reliability(probability[order], correct[order])
    assert calibration_error([0.5] * 20, [True] * 10 + [False] * 10) == 0


@EVERY_METRIC
def test_empty_is_undefined(metric):
    assert metric([], []) is None


@EVERY_METRIC
@pytest.mark.parametrize(
    ("probability", "correct", "message"),
    [
        ([0.5], [1, 0], "one length"),
        ([0.5, 1.5], [1, 0], r"probability\[1\] is 1.5"),
        ([np.nan], [1], "is nan"),
        ([0.5], [-1], r"correct\[0\] is -1"),
        (["high"], [1], "as numbers"),
    ],
)
def test_bad_input(metric, probability, correct, message):
    with pytest.raises(InputError, match=message):
        metric(probability, correct)


def test_bad_settings():
    with pytest.raises(SettingError, match="bins"):
        calibration_error([0.5], [1], bins=0)
    with pytest.raises(SettingError, match="clip"):
        log_loss([0.5], [1], clip=0)
