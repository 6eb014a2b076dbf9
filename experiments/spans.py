"""The figures for spans in docs/measurements.md."""

import json
import re
import warnings
from collections import Counter, defaultdict

import numpy as np
import polars as pl
from common import data, main, markdown, timed

import sfvjax

SPAN = ["document", "start", "end", "label"]
SETS = ("conll_mturk", "restaurants_rules", "wikigold_taggers")
BY_SETTING = ["Vote on tokens", "`exhaustive=True`", "`exhaustive=False`", "The default"]


def span_set(name):
    return pl.read_csv(data("spans", name, "spans.csv")), pl.read_csv(data("spans", name, "gold.csv"))


def mention_set(name):
    """The mentions of several clusterings, as spans with one label."""

    def mentions(path):
        for record in map(json.loads, path.read_text().splitlines()):
            for mention in (mention for cluster in record["clusters"] for mention in cluster):
                if isinstance(mention, str):
                    document, start, end = re.split("[:-]", mention)
                    yield path.stem, document, int(start), int(end), "mention"
                else:
                    yield path.stem, record["doc_key"], mention[0], mention[1] + 1, "mention"

    files = sorted(data("ensembles", name, "responses").iterdir())
    spans = pl.DataFrame([row for file in files for row in mentions(file)], ["source", *SPAN], orient="row")
    gold = pl.DataFrame(list(mentions(data("ensembles", name, "key.jsonl"))), ["source", *SPAN], orient="row")
    return spans.unique(maintain_order=True), gold.drop("source").unique()


def f1(ours, gold):
    ours, true = set(ours), set(gold.select(SPAN).rows())
    return 2 * len(ours & true) / (len(ours) + len(true))


def fused_f1(spans, gold, **options):
    return f1(sfvjax.aggregate_spans(spans, **options).spans.filter("accepted").select(SPAN).rows(), gold)


def token_vote(spans, silence_votes, seed):
    """Each token takes its commonest BIO tag, with ties settled at random."""
    rng, votes = np.random.default_rng(seed), defaultdict(Counter)
    readers = dict(spans.group_by("document").agg(pl.n_unique("source")).rows())
    for document, start, end, label in spans.drop_nulls("start").select(SPAN).rows():
        for token in range(start, end):
            votes[document, token]["B" if token == start else "I", label] += 1
    found = []
    for (document, token), counts in sorted(votes.items()):
        counts["O", ""] = (readers[document] - counts.total()) * silence_votes
        prefix, label = max(sorted(counts), key=lambda tag: counts[tag] + rng.random() / 2)
        if prefix == "I" and found and (found[-1][0], *found[-1][2:]) == (document, token, label):
            found[-1] = (document, found[-1][1], token + 1, label)
        elif prefix != "O":
            found.append((document, token, token + 1, label))
    return found


def best_token_vote(spans, gold):
    return max(np.mean([f1(token_vote(spans, o, seed), gold) for seed in range(5)]) for o in (False, True))


def span_vote(spans, gold):
    """The best F1 from accepting the spans that some share of their document's readers mark."""
    readers = spans.group_by("document").agg(readers=pl.n_unique("source"))
    votes = spans.drop_nulls("start").group_by(SPAN).len().join(readers, on="document")
    shares = np.arange(10) / 10
    return max(
        f1(votes.filter(pl.col("len") > share * pl.col("readers")).select(SPAN).rows(), gold) for share in shares
    )


def accuracy():
    rows = []
    for name in (*SETS, "aida-linkers", "hebrew"):
        spans, gold = span_set(name) if name in SETS else mention_set(name)
        result = sfvjax.aggregate_spans(spans)
        by_token = None if result.shape.nested else best_token_vote(spans, gold)
        every_document = pl.concat([gold, spans.select("document").unique()], how="diagonal")
        scores = result.score(every_document)
        figures = scores["f1"], scores["spans"]["overlap"]["f1"], scores["calibration_error"]
        rows.append([name, by_token, span_vote(spans, gold), *figures])
    markdown(["Set", "Vote on tokens", "Best vote on spans", "`auto`", "By overlap", "Calibration error"], rows)


def thinned():
    spans, gold = span_set("conll_mturk")
    read, marks, rows = spans.select("source", "document").unique(maintain_order=True), spans.drop_nulls("start"), []
    for share in (1.0, 0.8, 0.6, 0.4, 0.2):
        fewer = pl.concat([marks.sample(fraction=share, seed=0), read], how="diagonal")
        rows.append([f"{share:.0%}", *by_setting(fewer, gold)])
    markdown(["Spans kept", *BY_SETTING], rows)


def by_setting(spans, gold):
    return [best_token_vote(spans, gold), *(fused_f1(spans, gold, exhaustive=choice) for choice in (True, False, None))]


def simulated_pool(sources, seed=0, documents=150, labels="ABC"):
    """Each source is its recall, its false spans for each true one, and its labels. Some of its finds are inexact."""
    rng = np.random.default_rng(seed)
    gold = [
        (f"d{document}", start, start + int(rng.integers(1, 4)), labels[rng.integers(len(labels))])
        for document in range(documents)
        for start in range(0, 160, 40)
    ]
    rows = []
    for source, (recall, false, own) in enumerate(sources):
        for document, start, end, label in gold:
            rows.append((source, document, None, None, None))
            if label in own and rng.random() < recall:
                given = own[rng.integers(len(own))] if rng.random() < 0.1 else label
                rows.append((source, document, start, max(end - (rng.random() < 0.1), start + 1), given))
            if label in own and rng.random() < false:
                place = start + 4 + 2 * int(rng.integers(16))
                rows.append((source, document, place, place + 1, label))
    spans = pl.DataFrame(rows, ["source", *SPAN], orient="row", infer_schema_length=None)
    return spans, pl.DataFrame(gold, SPAN, orient="row")


def simulated():
    pools = {
        "Five workers of mixed skill": [(recall, 0.1, "ABC") for recall in (0.9, 0.8, 0.6, 0.5, 0.4)],
        "Five noisy taggers": [(0.6, 0.6, "ABC")] * 5,
        "Three taggers and a spammer": [(0.8, 0.05, "ABC")] * 3 + [(0.5, 1, "ABC")],
        "Two taggers and nine gazetteers": [(0.7, 0.2, "ABC")] * 2 + [(0.2, 0.01, label) for label in "ABC" * 3],
        "Eight rules": [(0.1, 0.01, "ABC")] * 8,
    }
    markdown(
        ["Simulated pool", *BY_SETTING], [[name, *by_setting(*simulated_pool(own))] for name, own in pools.items()]
    )


def labels():
    rows = []
    for name in SETS:
        spans, gold = span_set(name)
        is_test = pl.col("document").str.starts_with("test")
        train = {"train_gold": gold.filter(~is_test)}
        results = (sfvjax.aggregate_spans(spans, **options) for options in ({}, train, {"preset": "learned", **train}))
        scores = [result.score(gold.filter(is_test)) for result in results]
        rows.append([name, *(own[metric] for metric in ("f1", "calibration_error") for own in scores)])
    markdown(
        ["Set", "F1, no labels", "`auto`", "`learned`", "Calibration error, no labels", "`auto`", "`learned`"], rows
    )


def speed():
    spans, rows = span_set("conll_mturk")[0], []
    for copies in (1, 30):
        many = pl.concat(spans.with_columns(pl.col("document") + f"/{copy}") for copy in range(copies))
        rows.append([f"{len(many):,}", f"{timed(lambda many=many: sfvjax.aggregate_spans(many).spans, 2)[0]:.1f}"])
    markdown(["Marked spans", "Seconds"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(accuracy, thinned, simulated, labels, speed)
