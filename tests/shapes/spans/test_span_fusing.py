import json

import numpy as np
import polars as pl
import pytest
from support import command, kinds

import sfvjax
from sfvjax.constraints import NoOverlap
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
    assert probability(table(*BASE, "b d", "c d"), preset=preset) < min(alone - 0.1, 0.5)
    assert probability(table(*BASE, "blank d"), preset=preset) < alone - 0.05
    assert probability(table(*BASE, "z d"), preset=preset) == alone


def test_nearly_the_same_bounds_support_each_other():
    silent, near, same = (table(*BASE, "c d", row) for row in ("b d", "b d 1 4 PER", "b d 0 4 PER"))
    assert probability(silent) < probability(near) < probability(same)


def test_a_confidence_weakens_a_span():
    spans = table(*BASE, "b d 0 4 PER", "c d")
    by_score = [probability(spans.with_columns(confidence=pl.when(document="d").then(s))) for s in (0.0, 0.2, 0.6, 0.9)]
    assert pytest.approx(0) == by_score[0] < by_score[1] < 0.5 < by_score[2] < by_score[3]


@pytest.mark.parametrize("documents", [1, 40])
@pytest.mark.parametrize("sources", ["ab", "abcdefgh"])
def test_a_fixed_score_is_no_probability_but_a_tiny_one_is_improbable(sources, documents):
    scores = {"NAME": 0.95, "PHONE": 0.4, "ZIP": 0.03}
    rows = [
        {"source": source, "document": document, "start": 5 * k, "end": 5 * k + 2, "label": label, "confidence": score}
        for source in sources
        for document in range(documents)
        for k, (label, score) in enumerate(scores.items())
    ]
    assert [span[3] for span in accepted(sfvjax.aggregate_spans(rows))] == ["NAME", "PHONE"] * documents
    assert accepted(sfvjax.aggregate_spans([row for row in rows if row["label"] == "ZIP"])) == []


@pytest.mark.parametrize("documents", [1, 5, 80])
def test_what_only_one_of_five_readers_ever_marks_is_rejected(documents):
    tags = {source: [["O", "B-X" if source == "c" else "O"]] * documents for source in "abcde"}
    assert accepted(sfvjax.aggregate_spans(tags)) == []


NESTING = table(*(f"{source} d {span}" for source in "abc" for span in ("0 3 ORG", "2 3 LOC")), "a d 2 5 PER")
BOTH = [("d", 0, 3, "ORG"), ("d", 2, 3, "LOC")]


def test_spans_that_the_sources_nest_are_kept_unless_that_is_forbidden():
    result = sfvjax.aggregate_spans(NESTING)
    assert accepted(result) == accepted(sfvjax.aggregate_spans(NESTING, nested=True)) == BOTH
    assert accepted(sfvjax.aggregate_spans(NESTING, constraints=["no_overlap"])) == BOTH
    assert Kind.ASSUMED in kinds(result)
    assert result.tags() == {"d": ["B-ORG", "I-ORG", "I-ORG", "O", "O"]}
    for flat in ({"nested": False}, {"constraints": [NoOverlap(nested=False)]}):
        assert len(accepted(sfvjax.aggregate_spans(NESTING, **flat))) == 1


@pytest.mark.parametrize(("nesters", "is_nested"), [([], False), (["s0"], False), (["s0", "s1", "s2"], True)])
def test_one_sources_slip_does_not_make_the_spans_nest(nesters, is_nested):
    extra = [(source, "d0", start, 99, "LOC") for source in nesters for start in (90, 95)]
    spans = pl.concat([simulated()[0], pl.DataFrame(extra, simulated()[0].schema, orient="row")])
    assert sfvjax.aggregate_spans(spans).model.shape["nested"] is is_nested


def test_an_inner_span_gets_no_support_from_the_outer_one_beside_which_a_source_lists_it():
    spans = table(*(f"{source} d 0 4 ORG" for source in "abcde"), "a d 0 2 ORG")
    assert accepted(sfvjax.aggregate_spans(spans, nested=True)) == [("d", 0, 4, "ORG")]


def test_a_model_remembers_whether_spans_nest_unless_it_is_told_otherwise():
    nested, flat = (sfvjax.aggregate_spans(NESTING, nested=choice).model for choice in (None, False))
    apart = table("a d 0 3 ORG", "b d 0 3 ORG", "c d 2 3 LOC")
    assert sfvjax.aggregate_spans(apart, model=nested).model.constraints == (NoOverlap(nested=True),)
    assert accepted(sfvjax.aggregate_spans(NESTING, model=flat, nested=True)) == BOTH
    assert len(accepted(sfvjax.aggregate_spans(NESTING, model=flat))) == 1
    assert len(accepted(sfvjax.aggregate_spans(NESTING, model=nested, nested=False))) == 1


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_no_spans_at_all_is_a_result(preset, tmp_path):
    blank = {source: [["O", "O"], ["O"]] for source in "ab"}
    result = sfvjax.aggregate_spans(blank, preset=preset)
    assert result.tags() == {"0": ["O", "O"], "1": ["O"]}
    assert [len(frame) for frame in (result.values, result.answers, result.sources, result.review())] == [0] * 4
    assert result.write(tmp_path, [["B-X", "O"], ["O"]])["spans"]["exact"]["recall"] == 0
    assert sfvjax.load_model(tmp_path / "model.json") == result.model
    tags = {"a": [["B-X", "B-Y"]], "b": [["B-X", "O"]], "c": [["B-X", "O"]]}
    assert sfvjax.aggregate_spans(tags, model=tmp_path / "model.json").tags() == {"0": ["B-X", "O"]}


def test_with_no_spans_the_model_still_knows_its_prior_or_its_training_claims():
    (spans, gold), blank = simulated(documents=10), table("s0 new", "s1 new")
    model = sfvjax.aggregate_spans(spans).model
    assert sfvjax.aggregate_spans(blank, prior=model).model.evidence == model.evidence
    assert sfvjax.aggregate_spans(blank, train_claims=spans, train_gold=gold).model.evidence.fitted["converged"]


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


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_sources_that_each_find_a_few_spans_do_not_veto_each_other(preset):
    spans, gold = simulated(recalls=[0.06] * 8)
    result, strict = (sfvjax.aggregate_spans(spans, preset=preset, exhaustive=choice) for choice in (None, True))
    assert result.spans["accepted"].mean() > 0.75
    assert result.score(gold)["f1"] > strict.score(gold)["f1"] + 0.1


def test_rules_that_seldom_or_never_fire_do_not_veto_the_others_in_a_small_batch():
    rows = [f"rule{k % 6} d{k} 0 2 L{k % 3}" for k in range(24)]
    spans = table(*rows, *(f"rule{rule} d{k}" for rule in range(12) for k in range(24)))
    assert len(accepted(sfvjax.aggregate_spans(spans))) == 24


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_silence_says_as_much_as_its_source_finds_of_that_label(preset):
    """s4 finds nearly every person and few places."""
    spans, _ = simulated(recalls=[0.9] * 5, documents=100)
    is_dropped = (pl.col("source") == "s4") & (pl.col("label") == "LOC") & (pl.int_range(pl.len()) % 10 > 0)
    model = sfvjax.aggregate_spans(spans.remove(is_dropped), preset=preset).model

    def loss(label):
        marked, span = f"s0 d 0 4 {label}", ("d", 0, 4, label)
        return probability(table(marked), span, model=model) - probability(table(marked, "s4 d"), span, model=model)

    assert 0 < 2 * loss("LOC") < loss("PER")
    assert sfvjax.aggregate_spans(table("s0 d 0 4 PER", "s4 d"), model=model, exhaustive=False).claims.height == 1


def test_agreement_stands_out_among_many_false_spans():
    """Each source finds half of the true spans, and invents twice as many."""
    rng, gold, rows = np.random.default_rng(0), simulated(documents=30)[1], []
    for source in "abcdefg":
        for document, start, end, label in gold.rows():
            invented = 100 + 2 * int(rng.integers(1000))
            rows.append((source, document, invented, invented + 1, label))
            rows += [(source, document, start, end, label)] * (rng.random() < 0.5)
    assert sfvjax.aggregate_spans(pl.DataFrame(rows, ["source", *SPAN], orient="row")).score(gold)["f1"] > 0.85


def test_a_prior_adds_the_new_sources_and_labels_and_keeps_the_old():
    first = sfvjax.aggregate_spans(table("a d 0 2 PER", "b d 0 2 PER", "b d 4 5 PER")).model
    assert first.shape["confirmations"] == {"a": {"PER": [1, 2]}, "b": {"PER": [1, 1]}}
    later = table("a e 0 1 PER", "c e 0 1 PER", "a e 3 4 LOC")
    assert sfvjax.aggregate_spans(later, model=first).model.shape == first.shape
    assert sfvjax.aggregate_spans(later, prior=first).model.shape["confirmations"] == {
        "a": {"LOC": [0, 0], "PER": [2, 3]},
        "b": {"PER": [1, 1]},
        "c": {"PER": [1, 1]},
    }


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
        sfvjax.aggregate_spans(path, nested=True, constraints=[NoOverlap(nested=False)])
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
    assert (model["grouping"]["type"], model["constraints"]) == ("Exact", [{"type": "NoOverlap", "nested": None}])


@pytest.mark.parametrize(
    ("name", "least"), [("conll_mturk", 0.73), ("restaurants_rules", 0.47), ("wikigold_taggers", 0.6)]
)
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


@pytest.mark.parametrize(
    ("text", "start", "end", "unit"),
    [
        ("We met (Mia Lund) at noon", 8, 16, "characters"),
        ("We met Mia Lund at noon", 2, 4, "tokens"),
        ("我们在北京见面", 3, 5, "characters"),
        ("我们 在 北京 见面", 2, 3, "tokens"),
    ],
)
def test_the_text_shows_what_offsets_count(text, start, end, unit):
    rows = [{"source": "a", "document": "d", "start": start, "end": end, "label": "X"}]
    result = sfvjax.aggregate_spans(rows, context=[{"entity": "d", "text": text}])
    assert result.shape.view(sfvjax.shapes.Fused(result.model, result.inference)).offsets == unit
