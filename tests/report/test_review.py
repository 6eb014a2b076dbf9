import csv
from collections import Counter

import polars as pl
import pytest
import xlsxwriter
from panels import quiz
from polars.testing import assert_frame_equal
from support import accepted, claims

import sfvjax
from sfvjax.decide import Top
from sfvjax.errors import InputError, SettingError

ROWS = [
    ("a", "Émilie", "born", "Paris", 0.5),
    ("b", "Émilie", "born", "Lyon; Rhône", 0.4),
    ("a", "007", "born", "=1+1", 0.9),
    ("a", "-Bo", "born", "this | that", 0.7),
    ("a", "Émilie", "kids", "Anne", 0.8),
    ("b", "Émilie", "kids", "Rex", 0.3),
]
TABLE = pl.DataFrame(ROWS, ["source", "entity", "slot", "value", "confidence"], orient="row")


def fused(**options):
    return sfvjax.aggregate(TABLE, list_slots=["kids"], constraints=["exclusion"], **options)


def sheet_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_sheet(rows, path, encoding="utf-8", delimiter=","):
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for number, cells in enumerate([list(rows[0]), *(row.values() for row in rows)]):
                sheet.write_row(number, 0, cells)
        return path
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def filled(*corrections):
    return fused().review().head(len(corrections)).with_columns(correction=pl.Series(corrections, dtype=pl.String))


def test_the_queue_begins_with_the_most_doubtful_slot():
    assert fused().review(3).rows() == [
        ("Émilie", "born", "Paris", None, 0.5, "Paris (0.5: a) | Lyon; Rhône (0.4: b)"),
        ("Émilie", "kids", "Anne", None, pytest.approx(1 - 0.8 * 0.7), "Anne (0.8: a) | Rex (0.3: b)"),
        ("-Bo", "born", r"this \| that", None, 0.3, "this | that (0.7: a)"),
    ]
    assert fused().review(0).is_empty()
    with pytest.raises(SettingError):
        fused().review(-1)


def test_the_queue_finds_more_errors_than_the_share_of_the_vote():
    panel = quiz([0.92, 0.6, 0.55, 0.5, 0.45], labels=4, items=1000, seed=1)
    result = panel.auto(decision=Top())
    wrong = set(result.evaluate(panel.gold).judged.filter("accepted", correct=False)["entity"])
    votes = panel.claims.group_by("entity").agg(pl.col("value").unique_counts().max()).sort("value", "entity")
    assert len(wrong & set(result.review(200)["entity"])) > len(wrong & set(votes["entity"][:200])) > len(wrong) / 5


def test_corrected_slots_leave_the_queue():
    result = fused(corrections=filled("(ok)", None, "(none)"))
    assert result.review().select("entity", "slot").rows() == [("Émilie", "kids"), ("007", "born")]


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [
        ("a.csv", {}),
        ("a.csv", {"encoding": "utf-8-sig", "delimiter": ";"}),
        ("a.csv", {"encoding": "cp1252"}),
        ("a.txt", {"encoding": "utf-16", "delimiter": "\t"}),
        ("a.xlsx", {}),
    ],
)
def test_a_sheet_comes_back_from_a_spreadsheet(tmp_path, name, saved_as):
    fused().write(tmp_path / "out")
    rows = sheet_rows(tmp_path / "out/review.csv")
    assert not any(cell.startswith(("=", "-")) for row in rows for cell in row.values())
    for row, correction in zip(rows, [" (None) ", r"Zoé|Rex | a\|b", "(ok)", "(OK)"], strict=True):
        row |= {"correction": correction, "who": "a column of the reviewer's own"}
    answers = fused(corrections=save_sheet(rows[::-1], tmp_path / name, **saved_as)).answers
    assert answers["corrected"].all()
    assert set(answers.select("entity", "value").rows()) == {
        *(("-Bo", "this | that"), ("007", "=1+1"), ("Émilie", None)),
        *(("Émilie", "Zoé"), ("Émilie", "Rex"), ("Émilie", "a|b")),
    }


@pytest.mark.parametrize(("written", "saved"), [("007", "7"), ("1.50", "1.5"), ("true", "TRUE"), ("-5", "-5")])
def test_confirming_an_answer_that_a_spreadsheet_respelt_keeps_its_spelling(written, saved):
    table = claims(f"a e s {written} .9")
    sheet = sfvjax.aggregate(table).review().with_columns(answer=pl.lit(saved), correction=pl.lit("(ok)"))
    assert accepted(sfvjax.aggregate(table, corrections=sheet)) == {written}
    with pytest.raises(InputError, match="has changed it"):
        sfvjax.aggregate(table, corrections=sheet.with_columns(answer=pl.lit("12/10/1815")))


def test_an_unfilled_sheet_means_nothing(tmp_path):
    fused().write(tmp_path)
    assert_frame_equal(fused(corrections=tmp_path / "review.csv").values, fused().values)
    assert_frame_equal(fused(corrections=filled(" ", "")).values, fused().values)


def test_sheets_of_several_rounds_add_up(tmp_path):
    filled("Nice").write_csv(tmp_path / "review.csv")
    filled(None, "Rex").write_csv(tmp_path / "review-2.csv")
    assert {"Nice", "Rex"} <= accepted(fused(corrections=str(tmp_path / "review*.csv")))


@pytest.mark.parametrize(("cell", "words"), [("|", "has no value"), ("Paris | Nice", "single-valued")])
def test_a_cell_that_makes_no_sense_is_refused(cell, words):
    with pytest.raises(InputError, match=words):
        fused(corrections=filled(cell))


def test_sheets_that_disagree_are_refused():
    for other in ("Nice", "(none)"):
        with pytest.raises(InputError, match="Émilie"):
            fused(corrections=pl.concat([filled("Paris"), filled(other)]))
    with pytest.raises(InputError, match="Émilie"):
        fused(corrections=pl.concat([filled(None, "Anne"), filled(None, "(none)")]))


@pytest.mark.parametrize("edited", ["correction", "answer"])
def test_a_run_never_replaces_a_sheet_that_someone_has_saved(tmp_path, edited):
    fused().write(tmp_path, audit=1)
    rows = sheet_rows(tmp_path / "review.csv")
    rows[0][edited] = "Nice"
    work = save_sheet(rows, tmp_path / "review.csv").read_bytes()
    for _ in range(2):
        fused(corrections=tmp_path / "review.csv").write(tmp_path)
    assert (tmp_path / "review.csv").read_bytes() == work
    assert sorted(path.name for path in tmp_path.glob("[ra]*[0-9wt].csv")) == ["review-2.csv", "review.csv"]


def test_an_audit_draws_whole_entities_evenly():
    result = sfvjax.aggregate(claims(*(f"a e{k} s{slot} x .{k + 1}" for k in range(5) for slot in range(k + 1))))
    drawn = Counter()
    for seed in range(100):
        sizes = dict(result.audit(2, seed).group_by("entity").len().rows())
        assert len(sizes) == 2
        assert all(size == int(entity[1]) + 1 for entity, size in sizes.items())
        drawn.update(sizes.keys())
    assert all(25 <= count <= 55 for count in drawn.values())
    assert_frame_equal(result.audit(4).head(len(result.audit(2))), result.audit(2))


def test_an_audit_is_gold_and_a_review_is_not():
    audit = fused().audit(3).with_columns(verified=pl.when(slot="born").then(pl.lit("(ok)")))
    scores = fused().score(audit)
    assert (scores["correct"], scores["responses"], scores["answers"]) == (3, 3, 3)
    with pytest.raises(InputError, match="random"):
        fused(train_gold=filled("Paris"))
    with pytest.raises(InputError, match="train_gold"):
        fused(corrections=audit)
