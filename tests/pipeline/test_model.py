import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import polars as pl
import pytest
from panels import SILENT, quiz
from polars.testing import assert_frame_equal
from scipy.stats import rankdata
from support import ROOT, claims, kinds

import sfvjax
from sfvjax.decide import Top
from sfvjax.errors import InputError, SettingError
from sfvjax.io.simulate import simulate
from sfvjax.io.tables import read_claims
from sfvjax.notes import Kind
from sfvjax.shapes.table import Percentiles


@pytest.fixture(scope="module", params=[{}, {"preset": "paper"}, {"loss": "huber"}], ids=str)
def served(request, tmp_path_factory):
    """A batch, its saved model, and its claims as a request for each entity."""
    simulated, _ = simulate(entities=25, teams=4)
    batch, path = sfvjax.aggregate(simulated, **request.param), tmp_path_factory.mktemp("served") / "m.json"
    batch.model.save(path)
    requests = [part.to_dicts() for part in simulated.rows.sort("entity").partition_by("entity")]
    return batch, sfvjax.load_model(path), requests


def test_threads_get_the_batchs_answers(served):
    batch, model, requests = served
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.apply, requests))
    assert_frame_equal(pl.concat(result.values for result in results), batch.values, abs_tol=1e-9)
    assert_frame_equal(pl.concat(result.answers for result in results), batch.answers, abs_tol=1e-9)
    assert all(Kind.NEW_SOURCE not in kinds(result) for result in results)


def test_nothing_is_compiled_after_the_first_request(served, caplog):
    _, model, requests = served
    model.apply(requests[0][:1])
    with jax.log_compiles():
        for rows in requests:
            model.apply(rows)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(0)
    assert "Compiling" in caplog.text


def test_a_request_with_no_claims_gives_an_empty_result(served):
    batch, model, requests = served
    for nothing in ([], pl.DataFrame(requests[0]).clear(), [requests[0][0] | {"value": None}]):
        result = model.apply(nothing)
        assert result.answers.is_empty()
        assert result.review().is_empty()
        assert result.answers.schema == batch.answers.schema
    assert model.apply([]).notes == ()


def test_a_new_source_gets_a_note():
    model = quiz([0.9, 0.7, 0.6], items=50).auto().model
    result = model.apply(claims("s00 e q0 v0", "stranger e q0 v1"))
    assert ["'stranger'" in note for note in result.notes if note.kind == Kind.NEW_SOURCE] == [True]
    assert result.answers["value"].to_list() == ["v0"]


def test_saving_a_model_leaves_the_files_beside_it(tmp_path):
    result = sfvjax.aggregate(claims("a e s x .9"))
    result.write(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    result.model.save(tmp_path / "model.json")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    with pytest.raises(SettingError, match="Cannot write"):
        result.model.save(tmp_path / "values.csv" / "model.json")


def test_saving_replaces_only_a_model_and_keeps_its_mode(save):
    model, path = sfvjax.aggregate(claims("a e s x .9")).model, save("", "model.json")
    path.chmod(0o640)
    for _ in range(2):
        model.save(path)
    assert (path.stat().st_mode & 0o777, os.listdir(path.parent)) == (0o640, ["model.json"])
    for text in ('{"mine": 1}', "source,entity"):
        with pytest.raises(SettingError, match="is not a model"):
            model.save(save(text, "model.json"))
        assert path.read_text() == text


def reloaded(result, folder):
    result.model.save(folder / "model.json")
    return sfvjax.load_model(folder / "model.json")


def test_a_model_remembers_what_is_no_answer(tmp_path):
    table = claims("a e s x", "b e s -1.0", "c e s -1", "d e s pass", "f e s pass")
    model = reloaded(sfvjax.aggregate(table, no_answer=[np.int64(-1), "pass"]), tmp_path)
    for result in (model.apply(table), model.apply(read_claims(table)), model.refit(table)):
        assert result.values["value"].to_list() == ["x"]
        assert result.model.shape == model.shape
    assert model.apply(table, no_answer=["x"]).values.is_empty()


def test_a_model_remembers_each_sources_percentiles(tmp_path):
    rows = quiz([0.9, 0.7, 0.6], items=12).claims
    scores = np.random.default_rng(0).normal(0.5, 1, len(rows))
    rows = rows.with_columns(confidence=pl.when(pl.col("source") == "s00").then(0.5).otherwise(scores))
    batch = sfvjax.aggregate(rows, scores="rank", preset="paper")
    model = reloaded(batch, tmp_path)
    for options in ({}, {"scores": "rank"}):
        alone = [model.apply(part, **options).values for part in rows.sort("entity").partition_by("entity")]
        assert_frame_equal(pl.concat(alone), batch.values)
    with pytest.raises(InputError, match="no percentiles"):
        model.apply(claims("s00 e s x 7"))


@pytest.mark.parametrize(("size", "error"), [(300, 1e-12), (20_000, 0.001)])
def test_percentiles_are_ranks(size, error):
    scores = np.random.default_rng(0).standard_cauchy(size).clip(-2, None)
    scores[::5] = 1
    percentiles = Percentiles.of(scores)
    assert percentiles(scores) == pytest.approx(rankdata(scores) / size, abs=error)
    assert len(percentiles.scores) < 2100


def test_a_model_remembers_how_its_records_were_read(tmp_path):
    def record(town, *lines):
        return [{"id": 1, "town": town, "lines": [{"sku": sku, "name": name} for sku, name in lines]}]

    sources = {"a": record("Oslo", "1x", "2y"), "b": record("?", "1y", "2x"), "c": record("?", "1x")}
    schema = {"properties": {"town": {"type": "string"}, "note": {"type": "string"}, "lines": {"type": "array"}}}
    fitted = sfvjax.aggregate_records(sources, no_answer=["?"], keys={"lines": "name"}, schema=schema)
    model = reloaded(fitted, tmp_path)
    applied = sfvjax.aggregate_records(sources, model=tmp_path / "model.json")
    assert_frame_equal(applied.values, fitted.values)
    assert applied.records() == fitted.records()
    assert sfvjax.aggregate_records({"a": [{"id": 2, "town": "Rome"}]}, model=model).values["value"].item() == "Rome"
    with pytest.raises(SettingError, match="other settings"):
        model.apply(sfvjax.read_records(sources))


@pytest.mark.parametrize("settings", [{"nested": True}, {"exhaustive": False}], ids=str)
def test_a_model_remembers_how_its_spans_were_read(tmp_path, settings):
    tags = {"a": [["B-X", "I-X", "O"]], "b": [["B-X", "I-X", "B-X"]], "c": [["O", "B-Y", "O"]]}
    fitted = sfvjax.aggregate_spans(tags, **settings)
    assert_frame_equal(sfvjax.aggregate_spans(tags, model=reloaded(fitted, tmp_path)).claims, fitted.claims)


FORKING = """
import os, signal, sys
import polars as pl
import sfvjax

model, rows = sfvjax.load_model(sys.argv[1]), [{"source": "a", "entity": "e", "value": "x"}]
calls = [lambda: model.apply(rows).answers["value"][0]]

def in_children():
    for call in calls:
        if not (child := os.fork()):
            signal.alarm(120)
            try:
                print(call(), flush=True)
            except sfvjax.errors.SfvjaxError as error:
                print("spawn" in str(error), flush=True)
            os._exit(0)
        os.waitpid(child, 0)

in_children()
pl.DataFrame(rows).group_by("source").len()
in_children()
result = sfvjax.aggregate(rows)
calls += [lambda: result.answers, lambda: sfvjax.aggregate(rows), lambda: sfvjax.aggregate_clusters([[1], [1]])]
calls += [lambda: sfvjax.aggregate_records({"a": [{"id": 1}]}), lambda: sfvjax.aggregate_spans({"a": [["B-X"]]})]
in_children()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows which threads have started.")
def test_a_forked_child_works_or_refuses(tmp_path):
    reloaded(sfvjax.aggregate(claims("a e s x"), constraints=["exclusion"]), tmp_path)
    done = subprocess.run([sys.executable, "-c", FORKING, tmp_path / "model.json"], capture_output=True, text=True)
    assert done.stdout.split() == ["x", *["True"] * 7], done.stderr


def precisions(result):
    return dict(result.sources.select("source", "precision").rows())


@pytest.mark.parametrize("is_open", [False, True])
def test_a_refit_comes_close_to_a_fit_on_all_the_claims(is_open):
    panel = quiz([0.9, 0.7, 0.6, 0.5], labels=5, items=660, seed=4, is_open=is_open)
    is_new = pl.col("entity") >= "e00600"
    refitted = sfvjax.aggregate(panel.claims.filter(~is_new), preset="auto").model.refit(panel.claims.filter(is_new))
    whole, alone = panel.auto(), sfvjax.aggregate(panel.claims.filter(is_new), preset="auto")
    distance = [
        (result.values["probability"] - whole.values.filter(is_new)["probability"]).abs().mean()
        for result in (refitted, alone)
    ]
    assert distance[0] < min(0.005, distance[1] / 3)
    assert precisions(refitted) == pytest.approx(precisions(whole), abs=0.02)


def test_a_refit_learns_new_sources_and_classes_and_remembers_absent_ones(tmp_path):
    earlier = quiz([0.95, 0.7, 0.6, 0.55], labels=3, items=300).auto()
    earlier.model.save(tmp_path / "old.json")
    later = quiz([0.95, 0.7, 0.6, 0.55, 0.9], labels=4, items=300, seed=1)
    later.answers[0] = SILENT
    sfvjax.aggregate(later.claims, prior=tmp_path / "old.json").model.save(tmp_path / "new.json")
    result = sfvjax.load_model(tmp_path / "new.json").apply(claims(*(f"s0{k} e q0 v{k % 4}" for k in range(5))))
    precision = precisions(result)
    assert sorted(precision, key=precision.get, reverse=True) == ["s00", "s04", "s01", "s02", "s03"]
    assert precision["s00"] == pytest.approx(precisions(earlier)["s00"])
    assert Kind.NEW_SOURCE not in kinds(result)


@pytest.mark.parametrize("preset", ["auto", "learned"])
def test_new_labels_correct_a_prior(preset):
    before = quiz([0.6, 0.9, 0.6], labels=9, items=60, is_open=True)
    after = quiz([0.95, 0.4, 0.4], labels=9, items=500, seed=1, is_open=True)
    model = before.auto(preset=preset, train_gold=before.gold, decision=Top()).model
    refitted = model.refit(after.claims, train_gold=after.gold.head(200))
    assert model.apply(after.claims).score(after.gold)["recall"] < 0.8
    assert refitted.score(after.gold.tail(300))["recall"] > 0.88
    assert np.argmax(refitted.sources["precision"]) == 0


def test_what_cannot_be_a_prior_is_refused():
    table = claims("a e s x .9")
    with pytest.raises(SettingError, match="no estimates to start from"):
        sfvjax.aggregate(table, preset="paper").model.refit(table)
    with pytest.raises(InputError, match="earlier version"):
        sfvjax.aggregate(table, prior=ROOT / "tests/fusion/stored/format_2/learned.json")
    model = sfvjax.aggregate(table, preset="auto").model
    with pytest.raises(SettingError, match="either model or prior"):
        model.refit(table, model=model)
