"""Training the scoring model: what labels and corrections teach, and what training costs."""

import jax
import numpy as np
import polars as pl
import pytest
from panels import quiz
from scipy.optimize import minimize
from scipy.special import softmax
from support import Halved, claims, kinds

import sfvjax
from sfvjax.constraints import SlotBounds
from sfvjax.errors import SettingError
from sfvjax.evidence import Learned, Pooled, fitting
from sfvjax.factors import Classes
from sfvjax.factors.training import minimise
from sfvjax.io.simulate import simulate
from sfvjax.notes import Kind
from sfvjax.shapes import Claims, Structure


def test_twenty_labels_show_which_of_two_sources_is_better():
    simulated = quiz([0.5, 0.95], labels=4)
    labels, others = simulated.gold[:20], simulated.gold[20:]
    result = simulated.auto(train_gold=labels, decision="top")
    weak, strong = result.sources["precision"]
    assert strong > weak + 0.2
    assert result.score(others)["f1"] > 0.9
    assert Kind.UNCERTAIN not in kinds(result)
    assert result.model.evidence.fitted["converged"]


def test_labels_do_not_hurt_where_there_is_little_to_learn():
    simulated = quiz([0.8, 0.8, 0.8], items=1000, frequencies=(0.9, 0.1))
    labels, others = simulated.gold[:20], simulated.gold[20:]
    before, after = (simulated.auto(train_gold=each).score(others)["f1"] for each in (None, labels))
    assert after > before - 0.005


def test_labels_reveal_errors_that_all_sources_share():
    simulated = quiz([0.9] * 4, labels=20, items=600, is_open=True)
    is_trap = np.arange(600) % 5 < 2
    simulated = simulated._replace(truth=np.where(is_trap, 20, simulated.truth))
    before, after = (
        simulated.auto(train_gold=labels).values.filter(supporters=4)["probability"].mean()
        for labels in (None, simulated.gold[:200])
    )
    assert before > 0.8
    assert after == pytest.approx(0.6, abs=0.06)


def test_learning_helps_on_held_out_entities():
    table, truth = simulate()
    labelled = pl.col("entity").is_in(truth.table["entity"].unique().sort().gather_every(2).implode())
    plain = sfvjax.aggregate(table, preset="auto").score(truth.table.filter(~labelled))
    result = sfvjax.aggregate(table, preset="learned", train_gold=truth.table.filter(labelled))
    learned = result.score(truth.table.filter(~labelled))
    assert learned["f1"] > plain["f1"]
    assert learned["log_loss"] < plain["log_loss"]
    assert learned["calibration_error"] < 0.05


def test_training_uses_the_chosen_loss_if_that_is_a_proper_score():
    simulated = quiz([0.9, 0.7, 0.6], labels=3, items=100)
    evidence = Learned(through_projection=False)
    log, quadratic, *improper = (
        simulated.auto(evidence=evidence, loss=loss, train_gold=simulated.gold)
        for loss in ("log", "quadratic", "huber", Halved())
    )
    assert quadratic.model.evidence.fitted["scoring"] != log.model.evidence.fitted["scoring"]
    assert Kind.FALLBACK not in kinds(quadratic)
    for result in improper:
        assert result.model.evidence.fitted["scoring"] == log.model.evidence.fitted["scoring"]
        assert Kind.FALLBACK in kinds(result)


def test_training_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr("sfvjax.factors.training.MOST_STEPS", 1)
    simulated = quiz([0.9, 0.7, 0.6], items=30)
    result = simulated.auto(train_gold=simulated.gold)
    assert result.model.evidence.fitted["converged"] is False
    assert Kind.INEXACT in kinds(result)


def test_lbfgs_finds_the_floor_of_rosenbrocks_valley():
    def valley(theta, depth):
        return depth + (1 - theta[0]) ** 2 + 100 * (theta[1] - theta[0] ** 2) ** 2

    theta, converged = minimise(valley, 2, 1.0)
    assert converged
    np.testing.assert_allclose(theta, [1, 1], atol=1e-4)


def test_learned_is_the_same_model_under_the_log_loss():
    simulated = quiz([0.9, 0.7, 0.6], labels=3, items=100)
    learned = simulated.auto(preset="learned", train_gold=simulated.gold[:40])
    assert learned.values.equals(simulated.auto(loss="log", train_gold=simulated.gold[:40]).values)


def test_a_further_fit_compiles_nothing(caplog):
    first, second = quiz([0.9, 0.7, 0.6], labels=3), quiz([0.6, 0.8, 0.7, 0.5], labels=4, items=250, is_open=True)
    first.auto(train_gold=first.gold[:30])
    with jax.log_compiles():
        second.auto(train_gold=second.gold[:70])
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


def test_many_labels_overrule_the_prior():
    """The majority is three sources that lie alike."""
    simulated = quiz([0.9, 0.1, 0.1, 0.1], items=2400)
    labels, others = simulated.gold[:2000], simulated.gold[2000:]
    assert simulated.auto().score(others)["f1"] < 0.1
    result = simulated.auto(train_gold=labels)
    assert result.score(others)["f1"] > 0.95
    assert result.score(others)["calibration_error"] < 0.03


def test_the_probabilities_are_those_of_a_logistic_regression_that_scipy_fits():
    """With the recalibration switched off, `Classes` alone gives the two values and "none" a softmax of constants."""
    simulated = quiz([1.0], items=60, frequencies=(0.8, 0.2))
    evidence = Pooled(priors={"recalibration": {"power": 0}}, factors=["classes"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sfvjax.factors.recalibration.SPREADS", {"others": 0})
        values = simulated.auto(evidence=evidence, loss="log", train_gold=simulated.gold).values
    spread = np.hypot(Classes.priors["bias"].spread, Classes.priors["bias_in_type"].spread)
    spreads, truth = np.array([spread, spread, np.hypot(spread, Classes.priors["none"].spread)]), simulated.truth

    def objective(scores):
        probability, label = softmax(scores)[:2], np.eye(2)[truth]
        return -np.log(np.where(label, probability, 1 - probability)).sum() + ((scores / spreads) ** 2).sum() / 2

    expected = softmax(minimize(objective, np.zeros(3)).x)[:2]
    np.testing.assert_allclose(values.head(2).sort("value")["probability"], expected, atol=1e-4)


def test_training_goes_through_the_projection():
    """Of two listed values one is true, and the bound says so. Only training through it can rely on that."""
    rows = claims(*(f"{source} e{k} s {value}{k}" for k in range(40) for source in "ab" for value in "xy"))
    labels = [{"entity": f"e{k}", "slot": "s", "value": f"{'xy'[k % 2]}{k}"} for k in range(40)]

    def one_each(candidates):
        return SlotBounds(np.ones(40))

    options = {"list_slots": ["s"], "constraints": [one_each], "train_gold": labels}
    through, before = (
        sfvjax.aggregate(rows, evidence=Pooled(through_projection=on), **options).values for on in (True, False)
    )
    assert through["evidence"].min() > 0.7
    assert before["evidence"].max() < 0.55
    np.testing.assert_allclose(through["probability"], 0.5)


def test_correcting_every_mistake_keeps_the_other_answers():
    """Each correction then says that the model was wrong, which is no sign that it usually is."""
    simulated = quiz([0.85, 0.8, 0.7, 0.7, 0.6], labels=3, items=600)
    first = simulated.auto(decision="top").answers.select("entity", "slot", "value")
    mistakes = simulated.gold.join(first, on=first.columns, how="anti")
    assert len(mistakes) > 20
    assert simulated.accuracy(corrections=mistakes) > 0.98


def test_corrections_train_the_factors():
    simulated = quiz([0.95, 0.6, 0.6], labels=3, items=300)
    result = simulated.auto(corrections=simulated.gold[:150])
    best, *others = result.model.evidence.fitted["scoring"]["parameters"]["Sources"]["weight"]["values"]
    assert best > max(0, *others)


def test_a_refit_goes_on_from_the_trained_parameters():
    simulated = quiz([0.1, 0.1, 0.1], items=400)
    model = simulated.auto(train_gold=simulated.gold[:200]).model
    renamed = simulated.claims.with_columns(pl.col("source").replace("s00", "new"))
    for labels in (None, simulated.gold[200:205]):
        assert model.refit(renamed, train_gold=labels).score(simulated.gold[205:])["f1"] > 0.9


def test_learned_needs_labels():
    with pytest.raises(SettingError, match='preset="auto"'):
        sfvjax.aggregate(claims("a e s x"), preset="learned")


def test_recalibration_hides_the_labels_of_a_whole_sampling_unit(monkeypatch):
    units = {f"{whole}{part}": whole for whole in "uvwxyz" for part in range(4)}
    rows = claims(*(f"{source} {entity} s {entity}" for source in "ab" for entity in units))
    fit_by_em, hidden = fitting.fit_by_em, []

    def recording(observations, priors, label, **options):
        if label is not None:
            hidden.extend(observations.table.value.filter(np.isnan(label)).str.head(1).value_counts().rows())
        return fit_by_em(observations, priors, label, **options)

    monkeypatch.setattr(fitting, "fit_by_em", recording)
    labels = rows.select("entity", "slot", "value").unique()
    sfvjax.aggregate(Claims(rows, structure=Structure(units=units)), grouping="exact", train_gold=labels)
    assert sorted(hidden) == [(whole, 4) for whole in "uvwxyz"]
