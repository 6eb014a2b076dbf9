import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.metrics.clusters import pairing

KEY = [{0, 1}, {2}]
TABLE = {"item": [0, 1, 2], "cluster": ["x", "x", "y"]}


def read_pair(key, response):
    return pairing.read_pair(key, response)[1]


def clusters(rows):
    return sorted(sorted(items) for items in rows.group_by("document", "cluster").agg("item")["item"].to_list())


def written(folder, text, name="clusters.txt"):
    (folder / name).write_text(text)
    return [folder / name]


@pytest.mark.parametrize(
    "response",
    [
        [[1, 0, 0], [2.0], []],
        {0: "x", "1": "x", 2: "y", 3: None},
        ["x", "x", "y"],
        np.array([5, 5, 7]),
        np.array([5, 5, 7, np.nan]),
        np.array(["x", "x", "y", ""]),
        pl.Series(["x", "x", "y"]),
        pd.Series(["x", "x", "y", None], dtype="string"),
        pa.chunked_array([[1, 1, 2]]),
        pl.DataFrame(TABLE),
        pd.DataFrame(TABLE),
        pa.table(TABLE),
    ],
)
def test_python_forms(response):
    pair = read_pair(KEY, response)
    assert clusters(pair.response) == clusters(pair.key) == [["0", "1"], ["2"]]
    assert pair.response.columns == ["document", "item", "cluster", "text"]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff[0, "1"]\r\n\r\n[2]\r\n',
        '{"id": "x", "items": [0, 1]}\n{"cluster": "y", "mentions": [2]}',
        '{"clusters": [[0, 1], [2]]}',
        '{"clusters": {"x": [0, 1], "y": [2]}}',
        '{"item": 0, "cluster": 1}\n{"item": 1, "cluster": 1}\n{"item": 2, "cluster": 2}',
        "item,cluster\n0,x\n1,x\n2,y\n",
    ],
)
def test_files(tmp_path, text):
    assert clusters(read_pair(KEY, written(tmp_path, text)).response) == [["0", "1"], ["2"]]


def test_spans_match_tuples(tmp_path):
    pair = read_pair([{(0, 1), (4, 4)}], written(tmp_path, "[[0, 1], [4, 4]]"))
    assert clusters(pair.key) == clusters(pair.response) == [["[0, 1]", "[4, 4]"]]


def test_unnamed_clusters_stay_apart_across_documents(tmp_path):
    files = written(tmp_path, '{"doc_key": "a", "clusters": [[1]]}\n{"document": "b", "clusters": [[1]]}')
    assert read_pair(files, files).key["cluster"].n_unique() == 2


def test_overlap_and_scores():
    pair = read_pair({"a": {"x", "y"}}, pl.DataFrame({"item": "a", "cluster": [1, 1, 2], "score": [0.2, 0.7, 0.1]}))
    assert pair.key.height == 2
    assert pair.response["score"].to_list() == [0.7, 0.1]


def test_documents_on_one_side():
    key, response = (pl.DataFrame({"document": list(names), "item": 1, "cluster": 1}) for names in ("ab", "ac"))
    with pytest.warns(SfvjaxWarning) as caught:
        pair = read_pair(key, response)
    assert len(caught) == 2
    assert (pair.key["document"].to_list(), pair.response["document"].to_list()) == (["a", "b"], ["a"])


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ([1, 1], "3 labels"),
        ([{"a"}], "no item in common"),
        ([{0}, 1], "neither"),
        ([[None]], "is empty"),
        (7, "of type int"),
        (np.zeros((3, 2)), "shape"),
        (pl.DataFrame({**TABLE, "document": list("dde")}), "no document in common"),
        (pl.DataFrame({**TABLE, "score": "high"}), "finite number"),
    ],
)
def test_bad_input(response, message):
    with pytest.raises(InputError, match=message):
        read_pair([1, 1, 2], response)


@pytest.mark.parametrize("line", ["[1,", '{"id": 1}', "3"])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="line 2"):
        read_pair(KEY, written(tmp_path, f"[0]\n{line}"))
