"""NIST's rules, each on a few invented lines about one query."""

import json
import subprocess
import sys

import polars as pl
import pytest

from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.io.kbp import read_runs
from sfvjax.metrics.slots import judge, load_key, score, score_by
from sfvjax.metrics.slots.api import score_slots

YEARS = ["2012", "2013", "2014"]
AGE, TITLE, SPOUSE = "per:age", "per:title", "per:spouse"
SLOTS = pl.DataFrame({"entity": "Q1", "slot": [AGE, TITLE, SPOUSE]})


def key_line(year, slot, value, verdict, group, doc="D1", span="1-5"):
    number = {"C": 1, "R": 2, "X": 3}.get(verdict, -1)
    return {
        "2012": f"1|Q1:{slot}|{doc}|{number}|{group}|{value}|0|1:5|-1|0:9",
        "2013": f"1|Q1:{slot}|{doc}|{value}|{span}|7-8|0-9|W|W|W|{verdict}|{group}",
        "2014": f"1|Q1:{slot}|{doc}:0-9,D0:3-4|{value}|{doc}:{span}|{verdict}|W|{group}",
    }[year]


def run_line(year, slot, value, doc="D1", span="1-5"):
    if value is None:
        return f"Q1|{slot}|team|NIL"
    return {
        "2012": f"Q1|{slot}|team|{doc}|{value}|{span.replace('-', '|')}|0|9|0",
        "2013": f"Q1|{slot}|team|{doc}|{value}|{span}|7-8|0-9|0",
        "2014": f"Q1|{slot}|team|D0:3-4,{doc}:0-9|{value}|{doc}:{span}|0",
    }[year]


def counts(result):
    return result["correct"], result["responses"], result["answers"]


@pytest.fixture
def files(tmp_path):
    def files(year, key, run, run_year=None):
        key_lines = [key_line(year, *row) for row in key]
        run_lines = [run_line(run_year or year, *row) for row in run]
        for name, lines in (("key", key_lines), ("run", run_lines)):
            (tmp_path / name).write_text("\n".join(lines).replace("|", "\t"))
        return tmp_path / "key", tmp_path / "run"

    return files


@pytest.fixture
def scored(files):
    return lambda year, key, run, **flags: counts(score_slots(*files(year, key, run), slots=SLOTS, **flags))


@pytest.mark.parametrize("year", YEARS)
def test_only_the_first_hit_on_a_class_earns_a_point(scored, year):
    key = [(TITLE, "cook", "C", 1), (TITLE, "chef", "C", 1), (TITLE, "poet", "C", 2), (SPOUSE, "Kim", "C", 1)]
    key += [(TITLE, verdict, verdict, 0) for verdict in "WXI"]
    run = [(TITLE, value) for value in (" cook ", "chef", "W", "X", "I", "unjudged")]
    assert scored(year, key, [*run, (SPOUSE, "Kim"), (AGE, None), ("per:origin", "unlisted")]) == (2, 7, 3)


@pytest.mark.parametrize(("year", "expected"), [("2012", (0, 2, 2)), ("2013", (2, 2, 4)), ("2014", (2, 2, 3))])
def test_redundant_answers(scored, year, expected):
    key = [(AGE, "40", "C", 1), (AGE, "41", "R", 2), (TITLE, "cook", "C", 3), (TITLE, "chef", "R", 3)]
    assert scored(year, key, [(AGE, "41"), (TITLE, "chef")]) == expected


@pytest.mark.parametrize("year", YEARS)
def test_any_class_earns_a_single_slot_its_point(scored, year):
    assert scored(year, [(AGE, "40", "C", 1), (AGE, "41", "C", 2)], [(AGE, "41")]) == (1, 1, 1)


def test_correct_fillers_without_a_class_are_separate_answers(scored):
    key = [(TITLE, "cook", "C", 0), (TITLE, "cook", "C", 0, "D2"), (TITLE, "poet", "C", 0)]
    assert scored("2013", key, [(TITLE, "cook"), (TITLE, "poet")]) == (2, 2, 2)


@pytest.mark.parametrize("year", YEARS)
@pytest.mark.parametrize(
    ("response", "flags"),
    [
        (("COOK",), {"nocase", "answerable"}),
        (("cook", "D1", "2-6"), {"ignoreoffsets", "anydoc", "answerable"}),
        (("cook", "D2"), {"anydoc", "answerable"}),
    ],
)
def test_each_flag_forgives_its_own_difference(scored, year, response, flags):
    for flag in ("nocase", "ignoreoffsets", "anydoc", "answerable"):
        forgiven = flag in flags or (year == "2012" and "ignoreoffsets" in flags)
        assert scored(year, [(TITLE, "cook", "C", 1)], [(TITLE, *response)], **{flag: True})[0] == forgiven


@pytest.mark.parametrize("year", ["2013", "2014"])
def test_colliding_rows_take_the_strongest_verdict_and_the_smallest_class(scored, year):
    key = [("a", "W", 0, "D1"), ("a", "C", 10, "D2"), ("a", "R", 9, "D3"), ("b", "C", 9, "D1")]
    key = [(TITLE, *row) for row in key]
    run = [(TITLE, "a"), (TITLE, "b")]
    assert scored(year, key, run) == (1, 2, 3)
    assert scored(year, key, run[:1], anydoc=True) == (1, 1, 1)
    assert scored(year, key, run, anydoc=True) == (1, 2, 1)


def test_classes_do_not_merge_transitively(scored):
    key = [("a", "C", 1, "D1"), ("a", "C", 2, "D2"), ("b", "C", 2, "D1"), ("b", "C", 3, "D2")]
    key = [(TITLE, *row) for row in [*key, ("c", "C", 2), ("d", "C", 3)]]
    assert scored("2013", key, [(TITLE, "a"), (TITLE, "c")], anydoc=True) == (1, 2, 2)
    assert scored("2013", key, [(TITLE, "a"), (TITLE, "d")], anydoc=True) == (2, 2, 2)


def test_2012_collisions(scored):
    key = [(TITLE, "cook", "W", 0), (TITLE, "Cook", "C", 1), (TITLE, "COOK", "W", 0)]
    assert scored("2012", key, [(TITLE, "cook")], anydoc=True, nocase=True) == (1, 1, 1)
    with pytest.raises(InputError, match=r"key, line 2: .* another verdict on line 1"):
        scored("2012", key, [(TITLE, "cook")], nocase=True)


def test_two_lines_for_a_single_slot(scored):
    key, run = [(AGE, "40", "C", 1)], [(AGE, "39"), (AGE, "40")]
    with pytest.warns(SfvjaxWarning, match="Only the first"):
        assert scored("2012", key, run) == (0, 1, 1)
    for year in ("2013", "2014"):
        with pytest.raises(InputError, match=r"run, line 2: .* line 1 answers it already"):
            scored(year, key, run)


def test_answerable_skips_slots_without_an_answer(scored):
    key, run = [(AGE, "40", "W", 0), (TITLE, "cook", "C", 1)], [(AGE, "40"), (TITLE, "cook")]
    assert scored("2013", key, run) == (1, 2, 1)
    assert scored("2013", key, run, answerable=True) == (1, 1, 1)


def test_without_a_slot_list_nil_lines_count_and_a_warning_comes(files):
    key = [(AGE, "40", "C", 1), (TITLE, "cook", "C", 2), (SPOUSE, "Kim", "C", 3)]
    with pytest.warns(SfvjaxWarning, match="recall is inflated") as caught:
        result = score_slots(*files("2013", key, [(AGE, "40"), (TITLE, None)]))
    assert counts(result) == (1, 1, 2)
    assert [warning.filename for warning in caught] == [__file__]


def test_breakdowns(files):
    key = [(AGE, "40", "C", 1), (TITLE, "cook", "C", 2), (TITLE, "poet", "C", 3)]
    result = score_slots(*files("2014", key, [(AGE, "39"), (TITLE, "cook")]), slots=SLOTS, nocase=True)
    assert (result["precision"], result["recall"], result["f1"]) == pytest.approx((1 / 2, 1 / 3, 2 / 5))
    assert (counts(result["single"]), counts(result["list"])) == ((0, 1, 1), (1, 1, 2))
    assert result["by_slot"][TITLE] == result["list"]
    assert list(result["by_slot"][SPOUSE].values()) == [0, 0, 0, None, None, None]
    assert (result["settings"]["rules"], result["settings"]["nocase"]) == ("2014", True)
    assert json.loads(json.dumps(result)) == result


@pytest.mark.parametrize("year", YEARS)
@pytest.mark.parametrize("run", [[], [(AGE, None)]])
def test_a_run_without_answers_scores_zero(files, year, run):
    result = score_slots(*files(year, [(AGE, "40", "C", 1)], run), slots=SLOTS)
    assert (result["precision"], result["recall"], result["f1"]) == (None, 0, 0)


def test_files_that_do_not_belong_together(files):
    key, run = files("2013", [(AGE, "40", "C", 1)], [(AGE, "40")], run_year="2012")
    with pytest.raises(InputError, match=r"2012 layout, but .* is a 2013 key"):
        score_slots(key, run, slots=SLOTS)
    with pytest.raises(InputError, match="another year's layout"):
        score(load_key(key, slots=SLOTS), read_runs(run).rows)
    with pytest.raises(InputError, match="slot list that belongs to this key"):
        load_key(key, slots=SLOTS.with_columns(entity=pl.lit("Q7")))
    with pytest.raises(InputError, match="a line of a key"):
        score_slots(run, key)
    run.write_text(run_line("2013", AGE, "40").replace("|", "\t").replace("Q1", "Q7"))
    for slots in (SLOTS, None):
        with pytest.raises(InputError, match="no slot in common"):
            score_slots(key, run, slots=slots)


def test_a_table_against_a_kbp_key_needs_anydoc(files):
    key, _ = files("2013", [(AGE, "40", "C", 1)], [])
    answers = pl.DataFrame({"entity": ["Q1"], "slot": [AGE], "value": ["40"]})
    assert score_slots(key, answers, slots=SLOTS, anydoc=True)["f1"] == 1
    with pytest.raises(InputError, match="set anydoc"):
        score_slots(key, answers, slots=SLOTS)


def test_frames(files):
    key = [(AGE, "40", "C", 1), (TITLE, "cook", "C", 2), (TITLE, "chef", "C", 2)]
    key, run = files("2013", key, [(TITLE, "chef"), ("per:origin", "Erewhon"), (AGE, "39"), (TITLE, "cook")])
    loaded, rows = load_key(key), read_runs(run).rows.with_columns(source=pl.Series(list("abcc")))
    by_source = score_by(loaded, rows, slots=SLOTS).drop("precision", "recall", "f1")
    assert by_source.rows() == [("a", 1, 1, 2), ("b", 0, 0, 2), ("c", 1, 2, 2)]
    assert score_by(loaded, rows, kind="list", slots=SLOTS)["f1"].to_list() == [1, 0, 1]
    judged = judge(loaded, rows, slots=SLOTS)
    assert judged.columns == [*rows.columns, "correct"]
    assert judged.select("value", "correct").rows() == [("chef", True), ("39", False), ("cook", True)]
    assert counts(score(loaded, rows.clear(), slots=SLOTS)) == (0, 0, 2)
    with pytest.warns(SfvjaxWarning, match="recall is inflated"):
        assert counts(score(loaded, rows.head(1))) == (1, 1, 1)
    with pytest.raises(SettingError, match="kind"):
        score_by(loaded, rows, kind="both")


def test_scoring_does_not_import_jax():
    code = "import sys, sfvjax.metrics.slots, sfvjax.metrics.calibration; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
