import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from sfvjax.errors import InputError
from sfvjax.io.tables import delimited, read_claims, read_values
from sfvjax.io.tables.delimited import guard_formulas

TEXT = st.text("ab01 ,;|\t\n\"'=-#[\\é語", min_size=1, max_size=6).map(str.strip).filter(bool)
SCHEMA = ["source", "entity", "slot", "value", "confidence"]
CLAIMS = st.lists(st.tuples(TEXT, TEXT, TEXT, TEXT, st.floats(0, 1)), min_size=1, max_size=4).map(
    lambda rows: pl.DataFrame(rows, SCHEMA, orient="row")
)
WRITERS = {
    "comma.csv": pl.DataFrame.write_csv,
    "semicolon.csv": lambda rows, path: rows.write_csv(path, separator=";", line_terminator="\r\n"),
    "bar.txt": lambda rows, path: rows.write_csv(path, separator="|", quote_style="always"),
    "tab.tsv": lambda rows, path: rows.write_csv(path, separator="\t"),
    "lines.jsonl": pl.DataFrame.write_ndjson,
    "columns.parquet": pl.DataFrame.write_parquet,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=40)
@given(rows=CLAIMS)
def test_claims_survive_each_format(folder, name, rows):
    WRITERS[name](rows, folder / name)
    assert_frame_equal(read_claims(folder / name).rows, rows, check_exact=True)


@settings(max_examples=40)
@given(rows=CLAIMS)
def test_values_survive_guarded_csv_and_plain_parquet(folder, rows):
    values = rows.select("entity", "slot", "value", accepted=False, probability="confidence")
    guard_formulas(values).write_csv(folder / "values.csv")
    values.write_parquet(folder / "values.parquet")
    assert_frame_equal(read_values(folder / "values.csv"), values)
    assert_frame_equal(read_values(folder / "values.parquet"), values)


@settings(max_examples=200)
@given(
    st.sampled_from(",\t"),
    st.lists(st.sampled_from(["a,b,c\n", "a,b,", "a", ",", '"', '""', '"x"', "\n", " "])).map("".join),
)
def test_polars_and_the_csv_module_agree_on_any_text(folder, separator, body):
    path = folder / "any.txt"
    path.write_text(("source,entity,value\n" + body).replace(",", separator))

    def outcome():
        try:
            return read_claims(path).rows.rows()
        except InputError as error:
            return str(error)

    usual = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_by_polars", lambda *_: None)
        assert outcome() == usual
