import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sfvjax.errors import InputError
from sfvjax.io.tables import read_claims

FRAMES = [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table]
LINE = '{"source": "a", "entity": "e", "value": %s}\n'


def claims_of(values):
    return {"Source": ["a"] * len(values), "entity": list(range(len(values))), "value": values}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("cells", "text"),
    [
        ([3.0, 2.5, None, float("nan"), -0.0, 1e30], ["3", "2.5", "0", "1e+30"]),
        ([3, 2**60 + 1], ["3", "1152921504606846977"]),
        ([True, False], ["true", "false"]),
        ([Decimal("30.00"), Decimal("2.50")], ["30", "2.5"]),
        ([date(1999, 1, 2)], ["1999-01-02"]),
        ([datetime(1999, 1, 2), datetime(1999, 1, 2, 3, 4)], ["1999-01-02", "1999-01-02T03:04:00"]),
        ([time(3, 4, 5, 250_000), time(3, 4)], ["03:04:05.250", "03:04:00"]),
        ([timedelta(hours=36, seconds=0.5)], ["P1DT12H0.5S"]),
        (["Zoe\u0308\u00a0Ash", "1\u202f000"], ["Zo\u00eb Ash", "1 000"]),
        ([" NA\u00a0", "", None, "007"], ["NA", "007"]),
    ],
)
def test_cells_become_text(frame, cells, text):
    assert read_claims(frame(claims_of(cells))).rows["value"].to_list() == text


@pytest.mark.parametrize("frame", FRAMES)
def test_a_list_gives_a_claim_for_each_item(frame):
    claims = read_claims(frame(claims_of([["x", " y"], [], ["z"]]) | {"confidence": [[0.5, 0.25], [], [1.0]]}))
    assert claims.rows.select("entity", "value", "confidence").rows() == [
        ("0", "x", 0.5),
        ("0", "y", 0.25),
        ("2", "z", 1),
    ]


def test_pandas_with_mixed_cells_categories_and_an_index():
    frame = pd.DataFrame(claims_of(["x", 3.0, np.int64(4), pd.NA]) | {"confidence": [0.5, np.nan, 0, 1]})
    claims = read_claims(frame.astype({"Source": "category", "value": "category"}).set_index("entity"))
    assert claims.rows.drop("slot").rows() == [("a", "0", "x", 0.5), ("a", "1", "3", 1), ("a", "2", "4", 0)]


def test_pandas_needs_no_pyarrow():
    code = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import pandas as pd
        from sfvjax.io.tables import read_claims
        frame = pd.DataFrame({"source": pd.Categorical("a" * n for n in (1, 2)), "value": ["x", "y"],
                              "entity": pd.array([1, 2], "Int64"), "confidence": [0.5, None]})
        print(read_claims(frame).rows.drop("slot").rows())
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "[('a', '1', 'x', 0.5), ('aa', '2', 'y', 1.0)]\n", done.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "from this NoneType"),
        ([pl.DataFrame()], "from this list"),
        (pl.DataFrame(), "columns found are none"),
        (pl.DataFrame(claims_of([])), "no rows"),
        (pl.LazyFrame({"a": [1]}).select("b"), "cannot load"),
        (pl.DataFrame(claims_of([b"\xff"])), "not text"),
        (pl.DataFrame(claims_of(["x", "y"]) | {"confidence": [1.0, np.nan]}), "row 2.*'nan'"),
        (pa.table([["e"], ["x"], ["y"]], names=["entity", "value", "value"]), "value"),
        (pd.DataFrame([["e", "x", "y"]], columns=["entity", "value", "value"]), "more than one column"),
    ],
)
def test_faults_in_frames(source, message):
    with pytest.raises(InputError, match=message):
        read_claims(source)


def test_parquet_is_known_by_its_content_and_its_path_is_literal(tmp_path):
    path = tmp_path / "seed=1" / "run [1], b"
    path.parent.mkdir()
    pl.DataFrame(claims_of(["x"]) | {"trace": [[1]]}).write_parquet(path)
    assert read_claims(path).rows.rows() == [("a", "0", "value", "x", 1.0)]


def test_damaged_parquet(save):
    with pytest.raises(InputError, match=r"cut\.parquet: cannot be read as Parquet"):
        read_claims(save(b"PAR1\x15\x00", "cut.parquet"))


def test_json_lines_of_mixed_types(save):
    cells = ['"007"', "3", "3.0", "null", '2.5, "x": [1]', 'true, "x": {"y": 1}', '"[sic]"', str(2**60 + 1)]
    claims = read_claims(save("\n".join(LINE % cell for cell in cells), "a [1].jsonl"))
    assert claims.rows["value"].to_list() == ["007", "3", "3", "2.5", "true", "[sic]", str(2**60 + 1)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (LINE % "oops", "not valid JSON"),
        (LINE % '{"x": 1}', "an object, with the fields 'x'"),
        (LINE % '["x"], "confidence": [1, 1]', "2 items stand beside 1 values"),
        (LINE % '["x"], "slot": ["s"]', "'slot': this is a list"),
        (LINE % '1, "value": 2', "occurs twice"),
        (LINE % r'"\ud800"', "half a character"),
        (LINE % '1, "confidence": 80', "'80' is outside"),
        ('{"source": "a", "value": 1}', "'entity': the cell is empty"),
        ("[1]", "not a JSON object"),
    ],
)
def test_faults_in_json_lines(save, line, message):
    with pytest.raises(InputError, match=rf"a\.jsonl, line 4.*{message}"):
        read_claims(save("\n" + LINE % 1 + "\n" + line, "a.jsonl"))
