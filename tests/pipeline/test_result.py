import csv
import json
from dataclasses import FrozenInstanceError
from itertools import product

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import claims, gold

import sfvjax
from sfvjax.constraints import Facts
from sfvjax.errors import SettingError
from sfvjax.io.tables.delimited import guard_formulas, unguard_formulas
from sfvjax.metrics.evaluation import brier, f1

TABLE, GOLD = claims("a e s x .75", "b e s y .25"), gold("e s x")


@pytest.fixture
def out(tmp_path):
    sfvjax.aggregate(TABLE).write(tmp_path)
    return tmp_path


@pytest.mark.filterwarnings("ignore::sfvjax.errors.SfvjaxWarning")
@pytest.mark.parametrize(
    "write",
    [
        lambda out: sfvjax.aggregate(out / "claims.parquet").write(out),
        lambda out: sfvjax.aggregate(TABLE).write(out, gold=out / "values.csv"),
        lambda out: sfvjax.aggregate(TABLE, train_gold=out / "values.parquet").write(out),
        lambda out: sfvjax.aggregate(TABLE, train_gold=GOLD, train_claims=out / "claims.*").write(out),
        lambda out: sfvjax.aggregate(TABLE, constraints=[Facts(out / "values.csv")]).write(out),
        lambda out: sfvjax.aggregate(TABLE, model=out / "model.json", decision="threshold").write(out),
    ],
)
def test_no_input_is_overwritten(out, write):
    pl.read_parquet(out / "values.parquet").head(1).write_csv(out / "values.csv")
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(SettingError, match="input of this run"):
        write(out)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_model_that_is_used_unchanged_may_be_written_back(out):
    before = (out / "model.json").read_text()
    sfvjax.aggregate(claims("a f s z"), model=out / "model.json").write(out)
    assert (out / "model.json").read_text() == before
    assert pl.read_csv(out / "values.csv")["value"].to_list() == ["z"]


WRITERS = {
    "answers.csv": lambda: sfvjax.aggregate(TABLE),
    "records.jsonl": lambda: sfvjax.aggregate_records({"a": [{"id": 1, "x": 2}]}),
    "spans.csv": lambda: sfvjax.aggregate_spans({"a": [["B-X"]]}),
    "items.csv": lambda: sfvjax.aggregate_clusters({"a": [1, 1], "b": [2, 2]}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_no_shape_replaces_or_removes_an_edited_file(tmp_path, name):
    result = WRITERS[name]()
    for _ in range(2):
        result.write(tmp_path)
    (tmp_path / name).write_text("edited")
    with pytest.raises(SettingError, match=f"{name} has changed"):
        result.write(tmp_path)
    WRITERS["items.csv" if name == "answers.csv" else "answers.csv"]().write(tmp_path)
    assert (tmp_path / name).read_text() == "edited"


def test_no_cell_of_any_csv_file_is_a_formula_however_it_is_split(tmp_path):
    texts = ["=A1", "a;@B2", 'a; "+C3', "a\t-D4", "\uff1dE5", "A;@b2", "-5", "-1.5e-3"]
    rows = [{"source": s, "entity": e, "slot": e, "value": s, "provenance": s} for s in texts for e in texts[:3]]
    result = sfvjax.aggregate(rows)
    result.write(tmp_path, audit=2)
    for file, delimiter in product(tmp_path.glob("*.csv"), ",;\t"):
        rows = list(csv.reader(file.read_text(encoding="utf-8-sig").splitlines(), delimiter=delimiter))
        cells = [cell.lstrip('" ') for row in rows for cell in row[delimiter != "," :]]
        for cell in (cell for cell in cells if cell.startswith(tuple("=+-@\uff1d"))):
            float(cell)
    written = pl.read_csv(tmp_path / "values.csv", schema=result.values.schema)
    assert "-5" in written["value"]
    assert unguard_formulas(written).equals(result.values)


@given(st.lists(st.text("'\" ;\t\r\n=+-@\uff0b1.ex", max_size=7)))
def test_guarding_can_be_undone(texts):
    frame = pl.DataFrame({"text": texts, "other": texts[::-1]}, {"text": pl.String, "other": pl.String})
    assert unguard_formulas(guard_formulas(frame)).equals(frame)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    result = sfvjax.aggregate(TABLE)
    result.write("~/run")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert sfvjax.aggregate(TABLE, model="~/run/model.json").model == result.model


def test_write_takes_what_score_takes(tmp_path):
    result, truth = sfvjax.aggregate(TABLE, preset="paper"), pl.DataFrame({"entity": ["e"], "slot": "s", "answer": "X"})
    options = {"metrics": ["brier"], "columns": {"value": "answer"}, "nocase": True}
    scores = result.write(tmp_path, truth, **options)
    assert scores == result.score(truth, **options) == json.loads((tmp_path / "metrics.json").read_text())
    assert scores["brier"] == 0.25**2


@pytest.mark.parametrize(
    ("metrics", "words"),
    [
        ({"f1": f1, "mine": lambda evaluation: {"recall": 0}}, "'mine' gives a score called 'recall'.*metric 'f1'"),
        ({"precision": brier, "f1": f1}, "'f1' gives a score called 'precision'"),
        ({"comparison": brier}, "so does sfvjax itself"),
        ([lambda evaluation: 0, lambda evaluation: 1], "Two metrics are called"),
        (["f2"], "Choose from brier, calibration_error, f1"),
    ],
)
def test_no_score_overwrites_another(metrics, words):
    with pytest.raises(SettingError, match=words):
        sfvjax.aggregate(TABLE).score(GOLD, metrics=metrics)


def test_notes_cannot_be_changed():
    result = sfvjax.aggregate(claims("a Ada s x", "a ada s y"))
    assert any("'Ada' and 'ada' are kept apart" in note for note in result.notes)
    assert isinstance(result.notes, tuple)
    with pytest.raises(FrozenInstanceError):
        result.notes = ()
