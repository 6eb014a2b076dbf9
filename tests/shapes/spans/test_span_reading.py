import json

import numpy as np
import polars as pl
import pytest
from support import json_lines

from sfvjax.errors import InputError
from sfvjax.shapes.spans.shape import Spans, tags_of

TAGS = {
    "a": [["B-PER", "I-PER", "O", "B-LOC"], ["O", "O"]],
    "b": [["O", "B-PER", "O", "B-LOC"], ["B-LOC", "O"]],
}
TABLE = "source,document,start,end,label\na,0,0,2,PER\na,0,3,4,LOC\na,1,,,\nb,0,1,2,PER\nb,0,3,4,LOC\nb,1,0,1,LOC\n"
BY_DOCUMENT = [(source, number, tags) for source, own in TAGS.items() for number, tags in enumerate(own)]
BY_TOKEN = [(source, number, at, tag) for source, number, tags in BY_DOCUMENT for at, tag in enumerate(tags)]


def read_spans(given, **settings):
    return Spans(**settings).encode(given)


def rows(given, **options):
    claims = read_spans(given, **options).rows
    return claims.sort(claims.columns).rows()


def marks(tags):
    return sorted(read_spans({"a": [tags]}).rows.select("start", "end", "slot").rows())


def column_file(documents):
    body = "\r\n".join("".join(f"word NN {tag}\r\n" for tag in tags) for tags in documents)
    return f"\ufeff-DOCSTART- -X- O\r\n\r\n# a comment\r\n{body}\r\n\r\n"


def test_every_form_gives_the_same_claims(save):
    expected = rows(save(TABLE))
    by_document = pl.DataFrame(BY_DOCUMENT, ["source", "document", "tags"], orient="row")
    by_token = pl.DataFrame(BY_TOKEN, ["source", "document", "position", "tag"], orient="row")
    for source, documents in TAGS.items():
        save(column_file(documents), f"columns/{source}.txt")
        folder = save(
            json_lines(*by_document.filter(source=source).drop("source").to_dicts()), f"json/{source}.jsonl"
        ).parent
    forms = [
        TAGS,
        {source: dict(enumerate(own)) for source, own in TAGS.items()},
        {source: [np.array(tags) for tags in own] for source, own in TAGS.items()},
        {"a": TAGS["a"], "b": pl.read_csv(TABLE.encode()).filter(source="b").drop("source")},
        by_document,
        by_document.to_dicts(),
        by_document.with_columns(pl.col("tags").list.join(" ")),
        save(by_document.to_pandas().to_csv(), "pandas.csv"),
        by_token.drop("position"),
        by_token.with_columns(pl.col("position") + 1).sample(fraction=1, shuffle=True, seed=0),
        folder,
        folder.parent / "columns",
        pl.read_csv(TABLE.encode()).to_pandas(),  # Its offsets are floats.
        save(TABLE.replace(",", ";").replace("\n", "\r\n").encode("utf-16"), "saved.csv"),
        save(TABLE + TABLE.partition("\n")[2], "twice.csv"),
    ]
    for form in forms:
        assert rows(form) == expected


def test_spans_in_a_list_of_each_record_are_found_by_paths(save):
    table = pl.read_csv(TABLE.encode()).group_by("source", "document").agg(spans=pl.struct("start", "end", "label"))
    records = [row | {"spans": [span for span in row["spans"] if span["label"]]} for row in table.to_dicts()]
    columns = {name: f"spans.*.{name}" for name in ("start", "end", "label")}
    assert rows(save(json.dumps(records), "spans.json"), columns=columns) == rows(save(TABLE))


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("B-X B-X I-X", [(0, 1, "X"), (1, 3, "X")]),
        ("I-X I-X B-X O I-X", [(0, 2, "X"), (2, 3, "X"), (4, 5, "X")]),
        ("B-X I-Y", [(0, 1, "X"), (1, 2, "Y")]),
        ("B-X E-X I-X S-X U-X B-X L-X", [(0, 2, "X"), (2, 3, "X"), (3, 4, "X"), (4, 5, "X"), (5, 7, "X")]),
        ("B I O B", [(0, 2, "span"), (3, 4, "span")]),
        ("B-work-of-art I-work-of-art B-O", [(0, 2, "work-of-art"), (2, 3, "O")]),
    ],
)
def test_tagging_schemes(tags, spans):
    assert marks(tags.split()) == spans


@pytest.mark.parametrize("seed", range(10))
def test_tags_are_written_as_they_are_read(seed):
    rng = np.random.default_rng(seed)
    spans = marks(["B-X", *rng.choice(["O", "B-X", "I-X", "B-Y", "I-Y"], 20)])
    tags = tags_of(spans, 21)
    assert (marks(tags), len(tags)) == (spans, 21)
    assert all(tag[0] != "I" or before[1:] == tag[1:] for before, tag in zip(["O", *tags], tags, strict=False))


def test_a_span_does_not_run_on_into_the_next_document():
    assert read_spans({"a": [["B-X"], ["I-X"]]}).rows.select("entity", "value").sort("entity").rows() == [
        ("0", "0-1"),
        ("1", "0-1"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,document,start,end,label\na,d,3,3,X", "line 2, column 'end'.*exclusive"),
        ("source,document,start,end,label\na,d,-1,3,X", "line 2, column 'start'.*not an offset"),
        ("source,document,start,end,label\na,d,1.5,3,X", "not an offset"),
        ("source,document,start,end,label\na,d,0,1,X\na,d,1,,X", "line 3, column 'end': the cell is empty"),
        ("source,document,start,end,label\na,d,1,3,", "column 'label': the cell is empty"),
        ("source,document,start,end,label\na,,1,3,X", "column 'document'"),
        ("source,document,start,end,confidence\na,d,1,3,7", "outside \\[0, 1\\]"),
        ("source,doc,start,end\na,d,1,3", "no 'document' column"),
        ("source,document,start,end,entity\na,d,1,3,PER", "no 'label' column"),
        ("document,start,end\nd,1,3", "no 'source' column"),
        ("source,document,tags\na,d,O 1 2", "line 2, column 'tags': '1' is not a tag"),
        ("source,document,tags\na,d,O B-X\nb,d,B-X", "'b' has tags for 1 tokens, but 'a' reaches to 2"),
        ("source,document,position,tag\na,d,0,O\na,d,0,B-X", "line 3, column 'position'.*repeated"),
    ],
)
def test_mistakes_are_named(save, text, message):
    with pytest.raises(InputError, match=message):
        read_spans(save(text))


def test_documents_with_no_names_must_be_equally_many(save):
    with pytest.raises(InputError, match=r"'a' has 2 documents\. The source 'b' has 1"):
        read_spans({"a": TAGS["a"], "b": TAGS["b"][:1]})
    with pytest.raises(InputError, match=r"a\.txt, line 2, column 'tags': 'PER' is not a tag"):
        read_spans({"a": save("Ada B-PER\nKing PER\n", "a.txt")})
