"""Simulated replies: answers wrapped in sentences, and transcripts with mistakes."""

import numpy as np
import polars as pl

import sfvjax

WORDINGS = [
    "{}",
    "The answer is **{}**.",
    "It was {}, I believe.",
    "That was written by {}. It sold well.",
    "{} wrote it.",
]
REFUSALS = ["I don't know.", "I'm sorry, but I can't answer that."]
COLUMNS = ["source", "entity", "value"]


def word(rng):
    return "".join(rng.choice(list("bdfgklmnprtvz")) + rng.choice(list("aiou")) for _ in range(3))


def interview(skills=(0.9, 0.8, 0.7, 0.6, 0.5), questions=150, seed=0):
    """Claims with the `name` that each reply gives, or null for a refusal; and the gold. Wordings vary at random."""
    rng, rows, gold = np.random.default_rng(seed), [], []
    for number in range(questions):
        true, *false = (f"{word(rng).title()} {word(rng).title()}" for _ in range(6))
        gold.append((f"q{number}", true))
        for source, skill in enumerate(skills):
            name = true if rng.random() < skill else [None, *false][rng.integers(6)]
            reply = str(rng.choice(REFUSALS)) if name is None else rng.choice(WORDINGS).format(name)
            rows.append((f"s{source}", f"q{number}", reply, name))
    return pl.DataFrame(rows, [*COLUMNS, "name"], orient="row"), pl.DataFrame(gold, COLUMNS[1:], orient="row")


def dictation(error_rates=(0.05, 0.1, 0.1, 0.2, 0.3), texts=60, seed=0):
    """Claims in which each source mishears words at its own rate, and the gold."""
    rng, rows, gold = np.random.default_rng(seed), [], []
    for number in range(texts):
        true = [word(rng) for _ in range(rng.integers(10, 25))]
        gold.append((f"t{number}", " ".join(true)))
        for source, rate in enumerate(error_rates):
            heard = [word(rng) if rng.random() < rate else each for each in true]
            rows.append((f"s{source}", f"t{number}", " ".join(heard)))
    return pl.DataFrame(rows, COLUMNS, orient="row"), pl.DataFrame(gold, COLUMNS[1:], orient="row")


def said(*replies, entity="q"):
    """One slot, with a source for each reply."""
    return [{"source": f"s{k}", "entity": entity, "value": reply} for k, reply in enumerate(replies)]


def groups(*replies, value_type="text", **options):
    """The positions of the replies in each candidate."""
    claims = sfvjax.aggregate(said(*replies), types={"value": value_type}, **options).claims
    positions = claims.group_by("candidate").agg(pl.col("source").str.slice(1).cast(int).sort())
    return sorted(positions["source"].to_list())
