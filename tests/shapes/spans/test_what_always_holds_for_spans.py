"""Seeded properties of any sources' spans, under the default settings."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax.constraints import NoOverlap
from sfvjax.decide import Precision, Threshold
from sfvjax.errors import SfvjaxError

SPAN = ["document", "start", "end", "label"]
SCHEMA = {"source": pl.String, "document": pl.String, "start": pl.Int64, "end": pl.Int64, "label": pl.String}
LABELS = ["LOC", "ORG", "PER"]
# A spreadsheet reads each of these names as a number or a truth value, and some of them as the same one.
DOCUMENTS = ["2.5", "2.50", "007", "7", "1e2", "true", *(f"text {k}" for k in range(400))]
any_seed = pytest.mark.parametrize("seed", range(12))


@dataclass
class Corpus:
    """Up to seven taggers, gazetteers or workers, which may skip documents, nest spans or give scores."""

    rows: pl.DataFrame
    gold: pl.DataFrame

    @classmethod
    def random(cls, seed, documents=None):
        rng = np.random.default_rng(seed)
        documents = DOCUMENTS[: documents or rng.choice([3, 12, 50])]
        gold = [(name, start, start + 3, str(rng.choice(LABELS))) for name in documents for start in (0, 10, 20)]
        gold += [(name, 1, 2, str(rng.choice(LABELS))) for name in documents if seed % 3 == 0]
        rows, attention = [], rng.choice([1, 0.7])
        for source in (f"s{number}" for number in range(rng.integers(1, 8))):
            labels, recall = LABELS[rng.choice([0, 0, 1, 2]) :], rng.uniform(0.1, 0.95)
            read = [name for name in documents if name == documents[0] or rng.random() < attention]
            rows += [(source, name, None, None, None) for name in read]
            for name, start, end, label in gold:
                if name in read and label in labels and rng.random() < recall:
                    given = str(rng.choice(labels)) if rng.random() < 0.1 else label
                    rows.append((source, name, start, end + int(rng.random() < 0.1), given))
                if name in read and rng.random() < 0.1:
                    rows.append((source, name, start + 5, start + int(rng.integers(6, 9)), str(rng.choice(labels))))
        frame = pl.DataFrame(rows, SCHEMA, orient="row")
        if rng.random() < 0.5:
            frame = frame.with_columns(confidence=rng.uniform(0.3, 1, len(frame)).round(2))
        return cls(frame, pl.DataFrame(gold, SPAN, orient="row"))

    def fuse(self, **options):
        return sfvjax.aggregate_spans(self.rows, **options)


def answers(result):
    return set(result.spans.filter("accepted").select(SPAN).rows())


def probabilities(result):
    return result.spans.select(*SPAN, "probability")


@any_seed
def test_agreement_is_kept(seed):
    """The agreed spans touch, have a label of their own, and in half of the cases nest."""
    corpus = Corpus.random(seed)
    agreed = [("agreed", 0, 4, "ORG"), ("agreed", 4, 5, "ORG"), ("agreed", 7, 9, "RARE")]
    agreed += [("agreed", 0, 2, "ORG"), ("agreed", 1, 2, "LOC")] * (seed % 2)
    added = corpus.rows.select("source").unique().join(pl.DataFrame(agreed, SPAN, orient="row"), how="cross")
    result = sfvjax.aggregate_spans(pl.concat([corpus.rows, added], how="diagonal"))
    assert {span for span in answers(result) if span[0] == "agreed"} == set(agreed)


@any_seed
def test_sources_that_are_all_the_same_get_their_spans_back(seed):
    gold = Corpus.random(seed).gold
    assert answers(sfvjax.aggregate_spans({f"s{number}": gold for number in range(1 + seed)})) == set(gold.rows())


@any_seed
def test_names_and_order_do_not_matter(seed, tmp_path):
    corpus, backwards = Corpus.random(seed), dict(zip(LABELS, LABELS[::-1], strict=True))
    shuffled = corpus.rows.sample(fraction=1, shuffle=True, seed=seed).with_columns(pl.col("label").replace(backwards))
    for number, (_, own) in enumerate(shuffled.group_by("source", maintain_order=True)):
        own.drop("source").write_csv(tmp_path / f"{9 - number}.csv")
    renamed = probabilities(sfvjax.aggregate_spans(tmp_path)).with_columns(pl.col("label").replace(backwards))
    assert_frame_equal(renamed, probabilities(corpus.fuse()), abs_tol=1e-6, check_row_order=False)


@any_seed
@pytest.mark.parametrize("is_refitted", [False, True])
def test_a_model_is_whole(seed, is_refitted, tmp_path):
    """The later batch has a source and a label that the first model has not seen."""
    corpus, path = Corpus.random(seed), tmp_path / "model.json"
    later = Corpus.random(seed + 20).rows.with_columns(pl.col("source", "label").replace({"s0": "new", "PER": "NEW"}))
    fitted = sfvjax.aggregate_spans(later, prior=corpus.fuse().model) if is_refitted else corpus.fuse()
    fitted.model.save(path)
    again = sfvjax.aggregate_spans(later if is_refitted else corpus.rows, model=path)
    assert_frame_equal(again.spans, fitted.spans, abs_tol=1e-9)
    for rows in (corpus.rows, later):
        batch = sfvjax.aggregate_spans(rows, model=path).spans
        for document in DOCUMENTS[:2]:
            alone = sfvjax.aggregate_spans(rows.filter(document=document), model=path).spans
            assert_frame_equal(alone, batch.filter(document=document), abs_tol=1e-9)


@any_seed
def test_a_correction_stays_with_what_it_corrected(seed):
    """The sheet is sorted, its names are rewritten as a spreadsheet would, and a further source has come."""
    corpus = Corpus.random(seed)
    sheet = corpus.fuse().review(1000).filter(pl.col("entity").is_in(["2.50", "007", "1e2", "true"]))
    start = 40 + 2 * pl.int_range(pl.len())
    sheet = sheet.with_columns(correction=pl.format("{}-{}", start, start + 1))
    as_number = pl.col("entity").cast(float, strict=False).cast(str).str.strip_suffix(".0")
    saved = sheet.with_columns(entity=as_number.fill_null(pl.col("entity").str.to_uppercase())).sort("correction")
    more = pl.concat([corpus.rows, corpus.gold.with_columns(source=pl.lit("late"))], how="diagonal")
    corrected = sfvjax.aggregate_spans(more, corrections=saved).answers.filter("corrected")
    assert set(corrected["entity", "slot", "value"].rows()) == set(sheet["entity", "slot", "correction"].rows())


@any_seed
def test_nothing_improbable_is_accepted(seed):
    """In the later batches every mark has a tiny score, or is a denial."""
    corpus = Corpus.random(seed)
    assert corpus.fuse().spans.filter("accepted")["probability"].min() > 0.2
    for score in (0.05, 0.0):
        assert answers(sfvjax.aggregate_spans(corpus.rows.with_columns(confidence=score))) == set()


def test_a_promise_holds_at_its_rate():
    """All the sources share some false spans, so their probabilities overstate. Of 10 promises, about one may fail."""
    made = kept = 0
    for seed in range(10):
        corpus = Corpus.random(seed, documents=240)
        gold = corpus.gold.sample(fraction=0.92, seed=seed)
        sample = gold.filter(pl.col("document").is_in(DOCUMENTS[:240:2]))
        if accepted := answers(corpus.fuse(train_gold=sample, decision=Precision(0.8, confidence=0.9))):
            made += 1
            kept += len(accepted & set(gold.rows())) >= 0.8 * len(accepted)
    assert made >= 5
    assert made - kept <= 1


@pytest.mark.parametrize(
    "setting",
    [
        {"nested": False},
        {"exhaustive": True},
        {"exhaustive": False},
        {"preset": "paper"},
        {"evidence": "by_claim"},
        {"weights": {f"s{number}": 1 + number for number in range(7)}},
        {"constraints": [NoOverlap(nested=False)]},
        {"decision": Threshold(0.99, 0.99)},
        {"types": {"PER": "number"}},
        {"no_answer": ["0-3"]},
        {"train_gold": [{"document": "7", "start": 0, "end": 3, "label": "PER"}]},
        {"corrections": [{"entity": "7", "slot": "PER", "value": "30-31"}]},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_setting_acts_or_is_refused(setting, is_fitted):
    corpus = Corpus.random(0, documents=20)
    given = {"model": corpus.fuse().model} if is_fitted else {}
    usual = corpus.fuse(**given).spans
    try:
        changed = corpus.fuse(**given | setting).spans
    except SfvjaxError:
        return
    assert not changed.equals(usual)


def test_the_loss_acts_through_training():
    corpus = Corpus.random(0, documents=20)
    log, quadratic = (corpus.fuse(train_gold=corpus.gold, loss=loss).spans for loss in ("log", "quadratic"))
    assert (log["probability"] - quadratic["probability"]).abs().max() > 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_no_file_of_the_users_is_replaced(seed, tmp_path):
    """The user edits some of a run's files, and adds one under a name that a run on tags would use."""
    rng = np.random.default_rng(seed)
    Corpus.random(seed).fuse().write(tmp_path)
    edited = ["spans.csv", rng.choice(sorted(path.name for path in tmp_path.glob("[!.]*")))][: seed % 3]
    own = {tmp_path / name: f"mine {name}".encode() for name in (*edited, "tags.jsonl")}
    for path, content in own.items():
        path.write_bytes(content)
    later = sfvjax.aggregate_spans({"a": [["B-X"]]}) if seed % 2 else Corpus.random(seed + 1).fuse()
    try:
        later.write(tmp_path)
    except SfvjaxError:
        assert edited or seed % 2
    assert {path: path.read_bytes() for path in own} == own
