"""Pooled and learned evidence with labels."""

import os

import numpy as np
import polars as pl
import pytest
from panels import quiz
from support import Halved, claims, command, kinds

import sfvjax
from sfvjax.errors import SettingError
from sfvjax.evidence import Learned, fitting
from sfvjax.evidence.training import fit_by_lbfgs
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
    assert quadratic.model.evidence.fitted["learned"] != log.model.evidence.fitted["learned"]
    assert Kind.FALLBACK not in kinds(quadratic)
    for result in improper:
        assert result.model.evidence.fitted["learned"] == log.model.evidence.fitted["learned"]
        assert Kind.FALLBACK in kinds(result)


def test_training_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr("sfvjax.evidence.training.MOST_STEPS", 1)
    simulated = quiz([0.9, 0.7, 0.6], items=30)
    result = simulated.auto(train_gold=simulated.gold)
    assert result.model.evidence.fitted["converged"] is False
    assert Kind.INEXACT in kinds(result)


def test_lbfgs_finds_the_floor_of_rosenbrocks_valley():
    def valley(theta, depth):
        return depth + (1 - theta[0]) ** 2 + 100 * (theta[1] - theta[0] ** 2) ** 2

    theta, converged = fit_by_lbfgs(valley, 2, 1.0)
    assert converged
    np.testing.assert_allclose(theta, [1, 1], atol=1e-4)


def test_training_leaves_nothing_in_the_compilation_cache(tmp_path):
    simulated = quiz([0.9, 0.7, 0.6], items=30)
    simulated.claims.write_csv(tmp_path / "claims.csv")
    simulated.gold.write_csv(tmp_path / "gold.csv")
    settings = "data.path=claims.csv", "train.gold=gold.csv", "preset=learned", "out=out"
    run = command("run", *settings, cwd=tmp_path, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert run.returncode == 0, run.stderr
    cached = [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert cached
    assert not [name for name in cached if name.startswith("jit_step")]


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
