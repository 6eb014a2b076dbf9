"""Spans as tools write them."""

import json

import numpy as np
import polars as pl
import pytest
from support import json_lines

from sfvjax.errors import InputError, SettingError
from sfvjax.notes import collecting_notes
from sfvjax.shapes.spans.reading import SpanLayout, read_spans, read_true_spans

SPAN = ("document", "start", "end", "label")
RESULT = "annotations.*.result.*.value."
STUDIO = {"document": "id", "start": RESULT + "start", "end": RESULT + "end", "label": RESULT + "labels"}
ANNOTATOR = {"source": "annotations.*.completed_by"}
LISTED = {name: f"spans.*.{name}" for name in ("start", "end", "label")}
TEXT = "Ida Roe left Elmford for Oakdale"


def layout(columns=None, where=None, inclusive=False):
    return SpanLayout(columns or {}, where, inclusive, None)


def marked(rows):
    return sorted(set(rows.drop_nulls("start").select(SPAN).rows()))


def spans(given, **settings):
    return marked(read_spans(given, layout(**settings))[0])


def readings(given, **settings):
    return sorted(set(read_spans(given, layout(**settings))[0].select("source", "document").rows()))


def notes(given, **settings):
    with collecting_notes() as collected:
        read_spans(given, layout(**settings))
    return " ".join(collected)


def table(*rows, **common):
    return [{"source": "a", "document": "d", "start": s, "end": e, "label": label, **common} for s, e, label in rows]


def annotation(user, *bounds, cancelled=False):
    result = [{"value": {"start": start, "end": end, "labels": ["PER"]}} for start, end in bounds]
    return {"completed_by": user, "was_cancelled": cancelled, "result": result}


TASKS = [
    {"id": 1, "annotations": [annotation(7, (0, 3)), annotation(8)]},
    {"id": 2, "annotations": [annotation(7, (4, 6), cancelled=True), annotation(8, (1, 2))]},
    {"id": 3, "annotations": [annotation(7, cancelled=True)]},
    {"id": 4, "annotations": []},
]
NOT_CANCELLED = {"annotations.*.was_cancelled": False}


def test_who_cancelled_has_not_read_the_document():
    settings = {"columns": STUDIO | ANNOTATOR, "where": NOT_CANCELLED}
    for tasks in (TASKS, pl.DataFrame(TASKS)):
        assert readings(tasks, **settings) == [("7", "1"), ("8", "1"), ("8", "2")]
        assert spans(tasks, **settings) == [("1", 0, 3, "PER"), ("2", 1, 2, "PER")]
        assert "dropped 2 items" in notes(tasks, **settings)
        assert "set aside 2 tasks that nobody did" in notes(tasks, **settings)


def test_an_export_of_one_annotator_or_of_the_gold_has_undone_tasks_too():
    assert readings({"a": TASKS}, columns=STUDIO, where=NOT_CANCELLED) == [("a", "1"), ("a", "2")]
    own = [
        {"id": n, "annotations": own} for n, own in enumerate([[annotation(9)], [], [annotation(9, cancelled=True)]])
    ]
    gold = read_true_spans(own, layout(STUDIO | ANNOTATOR, NOT_CANCELLED), frozenset())
    assert gold["document"].to_list() == ["0"]
    with pytest.raises(InputError, match="nobody has done any"):
        spans(TASKS[3:], columns=STUDIO | ANNOTATOR)


def test_gold_is_not_selected_by_its_source_or_by_a_path_that_it_lacks():
    gold = read_true_spans(table((0, 1, "X")), layout(where={"source": "b", "answer": "accept"}), frozenset())
    assert marked(gold) == [("d", 0, 1, "X")]


def test_a_source_whose_spans_are_all_dropped_has_read_the_document():
    found = [{"start": 0, "end": 1, "label": "X"}, {"start": 2, "end": 3, "label": "Y"}]
    rows = [{"document": "0", "spans": found}, {"document": "1", "spans": found[1:]}]
    for given, settings in (
        (rows, {"columns": LISTED, "where": {"spans.*.label": "X"}}),
        ([found, found[1:]], {"where": {"label": "X"}}),
    ):
        assert spans({"a": given}, **settings) == [("0", 0, 1, "X")]
        assert readings({"a": given}, **settings) == [("a", "0"), ("a", "1")]


def test_a_source_that_lacks_the_path_has_no_say():
    given = {"a": table((0, 1, "X"), answer="accept"), "b": {"d": [(0, 1, "X")]}}
    assert readings(given, where={"answer": "accept"}) == [("a", "d")]
    assert readings(given, where={"answer": ["accept", None]}) == [("a", "d"), ("b", "d")]


def test_spans_without_offsets_are_set_aside():
    rows = table((0, 2, "X")) + table((None, None, "X"), (3, None, "X"), (-1, -1, "X"), document="e")
    assert spans(rows) == [("d", 0, 2, "X")]
    assert readings(rows) == [("a", "d"), ("a", "e")]
    assert "set aside 3 spans with no offsets. The first is at row 2" in notes(rows)
    with pytest.raises(InputError, match="row 2, column 'start'"):
        read_true_spans(rows[:2], layout(), frozenset())


def test_mistyped_offsets_are_not_taken_for_missing_ones():
    rows = [{"source": "a", "document": "d", "spans": [{"from": 0, "to": 2}]}]
    with pytest.raises(InputError, match="row 1: this span lacks its start or its end, and so do all the others"):
        spans(rows, columns=LISTED)


def test_a_broken_reply_is_no_reading():
    whole = 'Sure:\n```json\n[{"start": 0, "end": 2, "label": "X"}]\n```'
    rows = [{"document": name, "spans": text} for name, text in (("d", whole), ("e", whole[:30]), ("f", "[]"))]
    assert spans({"a": rows}, columns=LISTED) == [("d", 0, 2, "X")]
    assert readings({"a": rows}, columns=LISTED) == [("a", "d"), ("a", "f")]


def test_inclusive_ends(save):
    rows = table((2, 2, "X"), (4, 6, "X"), (None, None, None))
    assert spans(rows, inclusive=True) == [("d", 2, 3, "X"), ("d", 4, 7, "X")]
    assert marked(read_true_spans(rows, layout(inclusive=True), frozenset())) == spans(rows, inclusive=True)
    brat = save("T1\tX 2 3\tx\n", "gold/d.ann")
    assert marked(read_true_spans(brat, layout(inclusive=True), frozenset())) == [("d", 2, 3, "X")]
    with pytest.raises(InputError, match="inclusive=True"):
        spans(rows)
    with pytest.raises(InputError, match="before the start"):
        spans(table((3, 2, "X")), inclusive=True)
    with pytest.raises(SettingError, match="only tags"):
        spans({"a": [["B-X"]]}, inclusive=True)


def test_white_space_is_trimmed_by_the_text_of_the_document_or_of_the_span(save):
    padded = table((14, 22, "LOC"), (15, 23, "LOC"), (0, 10, "PER"), text=f"  {TEXT}")
    expected = [("d", 2, 9, "PER"), ("d", 15, 22, "LOC")]
    assert spans(padded) == spans(save(pl.DataFrame(padded).write_csv())) == expected
    assert spans({"a": padded, "b": table((14, 23, "LOC"))}) == expected
    assert "Trimmed white space from 3 spans" in notes(padded)
    own = table((14, 22, "LOC"), text=" Elmford") + table((2, 10, "PER"), text="Ida Roe\n")
    assert spans(own) == expected


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("I a b c", [(1, 3)]),
        (TEXT, [(0, 2), (3, 4), (3, 6), (5, 6)]),
        ("An unpronounceable name", [(2, 7), (1, 9)]),  # Word pieces, which are more than the words.
        ("New York", [(3, 5)]),
        (TEXT.split(), [(3, 6)]),
    ],
)
def test_token_offsets_beside_a_text_stay(text, bounds):
    rows = table(*((start, end, "X") for start, end in bounds), text=text)
    assert spans(rows) == sorted(("d", start, end, "X") for start, end in bounds)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([(4, 6, "I-X"), (0, 3, "B-X"), (6, 7, "I-X"), (0, 3, "B-X")], [(0, 7, "X")]),
        ([(0, 3, "I-X"), (4, 7, "I-X"), (13, 20, "I-X")], [(0, 7, "X"), (13, 20, "X")]),
        ([(0, 3, "B-X"), (4, 7, "B-X"), (8, 12, "O"), (13, 20, "I-Y")], [(0, 3, "X"), (4, 7, "X"), (13, 20, "Y")]),
        ([(0, 1, "I-X"), (1, 2, "I-X"), (3, 4, "I-X")], [(0, 2, "X"), (3, 4, "X")]),
        ([(0, 3, "B-cell"), (4, 7, "T-cell")], [(0, 3, "B-cell"), (4, 7, "T-cell")]),
        ([(0, 3, "E-mail")], [(0, 3, "E-mail")]),
    ],
)
def test_pieces_are_joined(pieces, expected):
    assert [span[1:] for span in spans(table(*pieces))] == expected


def test_a_text_or_a_position_shows_which_pieces_are_neighbours():
    pieces = table((0, 3, "I-X"), (5, 8, "I-X"), (9, 12, "I-X"))
    expected = [("d", 0, 8, "X"), ("d", 9, 12, "X")]
    assert spans([{**piece, "text": "Ida\n\nRoe/Max"} for piece in pieces]) == expected
    assert spans([{**piece, "position": at} for piece, at in zip(pieces, (1, 2, 4), strict=True)]) == expected


def test_pieces_join_within_one_sources_document():
    pieces = [
        {"entity": tag, "start": at, "end": at + 2, "score": p} for tag, at, p in (("B-X", 0, 1), ("I-X", 2, 0.5))
    ]
    given = {"a": [pieces, [{**pieces[1], "start": 4, "end": 6}]], "b": [[(0, 4, "X")], []]}
    rows, _ = read_spans(given, layout({"confidence": "score"}))
    assert sorted(rows.drop_nulls("start").select("source", *SPAN, "confidence").rows()) == [
        ("a", "0", 0, 4, "X", 0.75),
        ("a", "1", 4, 6, "X", 0.5),
        ("b", "0", 0, 4, "X", 1),
    ]


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("# text = vitamin B\n1\tvitamin C\tB-X\tO\n2\t\tI-X\tB-Y\n\n1\t#\tO\tO\n", "2"),
        ("B-X Ida\nI-X Roe\n\nO left\n", "0"),
        ("Ida B-X O\nRoe I-X B-Y\n\nleft O O\n", "-2"),
        ("".join(f"1\tw\t{tag}" + "\t_" * 7 + end for tag, end in (("B-X", "\n"), ("I-X", "\n\n"), ("O", "\n"))), "2"),
    ],
)
def test_the_tags_may_be_in_any_column(save, text, position):
    given = {"a": save(text, "a.tsv")}
    assert spans(given, columns={"tags": position}) == [("0", 0, 2, "X")]
    assert readings(given, columns={"tags": position}) == [("a", "0"), ("a", "1")]


def test_a_wrong_position_of_the_tags_is_named(save):
    with pytest.raises(InputError, match="line 1, column 'tags': 'Ida' is not a tag"):
        spans({"a": save("1\tIda\tB-X\n")}, columns={"tags": "1"})


def test_a_headerless_table_of_spans_goes_by_position(save):
    columns = {"document": "0", "start": "2", "end": "3", "label": "1"}
    for text in ("d\tX\t0\t2\n", "0,1,2,3\nd,X,0,2\n", "document,start,end,label\nd,0,2,X\n"):
        assert spans({"a": save(text)}, columns=columns) == [("d", 0, 2, "X")]


@pytest.mark.parametrize("text", ["1\tIda\tB-X\t-\n", "Ida\n", "d,0,2,PER\n", "the B-X x\nend O x\n", "# only\n", "\n"])
@pytest.mark.parametrize("columns", [{}, {"tags": "7"}, {"tags": "0"}])
def test_any_other_headerless_file_is_refused(save, text, columns):
    with pytest.raises(InputError, match=r"table\.csv"):
        spans({"a": save(text)}, columns=columns)


@pytest.fixture
def brat(save):
    lines = ["T1\tPER 0 8\tIda Roe ", "T2\tLOC 13 20;25 32\tElmford Oakdale", "R1\tLeft Arg1:T1 Arg2:T2"]
    lines += ["#1\tAnnotatorNotes T1\tunsure", "A1\tNegated T1", "*\tSame T1 T2", "E1\tMove:T1", ""]
    for name, text in (("ida/note", "\r\n".join(lines)), ("ida/more/memo", ""), ("max/note", "T4\tPER 0 3\tIda")):
        save(text, f"brat/{name}.ann")
        save(TEXT, f"brat/{name}.txt")
    save(TEXT, "brat/max/memo.txt")
    save("x", "brat/max/.stats_cache")
    return save("[entities]\nPER\n", "brat/annotation.conf").parent


def test_brat_folders(brat):
    for given in (brat, f"{brat}/**/*.ann", [brat / "ida", brat / "max"], {n: brat / n for n in ("ida", "max")}):
        assert readings(given) == [("ida", "memo"), ("ida", "note"), ("max", "note")]
        assert [span[1:] for span in spans(given)] == [(0, 3, "PER"), (0, 7, "PER"), (13, 20, "LOC"), (25, 32, "LOC")]
    assert readings(f"{brat}/*") == [("ida", "note"), ("max", "note")]
    assert "ignored 5 lines of relations" in notes(brat)
    assert "each fragment of 1 discontinuous span" in notes(brat)


def test_brat_as_gold_and_its_mistakes(brat, save):
    assert marked(read_true_spans(brat / "max", layout(), frozenset())) == [("note", 0, 3, "PER")]
    with pytest.raises(InputError, match="cannot be their gold"):
        read_true_spans(brat / "ida/more", layout(), read_spans(brat, layout())[1])
    with pytest.raises(InputError, match="one annotator's document 'note'"):
        spans({"all": brat})
    with pytest.raises(InputError, match=r"bad\.ann, line 2: 'T2 PER' is not an annotation"):
        spans(save("T1\tPER 0 3\tIda\nT2 PER\n", "bo/bad.ann"))


def test_lists_with_an_entry_for_each_text(save):
    pairs = [(TEXT, {"entities": [(0, 7, "PER"), (12, 20, "LOC")]}), ("Rain", {"entities": []})]
    triples = [[(0, 7, "PER"), (13, 20, "LOC")], []]
    dicts = [[{"entity_group": k, "score": np.float32(1), "start": s, "end": e} for s, e, k in own] for own in triples]
    as_json = json.loads(json.dumps(dicts, default=float))
    files = [save(json.dumps(form), f"{k}.json") for k, form in enumerate([pairs, as_json])]
    files += [save(json_lines(*form), f"{k}.jsonl") for k, form in enumerate([pairs, as_json])]
    for form in (pairs, triples, dicts, dict(enumerate(dicts)), *files):
        assert spans({"a": form}) == [("0", 0, 7, "PER"), ("0", 13, 20, "LOC")]
        assert readings({"a": form, "b": [[], None]}) == [("a", "0"), ("a", "1"), ("b", "0")]
    assert readings(files[:2]) == [("0", "0"), ("0", "1"), ("1", "0"), ("1", "1")]
    assert spans({"a": save(json_lines(pairs[0]), "one.jsonl")}) == spans({"a": pairs})
    assert spans({"a": [[], []]}, columns={"label": "entity_group", "confidence": "score"}) == []


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ([("Sun", {"entities": []})], "'Rain' as document 0. The source 'b' has 'Sun'"),
        ([("Rain", {"cats": {}})], "document '0'.*has no list of spans"),
        ([[(0, 2)]], r"document '0', span 1: '\(0, 2\)' is not a span"),
        ([[(0, 2, "X"), (3, 1, "X")]], "document '0', span 2, column 'end'"),
        ([[], []], "'a' has 1 documents"),
    ],
)
def test_mistakes_in_lists_are_named(other, message):
    with pytest.raises(InputError, match=message):
        spans({"a": [("Rain", {"entities": [(0, 4, "X")]})], "b": other})


def test_spans_grouped_under_their_label():
    rows = [
        {"document": "d", "found": {"shop": [{"at": 0, "to": 6}, {"at": 8, "to": 9}], "date": []}},
        {"document": "e", "found": {"price": [{"at": 1, "to": 2}]}},
        {"document": "f", "found": {}},
    ]
    columns = {"start": "found.*.*.at", "end": "found.*.*.to", "label": "found.*"}
    for given in ({"a": rows}, {"a": pl.DataFrame(rows)}):
        assert spans(given, columns=columns) == [("d", 0, 6, "shop"), ("d", 8, 9, "shop"), ("e", 1, 2, "price")]
        assert readings(given, columns=columns) == [("a", "d"), ("a", "e"), ("a", "f")]
        assert notes(given, columns=columns) == ""
        assert spans(given, columns=columns, where={"found.*": "price"}) == [("e", 1, 2, "price")]
