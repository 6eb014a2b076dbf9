import polars as pl
import pytest

import sfvjax
from sfvjax.errors import InputError
from sfvjax.io.kbp import read_runs, slot_type
from sfvjax.io.kbp.layouts import holds_kbp


def answer(run_id="team", value="potter", slot="per:title", confidence="0.5", query="Q1"):
    return f"{query}|{slot}|{run_id}|D1|{value}|1-6|10-13|0-40|{confidence}"


@pytest.mark.parametrize(
    ("layout", "provenance"),
    [
        ("2012", "D2"),
        ("2013", "D2|10-15|0-3,50-53|"),
        ("2014", "D1:7-9,D2:20-60,D2:100-140|D2:10-15"),
        ("coldstart2015", "D2:0-40|D2:10-15"),
        ("coldstart2017", "D1:5-9,D2:0-40|D2:10-15"),
    ],
)
def test_each_layout_is_detected(write, line_of, layout, provenance):
    path = write("one.txt", "Q1|per:age|team|NIL", line_of[layout], "", "Q2|per:age|team|NIL|||||")
    claims = read_runs(path)
    assert holds_kbp(path)
    assert claims.layout == layout
    assert claims.rows.to_dicts() == [
        {
            "source": "one.txt",
            "entity": "Q1",
            "slot": "per:title",
            "value": "potter",
            "confidence": 0.5,
            "provenance": provenance,
            "document": "D2",
            "claim_id": "one.txt:2",
            "line": line_of[layout].replace("|", "\t"),
        }
    ]


def test_fillers_are_only_trimmed(write):
    values = ['"half quoted', "NA", "NIL", "Ash &amp; Oak", "x" * 3000, "twice", "twice", "a\u2028b\u00a0"]
    path = write("run", *(answer(value=f"  {value} ") for value in values))
    assert read_runs(path).rows["value"].to_list() == values


def test_stray_bytes_line_ends_and_trailing_tabs(tmp_path):
    lines = [answer(value="Zoë").encode() + b"|", answer(value="1#2").encode().replace(b"#", b"\x96")]
    (tmp_path / "run").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines).replace(b"|", b"\t"))
    rows = read_runs(tmp_path / "run").rows
    assert rows.select("entity", "value").rows() == [("Q1", "Zoë"), ("Q1", "1\ufffd2")]


def test_slot_kinds(write):
    slots = ["per:age", "per:member_of", "gpe:births_in_city", "per:hobby"]
    claims = read_runs(write("run", *(answer(slot=slot, query="Q1_0a1b") for slot in slots)))
    assert claims.list_slots & set(slots) == set(slots[1:])
    assert claims.notes[-1] == "Slots that KBP does not define are taken as list-valued: per:hobby."


def test_slot_type_joins_the_two_2012_slots():
    slots = pl.DataFrame({"slot": ["per:employee_of", "per:member_of", "org:member_of"]})
    expected = ["per:employee_or_member_of", "per:employee_or_member_of", "org:member_of"]
    assert slots.select(slot_type(pl.col("slot")))["slot"].to_list() == expected


@pytest.mark.parametrize(
    ("ids", "sources", "claim_ids"),
    [
        (["SFV_3_1_1"], ["run"], ["SFV_3_1_1"]),
        (["c1", "c2"], ["run", "run"], ["c1", "c2"]),
        (["team", "team"], ["run", "run"], ["run:1", "run:2"]),
        (["red", "blue", "red"], ["blue", "red", "red"], ["blue:2", "red:1", "red:3"]),
        (["SFV_3_1_1", "SFV_3_2_1"], ["SFV_3_1", "SFV_3_2"], ["SFV_3_1_1", "SFV_3_2_1"]),
        (["SFV_3_1_1", "SFV_3_1_2", "SFV_3_1_2"], ["run"] * 3, ["SFV_3_1_1", "run:2", "run:3"]),
    ],
)
def test_column_3_gives_sources_and_ids(write, ids, sources, claim_ids):
    rows = read_runs(write("run", *map(answer, ids))).rows
    assert rows["source"].to_list() == sources
    assert rows["claim_id"].to_list() == claim_ids


def test_one_repeated_candidate_id_does_not_split_a_run(write):
    rows = read_runs(write("run", *(answer(f"c{i}") for i in [*range(12), 0]))).rows
    assert set(rows["source"]) == {"run"}
    assert rows["claim_id"].n_unique() == 13


def test_files_of_one_name_stay_apart_in_any_order(write):
    paths = [write(name, answer("c1"), answer("c2")) for name in ("a/out/run", "b/out/run", "b/other")]
    claims = read_runs(paths)
    assert claims.rows["source"].unique(maintain_order=True).to_list() == ["a/out/run", "b/out/run", "other"]
    assert claims.rows["claim_id"].is_unique().all()
    assert claims.notes == ()
    assert claims.rows.equals(read_runs(paths[::-1]).rows)


def test_a_run_id_in_two_files_stays_apart(write):
    paths = [write("both", *map(answer, ["red", "red", "blue"])), write("red", answer())]
    assert set(read_runs(paths).rows["source"]) == {"both:red", "blue", "red"}


def test_runs_without_claims(write):
    silent = [write("empty"), write("nil", "Q1|per:age|team|NIL")]
    claims = read_runs([*silent, write("run", answer())])
    assert claims.rows["source"].to_list() == ["run"]
    assert all(str(path) in claims.notes[-1] for path in silent)
    with pytest.raises(InputError, match="no claims"):
        read_runs(silent)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *((answer(confidence=c), f"column 9 is '{c}'") for c in ("", "high", "1.2", "-0.1", "NaN", "0,5")),
        (answer(value="two|words"), "found 10 tab-separated columns"),
        (answer().rsplit("|", 1)[0], "found 8 tab-separated columns"),
        (answer(value=" "), "column 5 holds ''"),
        (answer(slot="title"), "column 2 holds 'title'"),
        (answer().replace("D1", "NIL"), "column 4 is NIL"),
        ("|per:age|team|NIL", "column 1 holds ''"),
        ("Q1|per:title|team|D1:0-9|potter|PER|D1:1-6|0.5|:E1", "column 6 holds 'PER'"),
        ("1|Q1:per:title|D1:0-9|potter|D1:1-6|C|C|1", "a line of a key"),
    ],
)
def test_a_bad_line_is_named(write, line, message):
    with pytest.raises(InputError, match=f"broken, line 3: .*{message}"):
        read_runs(write("broken", answer(), "", line, answer()))


def test_mixed_layouts_name_both_files(write, line_of):
    with pytest.raises(InputError, match=r"old, line 1: .*2012 layout, but .*new has the 2014"):
        read_runs([write("new", line_of["2014"]), write("old", line_of["2012"])])


def test_a_file_of_another_kind(write):
    with pytest.raises(InputError, match="line 1: found 1 tab-separated column, but"):
        read_runs(write("claims.csv", "source,entity,value"))


@pytest.mark.parametrize(("year", "sources", "claims"), [("2012", 27, 36_301), ("2013", 52, 52_641)])
def test_real_runs(real_data, year, sources, claims):
    read = read_runs(real_data / "kbp" / year / "runs")
    assert (read.layout, read.notes) == (year, ())
    assert read.rows["source"].n_unique() == sources
    assert read.rows.height == read.rows["claim_id"].n_unique() == claims
    assert sum(read.rows.null_count().row(0)) == 0


def test_raw_submissions(real_data):
    rows = read_runs(real_data / "kbp/2013/raw_submissions").rows
    assert sorted(rows["source"].value_counts()["count"]) == [238, 949]
    assert rows["claim_id"].is_unique().all()


def test_a_runs_mentions_of_one_value_are_one_candidate(write):
    run = write("run", *(answer(value=value) for value in ("potter", "Potter")))
    assert sfvjax.aggregate(run).values["kind"].to_list() == ["list"]
