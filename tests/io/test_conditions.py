"""`where`, on plain values, tables and clusterings."""

import copy
import json

import numpy as np
import polars as pl
import pytest
from support import json_lines

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.io.conditions import Selection
from sfvjax.io.tables import read_claims

ROWS = [
    {"source": "ann", "entity": "q", "value": "owl", "skipped": False, "round": 1, "error": None, "truth": "owl"},
    {"source": "bo", "entity": "q", "value": "fox", "skipped": True, "round": 2, "error": "late", "truth": "owl"},
    {"source": "cy", "entity": "q", "value": "fox", "skipped": True, "round": 3, "error": None, "truth": "owl"},
    {"source": "cy", "entity": "r", "value": "elk", "skipped": True, "round": 3, "error": "late", "truth": "elk"},
]
VOTES = {"entity": "id", "source": "votes.*.by", "value": "votes.*.for"}
TASK = {"id": 1, "votes": [{"by": "ann", "for": "owl", "void": False}, {"by": "bo", "for": "fox", "void": True}]}


def sources(table, where, **layout):
    return read_claims(table, where=where, **layout).rows["source"].to_list()


@pytest.mark.parametrize(
    ("wanted", "matching", "others"),
    [
        (False, [False, "false", "FALSE", "no", 0, np.False_], [True, None, "", "f"]),
        ("true", [True, "True", 1], [False, 2]),
        (1, [1, 1.0, "1", " 1.00 "], ["01", 10, 1.5, [1]]),
        ("2.50", [2.5, "2.5"], [25]),
        (None, [None, "", " ", [], {}, float("nan")], [0, False, "null"]),
        (["done", None], ["done", None], ["Done"]),
    ],
)
def test_values_match_however_they_are_spelled(wanted, matching, others):
    selection = Selection.of({"x": wanted})
    kept = [selection.kept({"x": value}) is not None for value in matching + others]
    assert kept == [True] * len(matching) + [False] * len(others)


def test_a_condition_within_a_list_drops_only_its_items():
    reply = {"a": [{"ok": 1, "b": [{"n": 1}, {"n": 2}]}, {"ok": 0, "b": [{"n": 1}]}], "c": {"x": 1, "y": 2}}
    before = copy.deepcopy(reply)
    selection = Selection.of({"a.*.b.*.n": 1, "a": {"*": {"ok": True}}, "c.*": "y", "d.*.e": 1})
    assert selection.kept(reply) == {"a": [{"ok": 1, "b": [{"n": 1}]}], "c": {"y": 2}}
    assert reply == before
    with pytest.raises(SettingError, match=r"'d\.\*\.e', but no row of the input has"):
        selection.check()


def test_a_path_enters_json_text_and_may_occur_only_in_dropped_rows():
    selection = Selection.of({"body.code": 200, "error.kind": None})
    good = {"body": '```json\n{"code": 200}\n```'}
    assert [selection.kept(reply) for reply in (good, {"body": "{", "error": {"kind": "late"}})] == [good, None]
    selection.check()


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"skipped": False}, ["ann"]),
        ({"ROUND": [1.0, "2"]}, ["ann", "bo"]),
        ({"error": None}, ["ann", "cy"]),
        ({"error": None, "skipped": "true"}, ["cy"]),
        ({"source": "bo"}, ["bo"]),
    ],
)
def test_every_format_keeps_the_same_rows(save, tmp_path, where, kept):
    frame = pl.DataFrame(ROWS)
    frame.write_parquet(tmp_path / "rows.parquet")
    frame.write_excel(tmp_path / "rows.xlsx")
    texts = save(frame.write_csv()), save(frame.to_pandas().to_csv(), "p.csv"), save(json_lines(*ROWS), "rows.jsonl")
    for table in (ROWS, frame, frame.to_pandas(), tmp_path / "rows.parquet", tmp_path / "rows.xlsx", *texts):
        assert sources(table, where) == kept


def test_items_of_a_list_are_dropped_and_counted(save):
    as_text = pl.DataFrame([{**TASK, "votes": json.dumps(TASK["votes"])}])
    for table in ([TASK], pl.DataFrame([TASK]), save(as_text.write_csv())):
        claims = read_claims(table, columns=VOTES, where={"votes.*.void": False})
        assert claims.rows.select("source", "value").rows() == [("ann", "owl")]
        assert claims.notes == ("`where` dropped 1 item by 'votes.*.void'.",)


def test_a_dropped_row_is_not_checked_and_the_others_keep_their_lines(save):
    text = "source,entity,value,confidence,ok\na,e,x,oops,no\nb,e,x,0.5,yes\n"
    assert sources(save(text), {"ok": True}) == ["b"]
    with pytest.raises(InputError, match="line 4, column 'confidence'"):
        sources(save(text + "c,e,x,7,yes\n"), {"ok": True})


def test_a_file_may_lose_all_its_rows_or_lack_the_column(save):
    files = [save(f"entity,value,ok\ne,x,{ok}\n", f"{name}.csv") for name, ok in (("a", "yes"), ("b", "no"))]
    files.append(save("entity,value\ne,x\n", "c.csv"))
    claims = read_claims(files, where={"ok": True})
    assert claims.rows["source"].to_list() == ["a"]
    assert claims.notes[0] == "`where` dropped 2 rows by 'ok'."
    assert "c.csv: there is no column for 'ok'" in claims.notes[1]
    assert sources(files, {"ok": [True, None]}) == ["a", "c"]


def test_a_folders_name_is_a_column(save):
    files = [save(f"source,entity,value\n{split},e,x\n", f"split={split}/part.csv") for split in ("dev", "test")]
    assert sources(files, {"split": "test"}) == ["test"]


def test_in_a_wide_table_the_column_is_no_source_and_rows_keep_their_numbers():
    frame = pl.DataFrame({"ann": ["a", "b", "c"], "bo": ["a", "b", "d"], "split": ["dev", "test", "test"]})
    claims = read_claims(frame, wide=True, where={"split": "test"})
    assert claims.rows.select("source", "entity").rows() == [("ann", "1"), ("bo", "1"), ("ann", "2"), ("bo", "2")]
    assert claims.origin.numbered_rows == 3


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"skiped": False}, "'skiped', but no row of the input has that path"),
        ({"votes.*.viod": False}, "no row of the input has that path"),
        ({"id": 2}, "leaves nothing of the input: it keeps '2', but finds only values such as '1'"),
        ({"votes.*.by": "cy"}, "such as 'ann', 'bo'"),
        ({"tags.*": "new"}, "a list that is not read"),
        ({"id": []}, "Give a value, or a list of values"),
        ({"id": len}, "Give a value"),
        ("id == 1", "must map columns"),
    ],
)
def test_mistakes_are_refused(where, message):
    with pytest.raises(SettingError, match=message):
        sfvjax.aggregate([{**TASK, "tags": ["new"]}], columns=VOTES, where=where)


def test_input_that_has_no_rows_to_select_is_refused(save):
    run = save("Q1\tper:title\tteam\tD2:100-140\tpotter\tD2:10-15\t0.5", "run.tsv")
    for given in (run, read_claims(ROWS)):
        with pytest.raises(SettingError, match="applies only as a table is read"):
            sfvjax.aggregate(given, where={"skipped": False})


def test_only_the_gold_beside_the_claims_is_selected(save):
    path = save(pl.DataFrame(ROWS).write_csv())
    result = sfvjax.aggregate(path, where={"skipped": False}, decision="top")
    assert result.score(path, columns={"value": "truth"})["f1"] == 1
    apart = save("entity,value,skipped\nq,owl,true\nr,elk,true\n", "gold.csv")
    assert result.score(apart)["recall"] == 0.5
    corrected = sfvjax.aggregate(path, where={"skipped": False}, corrections=[{"entity": "q", "value": "bat"}])
    assert corrected.answers["value"].to_list() == ["bat"]


def test_a_request_to_a_model_is_selected_and_may_be_left_empty():
    model = sfvjax.aggregate(ROWS, decision="top").model
    assert model.apply(ROWS, where={"skipped": False}).answers["value"].to_list() == ["owl"]
    assert model.apply(ROWS[1:], where={"skipped": False}).answers.is_empty()
    assert len(model.apply(ROWS[:1], where={"fault": None}).answers) == 1
    with pytest.raises(SettingError, match="no row of the input has"):
        model.apply(ROWS, where={"skiped": False})


def test_clusterings_in_a_table(save):
    links = [("a", "x", 1, "ok"), ("a", "y", 1, "ok"), ("b", "x", 1, "void"), ("b", "y", 2, "void")]
    frame = pl.DataFrame(links, ["source", "item", "cluster", "state"], orient="row")
    by_source = {name: frame.filter(source=name).drop("source") for name in "ab"}
    for given in (frame, save(frame.write_csv()), by_source):
        fused = sfvjax.aggregate_clusters(given, where={"state": "ok"})
        assert fused.items.select("item", "cluster", "support").rows() == [("x", 0, 1), ("y", 0, 1)]
        assert "`where` dropped 2 rows by 'state'." in fused.notes
        with pytest.raises(SettingError, match="leaves nothing"):
            sfvjax.aggregate_clusters(given, where={"state": "fine"})
    with pytest.raises(SettingError, match="no row of the input has"):
        sfvjax.aggregate_clusters({"a": [1, 1], "b": [1, 2]}, where={"state": "ok"})


def test_clusterings_in_json(save):
    documents = [{"doc_key": name, "clusters": [["x", "y"]], "done": name == "d"} for name in "de"]
    named = {source: save(json_lines(*documents), f"{source}.jsonl") for source in "ab"}
    assert sfvjax.aggregate_clusters(named, where={"done": True}).items["document"].to_list() == ["d", "d"]
    nameless = save(json_lines(*({"clusters": [["x", "y"]], "done": done} for done in (True, False))), "c.jsonl")
    with pytest.raises(InputError, match="matched in order, so `where` cannot drop any"):
        sfvjax.aggregate_clusters({"a": nameless, "b": nameless}, where={"done": True})
