import os
import subprocess
import sys
from xml.etree import ElementTree

import polars as pl
import pytest
import yaml
from support import command, gold

from sfvjax.cli.ranking import summarise
from sfvjax.cli.sweep import Outcome

TINY = ("data.entities=10", "train.folds=2", "out=out")
FAULTY = """
from sfvjax.cli.launch import launch

def job(config):
    if config.key == "exits":
        raise SystemExit("gone")
    return {"f1": 1 / int(config.key)}

launch("score", job)
"""


def summary(folder):
    return pl.read_csv(folder / "summary.csv")


def test_the_ranking_prefers_held_out_scores_and_escapes_text(tmp_path):
    outcomes = [
        Outcome(0, {"+x": "=1", "same": "a"}, {"cv_f1": 0.2, "f1": 0.9}),
        Outcome(1, {"+x": "<a>&\x01", "same": "a"}, error="@bad"),
        Outcome(2, {"+x": "b", "same": "a"}, {"cv_f1": 0.4, "f1": 0.1}),
        Outcome(3, {"+x": "c", "same": "a"}, {"cv_f1": 0.4, "f1": 0.1}),
    ]
    summarise(outcomes, tmp_path)
    table = summary(tmp_path)
    assert table.columns == ["rank", "job", "x", "cv_f1", "f1", "status", "error"]
    assert table.select("rank", "job").rows() == [(1, 2), (1, 3), (3, 0), (None, 1)]
    assert (table["x"][2], table["error"][3]) == ("'=1", "'@bad")
    assert "1: +x=<a>& " in ElementTree.parse(tmp_path / "summary.svg").getroot().itertext()


def test_without_scores_nothing_is_ranked(tmp_path, capsys):
    summarise([Outcome(1, {"x": "b"}), Outcome(0, {"x": "a"})], tmp_path)
    assert "Not ranked" in capsys.readouterr().out
    assert summary(tmp_path).select("rank", "job").rows() == [(None, 0), (None, 1)]


def test_any_exception_is_listed_and_a_reused_folder_starts_afresh(tmp_path):
    line = [sys.executable, "-c", FAULTY, "-m", "key=0,exits,2,1", "out=out"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Job 0 failed: ZeroDivisionError" in done.stdout
    assert "Job 1 failed: SystemExit: gone" in done.stdout
    assert summary(tmp_path / "out")["job"].to_list() == [3, 2, 0, 1]
    gold("e s x").write_csv(tmp_path / "a.csv")
    gold("e s y").write_csv(tmp_path / "b.csv")
    assert command("score", "-m", "key=a.csv", "response=b.csv,a.csv", "out=out", cwd=tmp_path).returncode == 0
    assert summary(tmp_path / "out").select("job", "f1").rows() == [(1, 1.0), (0, 0.0)]
    assert [path.name for path in (tmp_path / "out").glob(".*")] == [".sfvjax.json"]


def test_a_parallel_sweep_survives_a_failed_job(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    done = command("run", "-m", "sweep=parallel", "loss=huber", "loss.delta=-1,0.1", *TINY[:2], cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    (out,) = (tmp_path / "outputs").iterdir()
    table = summary(out)
    assert table.select("job", "status").rows() == [(1, "done"), (0, "failed")]
    assert "delta" in table["error"][1]
    assert (out / "1/values.csv").exists()


def test_scoring_sweeps_in_parallel_into_the_folder_as_it_is_named(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    gold("e s x").write_csv(tmp_path / "a.csv")
    gold("e s y").write_csv(tmp_path / "b.csv")
    arguments = ("-m", "sweep=parallel", "key=a.csv", "response=b.csv,a.csv", "out=~/o_${oc.env:HOME}")
    done = command("score", *arguments, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path / "home")})
    assert (done.returncode, done.stderr) == (0, "")
    out = tmp_path / "home/o_${oc.env:HOME}"
    assert summary(out).select("job", "f1").rows() == [(1, 1.0), (0, 0.0)]
    assert sorted(tmp_path.rglob("metrics.json")) == [out / "0/metrics.json", out / "1/metrics.json"]
    assert not (tmp_path / "~").exists()


def test_a_search_maximises_the_cross_validated_f1(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    space = ("decision=threshold", "decision.single=interval(0.05,0.95)", "hydra.sweeper.n_trials=3")
    done = command("run", "-m", "sweep=search", *space, *TINY, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    scores = summary(tmp_path / "out")["cv_f1"]
    best = yaml.safe_load((tmp_path / "out/optimization_results.yaml").read_text())
    assert len(scores) == 3
    assert best["best_value"] == scores[0] > scores[-1]


def test_a_search_with_nothing_to_maximise_is_refused(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    done = command("run", "-m", "sweep=search", "loss=quadratic,log", cwd=tmp_path)
    assert done.returncode
    assert "train.folds" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("module", "options"), [("run", "huber, log, quadratic"), ("score", "clusters, slots")])
def test_help_is_short_and_light(tmp_path, module, options):
    done = command(module, "--help", cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Examples:" in done.stdout
    assert options in done.stdout
    assert len(done.stdout.splitlines()) < 45
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert imported & {"hydra", "jax", "polars"} == {"hydra"}
