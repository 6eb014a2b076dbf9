import json

import numpy as np
import polars as pl
import pytest
from support import command, kinds

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Kind

SPAN = ["document", "start", "end", "label"]
LABELS = ["LOC", "ORG", "PER"]


def table(*rows):
    """From rows such as "a d 0 2 PER", or "a d" for a document that was only read."""
    cells = [[*row.split(), None, None, None][:5] for row in rows]
    return pl.DataFrame(cells, dict.fromkeys(["source", *SPAN], pl.String), orient="row")


def probability(spans, span=("d", 0, 4, "PER"), **options):
    rows = sfvjax.aggregate_spans(spans, **options).spans.select(*SPAN, "probability").rows()
    return {row[:4]: row[4] for row in rows}[span]


def accepted(result):
    return result.spans.filter("accepted").select(SPAN).rows()


def simulated(seed=0, recalls=(0.9, 0.8, 0.6, 0.5, 0.4), documents=40):
    """Sources that miss spans, cut them short, mislabel them and invent others; and the gold."""
    rng = np.random.default_rng(seed)
    gold = [
        (f"d{d}", 6 * k, 6 * k + rng.integers(1, 4), rng.choice(LABELS)) for d in range(documents) for k in range(5)
    ]
    rows = []
    for number, recall in enumerate(recalls):
        for document, start, end, label in gold:
            rows.append((f"s{number}", document, None, None, None))
            if rng.random() < recall:
                end = max(end - (rng.random() < 0.1), start + 1)
                rows.append((f"s{number}", document, start, end, rng.choice(LABELS) if rng.random() < 0.1 else label))
            if rng.random() < 0.1 * recall:
                rows.append((f"s{number}", document, start + 4, start + rng.integers(5, 7), rng.choice(LABELS)))
    return pl.DataFrame(rows, ["source", *SPAN], orient="row"), pl.DataFrame(gold, SPAN, orient="row")


BASE = ["a d 0 4 PER", *(f"{source} e 0 1 PER" for source in "abc"), "z e 2 3 LOC"]


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_silence_counts_only_from_a_source_that_read_the_document_and_gives_the_label(preset):
    alone = probability(table(*BASE), preset=preset)
    assert probability(table(*BASE, "b d", "c d"), preset=preset) < min(alone - 0.2, 0.5)
    assert probability(table(*BASE, "blank d"), preset=preset) < alone - 0.1
    assert probability(table(*BASE, "z d"), preset=preset) == alone


def test_nearly_the_same_bounds_support_each_other():
    silent, near, same = (table(*BASE, "c d", row) for row in ("b d", "b d 1 4 PER", "b d 0 4 PER"))
    assert probability(silent) < probability(near) < probability(same)


def test_a_confidence_weakens_a_span():
    spans = table(*BASE, "b d 0 4 PER", "c d")
    unsure = spans.with_columns(confidence=pl.when(document="d").then(0.4))
    assert probability(unsure) < 0.5 < probability(spans)
    assert probability(spans.with_columns(confidence=pl.when(document="d").then(0.0))) < probability(unsure)


def test_nesting_is_an_option():
    spans = table(*(f"{source} d {span}" for source in "abc" for span in ("0 3 ORG", "2 3 LOC")), "a d 2 5 PER")
    assert len(accepted(sfvjax.aggregate_spans(spans))) == 1
    result = sfvjax.aggregate_spans(spans, nested=True)
    assert accepted(result) == [("d", 0, 3, "ORG"), ("d", 2, 3, "LOC")]
    assert result.tags() == {"d": ["B-ORG", "I-ORG", "I-ORG", "O", "O"]}


def test_the_result_is_coherent_and_beats_a_vote_and_every_source():
    spans, gold = simulated()
    result = sfvjax.aggregate_spans(spans)
    covering = result.spans.with_columns(at=pl.int_ranges("start", "end")).explode("at", empty_as_null=False)
    sums = covering.group_by("document", "at").agg(pl.sum("probability", "accepted"))
    assert sums["probability"].max() < 1 + 1e-6
    assert sums["accepted"].max() == 1

    scores = result.score(gold)
    ours, true = set(accepted(result)), set(gold.rows())
    assert (
        scores["spans"]["exact"]["f1"] == scores["f1"] == pytest.approx(2 * len(ours & true) / (len(ours) + len(true)))
    )
    assert scores["f1"] > max(row["f1"] for row in scores["comparison"][1:]) + 0.02

    votes = spans.drop_nulls().group_by(SPAN).len().filter(pl.col("len") >= 3).drop("len")
    assert scores["comparison"][1]["correct"] == len(true & set(votes.rows()))
    assert sfvjax.aggregate_spans(spans.sample(fraction=1, shuffle=True, seed=1)).spans.equals(result.spans)


def test_sources_that_each_find_a_few_spans_do_not_veto_each_other():
    spans, gold = simulated(recalls=[0.06] * 8)
    result = sfvjax.aggregate_spans(spans)
    assert kinds(result) >= {Kind.ASSUMED, Kind.UNCERTAIN}
    assert result.spans["accepted"].mean() > 0.85
    assert result.score(gold)["f1"] > sfvjax.aggregate_spans(spans, exhaustive=True).score(gold)["f1"] + 0.1


def test_overlap_credits_each_true_span_once_and_needs_its_label():
    spans = table("a d 0 2 PER", "a d 2 4 PER", "a d 5 6 LOC", "a d 7 8 LOC", "a e 0 1 PER", "a f 0 1 PER")
    gold = table("g d 1 3 PER", "g d 5 6 PER", "g d 7 8 LOC", "g d 9 10 ORG", "g e").drop("source")
    scores = sfvjax.aggregate_spans(spans).score(gold)["spans"]
    assert scores["exact"] == pytest.approx({"precision": 1 / 5, "recall": 1 / 4, "f1": 2 / 9})
    assert scores["overlap"] == pytest.approx({"precision": 2 / 5, "recall": 2 / 4, "f1": 4 / 9})


def test_a_saved_model_gives_the_same_spans_and_labels_train_it(tmp_path):
    spans, gold = simulated(documents=20)
    result = sfvjax.aggregate_spans(spans, train_gold=gold.head(40))
    result.write(tmp_path)
    assert result.model.evidence.fitted["converged"]
    assert result.score(gold.tail(60))["f1"] > 0.85
    again = sfvjax.aggregate_spans(spans.filter(pl.col("document") < "d3"), model=tmp_path / "model.json").spans
    in_batch = result.spans.filter(pl.col("document") < "d3")
    assert again["probability"].to_numpy() == pytest.approx(in_batch["probability"].to_numpy(), abs=1e-6)


def test_a_correction_overrules_the_spans_that_it_overlaps():
    spans = table("a d 0 2 PER", "b d 0 2 PER", "a d 4 5 LOC", "b d 4 5 LOC")
    correction = pl.DataFrame({"entity": ["d"], "slot": ["LOC"], "value": ["1:3"]})
    assert accepted(sfvjax.aggregate_spans(spans, corrections=correction)) == [("d", 1, 3, "LOC")]
    with pytest.raises(InputError, match="'Ada' is not a span"):
        sfvjax.aggregate_spans(spans, corrections=correction.with_columns(value=pl.lit("Ada")))


def test_an_explanation_names_the_sources_that_did_not_mark_a_span():
    lines = sfvjax.aggregate_spans(table(*BASE, "b d", "c d 6 7 PER")).explain("d", "PER").splitlines()
    assert {"Left empty by 'b'.", "  Not marked by 'c'.", "  Not marked by 'a'."} <= set(lines)


def test_misuse_is_refused(save):
    path = save(table(*BASE).write_csv(), "spans.csv")
    result = sfvjax.aggregate_spans(path)
    with pytest.raises(InputError, match="cannot be their gold"):
        result.score(path)
    with pytest.raises(InputError, match="The gold has the labels 'span'"):
        result.score(table("g d 0 4 PER").drop("source", "label"))
    with pytest.raises(InputError, match="no 'score' column"):
        sfvjax.aggregate_spans(path, columns={"confidence": "score"})
    with pytest.raises(SettingError, match="is an input of this run"):
        result.write(path.parent)
    with pytest.raises(SettingError, match="describes a table of claims"):
        sfvjax.aggregate_spans(path, wide=True)
    with pytest.raises(SettingError, match="allows what the constraint forbids"):
        sfvjax.aggregate_spans(path, nested=True, constraints=["no_overlap"])
    with pytest.raises(SettingError, match="there are no tags"):
        sfvjax.aggregate([{"source": "a", "entity": "Ada", "value": "London"}]).tags()
    with pytest.raises(InputError, match="same tokens"):
        sfvjax.aggregate_spans({"a": [["B-X", "O"]]}).score([["B-X"]])


def test_the_command_line_writes_spans_and_tags(save, tmp_path):
    rows = ["a,=d,B-PER I-PER O", "b,=d,B-PER I-PER O", "c,=d,O I-PER B-PER", "c,e,O O"]
    save("\n".join(["tagger,document,tags", *rows]), "tags.csv")
    save("document,start,end,type\n=d,0,2,PER\n", "gold.csv")
    options = "data.path=tags.csv data.gold=gold.csv data.columns.source=tagger data.gold_columns.label=type out=o"
    done = command("run", "data=spans", *options.split(), cwd=tmp_path)
    assert "Spans by overlap match: precision 1.000" in done.stdout, done.stderr
    assert list(map(json.loads, (tmp_path / "o/tags.jsonl").read_text().splitlines())) == [
        {"document": "=d", "tags": ["B-PER", "I-PER", "O"]},
        {"document": "e", "tags": ["O", "O"]},
    ]
    assert (tmp_path / "o/spans.csv").read_text().splitlines()[1].startswith("'=d,0,2,PER,0.")
    model = json.loads((tmp_path / "o/model.json").read_text())
    assert (model["grouping"]["type"], model["constraints"]) == ("Exact", [{"type": "NoOverlap", "nested": False}])


@pytest.mark.parametrize(("name", "least"), [("conll_mturk", 0.73), ("restaurants_rules", 0.48)])
def test_real_spans(real_data, name, least):
    folder = real_data / "spans" / name
    assert sfvjax.aggregate_spans(folder / "spans.csv").score(folder / "gold.csv")["f1"] >= least


@pytest.mark.parametrize("form", ["csv", "ndjson", "json", "parquet"])
def test_a_sources_file_of_any_format_cannot_be_the_gold(form, tmp_path):
    spans, path = table("a d 0 4 PER").drop("source"), tmp_path / f"a.{form}"
    getattr(spans, f"write_{form}")(path)
    result = sfvjax.aggregate_spans({"a": path, "b": spans})
    with pytest.raises(InputError, match="cannot be their gold"):
        result.score(path)
