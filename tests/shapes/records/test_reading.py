import datetime
import decimal
import gzip
import json
from dataclasses import dataclass

import numpy as np
import pytest
from support import json_lines

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Kind
from sfvjax.shapes.records.reading import DEEPEST_RECORD, LONGEST_LIST

RECORDS = [{"id": 1, "city": "Köln", "items": [{"n": 2}]}, {"id": 2, "city": "a\u2028b", "items": []}]


def rows(sources, **options):
    return sorted(sfvjax.read_records(sources, **options).rows.rows())


def nested(depth):
    return {"x": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    "content",
    [
        json_lines(*RECORDS),
        json_lines(*reversed(RECORDS), RECORDS[0]),
        json.dumps(RECORDS, indent=1),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "".join(f"  {json.dumps(record, ensure_ascii=False)}\r\n\r\n" for record in RECORDS).encode("utf-8-sig"),
        "\n".join(json.dumps(record, indent=0) for record in RECORDS),
        json_lines(*map(json.dumps, RECORDS)).encode("utf-16"),
        gzip.compress(json_lines(*RECORDS).encode()),
    ],
    ids=["lines", "repeated", "array", "pretty", "windows", "unindented", "replies as text", "gzip"],
)
def test_each_form_of_a_file_gives_the_same_claims(content, save):
    assert rows(save(content, "a.json")) == rows({"a": RECORDS})


@pytest.mark.parametrize(
    "reply",
    [
        "```json\n{}\n```",
        "Here you go:\n\n```\n{}\n```\nSee [1] for {{more}}.",
        "The record is {}.",
        "<think>{{'id': 9</think>{}",
    ],
)
def test_a_record_is_found_in_a_wordy_reply(reply, save, tmp_path):
    replies = [reply.format(json.dumps(record, indent=1)) for record in RECORDS]
    assert rows({"a": replies}) == rows({"a": RECORDS})
    assert rows(save(json_lines(*replies), "lines/a.jsonl")) == rows({"a": RECORDS})
    for record in RECORDS:
        save(reply.format(json.dumps({**record, "id": None}).replace('"id": null, ', "")), f"texts/{record['id']}.md")
    assert rows({"a": tmp_path / "texts"}) == rows({"a": RECORDS})


def test_a_record_is_taken_out_of_its_envelope():
    def envelope(name, text):
        return {"id": f"batch {name}", "key": {"doc": name}, "result": {"content": [{"text": text}]}}

    replies = [envelope(7, '```json\n{"city": "Bonn"}\n```'), envelope(8, '```json\n{"city": "Bo'), {"key": {"doc": 9}}]
    result = sfvjax.aggregate_records({"a": replies}, id="key.doc", record="result.content.0.text")
    assert result.records() == [{"key.doc": 7, "city": "Bonn"}]
    assert "Set aside 2 of the 3 replies" in result.notes[0]
    assert result.score([{"key.doc": 7, "city": "Bonn"}])["f1"] == 1

    own = [{"id": "batch 1", "out": json.dumps(record)} for record in RECORDS]
    assert sfvjax.aggregate_records({"a": own}, id="out.id", record="out").records() == RECORDS


def test_where_keeps_the_replies_and_the_items_that_match():
    def reply(status, **record):
        return {"id": 1, "status": status, "text": json.dumps(record)}

    lines = [{"name": "shelf", "void": False}, {"name": "drawer", "void": True}]
    sources = {
        "a": [reply("done", lines=lines)],
        "b": [reply("failed", lines=[])],
        "c": [{"id": 1, "status": "failed"}],
    }
    result = sfvjax.aggregate_records(sources, record="text", where={"status": "done", "text.lines.*.void": False})
    assert result.records() == [{"id": 1, "lines": lines[:1]}]
    assert result.notes == ("`where` dropped 2 rows by 'status'.", "`where` dropped 1 item by 'text.lines.*.void'.")


def test_a_folder_for_each_source_with_a_file_for_each_record(save, tmp_path):
    for source in "ab":
        for record in RECORDS:
            save(json.dumps({name: record[name] for name in ("city", "items")}), f"{source}/{record['id']}.json")
    assert rows(tmp_path) == rows({"a": RECORDS, "b": RECORDS})


def test_python_objects_are_read_as_their_json():
    @dataclass
    class Line:
        price: decimal.Decimal

    class Invoice:
        def model_dump(self):
            return {"id": np.int64(1), "due": datetime.date(2021, 5, 4), "lines": (Line(decimal.Decimal("1.5")),)}

    plain = {"id": 1, "due": "2021-05-04", "lines": [{"price": "1.5"}], "total": float("nan")}
    assert rows({"a": [Invoice()]}) == rows({"a": [plain]})


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('{"id": 3, "city": "Bo', "not valid JSON"),
        ('{"id": 3, "items": [', "not valid JSON"),
        ('{"id": 3} {"id": 4}', "several different values"),
        ('Sure: {"id": 3, "items": [{"id": 4}, {"id"', "not valid JSON"),
        ("I cannot read this.", "not valid JSON"),
        ('[{"id": 3}]', "not a JSON object"),
        ('{"city": "Bonn"}', "no text or number in 'id'"),
        ('{"id": 3, "id": 4}', "key 'id' twice"),
        (json.dumps({"id": 3, "x": nested(DEEPEST_RECORD)}), "nested beyond"),
        ('{"id": 3, "x": ' + "[" * 100_000, "nested beyond"),
        (json.dumps({"id": 3, "x": [0] * (LONGEST_LIST + 1)}), "more than 100,000 items"),
    ],
    ids=lambda given: given[:20],
)
def test_a_bad_reply_is_set_aside_and_counted(reply, cause, save):
    claims = sfvjax.read_records(save(f"{reply}\n{json_lines(*RECORDS)}", "a.jsonl"))
    assert sorted(claims.rows.rows()) == rows({"a": RECORDS})
    (note,) = claims.notes
    assert note.kind == Kind.SET_ASIDE
    assert all(words in note for words in ("1 of the 3 replies", "line 1", cause))


def test_the_pieces_of_a_broken_array_are_not_records(save):
    broken = save('[\n{"id": 9, "items": [\n{"id": 1, "city": "Bonn"}\n', "b.json")
    assert rows({"a": RECORDS, "b": broken}) == rows({"a": RECORDS})


def test_an_item_that_is_too_deep_spoils_no_other_in_its_array(save):
    deep = {"id": 3, "x": nested(200)}
    assert rows(save(json.dumps([deep, *RECORDS]), "a.json")) == rows({"a": RECORDS})


def test_the_deepest_record_comes_back():
    record = {"id": 1, "x": nested(DEEPEST_RECORD - 1)}
    assert sfvjax.aggregate_records({"a": [record]}).records() == [record]


@pytest.mark.parametrize("reply", ["~5 items, I think", "*", "notes.txt"])
def test_a_reply_is_never_taken_for_a_path(reply, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("unrelated")
    claims = sfvjax.read_records({"a": [reply], "b": [reply, '{"id": 1, "x": 2}']})
    assert claims.rows.select("source", "value").rows() == [("b", "2")]
    assert not claims.origin.tables


def test_the_files_of_each_source_are_inputs_even_if_they_are_empty(save):
    full, empty = save('{"id": 1, "x": 2}', "a.jsonl"), save("", "b.jsonl")
    claims = sfvjax.read_records({"a": str(full), "b": [empty]})
    assert {file for file, _ in claims.origin.tables} == {full.resolve(), empty.resolve()}


def test_a_path_under_no_ones_home_is_missing():
    with pytest.raises(InputError, match="no such file"):
        sfvjax.read_records("~5 replies")


def test_records_with_no_id_keep_their_positions_past_a_bad_reply():
    result = sfvjax.aggregate_records({"a": [None, {"x": 2}], "b": [{"x": 1}, {"x": 2}]}, id=None)
    assert result.records() == [{"x": 1}, {"x": 2}]


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ({"a": [{"x": 1}]}, {}, "identifies them in `id`"),
        ({"a": [{"id": 1, "out": {"id": 2}}]}, {"record": "out"}, 'id="out.id"'),
        ({"a": RECORDS}, {"record": "reply.text"}, "no object at 'reply.text'"),
        ({"a": [{"x": 1}], "b": []}, {"id": None}, "numbers of them differ"),
        ({"a": [{"id": 1, "x.y": 1, "x": {"y": 2}}]}, {}, "path 'x.y'"),
        ({"a": [*RECORDS, {"id": "1/items[0]"}]}, {}, "name of an item"),
        (RECORDS, {}, "a dict from each source"),
        ({"a": RECORDS}, {"keys": {"lines": "n"}}, "They have 'items'"),
        ({"a": RECORDS}, {"keys": {"items": "sku"}}, "They have 'n'"),
        ({"a": RECORDS}, {"schema": {"type": "string"}}, "no properties"),
        ({"a": RECORDS}, {"schema": {"$ref": "other.json"}}, "which is not in it"),
        ({"a": RECORDS}, {"schema": {"properties": {"city": {"enum": "Bonn"}}}}, "does not allow"),
        ({"a": RECORDS}, {"wide": True}, "describes a table"),
    ],
)
def test_mistakes(sources, options, words):
    with pytest.raises((InputError, SettingError), match=words):
        sfvjax.aggregate_records(sources, **options)
