import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.optimize import minimize_scalar
from scipy.special import huber
from support import gold, kinds

import sfvjax
from sfvjax.distributed import Dask
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Kind
from sfvjax.types import Money, Number
from sfvjax.types.measurements import Measurements, estimate_tolerance

SLOTS = 120


def table(values):
    """From [slots, sources], or from one slot's values."""
    values = np.atleast_2d(values)
    entity, source = np.indices(values.shape).reshape(2, -1)
    return pl.DataFrame(
        {"source": source, "entity": [f"e{k:03}" for k in entity], "slot": "q", "value": values.ravel()}
    )


def fuse(values, value_type="number", **options):
    return sfvjax.aggregate(table(values), **{"preset": "auto", **options}, types={"q": value_type})


def answer(*arguments, **options):
    return fuse(*arguments, **options).answers.row(0, named=True)


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    return rng.normal(0, 50, SLOTS), rng.normal(size=(SLOTS, 5)), rng


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_near_numbers_outweigh_two_equal_ones(preset):
    found = answer(["61.2", "60.8", "61", "61.4", "60.6", "140", "140"], preset=preset)
    assert (found["value"], found["estimate"]) == ("61", pytest.approx(61))
    assert found["disagreement_low"] < 61 < found["disagreement_high"]


def test_copies_of_a_figure_give_that_figure():
    found = answer(["8,400", "8400.0", "8.4e3", "8401", "9" * 30, "-1"])
    assert found["estimate"] == 8400


def test_two_numbers_alone_are_rivals():
    assert answer(["100", "101"])["status"] == "tie"


@pytest.mark.parametrize(("tolerance", "candidates"), [(0, 4), (0.1, 3), ("1%", 3), ("40%", 2), (1000, 1)])
def test_a_declared_tolerance(tolerance, candidates):
    assert len(fuse(["0.3", "0.4", "500", "504"], Number(tolerance), preset="paper").values) == candidates


def test_currencies_stay_apart_and_a_bare_amount_joins_its_like():
    result = fuse(["$70", "€70", "70.00 EUR", "70", "$90", "90"], "money")
    assert set(result.values.select("estimate", "unit", "supporters").rows()) == {
        (70, "EUR", 3),
        (70, "USD", 1),
        (90, "USD", 2),
    }
    assert result.answers.select("estimate", "^disagreement.*$", "unit").rows() == [(70, 70, 70, "EUR")]


@pytest.mark.parametrize(("value_type", "sign"), [("money", ""), ("money", "£"), ("number", "£")])
def test_near_amounts_of_money_are_rivals(value_type, sign):
    values = [f"{sign}{amount}" for amount in (840, 840, 851, 862, 866)]
    result = fuse(values, value_type)
    assert (len(result.values), result.answers["value"][0]) == (4, values[0])
    assert len(fuse(values, Money(tolerance=20)).values) == 1


@pytest.mark.parametrize(
    ("values", "value_type", "estimates"),
    [
        (["6.500", "6.500,00"], "number", [6500]),
        (["6.500", "6500"], "number", [6.5, 6500]),
        (["6.500", "6.500,00"], Number(decimal="."), [6.5, 6500]),
        (["6.505", "6.505 €"], "money", [6505]),
        (["$6.500", "6,500 USD"], "money", [6500]),
        (["$6.500", "$6.50"], "money", [6.5]),
    ],
)
def test_a_slot_shows_what_its_doubtful_marks_mean(values, value_type, estimates):
    assert sorted(fuse(values, value_type).values["estimate"]) == estimates


def test_a_value_that_does_not_parse_is_kept_and_reported():
    result = fuse(["lots", "Lots", "12"])
    assert result.values.select("supporters", "accepted").rows() == [(1, False), (2, True)]
    (note,) = (note for note in result.notes if note.kind == Kind.UNPARSED)
    assert "2 values of 'q': 'Lots', 'lots'" in note
    assert answer(["lots"])["estimate"] is None


def test_an_ordinal_gives_the_median_under_equal_weights():
    values = np.random.default_rng(0).integers(1, 8, (40, 7))
    result = fuse(values, "ordinal", preset="paper")
    assert result.answers["value"].cast(int).to_list() == np.median(values, axis=1).tolist()
    assert result.values.group_by("entity").agg(pl.sum("probability"))["probability"].max() <= 1 + 1e-9


def test_levels_share_their_probability_by_their_distance_from_the_claims():
    values = np.random.default_rng(1).integers(-20, 20, (3, 9)) / 4
    for claimed, found in zip(
        values, fuse(values, "ordinal", preset="paper").values.partition_by("entity"), strict=True
    ):
        odds = np.exp(-abs(found["value"].cast(float).to_numpy()[:, None] - claimed).sum(axis=1) / 2)
        assert found["probability"].to_numpy() == pytest.approx(odds / odds.sum())


def test_levels_and_dates():
    assert answer(["bad", "Bad", "fair", "good", "great"], "ordinal:bad<fair<good<great")["value"] == "fair"
    assert answer(["4/5/21", "4 May 2021", "2021-04-05"], "date:dmy")["value"] == "4 May 2021"


def test_the_estimate_minimises_hubers_loss(noisy):
    _, noise, rng = noisy
    number, weight, precision = noise[:3] ** 3, *rng.uniform(0.2, 3, (2, 3, 5))
    spread = 5.0  # It exceeds each group's own.
    number[:, 0] += 40
    numbers = Measurements(number.ravel(), weight.ravel(), np.repeat(range(3), 5), np.full(15, spread))
    for k, estimate in enumerate(numbers.estimate(precision.ravel())):
        best = minimize_scalar(lambda x, k=k: weight[k] @ huber(2, precision[k] ** 0.5 * (x - number[k]) / spread))
        assert estimate == pytest.approx(best.x, abs=1e-5)


def test_numbers_whose_weights_underflow_have_their_median_as_the_estimate():
    numbers = Measurements(np.array([1.0, 2.0, 9.0]), np.full(3, 5e-324), np.zeros(3, int), np.ones(3))
    assert numbers.estimate(np.ones(3)).tolist() == [2.0]


def test_precise_sources_are_found_and_outliers_ignored(noisy):
    truth, noise, rng = noisy
    outliers = rng.normal(0, 1e4, noise.shape) * (rng.random(noise.shape) < 0.05)
    values = truth[:, None] + noise * [0.2, 0.2, 2, 2, 2] + outliers
    result = fuse(values)
    answers, precision = result.answers, result.model.scales["q"].precision
    assert min(precision["0"], precision["1"]) > 4 * precision["2"]
    assert abs(answers["estimate"] - truth).mean() < 0.7 * abs(np.median(values, axis=1) - truth).mean()
    assert pl.Series(truth).is_between(answers["disagreement_low"], answers["disagreement_high"]).mean() >= 0.9
    assert Kind.ASSUMED in kinds(result)


def test_a_copy_does_not_pass_for_precision(noisy):
    truth, noise, _ = noisy
    precision = fuse(truth[:, None] + noise[:, [0, 0, 1, 2, 3, 4]]).model.scales["q"].precision
    assert max(precision.values()) < 2


def test_errors_that_multiply_are_averaged_as_logarithms(noisy):
    truth, noise, _ = noisy
    size = -np.exp(truth / 10)
    estimate = fuse(size[:, None] * np.exp(noise / 2)).answers["estimate"].to_numpy()
    assert np.log(estimate / size) == pytest.approx(noise.mean(axis=1) / 2, abs=0.25)


def test_copies_are_told_from_measurements(noisy):
    truth, noise, rng = noisy
    truth, is_copy = truth[:, None], rng.random(noise.shape) < 0.5
    cases = {
        "rounded measurements": ((truth + 2 * noise).round(), True),
        "ratings that are often 0": (np.where(is_copy, 0, (truth + 30 * noise).round()), True),
        "copies among near misses": (truth + noise * ~is_copy, False),
        "one common figure": (1.0 + (noise > 1.5), False),
    }
    for name, (values, is_noisy) in cases.items():
        assert (estimate_tolerance(values.ravel(), np.repeat(range(SLOTS), 5))[0] > 0) == is_noisy, name


def test_the_order_of_the_rows_and_the_batch_do_not_matter(noisy, tmp_path):
    truth, noise, _ = noisy
    claims, options = table(truth[:, None] + noise), {"preset": "auto", "types": {"q": "number"}}
    result = sfvjax.aggregate(claims, **options)
    assert sfvjax.aggregate(claims.sample(fraction=1, shuffle=True, seed=0), **options).answers.equals(result.answers)
    result.write(tmp_path)
    alone = sfvjax.aggregate(claims.head(5), model=tmp_path / "model.json")
    assert_frame_equal(alone.answers, result.answers.head(1))
    retyped = sfvjax.aggregate(claims.head(5), model=tmp_path / "model.json", types={"q": Number(0)})
    assert len(retyped.values) == 5


def test_gold_is_read_by_the_type_but_not_widened_by_an_estimated_tolerance():
    assert fuse(["$1,200", "$1,200", "900"], "money").score(gold("e000 q 1.2k"))["f1"] == 1
    assert fuse(["$1,200", "$1,200", "900"], "money").score(gold("e000 q €1200"))["f1"] == 0
    values = ["10.1", "10.2", "10.3"]
    scores = fuse(values).score(gold("e000 q 10.3"))
    assert scores["f1"] == 0
    assert scores["estimates"] == {"q": {"slots": 1, "mean_absolute_error": pytest.approx(0.1), "coverage": None}}
    assert fuse(values, Number(0.2)).score(gold("e000 q 10.35"))["f1"] == 1


def test_labels_are_read_by_the_type():
    labels = gold(*(f"e{k:03} q 1/2" for k in range(4)))
    result = fuse([["50%", "7", "7"]] * 5, Number(0), preset="paper", weights="quadratic_penalty", train_gold=labels)
    assert result.sources["weight"].arg_max() == 0


def test_a_type_of_the_users_own_must_be_given_again(tmp_path):
    def minutes(texts):
        number = (texts.str.to_time("%H:%M", strict=False).cast(int) / 60e9).alias("number")
        return number.to_frame().with_columns(reading=number.cast(str))

    values = ["09:58", "10:00", "10:02", "17:00"]
    result = fuse(values, minutes)
    assert result.answers["estimate"][0] == pytest.approx(600)
    result.write(tmp_path)
    with pytest.raises(SettingError, match="same `types`"):
        sfvjax.aggregate(table(values), model=tmp_path / "model.json")
    assert fuse(values[:2], minutes, model=tmp_path / "model.json").model.scales == result.model.scales


@pytest.mark.parametrize(
    "damage",
    [{"types": {}}, {"scales": {"q": {"tolerance": -1, "relative": False, "precision": {}}}}, {"types": {"q": 1}}],
)
def test_a_damaged_model_is_refused(damage, tmp_path, save):
    fuse(["1"], preset="paper").write(tmp_path)
    model = save(json.dumps(json.loads((tmp_path / "model.json").read_text()) | damage), "damaged.json")
    with pytest.raises(InputError, match="damaged"):
        sfvjax.aggregate(table(["1"]), model=model)


def test_mistakes():
    with pytest.raises(SettingError, match=r"`types` names 'Q'.*Did you mean 'q'"):
        sfvjax.aggregate(table(["1"]), types={"Q": "number"})
    with pytest.raises(SettingError, match="`reading`"):
        fuse(["1"], lambda texts: texts)
    with pytest.raises(SettingError, match="Dask reads no types but text and final"):
        Dask().run("claims.csv", fuse(["1"]).model, "out")
