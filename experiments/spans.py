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
    for name in ("conll_mturk", "restaurants_rules", "aida-linkers", "hebrew"):
        is_nested = name == "hebrew"
        spans, gold = span_set(name) if "_" in name else mention_set(name)
        by_token = None
        if not is_nested:
            by_token = max(np.mean([f1(token_vote(spans, o, seed), gold) for seed in range(5)]) for o in (False, True))
        every_document = pl.concat([gold, spans.select("document").unique()], how="diagonal")
        scores = sfvjax.aggregate_spans(spans, nested=is_nested).score(every_document)
        figures = scores["f1"], scores["spans"]["overlap"]["f1"], scores["calibration_error"]
        rows.append([name, by_token, span_vote(spans, gold), *figures])
    markdown(["Set", "Vote on tokens", "Best vote on spans", "`auto`", "By overlap", "Calibration error"], rows)


def thinned():
    spans, gold = span_set("conll_mturk")
    read, marks, rows = spans.select("source", "document").unique(maintain_order=True), spans.drop_nulls("start"), []
    for share in (1.0, 0.8, 0.6, 0.4, 0.2):
        fewer = pl.concat([marks.sample(fraction=share, seed=0), read], how="diagonal")
        rows.append([f"{share:.0%}", *(fused_f1(fewer, gold, exhaustive=choice) for choice in (True, False, None))])
    markdown(["Spans kept", "`exhaustive=True`", "`exhaustive=False`", "The default"], rows)


def labels():
    rows = []
    for name in ("conll_mturk", "restaurants_rules"):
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
    main(accuracy, thinned, labels, speed)
