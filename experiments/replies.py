"""Fuse raw replies: sentences, worked solutions, transcripts and translations.

A reply is right by each set's own verdict on it, and not by sfvjax's comparison with the gold. The part `models` runs
the recipe of docs/replies.md, and needs sentence-transformers and about an hour.
"""

import re
import runpy
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import FIGURES, data, main, markdown, timed
from rapidfuzz.distance import Levenshtein

import sfvjax
from sfvjax.types import Text

SENTENCES = ("evouna_tq", "simpleqa_frontier")
VERSIONS = ("crowdspeech_clean", "crowdwsa_j1")
TIDY = pl.col("value").str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()
LABELS, DRAWS = 100, 8


def read(name, table):
    return pl.read_csv(data("text", name, f"{table}.csv"), infer_schema=False)


def judged(name, rows):
    """The rows with whether their reply is `right`. No answer is wrong."""
    verdicts = read(name, "judged").group_by("entity", TIDY).agg(right=pl.col("correct").cast(float).max())
    rows = rows.with_columns(TIDY).join(verdicts, on=["entity", "value"], how="left")
    return rows.with_columns(pl.col("right").fill_null(0))


def fused(name, asked=False, **options):
    context = read(name, "items") if asked else None
    return sfvjax.aggregate(read(name, "claims"), context=context, decision="top", **options)


def accuracy(name, result):
    return judged(name, result.answers)["right"].mean()


def by_overlap(name, asked, measure):
    """The accuracy of the reply with the most overlap with the others, over words weighted by their rarity."""
    claims = judged(name, read(name, "claims").drop_nulls("value")).with_row_index("id")
    word = pl.col("word").str.to_lowercase().str.extract_all(r"\w+").list.unique()
    words = claims.select("id", "entity", word="value").with_columns(word).explode("word", empty_as_null=False)
    weight = (pl.col("entity").n_unique() / pl.col("entity").n_unique().over("word")).log()
    words = words.with_columns(weight=weight)
    if asked:
        echoes = read(name, "items").select("entity", word="question").with_columns(word)
        words = words.join(echoes.explode("word", empty_as_null=False), on=["entity", "word"], how="anti")
    words = words.with_columns(size=(pl.col("weight") ** 2).sum().over("id"))
    pairs = words.join(words, on=["entity", "word"]).filter(pl.col("id") != pl.col("id_right"))
    overlap = pairs.group_by("id").agg(overlap=(pl.col("weight") ** 2 / measure).sum().round(9))
    claims = claims.join(overlap, on="id", how="left").with_columns(pl.col("overlap").fill_null(0).fill_nan(0))
    best = claims.filter(pl.col("overlap") == pl.col("overlap").max().over("entity"))
    return best.group_by("entity").agg(pl.col("right").mean())["right"].mean()


def answers():
    cosine, containment = (pl.col("size") * pl.col("size_right")).sqrt(), pl.col("size_right")
    rows = []
    for name in (*SENTENCES, "gsm8k_solutions"):
        claims = judged(name, read(name, "claims"))
        at_random = claims.group_by("entity").agg(pl.col("right").mean())["right"].mean()
        best_source = claims.group_by("source").agg(pl.col("right").sum())["right"].max() / claims["entity"].n_unique()
        for asked in (False, True):
            result = fused(name, asked)
            baselines = [by_overlap(name, asked, measure) for measure in (cosine, containment)]
            label = name + ", with the questions" * asked
            probability = result.answers.drop_nulls("value")["probability"].mean()
            rows.append((label, at_random, *baselines, best_source, accuracy(name, result), probability))
    header = ("Set", "A reply at random", "Cosine", "Containment", "Best source", "`auto`", "Its mean probability")
    markdown(header, rows)

    gold = read("math_l5_llm", "gold")
    plain, final = (fused("math_l5_llm", types=types).score(gold) for types in (None, {"answer": "final"}))
    others = {row["system"]: row["recall"] for row in final["comparison"]}
    row = ("math_l5_llm", others["vote"], others["best source"], plain["recall"], final["recall"])
    markdown(("Set", "Vote", "Best source", "With no type", "As `final`"), [row])


def labels():
    """On the questions that are not labelled, and how well the gold's short answers judge the fused replies."""
    rows = []
    for name in SENTENCES:
        gold, unlabelled, scores = read(name, "gold"), fused(name, asked=True), []
        for seed in range(DRAWS):
            is_labelled = pl.col("entity").is_in(gold["entity"].unique().sort().sample(LABELS, seed=seed).implode())
            trained = fused(name, asked=True, train_gold=gold.filter(is_labelled))
            held_out = [judged(name, result.answers.filter(~is_labelled)) for result in (unlabelled, trained)]
            scores.append([*(own["right"].mean() for own in held_out), held_out[1]["probability"].mean()])
        verdicts = judged(name, unlabelled.evaluate(gold).judged.filter("accepted"))
        too_strict, too_lenient = ((verdicts["right"] - verdicts["correct"] == gap).mean() for gap in (1, -1))
        rows.append((name, *np.mean(scores, axis=0).tolist(), too_strict, too_lenient))
    header = (
        "Set",
        "No labels",
        f"{LABELS} labels",
        "Its mean probability",
        "Right, scored wrong",
        "Wrong, scored right",
    )
    markdown(header, rows)


def words(text):
    return re.sub(r"[^\w' ]", " ", (text or "").lower().replace("\u2019", "'")).split()


def versions():
    rows = []
    for name in VERSIONS:
        truth = {entity: words(value) for entity, value in read(name, "gold").select("entity", "value").rows()}
        chosen, rates = dict(fused(name).answers.select("entity", "value").rows()), []
        for entity, texts in read(name, "claims").group_by("entity").agg("value").rows():
            said = [words(text) for text in (chosen[entity], *texts)]
            ours, *errors = (Levenshtein.distance(own, truth[entity]) / len(truth[entity]) for own in said)
            distance = np.array([sum(Levenshtein.distance(own, other) for other in said[1:]) for own in said[1:]])
            rates.append((np.mean(errors), np.mean(errors, where=distance == distance.min()), ours))
        rows.append((name, *np.mean(rates, axis=0).tolist()))
    markdown(("Set", "A reply at random", "The medoid", "`auto`"), rows)
    rover = read("crowdspeech_clean", "anchors")["rover_wer"].cast(float).mean()
    print(f"The outputs of ROVER that come with crowdspeech_clean score {rover:.3f}.")


def models():
    page = (FIGURES.parent / "replies.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "neural.py")).write_text(re.search(r"`neural.py`:\n\n```python\n(.*?)```", page, re.S)[1])
        recipe = runpy.run_path(str(path))
    rows = []
    for label, similarity in (("Shared terms", None), *((name, recipe[name]) for name in ("embedding", "entailment"))):
        if similarity is not None:
            sfvjax.testing.check_similarity(similarity, ["The capital is Paris.", "It is Lyon.", "Canberra"])
        row = [label]
        for name in SENTENCES:
            types = {"answer": Text(similarity=similarity)}
            seconds, result = timed(lambda name=name, types=types: fused(name, asked=True, types=types), repeats=1)
            row += [accuracy(name, result), round(seconds)]
        rows.append(row)
    markdown(("Similarity", *(column for name in SENTENCES for column in (name, "Seconds"))), rows)


if __name__ == "__main__":
    main(answers, labels, versions, models)
