import pytest

from sfvjax.errors import InputError
from sfvjax.io.tables import read_claims

HEAD = "source,entity,slot,value,confidence\n"
BODY = "radio,Inès,town,Besançon,0.75\npress,Inès,town,null,0.5\npress,010,code,1e3,0.125\n"
PLAIN = HEAD + BODY
ROWS = [
    ("radio", "Inès", "town", "Besançon", 0.75),
    ("press", "Inès", "town", "null", 0.5),
    ("press", "010", "code", "1e3", 0.125),
]
FORMS = {
    "plain": PLAIN,
    "no last line end": PLAIN.strip(),
    "mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "Windows-1252": PLAIN.encode("cp1252"),
    "UTF-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "bars": PLAIN.replace(",", "|"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "padding": (HEAD.upper() + BODY).replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "padded quotes": "".join('"' + line.replace(",", '" , "') + '"\n' for line in PLAIN.splitlines()),
    "titles": '"Towns; by source, entity\nvalue\n,,,,\n\n' + PLAIN,
    "blank rows": HEAD + "\n,,\n" + BODY.replace("\n", "\n  \n,,,,,,,\n"),
    "unnamed columns": PLAIN.replace("\n", ",,\n"),
    "header over two lines": HEAD.replace("\n", ',"long\nremark"\n') + BODY.replace("\n", ",\n"),
    "joined files": HEAD + BODY.replace("\n", "\n\ufeff" + HEAD),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_claims(save, form):
    assert read_claims(save(FORMS[form], "a [1], b=é*.csv")).rows.rows() == ROWS


def test_what_was_skipped_is_noted(save):
    notes = read_claims(save("Towns\n\n" + PLAIN + HEAD)).notes
    assert [note.partition(": ")[2] for note in notes] == [
        "skipped 2 lines above the header.",
    ]


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ['"a, ""b""\r\nc"', "d"], ['a, "b"\nc', "d"]),
        (",", ['5" disk', '3" disk'], ['5" disk', '3" disk']),
        ("\t", ['"Doc" Holt', '"Heroes"'], ['"Doc" Holt', '"Heroes"']),
        ("\t", ['"open', "plain", 'close"'], ['"open', "plain", 'close"']),
        ("\t", ['"say ""hi"""', "plain"], ['say "hi"', "plain"]),
        ("\t", ['"a\tb\nc"', "plain"], ["a\tb\nc", "plain"]),
    ],
)
def test_quotes(save, separator, cells, values):
    lines = [HEAD.replace(",", separator), *(separator.join(["x^", "e", "s", c, "1\n"]) for c in cells)]
    assert read_claims(save("".join(lines))).rows["value"].to_list() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + "a,e,s,x\n", "line 5: 4 fields, but the header has 5"),
        (PLAIN + "a,e,s,x,0,5", "line 5: 6 fields.*quotes"),
        (HEAD + "a,e,s,x\na,e,s,x,y,1\n", "line 2: 4 fields"),
        (HEAD + 'a,e,s,"x,1\n' + BODY, "line 2: a field opens with a quote"),
        (HEAD + 'a,e,s,"x"y"z",1\n', "line 2: a field opens with a quote"),
        ((HEAD + 'a,e,s,"x,1\na,e\n').replace(",", "\t"), "line 3: 2 fields"),
        (PLAIN.replace("slot", "Value "), "more than one column is named 'value'"),
        ("Title\n" + PLAIN.replace("value", "answer"), "no 'value' column.*'slot', 'answer', 'confidence'"),
        (BODY, "no 'entity' column.*'radio', 'Inès'"),
        (HEAD, "no rows"),
        (HEAD.strip(), "no rows"),
        (HEAD + ",,,,\n", "no rows"),
        ("", "no rows"),
        (b"PK\x03\x04\x00", "cannot be unpacked"),
    ],
)
def test_faults_are_named(save, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_claims(save(content))


@pytest.mark.parametrize("value", ["regular", 'irregular"'])
def test_line_numbers_count_all_that_was_skipped(save, value):
    content = f'Title\n\n{HEAD}a,e,s,"two\nlines",1\n\n,,,,\n{HEAD}a,e,s,,1\na,e,s,{value},high\n'
    with pytest.raises(InputError, match="line 10, column 'confidence': 'high'"):
        read_claims(save(content))


def test_long_fields_and_wide_tables(save):
    extra = ",x" * 5000 + "\n"
    path = save(f'source,entity,value{extra}a,e,"{"v" * 200_000}"{extra}')
    assert read_claims(path).rows["value"].str.len_chars().to_list() == [200_000]


@pytest.mark.parametrize("value", ["x", '5" disk'])
def test_every_row_may_omit_the_same_unread_columns(save, value):
    head, row = "source,entity,value,Approve,Reject\n", f"a,e,{value}\n"
    claims = read_claims(save(head + row + "\n" + head + row))
    assert claims.rows["value"].to_list() == [value] * 2
    assert "ignored the columns 'Approve', 'Reject'" in claims.notes[0]
    for ragged in (head + row + "b,e,y,\n", head + "b,e,y,,\n" + row, head.replace("Reject", "slot") + row):
        with pytest.raises(InputError, match="3 fields, but the header has 5"):
            read_claims(save(ragged))


@pytest.mark.parametrize("shortened", ["4.00012E+15", "4,5E+11"])
def test_an_id_that_a_spreadsheet_has_shortened_is_refused(save, shortened):
    assert read_claims(save(f"source;entity;value\na;1e3;{shortened}\n")).rows["value"].to_list() == [shortened]
    with pytest.raises(InputError, match=r"line 2, column 'entity'.*has lost digits"):
        read_claims(save(f"source;entity;value\na;{shortened};x\n"))
