import json
import os

import polars as pl
import pytest
from hydra import compose, initialize_config_dir
from support import claims, command, gold

import sfvjax
from sfvjax.cli.fuse import PARTS
from sfvjax.cli.launch import CONF, build
from sfvjax.method import PRESETS

FILES = {"values.csv", "values.parquet", "claims.parquet", "sources.csv", "metrics.json", "model.json"}


def composed(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("run", list(overrides))


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_the_same_in_python_and_in_config(name):
    config = composed(f"preset={name}")
    for part in PARTS:
        built = build(config, part)
        assert (tuple(built.values()) if part == "constraints" else built) == getattr(PRESETS[name], part)


@pytest.mark.parametrize("group", ["loss", "weights", "decision", "metrics"])
def test_every_option_builds(group):
    options = {path.stem for path in (CONF / group).iterdir()} - {"file"}
    assert all(build(composed(f"{group}={option}"), group) for option in options)


def test_runs_with_no_files_and_caches_its_kernels(tmp_path):
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = command("run", "loss=huber", "weights=inverse_rank", cwd=tmp_path, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(word in done.stdout for word in ("simulated", "best source", "vote", "averaging", "brier"))
    (out,) = (tmp_path / "outputs").iterdir()
    assert {path.name for path in out.iterdir()} >= FILES
    cached = set((tmp_path / "cache/sfvjax").iterdir())
    again = command("run", "loss=huber", "data.entities=120", cwd=tmp_path, env=env)
    assert (again.returncode, again.stderr) == (0, "")
    assert cached == set((tmp_path / "cache/sfvjax").iterdir()) != set()


def test_a_sweep_lands_under_outputs(tmp_path):
    done = command("run", "-m", "loss=quadratic,log", "data.entities=10", cwd=tmp_path)
    assert done.returncode == 0
    models = sorted(tmp_path.glob("outputs/*/*/model.json"))
    assert [json.loads(path.read_text())["loss"]["type"] for path in models] == ["Quadratic", "Log"]


def test_fit_apply_and_score(tmp_path):
    name = "données (v2), a=b [1].csv"
    claims("a e s =1+1 0.6", "b e s y 0.9", "a f s p", "b f s q").write_csv(tmp_path / name)
    gold("f s p").write_csv(tmp_path / "train.csv")
    gold("e s =1+1").write_csv(tmp_path / "test.csv")
    command("run", f"data.path={name}", "weights=quadratic_penalty", "train.gold=train.csv", "out=1", cwd=tmp_path)
    command("run", "data=table", f"data.path={name}", "model=1/model.json", "out=2", cwd=tmp_path)
    assert (tmp_path / "1/values.csv").read_text() == (tmp_path / "2/values.csv").read_text()
    assert "'=1+1,0.6,true" in (tmp_path / "2/values.csv").read_text()
    assert pl.read_parquet(tmp_path / "2/values.parquet")["value"][0] == "=1+1"
    command("score", "key=test.csv", "response=2/values.csv", "metrics=[brier]", "out=3", cwd=tmp_path)
    assert json.loads((tmp_path / "3/metrics.json").read_text()) == pytest.approx({"brier": 0.08})


def test_kbp_runs_give_a_merged_run_and_verdicts(tmp_path, real_data):
    year = real_data / "kbp/2013"
    data = (
        f"data.path={year / 'runs'}",
        f"data.gold={year / 'key.tsv'}",
        f"data.slots={year / 'queries.xml'}",
    )
    assert command("run", "data=kbp", *data, "out=out", cwd=tmp_path).returncode == 0
    rescored = sfvjax.score_slots(year / "key.tsv", tmp_path / "out/ensemble.tsv", slots=year / "slots.txt")
    assert rescored["f1"] == json.loads((tmp_path / "out/metrics.json").read_text())["f1"]
    lines = sum(len(run.read_bytes().splitlines()) for run in (year / "runs").iterdir())
    assert len((tmp_path / "out/filter.tsv").read_text().splitlines()) == lines


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["data.path=bad.csv"], ["bad.csv", "line 3", "high"]),
        (["data=table"], ["data.path"]),
        (["loss=huber", "loss.delta=-1"], ["delta", "-1"]),
        (["loss=hubert"], ["hubert", "quadratic"]),
        (["data.pth=x"], ["data.pth"]),
    ],
)
def test_a_failure_is_one_message_and_leaves_nothing(tmp_path, arguments, words):
    (tmp_path / "bad.csv").write_text("source,entity,value,confidence\na,e,x,1\nb,e,x,high\n")
    done = command("run", *arguments, cwd=tmp_path)
    assert done.returncode
    assert all(word in done.stderr for word in words), done.stderr
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.csv"]
