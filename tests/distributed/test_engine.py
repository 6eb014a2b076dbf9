import os
import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import polars as pl
import pytest
from chatter import COLUMNS, dictation, interview
from panels import quiz
from polars.testing import assert_frame_equal

pytest.importorskip("distributed")

from sfvjax import aggregate
from sfvjax._util.wording import command_line_names
from sfvjax.constraints import AtMost, Exclusion, Order, Symmetric, sum_at_most
from sfvjax.distributed import Dask, reading
from sfvjax.distributed import engine as dask_engine
from sfvjax.distributed.cluster import connected, local_cluster, run_each
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.evidence import Terms
from sfvjax.fusion import fit
from sfvjax.io.simulate import simulate
from sfvjax.method import preset
from sfvjax.notes import Kind
from sfvjax.weights import InverseRank

CLAIMS, _ = simulate(entities=40, teams=4)
LISTS = sorted(CLAIMS.list_slots)


@pytest.fixture(scope="module")
def engine():
    with local_cluster(2) as cluster:
        yield Dask(cluster.scheduler_address, partitions=3)


@pytest.fixture
def path(tmp_path):
    CLAIMS.rows.sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "claims.parquet")
    return tmp_path / "claims.parquet"


def assert_same(out, local):
    assert sorted(p.name for p in out.glob("[!.]*")) == [
        "claims.parquet",
        "model.json",
        "sources.csv",
        "values.parquet",
    ]
    close = {"rel_tol": 0, "abs_tol": 1e-9}
    for name, frame in (("values", local.values), ("claims", local.claims)):
        keys = [key for key in ("entity", "slot", "value", "source", "confidence") if key in frame.columns]
        assert_frame_equal(pl.read_parquet(out / f"{name}.parquet").sort(keys), frame.sort(keys), **close)
    assert_frame_equal(pl.read_csv(out / "sources.csv"), local.sources, check_dtypes=False, **close)


def test_a_trained_model_offers_its_closed_sets_in_every_partition(engine, tmp_path):
    simulated = quiz([0.3, 0.2, 0.2], labels=3, items=90)
    local = simulated.auto(train_gold=simulated.gold)
    simulated.claims.write_parquet(tmp_path / "claims.parquet")
    engine.run(tmp_path / "claims.parquet", local.model, tmp_path / "out")
    assert local.values["supporters"].min() == 0
    assert_same(tmp_path / "out", local)


@pytest.mark.parametrize("max_claims", [fit.MAX_CLAIMS, len(CLAIMS.rows) // 3])
def test_auto_matches_the_local_engine(engine, path, tmp_path, monkeypatch, max_claims):
    monkeypatch.setattr(fit, "MAX_CLAIMS", max_claims)
    monkeypatch.setattr(reading, "SLICE_ROWS", len(CLAIMS.rows) // 3)
    said = engine.run(path, preset("auto"), tmp_path / "out", list_slots=LISTS)
    local = aggregate(path, preset="auto", list_slots=LISTS)
    assert_same(tmp_path / "out", local)
    assert_same(tmp_path / "out", aggregate(path, model=tmp_path / "out/model.json", list_slots=LISTS))
    assert said.replace(", in 3 partitions", "").splitlines() == [repr(local), *local.notes]


def test_bootstrapped_weights_match_with_a_file_for_each_source(engine, tmp_path):
    (tmp_path / "in").mkdir()
    for (source,), rows in CLAIMS.rows.group_by("source"):
        rows.drop("source").write_csv(tmp_path / "in" / f"{source}.csv")
    method = replace(preset("paper"), weights=InverseRank())
    said = engine.run(tmp_path / "in", method, tmp_path / "out", list_slots=LISTS)
    local = aggregate(tmp_path / "in", weights=InverseRank(), list_slots=LISTS)
    assert_same(tmp_path / "out", local)
    assert said.splitlines()[1:] == list(local.notes)


def test_partitioned_parquet_and_tokens_for_no_answer(engine, tmp_path):
    CLAIMS.rows.rename({"value": "said"}).write_parquet(tmp_path / "in", partition_by="slot")
    reading = {"list_slots": LISTS, "columns": {"value": "said"}, "no_answer": [CLAIMS.rows["value"][0]]}
    engine.run(tmp_path / "in", preset("paper"), tmp_path / "out", **reading)
    assert_same(tmp_path / "out", aggregate(CLAIMS.rows.rename({"value": "said"}), preset="paper", **reading))


def test_conditions_are_counted_over_all_the_pieces(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SLICE_ROWS", len(CLAIMS.rows) // 3)
    path, dropped = tmp_path / "claims.parquet", len(CLAIMS.rows) // 2  # The first piece loses all its rows.
    CLAIMS.rows.with_columns(done=pl.int_range(pl.len()) >= dropped).write_parquet(path)
    said = engine.run(path, preset("paper"), tmp_path / "out", where={"done": True})
    assert_same(tmp_path / "out", aggregate(CLAIMS.rows[dropped:], preset="paper"))
    assert f"`where` dropped {dropped:,} rows by 'done'." in said.splitlines()
    with pytest.raises(SettingError, match="no row of the input has that path"):
        engine.run(path, preset("paper"), tmp_path / "other", where={"dun": True})


HEAD, FULL = "entity,value\n", "source,entity,slot,value\n"
MANY = "".join(f"e{k},x\n" for k in range(20))
INPUTS = {
    "a source's files share one slot": {"a/1.csv": HEAD + MANY, "a/2.csv": HEAD + "e7,y\n", "b/1.csv": HEAD + MANY},
    "they share it with no value": {"a/1.csv": HEAD + MANY, "a/2.csv": HEAD + "e7,\nf,y\n", "b/1.csv": HEAD + MANY},
    "they share none": {"a/1.csv": HEAD + MANY, "a/2.csv": HEAD + "f,y\n", "b/1.csv": HEAD + MANY},
    "one name in two formats": {"a.csv": HEAD + MANY, "a.tsv": "entity\tvalue\ne3\ty\n", "b.csv": HEAD + MANY},
    "a named source in two files": {"1.csv": FULL + "u,e,s,x\n", "2.csv": FULL + "u,e,s,y\nv,e,s,y\n"},
    "only some files have slots": {"a.csv": "entity,slot,value\ne,s,x\n", "b.csv": HEAD + "e,x\n"},
    "only some files have sources": {"a.csv": "source,entity,value\nu,e,x\n", "b.csv": HEAD + "e,y\nf,y\n"},
    "a file has no rows": {"a.csv": HEAD, "b.csv": HEAD + MANY},
    "a file has no values": {"a.csv": HEAD + "e1,\n", "b.csv": HEAD + MANY},
    "one file with no source": {"a.csv": HEAD + MANY},
    "lists in cells": {f"{s}.jsonl": '{"entity": "q", "value": ["1", "2", "2"]}\n' for s in "ab"},
    "draws": {"a.jsonl": '{"entity": "q", "value": ["1", "2", "2"]}\n', "b.csv": HEAD + "q,1\n"},
    "logs of two tasks": {
        f"{model}/samples_{task}_2026-01-0{day}T10-00-00.000001.jsonl": f'{{"entity": 0, "value": "{task}"}}\n'
        for day, model in enumerate("ab", 1)
        for task in ("maths", "law")
    },
    "dated names": {
        f"{model}/samples_{task}_2026-01-0{day}T10-00-00.5.csv": HEAD + f"0,{task}\n"
        for day, model in enumerate("ab", 1)
        for task in ("maths", "law")
    },
}


@pytest.mark.parametrize("name", INPUTS)
def test_both_engines_give_the_same_result_or_the_same_refusal(engine, save, tmp_path, name):
    for file, text in INPUTS[name].items():
        save(text, f"in/{file}")
    try:
        local, refusal = aggregate(tmp_path / "in", preset="paper"), None
    except InputError as error:
        local, refusal = None, str(error)
    with pytest.raises(InputError, match=re.escape(refusal)) if refusal else nullcontext():
        engine.run(tmp_path / "in", preset("paper"), tmp_path / "out")
    if local is not None:
        assert_same(tmp_path / "out", local)
    assert (tmp_path / "out").exists() == (refusal is None)


@pytest.mark.parametrize(
    ("second", "is_refused"), [("u1,e4,y\n", True), ("u2,e4,y\n", False), ("u1,e4,y\nu1,f,x\nu1,f,y\n", False)]
)
def test_exports_that_share_an_id(engine, save, tmp_path, second, is_refused):
    save("user,entity,value\n" + "".join(f"u1,e{k},x\n" for k in range(20)), "in/a.csv")
    save("user,entity,value\n" + second, "in/b.csv")
    folder, columns = tmp_path / "in", {"source": "user"}
    with pytest.raises(InputError, match="both have a reply") if is_refused else nullcontext():
        engine.run(folder, preset("paper"), tmp_path / "out", columns=columns)
    with pytest.raises(InputError, match="both have a reply") if is_refused else nullcontext():
        assert_same(tmp_path / "out", aggregate(folder, preset="paper", columns=columns))


def test_the_slices_of_a_file_are_not_taken_for_two_files(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SLICE_ROWS", 1)
    (tmp_path / "in").mkdir()
    for source in "ab":
        pl.DataFrame({"entity": "e", "value": ["x", source]}).write_parquet(tmp_path / f"in/{source}.parquet")
    engine.run(tmp_path / "in", preset("paper"), tmp_path / "out")
    assert_same(tmp_path / "out", aggregate(tmp_path / "in", preset="paper"))


def test_a_matrix_needs_no_entities(engine, save, tmp_path):
    path = save("ann,bob,cy\nx,x,y\ny,z,z\n", "matrix.csv")
    engine.run(path, preset("paper"), tmp_path / "out", wide=True)
    assert_same(tmp_path / "out", aggregate(path, preset="paper", wide=True))


def test_a_local_cluster_listens_only_on_the_loopback_interface(engine):
    import psutil  # It comes with Dask.

    own = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [each for process in own if process.is_running() for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_rules_and_empty_partitions(engine, tmp_path):
    rows = [("a", "x", "born", "1990", 0.9), ("b", "x", "died", "1980", 0.7), ("a", "y", "job", "cook", 0.8)]
    path = tmp_path / "claims.csv"
    pl.DataFrame(rows, ["source", "entity", "slot", "value", "confidence"], orient="row").write_csv(path)
    rules = (Exclusion(), Order("born", "died"), AtMost("typo", 1))
    with pytest.warns(SfvjaxWarning, match="typo") as caught:
        replace(engine, partitions=8).run(path, replace(preset("paper"), constraints=rules), tmp_path / "out")
    assert [(w.message.kind, w.message.subject) for w in caught] == [(Kind.NO_MATCH, "typo")]
    assert_same(tmp_path / "out", aggregate(path, preset="paper", constraints=rules[:2]))


def test_a_model_with_a_users_parts_matches_and_replaces_an_earlier_run(engine, path, tmp_path):
    def halved(claims):
        return Terms(claims.table.confidence / 2, claims.weight, claims.table.candidate)

    def two_per_entity(candidates):
        return sum_at_most(candidates, candidates["id"], candidates["entity"], 2)

    two_per_entity.within_entity = True
    local = aggregate(path, list_slots=LISTS, evidence=halved, constraints=["exclusion", two_per_entity])
    local.write(tmp_path / "out")
    engine.run(path, local.model, tmp_path / "out")
    assert_same(tmp_path / "out", local)
    local.write(tmp_path / "out")
    assert (tmp_path / "out/values.parquet").is_file()


def test_a_workers_error_names_the_setting_as_the_caller_knows_it(engine, path, tmp_path):
    CLAIMS.rows.with_columns(confidence=2.0).write_parquet(path)
    with command_line_names(), pytest.raises(InputError, match=r"data\.scores=rank"):
        engine.run(path, preset("paper"), tmp_path / "out")


def test_bad_input_leaves_nothing(engine, path, tmp_path):
    with pytest.raises(SettingError, match="Did you mean 'titles'"):
        engine.run(path, preset("paper"), tmp_path / "out", list_slots=["title"])
    CLAIMS.rows.with_columns(confidence=2.0).write_parquet(path)
    with pytest.raises(InputError, match=r"claims\.parquet, row 1, column 'confidence'"):
        engine.run(path, preset("paper"), tmp_path / "out")
    assert list(tmp_path.iterdir()) == [path]


def test_a_killed_worker_is_survived(engine, path, tmp_path, monkeypatch):
    marker = tmp_path / "killed"

    def write_and_die_once(partition, *shared):
        from sfvjax.distributed.partitions import write_results as write  # On the worker, this is the original.

        written = write(partition, *shared)
        if partition.number == 1 and not marker.exists():
            marker.touch()
            os._exit(1)
        return written

    monkeypatch.setattr(dask_engine, "write_results", write_and_die_once)
    engine.run(path, preset("paper"), tmp_path / "out", list_slots=LISTS)
    assert marker.exists()
    assert_same(tmp_path / "out", aggregate(path, preset="paper", list_slots=LISTS))


def test_refusals(path, tmp_path):
    paper, out = preset("paper"), tmp_path / "out"
    for constraint in (Symmetric("spouse"), lambda candidates: []):
        with pytest.raises(SettingError, match="may join entities"):
            Dask().run(path, replace(paper, constraints=(constraint,)), out)
    with pytest.raises(SettingError, match="does not train"):
        Dask().run(path, preset("learned"), out)
    with pytest.raises(SettingError, match="input of this run"):
        Dask().run(path, paper, tmp_path)
    (tmp_path / "run.tsv").write_text("SF13_ENG_001\tper:age\trun1\tdoc\t42\t1-2\t3-4\t1-9\t0.9\n")
    with pytest.raises(SettingError, match="not KBP runs"):
        Dask().run(tmp_path / "run.tsv", paper, out)
    with pytest.raises(SettingError, match="`workers`"):
        Dask(workers=0)
    with pytest.raises(SettingError, match="its own workers"):
        Dask("tcp://127.0.0.1:1", workers=3)
    assert not out.exists()


def test_without_dask_the_extra_is_named():
    code = "import sys; sys.modules['distributed'] = None; import sfvjax.distributed"
    assert "sfvjax[dask]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_workers_take_gpu_memory_only_as_they_need_it(engine):
    with connected(engine.scheduler, workers=0) as client:
        assert run_each(client, os.getenv, ["XLA_PYTHON_CLIENT_PREALLOCATE"]) == ["false"]


@pytest.mark.parametrize("claims", [interview()[0].select(COLUMNS), dictation()[0]])
def test_free_text_is_found_and_read_as_it_is_locally(engine, claims, tmp_path):
    claims.write_parquet(tmp_path / "claims.parquet")
    assert "free text" in engine.run(tmp_path / "claims.parquet", preset("auto"), tmp_path / "out")
    assert_same(tmp_path / "out", aggregate(claims))
