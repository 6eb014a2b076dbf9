"""One set of claims, in each of the layouts that tools export."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import json_lines

from sfvjax.errors import InputError, SettingError
from sfvjax.io.tables import read_claims

MATRIX = [[5, 5, 7], [None, None, None], [7, None, 5], [6, 6, 6]]
FLOATS = np.array(MATRIX, float)
CELLS = [(str(k), str(row), str(cell)) for row, cells in enumerate(MATRIX) for k, cell in enumerate(cells) if cell]


def said(claims, *columns):
    return claims.rows.select(columns or ("source", "entity", "value")).rows()


@pytest.mark.parametrize(
    "matrix",
    [
        MATRIX,
        FLOATS,
        pd.DataFrame(FLOATS),
        pl.DataFrame(MATRIX, list("012"), orient="row"),
        "5,5,7\n,,\n\n7,,5\n6,6,6\n",
        "5;5;7\nnan;nan;nan\n7;nan;5\n6;6;6",
        "\n".join(" ".join(f"{cell:.18e}" for cell in row) for row in FLOATS),
    ],
)
def test_the_rows_of_a_matrix_are_its_entities(save, matrix):
    assert said(read_claims(save(matrix) if isinstance(matrix, str) else matrix, wide=True)) == CELLS


def test_a_matrix_may_name_its_sources_and_its_rows(save):
    frame = pd.DataFrame({"ann": ["x", "y"], "bo": ["x", None]}, index=["p", "q"])
    for table in (frame, frame.rename_axis("doc"), save(frame.to_csv())):
        assert said(read_claims(table, wide=True)) == [("ann", "p", "x"), ("bo", "p", "x"), ("ann", "q", "y")]
    assert said(read_claims(save(frame.to_csv(index=False)), wide=True))[-1] == ("ann", "1", "y")


def test_a_first_row_that_could_be_either_must_be_declared(save):
    path = save("0,1,2\n1,1,2\n")
    with pytest.raises(InputError, match="header=True or header=False"):
        read_claims(path, wide=True)
    assert [len(read_claims(path, wide=True, header=header).rows) for header in (True, False)] == [3, 6]
    assert said(read_claims(path, wide=True, header=False, columns={"entity": "0"}))[-1] == ("2", "1", "2")


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("doc_id,a,b\n1,x,y\n", None, "'doc_id' looks like one"),
        ("film,a,b\nUp,x,y\nJaws,x,x\nHer,y,y\n", None, "'film' looks like one"),
        ("entity,Turker,q1\ne,u,x\n", {"source": "Turker"}, "'Turker' as a source"),
        ("task,worker,q1\ne,u,x\n", None, "'worker' as a source"),
        ("entity,a,truth\ne,x,x\n", {"value": "truth"}, "'truth' as a source"),
        ("entity,a,a\ne,x,x\n", None, "more than one column is named 'a'"),
    ],
)
def test_what_is_no_source_is_not_read_as_one(save, content, columns, message):
    with pytest.raises(InputError, match=message):
        read_claims(save(content), wide=True, columns=columns)


def test_chosen_sources(save):
    path = save("Survey\nentity,source,Ann,note,note,bo\ne,web,x,1,2,y\n")
    assert said(read_claims(path, wide=True, sources=["ann", "bo"])) == [("ann", "e", "x"), ("bo", "e", "y")]
    with pytest.raises(InputError, match="no 'cy' column"):
        read_claims(path, wide=True, sources=["ann", "cy"])
    with pytest.raises(SettingError, match="wide=True"):
        read_claims(path, sources=["ann"])


def test_a_column_for_each_question(save):
    path = save("source,entity,A.age,A.town,confidence\nu,e,40,Ely,0.5\nv,e,,Rye,1\n")
    claims = read_claims(path, columns={"value": ["A.age", "A.town"]})
    assert said(claims, "slot", "value", "confidence") == [
        ("A.age", "40", 0.5),
        ("A.town", "Ely", 0.5),
        ("A.town", "Rye", 1),
    ]
    assert said(read_claims(path, columns={"value": {"age": "A.age"}}), "slot", "value") == [("age", "40")]
    with pytest.raises(InputError, match="a 'slot' column, and also a column for each slot"):
        read_claims(path, columns={"value": ["A.age"], "slot": "A.town"})


def test_tokens_for_no_answer_match_a_number_in_any_spelling(save):
    claims = read_claims(save("entity,a,b,c,d,e\nq,-1.0,-1, pass ,Pass,-10\n"), wide=True, no_answer=[-1, "pass"])
    assert claims.rows["value"].to_list() == ["Pass", "-10"]
    assert claims.notes == ()


TASKS = [
    {"id": 1, "by": [{"name": "u", "picks": [{"tags": ["x", "y"]}]}, {"name": "v", "picks": [{"tags": ["y"]}]}]},
    {"id": 2, "by": [{"name": "u", "picks": []}]},
    {"id": 3, "by": []},
]


def test_paths_and_lists_in_every_form(save, tmp_path):
    pl.DataFrame(TASKS).write_parquet(tmp_path / "tasks.parquet")
    in_cells = pl.DataFrame([task | {"by": json.dumps(task["by"])} for task in TASKS]).write_csv()
    files = save(json.dumps(TASKS, indent=2), "array"), save(json_lines(*TASKS), "lines"), save(in_cells)
    columns = {"entity": "id", "source": "by.*.name", "value": "by.*.picks.-1.tags"}
    for table in (TASKS, pd.DataFrame(TASKS), pl.DataFrame(TASKS), tmp_path / "tasks.parquet", *files):
        claims = read_claims(table, ["value"], columns=columns)
        assert said(claims) == [("u", "1", "x"), ("u", "1", "y"), ("v", "1", "y")]
        assert "Set aside 2 rows with an empty value." in claims.notes


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("by.0.nmae", "no cell has anything at '0.nmae'"),
        ("by.0", "fields 'name', 'picks'"),
        ("by.0.name.x", "not JSON"),
    ],
)
def test_a_wrong_path_is_explained(save, path, message):
    with pytest.raises(InputError, match=f"item 1, column 'value': .*{message}"):
        read_claims(save(json.dumps(TASKS)), columns={"entity": "id", "value": path})


def test_a_folder_for_each_source(save, tmp_path):
    for name in ("ann/out/0.csv", "ann/out/1.csv", "bo/out/0.csv"):
        save(f"entity,value\n{name[-5]},x\n", name)
    save("", "bo/out/_SUCCESS"), save("[.ShellClassInfo]", "ann/out/desktop.ini")
    for source in (tmp_path, f"{tmp_path}/*/out/*"):
        assert said(read_claims(source), "source", "entity") == [("ann", "0"), ("ann", "1"), ("bo", "0")]
    save("entity,value\n0,y\n", "bo/out/1.csv")
    with pytest.raises(InputError, match="would both be the source 'bo', in the same slots"):
        read_claims(tmp_path)


def test_partitions_are_columns(tmp_path):
    rows = pd.DataFrame({"model": list("aabb"), "entity": "e", "slot": ["born in", "a/b"] * 2, "value": list("wxyz")})
    rows.to_parquet(tmp_path, partition_cols=["model", "entity", "slot"])
    claims = read_claims(tmp_path, columns={"source": "model"})
    assert sorted(said(claims, "source", "entity", "slot", "value")) == sorted(rows.itertuples(index=False))
