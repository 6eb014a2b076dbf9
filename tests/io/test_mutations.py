"""Every parser either reads a damaged file or raises the package's own error."""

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


SAMPLES = {
    "claims.csv": (tables.read_claims, CLAIMS.write_csv()),
    "claims.jsonl": (tables.read_claims, CLAIMS.write_ndjson()),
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
    "model.json": (partial(model_file.load, given={}), model_file.dumps(sfvjax.aggregate(CLAIMS, preset="auto").model)),
    "rules.yaml": (from_yaml, "- at_most: {slot: parents, k: 2}\n- symmetric:\n    slot: spouse\n"),
}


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
