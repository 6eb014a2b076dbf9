"""The conformance checks pass the built-in parts, catch broken ones, and serve the page on extending."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import ROOT, absolute, claims

from sfvjax import losses, testing, weights
from sfvjax.constraints import implies
from sfvjax.metrics.evaluation import DEFAULT


@pytest.mark.parametrize(
    ("check", "part"),
    [
        *((testing.check_loss, loss) for loss in (losses.Quadratic(), losses.Huber(), losses.Log())),
        *((testing.check_weighting, w) for w in (weights.Uniform(), weights.QuadraticPenalty(), weights.InverseRank())),
        *((testing.check_metric, metric) for metric in DEFAULT.values()),
    ],
)
def test_built_in_parts_conform(check, part):
    assert check(part) is None


@pytest.mark.parametrize(
    ("check", "part", "words"),
    [
        (testing.check_loss, lambda x, c: -absolute(x, c), "not convex"),
        (testing.check_weighting, lambda feedback: np.arange(len(feedback)), "order"),
        (testing.check_weighting, lambda feedback: feedback["precision"] - 0.5, ">= 0"),
        (testing.check_metric, lambda evaluation: evaluation.values["probability"][0], "order"),
    ],
)
def test_broken_parts_are_caught(check, part, words):
    with pytest.raises(AssertionError, match=words):
        check(part)


def test_an_idle_or_fickle_constraint_is_caught():
    table, calls = claims("a e s x .9", "a f s y .1"), []

    def fickle(candidates):
        calls.append(None)
        return implies(candidates, [0], [len(calls) % 3 > 0])

    with pytest.raises(AssertionError, match="changes nothing"):
        testing.check_constraint(lambda candidates: implies(candidates, [1], [0]), table)
    with pytest.raises(AssertionError, match="on chance"):
        testing.check_constraint(fickle, table)


def test_the_page_on_extending_runs_outside_the_checkout(tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    for name, text in re.findall(r"`([\w/]+\.\w+)`:\n\n```(?!sh)\w+\n(.*?)```", page, re.S):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = re.search(r"```sh\n(.*?)```", page, re.S)[1]
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert pl.read_csv(tmp_path / "results/values.csv").filter("accepted")["value"].to_list() == [
        "Acme",
        "Bolt",
    ]
    assert json.loads((tmp_path / "results/metrics.json").read_text())["mistakes"] == 0
