"""A named encoding reaches every reader. Greek is never guessed, so a reader that loses the name misreads the word."""

import gzip
import json
from functools import partial

import polars as pl
import pytest
from support import command

import sfvjax
from sfvjax.io import kbp, tables
from sfvjax.io.json import each_value, read_entries, read_replies
from sfvjax.io.tables.auxiliary import read_aliases, read_by_source, read_facts, stored
from sfvjax.io.tables.gold import read_corrections
from sfvjax.shapes.records.reading import RecordLayout, read_sources, replies_of
from sfvjax.shapes.records.schema import read_schema

WORD, ENCODING = "Σπάρτη", "cp1253"
CSV = f"source,entity,value\na,e,{WORD}\n"
OBJECT = f'{{"source": "a", "entity": "e", "value": "{WORD}"}}'
GOLD = f"entity,value\ne,{WORD}\n"
CLAIMS = [{"source": "a", "entity": "e", "value": "x"}]

READERS = {
    "delimited": (tables.read_claims, CSV),
    "wide": (partial(tables.read_claims, wide=True), f"entity,a,b\ne,{WORD},x\n"),
    "JSON lines": (tables.read_claims, OBJECT),
    "JSON array": (tables.read_claims, f"[{OBJECT}]"),
    "gold": (tables.read_gold, GOLD),
    "values": (tables.read_values, GOLD),
    "facts": (read_facts, GOLD),
    "stored": (partial(stored, read=read_facts), GOLD),
    "aliases": (read_aliases, f"alias,value\nSparta,{WORD}\n"),
    "weights": (tables.read_weights, f"source,weight\n{WORD},1\n"),
    "costs": (partial(read_by_source, column="cost"), f"source,cost\n{WORD},1\n"),
    "hierarchy": (tables.read_hierarchy, f"child,parent\n{WORD},Greece\n"),
    "KBP run": (kbp.read_runs, f"Q1\tper:title\tteam\tD2:100-140\t{WORD}\tD2:10-15\t0.5\n"),
    "KBP key": (kbp.read_gold, f"1\tQ1:per:title\tD2:100-140\t{WORD}\tD2:10-15\tC\tC\t1\n"),
    "slot list": (kbp.read_slot_list, f"{WORD}:per:title\n"),
    "queries": (kbp.read_slot_list, f'<a><query id="{WORD}"><enttype>PER</enttype></query></a>'),
    "JSON values": (lambda path, encoding: list(each_value(path, encoding)), OBJECT),
    "JSON entries": (read_entries, OBJECT),
    "replies, one broken": (read_replies, f"{{\n{OBJECT}"),
    "records": (lambda path, encoding: read_sources(path, RecordLayout("entity", encoding=encoding)), OBJECT),
    "true records": (partial(replies_of, name="the gold"), OBJECT),
    "schema": (read_schema, f'{{"properties": {{"{WORD}": {{"type": "string"}}}}}}'),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(("read", "text"), READERS.values(), ids=READERS)
def test_a_named_encoding_reaches_each_reader(save, read, text, pack):
    found = read(save(pack(text.encode(ENCODING)), "input"), encoding=ENCODING)
    frame = found if isinstance(found, pl.DataFrame) else getattr(found, "rows", None)
    assert WORD in repr(found if frame is None else frame.rows())


def test_gold_and_corrections_have_the_encoding_of_the_claims(save):
    claims, path = tables.read_claims(CLAIMS, encoding=ENCODING), save(GOLD.encode(ENCODING))
    assert tables.read_gold(path, origin=claims.origin).rows["value"].item() == WORD
    assert read_corrections(path, None, claims).rows["value"].item() == WORD


@pytest.mark.parametrize(
    "text", [f"Sparta B-{WORD}\nwon O\n", f"document,start,end,label\nd,0,1,{WORD}\n"], ids=["tags", "spans"]
)
def test_a_named_encoding_reaches_spans_and_their_gold(save, text):
    source, gold = (save(text.encode(ENCODING), name) for name in ("a.txt", "gold.txt"))
    result = sfvjax.aggregate_spans({"a": source}, encoding=ENCODING)
    assert result.values["slot"].to_list() == [WORD]
    assert result.score(gold)["f1"] == 1


def test_costs_have_the_encoding_of_the_claims(save):
    costs = save(f"source,cost\n{WORD},2\n".encode(ENCODING))
    claims = [{"source": WORD, "entity": "e", "value": "x"}]
    assert sfvjax.best_subsets(claims, {"e": "x"}, costs=costs, encoding=ENCODING)["budget"].to_list() == [2]


TABLE_FILES = {
    "data.path": f"source,entity,slot,value\n{WORD},e,town,{WORD}\nb,e,town,Sparta\nb,f,town,x\nb,g,town,x\n",
    "data.gold": f"entity,slot,value\ne,town,{WORD}\n",
    "grouping.aliases": f"alias,value\nSparta,{WORD}\n",
    "data.hierarchy": f"child,parent\n{WORD},Greece\n",
    "constraints.facts.path": f"entity,slot,value\ne,town,{WORD}\n",
    "constraints.rules.path": f"# {WORD}\n- at_most: {{slot: town, k: 1}}\n",
    "weights.path": f"source,weight\n{WORD},1\nb,1\n",
    "corrections": f"entity,slot,value\nf,town,{WORD}\n",
    "costs": f"source,cost\n{WORD},1\nb,1\n",
}
KBP_KEY = f"1\t{WORD}:per:title\tD2:100-140\t{WORD}\tD2:10-15\tC\tC\t1\n"
KBP_FILES = {
    "data.path": f"{WORD}\tper:title\tteam\tD2:100-140\t{WORD}\tD2:10-15\t0.9\n",
    "data.gold": KBP_KEY,
    "train.gold": KBP_KEY,
    "data.slots": f"{WORD}:per:title\n",
}
RECORD = f'{{"id": 1, "town": "{WORD}"}}'
RECORD_FILES = {
    "data.path": RECORD,
    "data.gold": RECORD,
    "train.gold": RECORD,
    "data.schema": f'{{"properties": {{"town": {{"enum": ["{WORD}"]}}}}}}',
    "corrections": f"entity,slot,value\n1,town,{WORD}\n",
}


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        (TABLE_FILES, ["grouping=spellings", "weights=file", "constraints=[hierarchy,facts,rules]"]),
        (KBP_FILES, []),
        (KBP_FILES, ["data=kbp"]),
        (RECORD_FILES, ["data=records"]),
    ],
    ids=["table", "KBP by default", "KBP", "records"],
)
def test_a_run_reads_all_its_files_in_the_named_encoding(save, tmp_path, files, settings):
    paths = [f"{key}={save(text.encode(ENCODING), key).name}" for key, text in files.items()]
    done = command("run", *settings, *paths, f"data.encoding={ENCODING}", "out=out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "name its encoding" not in " ".join((done.stdout + done.stderr).split())
    assert json.loads((tmp_path / "out/metrics.json").read_text())["f1"] == 1
