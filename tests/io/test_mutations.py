"""Every parser either reads a damaged file or raises the package's own error."""

import bz2
import gzip
import io
import zipfile
from contextlib import suppress
from functools import partial

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import sfvjax
from sfvjax.constraints.rules import from_yaml
from sfvjax.errors import SfvjaxError
from sfvjax.fusion import model_file
from sfvjax.io import kbp, tables
from sfvjax.metrics.clusters.pairing import read_pair
from sfvjax.metrics.slots import load_key

CLAIMS = pl.DataFrame({"source": ["a", "b"], "entity": "e", "value": ["x, y", "z"], "confidence": [0.5, 1.0]})
PIECES = [b"", b"\0", b"\xff", b"-1", b"nan", b"9" * 30, b"null", *(bytes([byte]) for byte in b'\n\t ,:|"[]{}()<&*#-0')]
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 4), st.sampled_from(PIECES)), min_size=1, max_size=3)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def write_workbook(buffer):
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([CLAIMS.columns, *CLAIMS.rows()]):
            sheet.write_row(number, 0, row)


def write_zip(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("claims.csv"), CLAIMS.write_csv(), zipfile.ZIP_DEFLATED)


def clusters(path):
    return read_pair(path, path)


def scored(path, **settings):
    return sfvjax.score_clusters(path, path, **settings)


def applied(path):
    assert sfvjax.aggregate(CLAIMS, model=path).values["probability"].is_between(0, 1).all()


CONLLU = """# newdoc id = d
# global.Entity = eid-etype-head
1 Ada _ _ _ _ 0 _ _ Entity=(e1-person-2
2 Holt _ _ _ _ 0 _ _ Entity=e1)
2.1 she _ _ _ _ _ _ 2:nsubj Entity=(e1-person-1)
"""
APF = """<source_file><document DOCID="d"><entity ID="e" TYPE="PER" CLASS="SPC"><entity_mention TYPE="NAM">
<head><charseq START="4" END="6">Ada</charseq></head></entity_mention></entity></document></source_file>"""
SAMPLES = {
    "claims.csv": (tables.read_claims, CLAIMS.write_csv()),
    "claims.jsonl": (tables.read_claims, CLAIMS.write_ndjson()),
    "nested.json": (
        partial(tables.read_claims, list_slots=["value"], columns={"source": "by.*.name", "value": "by.*.said.0"}),
        '[{"entity": 1, "by": [{"name": "a", "said": [["x", "y"]]}, {"name": "b", "said": ["x"]}]}]',
    ),
    "matrix.csv": (partial(tables.read_claims, wide=True, no_answer=[-1]), "1,1,0\n0,-1,0\n1,,1\n"),
    "claims.bz2": (tables.read_claims, bz2.compress(CLAIMS.write_csv().encode())),
    "claims.parquet": (tables.read_claims, written(CLAIMS.write_parquet)),
    "claims.xlsx": (tables.read_claims, written(write_workbook)),
    "claims.zip": (tables.read_claims, written(write_zip)),
    "claims.gz": (tables.read_claims, gzip.compress(CLAIMS.write_csv().encode(), mtime=0)),
    "wide.csv": (partial(tables.read_claims, wide=True), "entity,slot,a,b\ne,s,x,\nf,s,y,z\n"),
    "gold.csv": (tables.read_gold, "task,true_label\ne,x\nf,\n"),
    "weights.csv": (tables.read_weights, "source;weight\na;0,5\nb;2\n"),
    "tree.csv": (tables.read_hierarchy, "id,name,parent\n1,a,-1\n2,b,1\n"),
    "run.tsv": (kbp.read_runs, "Q1\tper:title\tteam\tD2:100-140\tpotter\tD2:10-15\t0.5\nQ1\tper:age\tteam\tNIL\n"),
    "clusters.csv": (clusters, "item,cluster\na,1\nb,1\nc,2\n"),
    "clusters.jsonl": (clusters, '{"doc_key": "d", "clusters": [[[0, 1], [3, 3]], [[5, 5]]]}\n'),
    "key.conll": (
        clusters,
        "#begin document (d); part 000\nd 0 0 Ada (1\nd 0 1 Holt 1)\nd 0 2 she (1)\n#end document\n",
    ),
    "key.conllu": (partial(scored, match="head"), CONLLU),
    "key.apf.xml": (scored, APF),
    "name.xml": (scored, '<clustering name="A"><entity id="0"><doc rank="1"/><doc rank="2"/></entity></clustering>'),
    "key.tsv": (load_key, "1\tQ1:per:title\tD2\tpotter\t10-15\t0-3\t0-40\tC\tC\tC\tC\t1\n" * 2),
    "queries.xml": (kbp.read_slot_list, '<a><query id="Q1"><enttype>PER</enttype><ignore>per:age</ignore></query></a>'),
    "paper.json": (applied, model_file.dumps(sfvjax.aggregate(CLAIMS, weights={"a": 1, "b": 2}).model)),
    "auto.json": (applied, model_file.dumps(sfvjax.aggregate(CLAIMS, preset="auto").model)),
    "rules.yaml": (from_yaml, "- at_most: {slot: parents, k: 2}\n- symmetric:\n    slot: spouse\n"),
}


@pytest.mark.filterwarnings("ignore::sfvjax.errors.SfvjaxWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_input_is_read_or_refused(tmp_path, name):
    (read, sample), path = SAMPLES[name], tmp_path / name
    sample = sample.encode() if isinstance(sample, str) else sample
    path.write_bytes(sample)
    read(path)

    @settings(max_examples=20)
    @given(EDITS)
    def check(edits):
        content = bytearray(sample)
        for place, length, piece in edits:
            start = place % len(content)
            content[start : start + length] = piece
        path.write_bytes(content)
        with suppress(SfvjaxError):
            read(path)

    check()
