"""`context=`: facts about the entities, in every shape."""

import polars as pl
import pytest
from chatter import said
from polars.testing import assert_frame_equal
from support import command

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Kind

CLAIMS = [*said("red", "red", "blue", entity="7"), *said("green", "red", entity="8")]
CONTEXT = pl.DataFrame({"entity": [7, 9], "Question": ["What colour is the café?", "Who?"], "topic": ["=art", None]})


def test_sheets_and_explanations_show_it():
    result = sfvjax.aggregate(CLAIMS, context=CONTEXT)
    for sheet in (result.review(), result.audit(2)):
        shown = sheet.select("entity", "question", "topic").sort("entity").rows()
        assert shown == [("7", "What colour is the café?", "=art"), ("8", None, None)]
    assert result.explain("7").splitlines()[1:3] == ["question: 'What colour is the café?'", "topic: '=art'"]
    assert "question" not in result.explain("8")
    assert_frame_equal(result.values, sfvjax.aggregate(CLAIMS).values)


def test_they_show_provenance():
    result = sfvjax.aggregate([row | {"provenance": f"page {k}"} for k, row in enumerate(CLAIMS[1:3])])
    assert result.review()["provenance"].item() == "blue: page 1 | red: page 0"
    assert "citing 'page 1'" in result.explain("7")


def test_repeating_the_question_is_no_agreement():
    replies = said(
        "Edvard Munch painted it in Oslo.", "The painter of the scene in Oslo was Edvard Munch.", "Oslo", "Oslo"
    )
    context = [{"entity": "q", "question": "Who painted the scene in Oslo?"}]
    assert len(sfvjax.aggregate(replies).values) == 1
    assert sfvjax.aggregate(replies, context=context).values["supporters"].to_list() == [2, 2]


def test_a_runs_file_is_scored_with_its_questions(tmp_path):
    replies, gold = said("Venus does not have a moon."), pl.DataFrame({"entity": ["q"], "value": "Venus"})
    context = [{"entity": "q", "question": "Which planet does not have a moon?"}]
    assert sfvjax.aggregate(replies, context=context).write(tmp_path, gold)["f1"] == 1
    assert sfvjax.score_slots(gold, tmp_path / "answers.csv")["f1"] == 1


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx", "cp1252"])
def test_any_format_gives_the_same(form, tmp_path):
    path = tmp_path / f"context.{form.replace('cp1252', 'csv')}"
    if form == "cp1252":
        path.write_bytes(CONTEXT.write_csv(separator=";", line_terminator="\r\n").encode(form))
    else:
        getattr(CONTEXT, "write_" + {"jsonl": "ndjson", "xlsx": "excel"}.get(form, form))(path)
    assert_frame_equal(*(sfvjax.aggregate(CLAIMS, context=context).review() for context in (path, CONTEXT)))


def test_a_fact_is_never_read_back_as_a_label():
    claims = [{"source": row["source"], "id": row["entity"], "colour": row["value"]} for row in CLAIMS]
    context = [{"id": "7", "colour": "x", "value": "x", "verified": "x", "source": "x", "options": ["a", {"b": 1}]}]
    options = {"columns": {"entity": "id", "value": "colour"}, "context": context}
    result = sfvjax.aggregate(claims, **options)
    sheet = result.audit(2).with_columns(verified=pl.lit("red"))
    assert sheet.filter(entity="7").select("context: colour", "options").row(0) == ("x", '["a", {"b": 1}]')
    assert result.evaluate(sheet).key.truths["value"].to_list() == ["red", "red"]
    corrected = sfvjax.aggregate(claims, corrections=sheet.rename({"verified": "correction"}), **options)
    assert not [note for note in corrected.notes if "ignored" in note]


def test_mistakes(tmp_path):
    with pytest.raises(InputError, match=r"row 3.*'7' is in the context twice"):
        sfvjax.aggregate(CLAIMS, context=pl.concat([CONTEXT, CONTEXT[0]]))
    for name in "ab":
        CONTEXT.write_csv(tmp_path / f"{name}.csv")
    with pytest.raises(InputError, match=r"b\.csv.*twice"):
        sfvjax.aggregate(CLAIMS, context=tmp_path)
    with pytest.raises(InputError, match="no 'entity' column"):
        sfvjax.aggregate(CLAIMS, context=CONTEXT.rename({"entity": "number"}))
    assert Kind.NO_MATCH in {note.kind for note in sfvjax.aggregate(CLAIMS, context=CONTEXT[1]).notes}


def test_its_file_is_never_replaced(tmp_path):
    sfvjax.aggregate(CLAIMS, context=CONTEXT).write(tmp_path)
    with pytest.raises(SettingError, match=r"context\.parquet"):
        sfvjax.aggregate(CLAIMS, context=tmp_path / "context.parquet").write(tmp_path)


def test_other_shapes():
    records = {source: [{"doc": 7, "items": [{"name": "Desk"}]}] for source in "ab"}
    result = sfvjax.aggregate_records(records, id="doc", context=[{"doc": 7, "text": "One desk"}])
    assert result.review().select("entity", "text").rows() == [("7/items[0]", "One desk")]

    result = sfvjax.aggregate_spans({"a": [["B-PER", "O"]]}, context=[{"document": 0, "text": "Mia ran"}])
    assert "text: 'Mia ran'" in result.explain("0")

    clusters = sfvjax.aggregate_clusters({"a": [1, 1], "b": [5, 5]}, context=[{"item": 1, "name": "Mia"}])
    assert clusters.items["name"].to_list() == [None, "Mia"]


def test_the_commands(tmp_path):
    pl.DataFrame(CLAIMS).write_csv(tmp_path / "claims.csv")
    CONTEXT.write_csv(tmp_path / "my items, new.csv")
    command("run", "data.path=claims.csv", f"data.context={tmp_path}/my items, new.csv", "out=out", cwd=tmp_path)
    assert "What colour" in command("explain", "out", "7", cwd=tmp_path).stdout
    assert ",'=art," in (tmp_path / "out/review.csv").read_text(encoding="utf-8")
    assert str(tmp_path) not in (tmp_path / "out/config.yaml").read_text()
    command("run", "data.path=claims.csv", "out=out", cwd=tmp_path)
    assert "What colour" not in command("explain", "out", "7", cwd=tmp_path).stdout
