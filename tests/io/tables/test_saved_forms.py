import bz2
import datetime as dt
import gzip
import io
import lzma
import re
import zipfile

import pytest
import xlsxwriter

from sfvjax.errors import InputError, SettingError
from sfvjax.io import files
from sfvjax.io.tables import read_claims, read_gold, read_hierarchy, read_weights, reader

CSV = b"source,entity,value\na,e,007\nb,e,NA\n"
ROWS = [line.split(",") for line in CSV.decode().split()]


def zipped(content, names=("data/table.csv", "__MACOSX/._table.csv")):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yyyy", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}


@pytest.mark.parametrize("suffix", PACKERS)
def test_every_format_may_be_compressed(save, suffix):
    clean, parquet = read_claims(save(CSV)).rows, io.BytesIO()
    clean.write_parquet(parquet)
    for content in (CSV, clean.write_ndjson().encode(), parquet.getvalue(), workbook(claims=ROWS)):
        assert read_claims(save(PACKERS[suffix](content), f"table.{suffix}")).rows.equals(clean)


@pytest.mark.parametrize("pack", PACKERS.values())
def test_cut_and_oversized_archives_are_refused(save, monkeypatch, pack):
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_claims(save(pack(CSV)[:-9]))
    monkeypatch.setattr(files, "LARGEST_UNPACKED", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_claims(save(pack(CSV * 100)))


@pytest.mark.parametrize(("codec", "padding"), [(gzip, b""), (bz2, b""), (lzma, b""), (lzma, bytes(8))])
def test_every_stream_is_read_or_the_file_is_refused(save, codec, padding):
    first, second = codec.compress(CSV) + padding, codec.compress(b"c,e,later\n")
    assert read_claims(save(first + second + padding)).rows["value"].to_list() == ["007", "NA", "later"]
    for damaged in (b"?" + second[1:], second[:2], second[:-5]):
        with pytest.raises(InputError, match="cannot be unpacked"):
            read_claims(save(first + damaged))


def test_an_archive_holds_one_file(save):
    with pytest.raises(InputError, match="holds 2 files"):
        read_claims(save(zipped(CSV, ["a.csv", "b.csv"])))


def test_compression_is_no_part_of_a_source_name(save):
    paths = [save(gzip.compress(b"entity,value\ne,v\n"), f"{name}.csv.gz") for name in "ab"]
    assert read_claims(paths).rows["source"].to_list() == ["a", "b"]


def test_workbook_cells_read_as_shown(save):
    shown = [
        *[(text, text) for text in ("007", "1e3", "NULL", "2020-01-02 00:00:00")],
        *[(3.0, "3"), (-2.5, "-2.5"), (0.1 + 0.2, "0.3"), (1e-12, "1e-12"), (123456789012345, "123456789012345")],
        (True, "true"),
        (dt.date(2020, 1, 2), "2020-01-02"),
        (dt.datetime(2020, 1, 2, 3, 4, 5), "2020-01-02T03:04:05"),
        (dt.time(3, 4), "03:04:00"),
    ]
    rows = [["Survey"], [], [*ROWS[0], "Confidence"], *(["a", "e", cell, 0.123456789012] for cell, _ in shown)]
    claims = read_claims(save(workbook(answers=rows), "table.xlsx"))
    assert claims.rows["value"].to_list() == [text for _, text in shown]
    assert set(claims.rows["confidence"]) == {0.123456789012}
    assert "skipped 2 rows above" in claims.notes[0]


@pytest.mark.parametrize("date_1904", [False, True])
def test_workbook_times(tmp_path, date_1904):
    cells = {
        "2021-03-04T05:06:07.250": (dt.datetime(2021, 3, 4, 5, 6, 7, 250_000), "yyyy-mm-dd hh:mm:ss.000"),
        "00:01:02.500": (dt.time(0, 1, 2, 500_000), "mm:ss.0"),
        "P1DT6H": (1.25, "[h]:mm"),
    }
    with xlsxwriter.Workbook(tmp_path / "times.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ROWS[0])
        for number, (cell, shown) in enumerate(cells.values(), 1):
            sheet.write_row(number, 0, ["a", "e"])
            sheet.write(number, 2, cell, book.add_format({"num_format": shown}))
    assert read_claims(tmp_path / "times.xlsx").rows["value"].to_list() == list(cells)


def test_a_formulas_error_is_no_claim_and_never_a_confidence_or_gold(tmp_path):
    path = tmp_path / "errors.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([[*ROWS[0], "score"], ["a", "e", "x"], ["b", "e"]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C3", "=NA()", None, "#N/A")
        sheet.write_formula("D2", "=A9", None, "#REF!")
    assert read_claims(path).rows["value"].to_list() == ["x"]
    with pytest.raises(InputError, match="row 2, column 'confidence': '#REF!' is a formula's error"):
        read_claims(path, columns={"confidence": "score"})
    with pytest.raises(InputError, match="row 3, column 'value': '#N/A'"):
        read_gold(path)


def test_whole_numbers_in_a_workbook_keep_all_their_digits(save):
    ids = [4000123412341230, 4000123412341231, 2**53 - 1]
    rows = [["source", "entity", "value"], *(["a", number, number] for number in ids), ["a", "mole", 6.02e23]]
    claims = read_claims(save(workbook(claims=rows), "ids.xlsx"))
    assert claims.rows.select("entity", "value").rows() == [*((str(n), str(n)) for n in ids), ("mole", "6.02e+23")]


@pytest.mark.parametrize(
    ("row", "column"), [([4000123412341230, "x"], "entity"), ([2**60, "x"], "entity"), (["e", 2**53 + 1], "value")]
)
def test_ids_that_a_workbook_has_rounded_are_refused(save, row, column):
    with pytest.raises(InputError, match=f"row 2, column '{column}'.*more digits than a workbook keeps"):
        read_claims(save(workbook(claims=[["source", "entity", "value"], ["a", *row]]), "ids.xlsx"))


def test_a_workbooks_column_names_stay_as_written(save):
    path = save(workbook(claims=[["entity", "model 2.0", "model 2", 7], ["e", "x", "y", "z"]]))
    assert read_claims(path, wide=True).rows["source"].to_list() == ["model 2.0", "model 2", "7"]


def test_each_reader_finds_its_sheet(save):
    tree, weights = [["child", "parent"], ["x", "y"]], [["source", "weight"], ["a", 2]]
    path = save(workbook(empty=[], gold=[["entity", "value"], ["e", 1]], claims=ROWS, tree=tree, weights=weights))
    assert read_claims(path).rows.height == 2
    assert read_hierarchy(path)["id"].to_list() == ["x", "y"]
    assert read_weights(path).rows() == [("a", 2.0)]
    with pytest.raises(InputError, match="'gold', 'claims' could each be"):
        read_gold(path)


def test_workbook_errors_give_the_sheet_and_row(save):
    with pytest.raises(InputError, match="sheet 'one', row 5, column 'entity'"):
        read_claims(save(workbook(one=[[], *ROWS, ["c", "", "v"]])))


def test_a_stray_cell_in_the_far_corner_is_refused(save):
    rows = [*ROWS, *[[]] * 9996, [*[None] * 16382, "stray"]]
    declared, undeclared = workbook(claims=rows), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(declared)) as old, zipfile.ZipFile(undeclared, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<dimension .*?/>", b"", old.read(name)))
    for content in (declared, undeclared.getvalue()):
        with pytest.raises(InputError, match="cell XFD10000, beyond the limit"):
            read_claims(save(content))


def test_crowd_kit_names(save):
    rows = read_claims(save("task,worker,label\nt,w,cat\n")).rows
    assert rows.select("source", "entity", "value").rows() == [("w", "t", "cat")]
    for content in ("task,label\nt,cat\n", "task,label,true_label\nt,dog,cat\n"):
        assert read_gold(save(content)).rows.rows() == [("t", "value", "cat")]


def test_mapped_columns(save):
    columns = {"source": "Model", "value": "answer"}
    claims = read_claims(save("Title\nmodel;source;entity;answer\nm;web;e;v\n"), columns=columns)
    assert claims.rows.select("source", "value").rows() == [("m", "v")]
    for name in ("answer", "value"):
        assert read_gold(save(f"entity,{name}\ne,v\n"), columns).rows["value"].to_list() == ["v"]
    with pytest.raises(InputError, match=r"""no 'score' column.*columns\["confidence"\]"""):
        read_claims(save(CSV), columns={"confidence": "score"})
    with pytest.raises(SettingError, match="key 'model'"):
        read_claims(save(CSV), columns={"model": "source"})


def test_wide_tables(save):
    path = save("question,GPT,b\nq,x,\nr,y,z\n")
    rows = read_claims(path, columns={"entity": "question"}, wide=True).rows
    assert rows.select("source", "entity", "value").rows() == [("GPT", "q", "x"), ("GPT", "r", "y"), ("b", "r", "z")]
    with pytest.raises(InputError, match=r"columns=.*wide=True"):
        read_claims(path)
    with pytest.raises(InputError, match="'source' as a source"):
        read_claims(save(CSV), wide=True)


def test_percentages(save):
    path = save("source;entity;value;confidence\na;e;v;80%\nb;e;v;12,5 %\n")
    assert read_claims(path).rows["confidence"].to_list() == [0.8, 0.125]


def test_limits_on_fields_and_nesting(save, monkeypatch):
    line = '{"source": "a", "entity": "e", "value": "%s", "more": %s}'
    assert read_claims(save(line % ("[" * 500, "[" + "[]," * 500 + "[]]"))).rows.height == 1
    with pytest.raises(InputError, match=r"line 1.*100 levels"):
        read_claims(save(line % ("v", "[" * 100_000 + "]" * 100_000)))
    monkeypatch.setattr(reader, "LONGEST_FIELD", 2)
    with pytest.raises(InputError, match=r"line 2, column 'value'.*limit of 2 bytes"):
        read_claims(save(CSV))
