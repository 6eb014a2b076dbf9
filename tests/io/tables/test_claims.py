import polars as pl
import pytest

from sfvjax import aggregate
from sfvjax.errors import InputError, SettingError
from sfvjax.io.tables import read_claims

HEAD = "source,entity,slot,value,confidence\n"


def test_columns_come_in_one_order_and_repeats_stay(save):
    claims = read_claims(save("provenance,value,remark,sample,entity,source\n" + ",x,hm,1,e,a\n" * 2))
    row = {"source": "a", "entity": "e", "slot": "value", "value": "x", "confidence": 1.0}
    assert claims.rows.columns == [*row, "sample", "provenance"]
    assert claims.rows.to_dicts() == [row | {"sample": "1", "provenance": None}] * 2
    assert [note.partition(": ")[2] for note in claims.notes] == ["ignored the column 'remark'."]


def test_empty_values_and_confidences_are_counted(save):
    claims = read_claims(save(HEAD + 'a,e,s, ,n/a\na,e,s,"",1\na,e,s,x,\na,e,s,y,0\n'))
    assert claims.rows.select("value", "confidence").rows() == [("x", 1), ("y", 0)]
    assert claims.notes == (
        "Set aside 2 rows with an empty value.",
        "Counted 1 claim with an empty confidence as 1.",
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",e,s,x,1", "line 2, column 'source': the cell is empty"),
        ("a, ,s,x,1", "line 2, column 'entity'"),
        ("a,e,,x,1", "line 2, column 'slot'"),
        ("a,e,s,x,likely", "line 2, column 'confidence': 'likely' is not a finite number. Write"),
        ("a,e,s,x,NaN", "'NaN' is not a finite number"),
        ("a,e,s,x,1.50\na,e,s,y,-1", r"'1.50' is outside \[0, 1\] \(the first of 2 such rows\). Rescale"),
        ("a,e,s,,1", "every value is empty"),
    ],
)
def test_faults(save, row, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_claims(save(HEAD + row))


def test_scores_of_any_size_must_still_be_finite(save):
    claims = read_claims(save(HEAD + "a,e,s,x,-12.5\na,e,s,y,1e3"), unit_scores=False)
    assert claims.rows["confidence"].to_list() == [-12.5, 1000]
    with pytest.raises(InputError, match="'inf' is not a finite number"):
        read_claims(save(HEAD + "a,e,s,x,inf"), unit_scores=False)


def test_a_file_for_each_source(save, tmp_path):
    save("entity,value\ne,x\n", "radio.csv")
    save("entity,value,source,group\ne,z,wire,g\n", "rest.csv")
    pl.DataFrame({"entity": ["e"], "value": ["y"], "confidence": [0]}).write_parquet(tmp_path / "press.parquet")
    for source in (tmp_path, f"{tmp_path}/*", list(tmp_path.iterdir())):
        claims = read_claims(source)
        rows = claims.rows.drop("entity", "slot").rows()
        assert rows == [("press", "y", 0, None), ("radio", "x", 1, None), ("wire", "z", 1, "g")]
    assert claims.notes == ()


def test_a_note_is_given_once_for_all_its_files(save):
    claims = read_claims([save("entity,value,score\ne,x,1\n", name) for name in ("press.csv", "radio.csv")])
    assert len(claims.notes) == 1
    assert "press.csv and 1 other file: ignored the column 'score'" in claims.notes[0]


def test_files_that_do_not_go_together(save):
    first = save("entity,value\ne,x\n", "old/run.csv")
    with pytest.raises(InputError, match="no 'source' column"):
        read_claims(first)
    with pytest.raises(InputError, match="would both be the source 'run'"):
        read_claims([first, save("entity,value\ne,x\n", "old/run.txt")])
    with pytest.raises(InputError, match=r"run\.csv: there is no 'slot' column.*table\.csv has one"):
        read_claims([first, save(HEAD + "a,e,s,x,1")])


def test_list_slots(save):
    path = save(HEAD + "a,e,children,x,1\na,e,town,y,1")
    assert read_claims(path, ["children"]).list_slots == read_claims(path, "children").list_slots == {"children"}
    with pytest.raises(SettingError, match=r"'Childen'.*Did you mean 'children'"):
        read_claims(path, ["Childen"])
    with pytest.raises(SettingError, match="Choose among 'children', 'town'"):
        read_claims(path, ["age"])


def test_a_columns_name_is_not_found_in_the_start_of_another(save):
    with pytest.raises(SettingError, match="no table of claims has that column"):
        aggregate(save("source,model.size,entity,value\na,7b,e,x\n"), columns={"source": "model"})
