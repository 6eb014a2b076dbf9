import csv
from collections import Counter

import polars as pl
import pytest
import xlsxwriter
from panels import quiz
from polars.testing import assert_frame_equal
from support import accepted, claims

import sfvjax
from sfvjax.decide import Precision, Top
from sfvjax.errors import InputError, SettingError, SfvjaxWarning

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
    return sfvjax.aggregate(TABLE, preset="paper", list_slots=["kids"], constraints=["exclusion"], **options)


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


def test_the_queue_begins_with_the_most_doubtful_decision():
    assert fused().review(4).drop("identity").rows() == [
        ("Émilie", "born", None, "Paris", None, 0.5, "Paris (0.5: a) | Lyon; Rhône (0.4: b)"),
        ("-Bo", "born", None, r"this \| that", None, 0.3, "this | that (0.7: a)"),
        ("Émilie", "kids", "Rex", None, None, 0.3, "Rex (0.3: b)"),
        ("Émilie", "kids", "Anne", "Anne", None, 0.2, "Anne (0.8: a)"),
    ]
    assert "list_value" not in fused().review(2).columns
    assert fused().audit(3).filter(slot="kids")["doubt"].item() == pytest.approx(1 - 0.8 * 0.7)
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
    assert result.review()["answer"].to_list() == [r"this \| that", "Anne", "=1+1"]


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
    for row, correction in zip(rows, [" (None) ", "(ok)", r"Zoé|Rex | a\|b", "(No)", "(OK)"], strict=True):
        row |= {"correction": correction, "who": "a column of the reviewer's own"}
    answers = fused(corrections=save_sheet(rows[::-1], tmp_path / name, **saved_as)).answers
    assert answers["corrected"].all()
    assert set(answers.select("entity", "value").rows()) == {
        *(("-Bo", "this | that"), ("007", "=1+1"), ("Émilie", None)),
        *(("Émilie", "Zoé"), ("Émilie", "Rex"), ("Émilie", "a|b")),
    }


def unanimous(*slots):
    return [dict(zip(("source", "entity", "slot", "value"), (s, *slot), strict=True)) for s in "ab" for slot in slots]


def corrected(table, sheet, **options):
    answers = sfvjax.aggregate(table, corrections=sheet, **options).answers
    return answers.filter("corrected").select("entity", "slot", "value").rows()


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("007", "7"),
        ("1.50", "1.5"),
        ("1.50", "1,5"),
        ("1,200", "1200"),
        ("true", "TRUE"),
        ("false", "FALSCH"),
        ("12345678901234567890", "1.23457E+19"),
        ("1234567890123456", "1234567890123450"),
        ("12e3", "1.20E+04"),
        ("2024-02-03", "2/3/2024"),
        ("2024-02-03T10:00:05", "03.02.2024 10:00"),
        ("03/02/2024", "3/2/24"),
        ("SEPT2", "2-Sep"),
        ("1-2", "45293"),
        ("+44", "44"),
        ("\u0141\u00f3d\u017a", "?\u00f3d?"),
        ("NA", None),
    ],
)
def test_a_correction_stays_with_the_cells_that_a_spreadsheet_rewrote(written, saved):
    other = saved or "other"
    table = unanimous((written,) * 3, (other,) * 3)
    sheet = sfvjax.aggregate(table).review().filter(entity=written)
    sheet = sheet.with_columns(pl.lit(saved, pl.String).alias(name) for name in ("entity", "slot", "answer"))
    assert corrected(table, sheet.with_columns(correction=pl.lit("(ok)"))) == [(written,) * 3]


@pytest.mark.parametrize("column", ["entity", "slot", "answer"])
@pytest.mark.parametrize(
    ("written", "typed"), [("12", "13"), ("e1", "e2"), ("2024-02-03", "2024-02-04"), ("true", "false"), ("x", None)]
)
def test_a_cell_that_a_person_changed_is_refused(column, written, typed):
    table = unanimous((written,) * 3)
    sheet = sfvjax.aggregate(table).review().with_columns(correction=pl.lit("(ok)"))
    with pytest.raises(InputError, match=f"column '{column}'"):
        corrected(table, sheet.with_columns(pl.lit(typed, pl.String).alias(column)))


def test_a_damaged_identity_is_refused_and_an_added_row_needs_none():
    table = unanimous(("e", "s", "x"))
    sheet = sfvjax.aggregate(table).review().with_columns(correction=pl.lit("y"))
    with pytest.raises(InputError, match="not as a run wrote it"):
        corrected(table, sheet.with_columns(pl.col("identity").str.head(-2)))
    added = pl.concat([sheet, sheet.with_columns(entity=pl.lit("f"), identity=None)], how="vertical_relaxed")
    assert corrected(table, added) == [("e", "s", "y"), ("f", "s", "y")]


AWKWARD = [
    "p (0.5: a)",
    "(none)",
    "(ok)",
    "a | b",
    "a\\|b",
    "end\\",
    "'=1",
    "x;=1",
    "two\nlines",
    "50%2F",
    '"q"',
    "a/b",
]


@pytest.mark.parametrize("is_list", [False, True])
def test_ok_confirms_any_answer(tmp_path, is_list):
    slots = [("e" if is_list else value, "s", value) for value in AWKWARD]
    options = {"list_slots": ["s"] * is_list, "preset": "paper"}
    result = sfvjax.aggregate(unanimous(*slots), **options)
    result.write(tmp_path)
    rows = [row | {"correction": "(ok)"} for row in sheet_rows(tmp_path / "review.csv")]
    in_memory = result.review().with_columns(correction=pl.lit("(ok)"))
    for sheet in (in_memory, save_sheet(rows, tmp_path / "filled.csv")):
        assert sorted(corrected(unanimous(*slots), sheet, **options)) == sorted(slots)


@pytest.mark.parametrize(("written", "saved"), [("007", "7"), ("true", "TRUE"), ("p (0.5: a)", "p (0.5: a)")])
def test_with_no_identity_the_choices_restore_an_answer(written, saved):
    table = unanimous(("e", "s", written))
    sheet = sfvjax.aggregate(table).review().drop("identity").with_columns(correction=pl.lit("(ok)"))
    assert corrected(table, sheet.with_columns(answer=pl.lit(saved))) == [("e", "s", written)]
    with pytest.raises(InputError, match="has changed it"):
        corrected(table, sheet.with_columns(answer=pl.lit("Nice")))


def test_with_no_identity_a_rewritten_name_is_refused():
    table = unanimous(("01", "s", "x"), ("1", "s", "y"))
    sheet = sfvjax.aggregate(table).review().drop("identity").with_columns(correction=pl.lit("z"))
    assert len(corrected(table, sheet)) == 2
    with pytest.raises(InputError, match="a spreadsheet has rewritten it"):
        corrected(table, sheet.with_columns(entity=pl.lit("1")))


def test_a_sheet_is_not_read_by_the_claims_name_for_values():
    table, options = [{"source": "a", "entity": "e", "answer": "x"}], {"columns": {"value": "answer"}}
    result = sfvjax.aggregate(table, **options)
    assert result.score(result.audit(1).with_columns(verified=pl.lit("y")))["correct"] == 0
    assert corrected(table, result.review().with_columns(correction=pl.lit("(ok)")), **options) == [("e", "value", "x")]
    with pytest.raises(InputError, match="review queue"):
        result.score(result.review())


def test_an_unfilled_sheet_means_nothing(tmp_path):
    fused().write(tmp_path)
    assert_frame_equal(fused(corrections=tmp_path / "review.csv").values, fused().values)
    assert_frame_equal(fused(corrections=filled(" ", "")).values, fused().values)


def test_sheets_of_several_rounds_add_up(tmp_path):
    filled("Nice").write_csv(tmp_path / "review.csv")
    filled(None, None, "Rex").write_csv(tmp_path / "review-2.csv")
    assert {"Nice", "Rex"} <= accepted(fused(corrections=str(tmp_path / "review*.csv")))


@pytest.mark.parametrize(
    ("cell", "words"), [("|", "has no value"), ("(Yes)", "one value of a list"), ("Paris | Nice", "single-valued")]
)
def test_a_cell_that_makes_no_sense_is_refused(cell, words):
    with pytest.raises(InputError, match=words):
        fused(corrections=filled(cell))


def test_sheets_that_disagree_are_refused():
    for other in ("Nice", "(none)"):
        with pytest.raises(InputError, match="Émilie"):
            fused(corrections=pl.concat([filled("Paris"), filled(other)]))
    with pytest.raises(InputError, match="Émilie"):
        fused(corrections=pl.concat([filled(None, None, "(yes)"), filled(None, None, "(none)")]))


@pytest.mark.parametrize("edited", ["correction", "answer"])
def test_a_run_never_replaces_a_sheet_that_someone_has_saved(tmp_path, edited):
    fused().write(tmp_path, audit=1)
    rows = sheet_rows(tmp_path / "review.csv")
    rows[0][edited] = "Nice"
    work = save_sheet(rows, tmp_path / "review.csv").read_bytes()
    for _ in range(2):
        fused(corrections=tmp_path / "review.csv").write(tmp_path)
    assert (tmp_path / "review.csv").read_bytes() == work
    assert sorted(path.name for path in tmp_path.glob("[ra][eu]*.csv")) == ["review-2.csv", "review.csv"]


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
    with pytest.warns(SfvjaxWarning, match="skips the row of 'Émilie', 'kids'"):
        scores = fused().score(audit)
    assert (scores["correct"], scores["responses"], scores["answers"]) == (3, 3, 3)
    with pytest.raises(InputError, match="random"):
        fused(train_gold=filled("Paris"))
    with pytest.raises(InputError, match="train_gold"):
        fused(corrections=audit)


AUDITED = unanimous(*((f"0{entity}", slot, "x") for entity in range(8) for slot in "st"))
ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def audit():
    """Six entities, with two rows each."""
    return sfvjax.aggregate(AUDITED).audit(6, seed=1)


def verified(sheet, where=True):
    return sheet.with_columns(verified=pl.when(where).then(pl.lit("(ok)")))


def promised(sheet):
    return sfvjax.aggregate(AUDITED, preset="paper", train_gold=sheet, decision=Precision(0.5, confidence=0.5))


@pytest.mark.parametrize(
    ("fill", "words"),
    [
        (lambda sheet: verified(sheet, ROW // 2 != 1), "skips the row"),
        (lambda sheet: verified(sheet, ROW < 5), "skips the row"),
        (lambda sheet: verified(sheet, ROW >= 2).reverse(), "skips the row"),
        (lambda sheet: verified(sheet).filter(ROW // 2 != 1), "lost row 3"),
        (lambda sheet: verified(sheet).head(5), "lost row 6"),
        (lambda sheet: verified(sheet, ROW != 3).drop("identity"), "skips the row"),
        (lambda sheet: verified(sheet, ROW < 5).drop("identity"), "skips the row"),
        (lambda sheet: [*verified(sheet).to_dicts(), {"entity": "z", "slot": "s", "verified": "x"}], "not drawn"),
    ],
)
def test_an_audit_that_is_no_longer_a_sample_promises_nothing(audit, fill, words):
    with pytest.raises(InputError, match=f"needs a random sample.*{words}"):
        promised(fill(audit))


def test_an_audit_with_gaps_still_teaches_but_gives_no_interval(audit):
    sheet = verified(audit, ROW != 1)
    assert any("not a random sample" in note for note in sfvjax.aggregate(AUDITED, train_gold=sheet).notes)
    with pytest.raises(InputError, match="needs a random sample"):
        sfvjax.cross_validate(AUDITED, sheet, folds=2, decision=Precision(0.5, confidence=0.5))
    with pytest.warns(SfvjaxWarning), pytest.raises(InputError, match="needs a random sample"):
        sfvjax.source_value(AUDITED, sheet)


def test_the_first_entities_of_an_audit_are_a_sample_however_they_are_saved(audit, tmp_path):
    sheet = verified(audit, ROW < 8)
    verified(sfvjax.aggregate(AUDITED).audit(2, seed=1)).write_csv(tmp_path / "audit.csv")
    sheet.tail(-4).write_csv(tmp_path / "audit-2.csv")
    rewritten = sheet.with_columns(pl.col("entity").cast(int))
    for saved in (sheet.reverse(), sheet.head(8), sheet.drop("identity"), rewritten, str(tmp_path / "audit*.csv")):
        assert_frame_equal(promised(saved).held_out, promised(sheet).held_out)
    assert len(promised(sheet).held_out) == 8


def test_two_auditors_who_disagree_are_refused(audit):
    with pytest.raises(InputError, match="conflicting labels"):
        promised(pl.concat([verified(audit), audit.head(1).with_columns(verified=pl.lit("y"))]))
