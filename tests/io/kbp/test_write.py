import polars as pl
import pytest

from sfvjax.errors import InputError, SettingError
from sfvjax.io.kbp.runs import read_runs, write_ensemble, write_filter

SLOTS = pl.DataFrame({"entity": ["Q1", "Q1", "Q1"], "slot": ["per:title", "per:age", "per:age"]})


@pytest.fixture
def rows(write):
    lines = [f'Q1|per:title|SFV_1_1_{i}|D1:0-9| "job {i} |D1:1-4|1' for i in (9, 10, 11)]
    return read_runs(write("run", *lines)).rows


@pytest.mark.parametrize("layout", ["2012", "2013", "2014", "coldstart2015", "coldstart2017"])
def test_ensemble_keeps_the_layout(tmp_path, write, line_of, layout):
    chosen = read_runs(write("run", line_of[layout])).rows.with_columns(probability=0.25)
    write_ensemble(tmp_path / "out", chosen, layout, SLOTS)
    answer = line_of[layout].replace("team", "sfvjax").replace("0.5", "0.250000")
    assert (tmp_path / "out").read_text() == f"Q1|per:age|sfvjax|NIL\n{answer}\n".replace("|", "\t")


def test_ensemble_is_sorted_and_plainly_written(tmp_path, rows):
    chosen = rows.with_columns(probability=pl.Series([2e-6, 1 + 1e-9, -1e-12]))
    write_ensemble(tmp_path / "out", chosen, "2014", SLOTS.clear())
    fields = [line.split("\t") for line in (tmp_path / "out").read_text().splitlines()]
    expected = [('"job 10', "1.000000"), ('"job 9', "0.000002"), ('"job 11', "0.000000")]
    assert [(f[4], f[6]) for f in fields] == expected


@pytest.mark.parametrize(("slots", "lines"), [(SLOTS.clear(), 0), (SLOTS, 2)])
def test_nothing_chosen(tmp_path, rows, slots, lines):
    write_ensemble(tmp_path / "out", rows.with_columns(probability=0.5).clear(), "2014", slots)
    assert [line[-3:] for line in (tmp_path / "out").read_text().splitlines()] == ["NIL"] * lines


def test_an_invalid_run_is_never_written(tmp_path, rows):
    out = tmp_path / "out"
    with pytest.raises(InputError, match="is nan"):
        write_ensemble(out, rows.with_columns(probability=float("nan")), "2014", SLOTS)
    with pytest.raises(InputError, match="Q1:per:age is single-valued"):
        write_ensemble(out, rows.with_columns(probability=0.1, slot=pl.lit("per:age")), "2014", SLOTS)
    with pytest.raises(SettingError, match="not a KBP run layout"):
        write_ensemble(out, rows.with_columns(probability=0.1), None, SLOTS)
    assert not out.exists()


def test_filter_has_a_verdict_for_each_claim(tmp_path, rows):
    write_filter(tmp_path / "out", rows.with_columns(accepted=pl.Series([True, False, True])).reverse())
    assert (tmp_path / "out").read_text() == "SFV_1_1_9\t1\nSFV_1_1_10\t-1\nSFV_1_1_11\t1\n"
    with pytest.raises(InputError, match="3 claims have no verdict"):
        write_filter(tmp_path / "out", rows.with_columns(accepted=pl.lit(None, pl.Boolean)))
