"""What evaluation harnesses and annotation tools export."""

import io
import json
import zipfile

import pytest
from support import json_lines

import sfvjax
from sfvjax.errors import InputError
from sfvjax.io.tables import read_claims, read_gold

HARNESS = {"entity": "doc_id", "value": "filtered_resps.0"}
INSPECT = {"entity": "id", "value": "output.completion"}
RESULT = "annotations.*.result.*."
STUDIO = {"entity": "id", "slot": RESULT + "from_name", "value": RESULT + "value.choices"}
ANNOTATOR = {"source": "annotations.*.completed_by"}
TURK = {"source": "WorkerId", "entity": "HITId"}
MOODS = ["glad", "sad", "so.so"]


def said(claims, *columns):
    return sorted(claims.rows.select(columns or ("source", "slot", "value")).rows())


def harness_log(save, model, task, answer, hour):
    row = {"doc_id": 0, "target": task, "filtered_resps": [answer]}
    return save(json_lines(row), f"{model}/samples_{task}_2026-01-31T{hour}-05-59.123456.jsonl")


def test_each_task_of_a_harness_is_a_slot_and_each_folder_a_source(save):
    files = [
        harness_log(save, model, task, model + task, hour)
        for hour, model in ((10, "big"), (11, "wee"))
        for task in ("sums_1", "sums_2")
    ]
    assert said(read_claims(files, columns=HARNESS)) == [
        (model, task, model + task) for model in ("big", "wee") for task in ("sums_1", "sums_2")
    ]
    assert said(read_claims(files[::2], columns=HARNESS), "source", "slot") == [("big", "value"), ("wee", "value")]
    assert said(read_claims(files[::3], columns=HARNESS), "source", "slot") == [("big", "sums_1"), ("wee", "sums_2")]
    gold = read_gold(files[:2], {"entity": "doc_id", "value": "target"})
    assert gold.rows.rows() == [("0", "sums_1", "sums_1"), ("0", "sums_2", "sums_2")]
    with pytest.raises(InputError, match="both be the source 'big'"):
        read_claims([*files, harness_log(save, "big", "sums_1", "again", 12)], columns=HARNESS)


@pytest.mark.parametrize("stamp", ["2026-01-0{}", "2026010{}_093000", "2026-01-0{}T09-30-00.5"])
def test_a_date_does_not_make_a_files_name_a_source(save, stamp):
    files = [save("entity,value\ne,x\n", f"{name}/out_{stamp.format(day)}.csv") for day, name in enumerate("ab", 1)]
    assert said(read_claims(files), "source") == [("a",), ("b",)]


def test_dated_names_in_one_folder_stay_apart(save):
    names = ["new/n", "old/m-2025-05-13", "old/m-2025-08-06"]
    claims = read_claims([save("entity,value\ne,x\n", f"{name}.csv") for name in names])
    assert claims.rows["source"].to_list() == [name[4:] for name in names]


def inspect_log(model, task, answers, module=zipfile, method=zipfile.ZIP_DEFLATED, header="header.json"):
    content = io.BytesIO()
    with module.ZipFile(content, "w", method) as archive:
        archive.writestr(header, json.dumps({"eval": {"model": model, "task": task}}))
        archive.writestr("summaries.json", "[]")
        for epoch, answer in enumerate(answers, 1):
            sample = {"id": "q", "epoch": epoch, "output": {"completion": answer}}
            archive.writestr(f"samples/q_epoch_{epoch}.json", json.dumps(sample))
    return content.getvalue()


def test_an_inspect_log_has_its_model_as_the_source_and_its_epochs_as_samples(save):
    path = save(inspect_log("lab/big", "sums", "122"), "2026-01-31_sums_Xy7.eval")
    assert said(read_claims(path, columns=INSPECT), "source", "sample") == [("lab/big", epoch) for epoch in "123"]
    assert sfvjax.aggregate(path, columns=INSPECT, decision="top").answers["value"].to_list() == ["2"]


def test_inspect_logs_of_several_tasks_or_of_one_model_twice(save):
    first = save(inspect_log("m", "sums", "1"), "plain.eval")
    other_task = save(inspect_log("m", "maps", "2", header="_journal/start.json"), "maps.eval")
    again = save(inspect_log("m", "sums", "3"), "tools.eval")
    assert said(read_claims([first, other_task], columns=INSPECT)) == [("m", "maps", "2"), ("m", "sums", "1")]
    assert said(read_claims([first, again], columns=INSPECT)) == [("plain", "value", "1"), ("tools", "value", "3")]


def test_an_inspect_log_may_be_compressed_with_zstandard(save):
    module = zipfile if hasattr(zipfile, "ZIP_ZSTANDARD") else pytest.importorskip("backports.zstd.zipfile")
    path = save(inspect_log("m", "sums", "7", module, module.ZIP_ZSTANDARD), "run.eval")
    assert said(read_claims(path, columns=INSPECT)) == [("m", "value", "7")]


def test_a_damaged_inspect_log_is_refused(save):
    whole = inspect_log("m", "sums", "7", method=zipfile.ZIP_STORED)
    for content in (whole[:-30], whole.replace(b'"epoch"', b'"epoxy"'), inspect_log("m", "s", "7", header="other")):
        with pytest.raises(InputError, match=r"run\.eval: cannot be"):
            read_claims(save(content, "run.eval"), columns=INSPECT)


def studio_export(*choices, task=1):
    annotations = [
        {"completed_by": user, "result": [{"from_name": "mood", "value": {"choices": [choice]}}]}
        for user, choice in choices
    ]
    return json.dumps([{"id": task, "annotations": annotations}])


def test_an_annotator_is_a_number_or_an_object_with_one(save):
    path = save(studio_export((4, "sad"), ({"id": 5, "email": "bo@example.org"}, "glad")), "project.json")
    assert said(read_claims(path, columns=STUDIO | ANNOTATOR)) == [("4", "mood", "sad"), ("5", "mood", "glad")]


@pytest.mark.parametrize("second", ["sad", "glad"])
def test_separate_exports_do_not_share_a_user(save, second):
    nested = [save(studio_export((1, mood)), f"{name}.json") for name, mood in (("ann", "sad"), ("bo", second))]
    flat = [
        save(f"id,annotator,mood\n{name},1,sad\n1,1,{mood}", f"{name}.csv")
        for name, mood in (("a", "sad"), ("b", second))
    ]
    for files, columns in (
        (nested, STUDIO | ANNOTATOR),
        (flat, {"entity": "id", "source": "annotator", "value": "mood"}),
    ):
        with pytest.raises(InputError, match=r"both have a reply from the source '1' .* leave out columns\["):
            read_claims(files, columns=columns)
    assert said(read_claims(nested, columns=STUDIO)) == [("ann", "mood", "sad"), ("bo", "mood", second)]


def test_exports_of_one_project_may_overlap_if_they_agree(save):
    early = save(studio_export((1, "sad"), (2, "sad")), "early.json")
    late = save(studio_export((1, "sad"), (2, "sad"), (3, "glad")), "late.json")
    other_task = save(studio_export((1, "glad"), task=2), "more.json")
    assert read_claims([early, late, other_task], columns=STUDIO | ANNOTATOR).rows["source"].n_unique() == 3
    with pytest.raises(InputError, match="both have a reply from the source '2'"):
        read_claims([early, save(studio_export((1, "sad"), (2, "glad")), "b.json")], columns=STUDIO | ANNOTATOR)


@pytest.mark.parametrize("parts", [("m,e,x,1\nm,e,y,1", "m,e,z,1"), ("m,e,x,1", "m,e,y,2")])
def test_a_long_table_may_be_cut_anywhere(save, parts):
    files = [save(f"model,entity,value,sample\n{part}", f"{k}.csv") for k, part in enumerate(parts)]
    assert read_claims(files, columns={"source": "model"}).rows["source"].n_unique() == 1


def turk_batch(save, *ticks):
    head = ",".join(["HITId", "WorkerId", "Answer.why", *(f"Answer.mood.{mood}" for mood in MOODS)])
    rows = [f"H,w{k},rain," + ",".join(str(mood in own) for mood in MOODS) for k, own in enumerate(ticks)]
    return save("\n".join([head, *rows]))


def test_the_ticked_option_is_the_value(save):
    path = turk_batch(save, ["sad"], ["so.so"], [], ["glad"])
    expected = [("w0", "sad"), ("w1", "so.so"), ("w3", "glad")]
    assert said(read_claims(path, columns=TURK | {"value": "answer.mood"}), "source", "value") == expected
    both = read_claims(path, columns=TURK | {"value": {"mood": "Answer.mood", "why": "Answer.why"}})
    assert both.rows.filter(slot="mood").select("source", "value").rows() == expected
    assert len(both.rows.filter(slot="why", value="rain")) == 4
    with pytest.raises(InputError, match=r"line 2.*the option 'why' is neither true nor false"):
        read_claims(path, columns=TURK | {"value": "Answer"})


def test_checkboxes_need_a_list_slot(save):
    path, columns = turk_batch(save, ["glad", "sad"], ["sad"]), TURK | {"value": "Answer.mood"}
    assert read_claims(path, ["value"], columns=columns).rows["value"].to_list() == ["glad", "sad", "sad"]
    with pytest.raises(InputError, match="list_slots"):
        read_claims(path, columns=columns)


def test_radio_buttons_are_not_taken_for_questions_of_their_own(save):
    names = [f"Answer.mood.{mood}" for mood in ("glad", "sad", "cross")]
    path = save(",".join(["HITId,WorkerId", *names]) + "\nH,u,true,false,false\nH,v,false,true,false\nH,w,0,0,1\n")
    with pytest.raises(InputError, match=r"Name 'Answer\.mood' in their place"):
        read_claims(path, columns=TURK | {"value": names})
    assert len(read_claims(path, columns=TURK | {"value": dict(zip("abc", names, strict=True))}).rows) == 9


def test_options_in_json_are_read_as_those_in_columns():
    row = {"HITId": "H", "WorkerId": "u", "answers": json.dumps([{"mood": {"glad": False, "sad": True}}])}
    assert said(read_claims([row], columns=TURK | {"value": "answers.0.mood"})) == [("u", "value", "sad")]
