"""A user's factor is trained, stored, selected and checked as the built-in ones are."""

import json
from dataclasses import dataclass
from typing import ClassVar

import jax
import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal
from support import command

import sfvjax
from sfvjax import testing
from sfvjax._util import catalogue
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Recalibration
from sfvjax.factors import BUILT_IN, Normal


@dataclass(frozen=True)
class Verbosity:
    priors: ClassVar = {"taste": Normal(1.0, by="source")}

    def features(self, options):
        length = pl.col("value").str.len_chars().log()
        lengths = options.frame.select("option", excess=length - length.mean().over("question"))
        return options.claims.join(lengths, on="option").select("option", "claim", "source", "excess")

    def score(self, parameters, features):
        return -parameters["taste"] * features["excess"]


def contest():
    """One judge often takes the longer of two answers for the better. Three others are right in 70%, and each
    contest has two of the four.
    """
    rng, rows, gold = np.random.default_rng(0), [], []
    for k in range(800):
        true, false = rng.permutation([f"a{k}", f"a far longer answer, number {k}"])
        chances = {"fond": 0.3 if len(false) > len(true) else 1, "fair": 0.7, "just": 0.7, "even": 0.7}
        chances = {str(source): chances[source] for source in rng.choice(list(chances), 2, replace=False)}
        rows += [(source, f"e{k:03}", true if rng.random() < right else false) for source, right in chances.items()]
        gold.append((f"e{k:03}", true))
    claims = pl.DataFrame(rows, ["source", "entity", "value"], orient="row")
    return claims, pl.DataFrame(gold, ["entity", "value"], orient="row")


ROWS, GOLD = contest()


@pytest.fixture(scope="module")
def trained():
    return sfvjax.aggregate(ROWS, train_gold=GOLD[:300], factors=[*BUILT_IN, Verbosity()], decision="top")


def test_a_users_factor_is_learned(trained):
    taste = trained.model.evidence.fitted["scoring"]["parameters"]["Verbosity"]["taste"]
    by_source = dict(zip(taste["names"]["source"], taste["values"], strict=True))
    assert by_source.pop("fond") > 0.5 + max(0, *by_source.values())
    plain = sfvjax.aggregate(ROWS, train_gold=GOLD[:300], decision="top")
    assert trained.score(GOLD[300:])["f1"] > plain.score(GOLD[300:])["f1"] + 0.01


def test_explanations_credit_a_factors_rows_to_their_claims(trained):
    disputed = trained.claims.filter(pl.col("value").n_unique().over("entity") > 1, source="fond")
    short, long = (disputed.filter(pl.col("value").str.contains("longer") == is_long) for is_long in (False, True))
    assert short["weight"].min() > long["weight"].max() + 1


def test_a_model_stores_its_parameters_and_needs_the_factor_again(trained, tmp_path):
    trained.model.save(path := tmp_path / "model.json")
    for given in ({}, {"factors": ["votes"]}):
        with pytest.raises(SettingError, match=r"Verbosity.*`factors` again"):
            sfvjax.load_model(path, **given)
    assert_frame_equal(sfvjax.load_model(path, factors=[Verbosity()]).apply(ROWS).values, trained.values)
    refitted = sfvjax.aggregate(ROWS, prior=path, factors=[Verbosity()])
    assert refitted.model.evidence.fitted["scoring"] == trained.model.evidence.fitted["scoring"]


def test_a_changed_factor_is_refused(trained, tmp_path, monkeypatch):
    trained.model.save(tmp_path / "model.json")
    monkeypatch.setattr(Verbosity, "priors", {"taste": Normal(1.0)})
    with pytest.raises(InputError, match="do not fit the factor Verbosity"):
        sfvjax.load_model(tmp_path / "model.json", factors=[Verbosity()])


def test_without_labels_a_factor_acts_at_its_centre(monkeypatch):
    plain = sfvjax.aggregate(ROWS).values
    assert sfvjax.aggregate(ROWS, factors=[Verbosity()]).values.equals(plain)
    monkeypatch.setattr(Verbosity, "priors", {"taste": Normal(1.0, by="source", centre=5)})
    accepted = sfvjax.aggregate(ROWS, factors=[Verbosity()]).values.filter("accepted", pl.len().over("entity") > 1)
    assert len(accepted) > 100
    assert not accepted["value"].str.contains("longer").any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"factors": ["best"]}, "classes, confusions"),
        ({"factors": [Verbosity]}, "cannot serve as a factor"),
        ({"factors": ["votes", "votes"]}, "two factors called Votes"),
        ({"factors": ["votes"], "preset": "paper"}, "has no `factors`"),
    ],
)
def test_a_wrong_choice_of_factors_is_refused(options, words):
    with pytest.raises(SettingError, match=words):
        sfvjax.aggregate(ROWS, **options)


def test_a_fitted_model_takes_no_new_factor():
    with pytest.raises(SettingError, match="fitted without the factor Verbosity"):
        sfvjax.aggregate(ROWS, model=sfvjax.aggregate(ROWS).model, factors=[Verbosity()])


def test_the_command_line_selects_the_factors(tmp_path):
    ROWS.write_csv(tmp_path / "claims.csv")
    run = command(
        "run", "data.path=claims.csv", "factors=[sources]", "factors.sources.skew=1.0", "out=out", cwd=tmp_path
    )
    assert run.returncode == 0, run.stderr
    assert json.loads((tmp_path / "out/model.json").read_text())["evidence"]["factors"] == [
        {"type": "Sources", "skew": 1}
    ]


@pytest.mark.parametrize("name", catalogue.names("factors"))
def test_the_built_in_factors_conform(name):
    closed = quiz([0.9, 0.7, 0.6], labels=3, items=40).claims.with_columns(pl.col("value").str.strip_prefix("v"))
    rows = pl.concat([closed, quiz([0.9, 0.7], items=40, is_open=True).claims.with_columns(slot=pl.lit("open"))])
    assert testing.check_factor(catalogue.part("factors", name), rows, types={"q0": "ordinal"}) is None


def test_the_recalibration_is_a_factor_too():
    @dataclass(frozen=True)
    class Again(Recalibration):
        pass

    assert testing.check_factor(Again()) is None


class Offset(Verbosity):
    def score(self, parameters, features):
        return (1 + parameters["taste"]) * features["excess"]


class Detached(Verbosity):
    def score(self, parameters, features):
        return jax.lax.stop_gradient(parameters["taste"]) * features["excess"]


class Centred(Verbosity):
    def features(self, options):
        return super().features(options).with_columns(pl.col("excess") * pl.len())


@pytest.mark.parametrize(
    ("factor", "words"), [(Offset, "add nothing"), (Detached, "gradient"), (Centred, "other entities")]
)
def test_the_check_catches_a_broken_factor(factor, words):
    with pytest.raises(AssertionError, match=words):
        testing.check_factor(factor(), ROWS[:60])


def test_a_feature_that_is_no_number_is_refused():
    class Undefined(Verbosity):
        def features(self, options):
            return super().features(options).with_columns(excess=float("nan"))

    with pytest.raises(SettingError, match="'excess' of Undefined"):
        sfvjax.aggregate(ROWS, train_gold=GOLD, factors=[Undefined()])
