"""Labels teach each source's offset and scale on numbers."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sfvjax

RNG = np.random.default_rng(0)
TRUTH = RNG.uniform(10, 90, 400).round(2)
NOISE = RNG.normal(size=(3, 400))
LABELS = pl.DataFrame({"entity": [f"e{k:03}" for k in range(80)], "value": TRUTH[:80]})


def fused(numbers, value_type="number", **options):
    rows = [(f"s{s}", f"e{k:03}", f"{x:.2f}") for s, own in enumerate(numbers) for k, x in enumerate(own)]
    claims = pl.DataFrame(rows, ["source", "entity", "value"], orient="row")
    return sfvjax.aggregate(claims, types={"value": value_type}, **options), claims


def error(result):
    return abs(result.answers["estimate"].to_numpy() - TRUTH)[80:].mean()


@pytest.mark.parametrize(
    ("offsets", "scales"), [([3, 3, 3], [1, 1, 1]), ([0, 5, -2], [1, 0.9, 1.2]), ([0, 0, 40], [0.8, 0.8, 0.8])]
)
def test_the_estimate_is_as_good_as_that_of_least_squares(offsets, scales):
    numbers = np.array(offsets)[:, None] + np.array(scales)[:, None] * TRUTH + NOISE
    design = np.column_stack([np.ones(400), *numbers])
    best = abs(design @ np.linalg.lstsq(design[:80], TRUTH[:80])[0] - TRUTH)[80:].mean()
    assert error(fused(numbers)[0]) > 1.5 * best
    assert error(fused(numbers, train_gold=LABELS)[0]) < 1.35 * best


def test_exact_figures_that_are_all_one_too_low_are_corrected():
    assert error(fused([TRUTH - 1] * 3, train_gold=LABELS)[0]) < 0.01


def test_copied_figures_stay_exact():
    numbers = np.where(abs(NOISE) > 1.2, TRUTH * 10 + NOISE, TRUTH)
    result, _ = fused(numbers, train_gold=LABELS)
    assert result.model.scales["value"].calibration is None


def test_unbiased_sources_lose_little_to_the_labels():
    assert error(fused(TRUTH + NOISE, train_gold=LABELS)[0]) < 1.05 * error(fused(TRUTH + NOISE)[0])


def test_a_wild_label_does_not_spoil_the_fit():
    wild = LABELS.with_columns(LABELS["value"].clone().scatter(0, 1e6))
    assert error(fused(TRUTH + 3 + NOISE, train_gold=wild)[0]) < 0.6


def test_a_saved_model_corrects_as_the_fit_did(tmp_path):
    result, claims = fused(TRUTH + 3 + NOISE, train_gold=LABELS)
    result.model.save(tmp_path / "model.json")
    alone = sfvjax.load_model(tmp_path / "model.json").apply(claims.filter(entity="e300"))
    assert_frame_equal(alone.answers, result.answers.filter(entity="e300"))
    assert alone.answers["low"][0] < alone.answers["estimate"][0] < alone.answers["high"][0]


def test_a_correction_keeps_its_number():
    result, _ = fused(TRUTH + 3 + NOISE, train_gold=LABELS, corrections=[{"entity": "e300", "value": "50"}])
    assert result.answers.filter(entity="e300")["estimate"].to_list() == [50]


def test_a_refit_on_a_few_labels_keeps_the_calibration():
    result, claims = fused(TRUTH + 3 + NOISE, train_gold=LABELS)
    assert error(result.model.refit(claims, train_gold=LABELS[:2])) == pytest.approx(error(result))
