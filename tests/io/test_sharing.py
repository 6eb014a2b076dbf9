import json

import polars as pl
import pytest
import yaml
from support import command

import sfvjax
from sfvjax.io.paths import relative_path, without_folders

CLAIMS = "source,entity,value,remark\na,e,Köln,\nb,e,Bonn,\n".encode("cp1252")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/o'neil/a b/c.csv and 2 other files: 'x/y' is odd.", "c.csv and 2 other files: 'x/y' is odd."),
        ("See /a/b.xlsx, sheet 'p/q', and /c/d/e.csv.", "See b.xlsx, sheet 'p/q', and e.csv."),
        ("/a/b.csv and /a/c.csv differ (/a/d.csv)", "b.csv and c.csv differ (d.csv)"),
        ("/a/slot=x/b.csv, '/a/c.csv' or key=/a/d.csv", "b.csv, 'c.csv' or key=d.csv"),
        (r"C:\Users\Ada King\c.csv: bad, like \\host\share\d.csv", "c.csv: bad, like d.csv"),
        ("runs/a/b.csv: 1/2/2020, a / b / c, '/' and https://host/a/b", None),
    ],
)
def test_a_message_loses_only_the_folders_of_absolute_paths(text, shown):
    assert without_folders(text) == (shown or text)


def test_a_path_in_the_home_folder_does_not_name_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "ada"))
    paths = [tmp_path / "ada/c.csv", tmp_path / "c.csv", tmp_path.parent / "c.csv", "a/c.csv"]
    assert [relative_path(str(path)) for path in paths] == ["~/c.csv", "c.csv", "../c.csv", "a/c.csv"]


def assert_no_path(out, folder):
    for file in (path for path in out.rglob("*") if path.is_file()):
        text = str(pl.read_parquet(file).rows()) if file.suffix == ".parquet" else file.read_text()
        assert folder.parent.name not in text, file


def test_no_shape_writes_an_absolute_path(save, tmp_path):
    for name in "ab":
        save('{"id": 1, "x": 2}\nnot a record\n', f"my records/{name}.jsonl")
        save("document,start,end,label,remark\nd,0,1,X,\n", f"spans/{name}.csv")
        save("item,cluster\nx,1\ny,1\n", f"clusters/{name}/same.csv")
    results = [
        sfvjax.aggregate(save(CLAIMS, "my data/c.csv")),
        sfvjax.aggregate_records(tmp_path / "my records"),
        sfvjax.aggregate_spans(tmp_path / "spans"),
        sfvjax.aggregate_clusters(sorted(tmp_path.glob("clusters/*/*"))),
    ]
    for result in results:
        result.write(tmp_path / "out")
        assert_no_path(tmp_path / "out", tmp_path)
    assert tmp_path.name not in results[0]._repr_html_()


def test_no_command_writes_an_absolute_path_or_replaces_an_edit(save, tmp_path):
    path, aliases, out = save(CLAIMS, "my data/c.csv"), save("alias,value\nBonn,Köln"), tmp_path / "sweep"
    line = ["-m", f"data.path={path},{tmp_path / 'absent.csv'}", f"grouping.aliases={aliases}", f"out={out}"]
    for _ in range(2):
        assert "Job 1 failed" in command("run", *line, cwd=tmp_path).stdout
    assert_no_path(out, tmp_path)
    assert yaml.safe_load((out / "0/config.yaml").read_text())["data"]["path"] == "my data/c.csv"
    for name in ("multirun.yaml", "summary.csv"):
        (out / name).write_text("mine")
        assert f"{name} has changed" in command("run", *line, cwd=tmp_path).stderr
        assert (out / name).read_text() == "mine"
        (out / name).unlink()

    key, scores = save("item,cluster\nx,1\ny,1\n", "key.csv"), tmp_path / "scores/metrics.json"
    line = ["task=clusters", f"key={key}", f"response=[{key}]", "out=scores"]
    command("score", *line, cwd=tmp_path)
    assert list(json.loads(scores.read_text())) == ["key.csv"]
    scores.write_text("mine")
    assert "has changed" in command("score", *line, cwd=tmp_path).stderr
