"""JSON within replies, and the paths that lead into it."""

import json

import polars as pl
import pytest
from support import json_lines

from sfvjax.errors import InputError
from sfvjax.io.json import follow, json_in
from sfvjax.io.tables import read_claims, read_gold

TOWN = {"answer": "Elmford"}
PLAIN = json.dumps(TOWN)
WHOLE = [
    PLAIN,
    f"```json\n{PLAIN}\n```",
    f"~~~\n{json.dumps(TOWN, indent=2)}\n~~~\nAnything else?",
    f"As [1] says of {{name}}, it is {PLAIN}.",
    f'Unlike {{"answer": "x"}}:\n```JSON\n{PLAIN}\n```',
    f'<think>Perhaps {{"answer": "Oakdale"}}</think>\n{PLAIN}',
    f"{PLAIN}\nOnce more: {PLAIN}",
]
BROKEN = [
    "I cannot say.",
    '```json\n{"answer": "Elm',
    f'Here: {{"towns": [{PLAIN}, ',
    f'{PLAIN} or {{"answer": "Oakdale"}}',
    "{'answer': 'Elmford'}",
    f"[1, null, {PLAIN}, ",
    f"<think>{PLAIN}",
    '{"answer":' * 100_000,
]
COLUMNS = {"value": "reply.answer"}


@pytest.mark.parametrize("reply", WHOLE)
def test_json_is_found_in_a_reply(reply):
    assert json_in(reply) == TOWN


@pytest.mark.parametrize("reply", BROKEN, ids=lambda reply: reply[:20])
def test_a_piece_or_one_of_several_is_not_taken_for_the_reply(reply):
    with pytest.raises((ValueError, RecursionError)):
        json_in(reply)


def test_a_star_walks_an_object():
    shops = {"bakery": [{"at": 1}, {"at": 4}], "bank": [], "bar": None}
    assert follow(shops, ["*"]) == ["bakery", "bank"]
    assert follow(shops, ["*", "*", "at"]) == [[1, 4], []]


def test_tables_read_wordy_replies_and_count_the_broken_ones(save, tmp_path):
    rows = [{"source": "m", "entity": f"q{k}", "reply": reply} for k, reply in enumerate(WHOLE + BROKEN)]
    frame = pl.DataFrame(rows)
    frame.write_parquet(tmp_path / "replies.parquet")
    files = [save(json_lines(*rows), "replies.jsonl"), save(frame.write_csv()), tmp_path / "replies.parquet"]
    for table in (rows, frame, frame.to_pandas(), *files):
        claims = read_claims(table, columns=COLUMNS)
        assert claims.rows.select("entity", "value").rows() == [(f"q{k}", "Elmford") for k in range(len(WHOLE))]
        assert f"set aside {len(BROKEN)} texts in which the JSON is missing" in claims.notes[0]
        assert "'I cannot say.'" in claims.notes[0]


def test_a_broken_reply_takes_no_other_with_it(save):
    row = {"source": "m", "entity": "q", "choices": [{"text": BROKEN[1]}, {"text": WHOLE[1]}]}
    assert read_claims([row], columns={"value": "choices.*.text.answer"}).rows["value"].to_list() == ["Elmford"]
    files = [save(json_lines({"entity": "q", "reply": r}), f"{n}.jsonl") for n, r in (("a", BROKEN[1]), ("b", PLAIN))]
    assert read_claims(files, columns=COLUMNS).rows["source"].to_list() == ["b"]


def test_broken_gold_is_refused():
    rows = [{"entity": "p", "reply": PLAIN}, {"entity": "q", "reply": BROKEN[1]}]
    with pytest.raises(InputError, match=r"row 2.*not JSON"):
        read_gold(rows, COLUMNS)
