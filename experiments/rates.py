"""How often the intervals hold, and how wide they are: of rates, of means, of the sources and of numbers."""

import warnings

import numpy as np
import polars as pl
from common import data, main, markdown
from scipy.stats import binomtest
from scipy.stats import t as student

import sfvjax
from sfvjax.metrics.baselines import with_measured_precision

SLOT = ["entity", "slot"]
RATES = {"nq301_judges": "yes", "vicuna80_pairs": "A", "llmbar_pairs": "1", "crowd_product": "1"}
# These played no part in the design.
OTHER_RATES = {"halueval_judges": None, "civilcomments_judges": None, "crowd_rte": None, "ws_sms": None}
RATINGS = [("summeval_ratings", "coherence", "ordinal"), ("summeval_ratings", "fluency", "ordinal")]
RATINGS += [("hanna_ratings", "coherence", "number")]
NUMBERS = ["temperature_models", "emotion", "population"]
SOURCES = ["triviaqa_llm", "nq_open", "civilcomments_judges", "css_stance", "crowd_face"]
DRAWS, TRAINED_DRAWS = 500, 20


def read(name):
    """The claims and the gold, in the slots that have both."""
    claims, gold = (pl.read_csv(data("tables", name, file), infer_schema=False) for file in ("claims.csv", "gold.csv"))
    return claims.join(gold, on=SLOT, how="semi"), gold.join(claims, on=SLOT, how="semi")


def sample(gold, entities, seed):
    drawn = gold["entity"].unique().sort().sample(entities, seed=seed)
    return gold.filter(pl.col("entity").is_in(drawn.implode()))


def held(found, truth="truth", low="low", high="high"):
    """The share of the rows whose interval holds the truth. One with no interval does not."""
    return found.select(pl.col(truth).is_between(low, high).fill_null(False).mean()).item()


def error(found):
    return (found["estimate"] - found["truth"]).abs().mean()


def width(found, low="low", high="high"):
    return (found[high] - found[low]).mean()


def rates():
    """The width is over that of Wilson's interval from the same labels."""
    rows = []
    for name, value in (RATES | OTHER_RATES).items():
        claims, gold = read(name)
        value = value or gold["value"].min()
        result, truth = sfvjax.aggregate(claims), (gold["value"] == value).mean()
        row = [name, truth, result.rate(value)["estimate"].item()]
        for labels in (30, 100):
            samples = [sample(gold, labels, seed) for seed in range(DRAWS)]
            found = pl.concat(result.rate(value, gold=each) for each in samples).with_columns(truth=truth)
            wilson = [
                binomtest((each["value"] == value).sum(), labels).proportion_ci(method="wilson") for each in samples
            ]
            row += [held(found), width(found) / np.mean([ends.high - ends.low for ends in wilson])]
        rows.append(row)
    markdown(("Set", "Rate", "No labels", "Coverage, 30", "Width, 30", "Coverage, 100", "Width, 100"), rows)


def groups():
    """Each system's mean rating from about ten labels, beside Student's interval from those labels alone."""
    rows = []
    for name, slot, kind in RATINGS:
        claims, gold = (part.filter(slot=slot) for part in read(name))
        context, rating = pl.read_csv(data("tables", name, "items.csv")), pl.col("value").cast(float)
        result = sfvjax.aggregate(claims, types={slot: kind}, context=context)
        truth = gold.join(context, on="entity").group_by("system").agg(truth=rating.mean()).sort("system")
        truth, first = truth.with_columns(lead=pl.col("truth") - pl.first("truth")), truth["system"][0]
        draws = []
        for labels in (sample(gold, 10 * len(truth), seed) for seed in range(DRAWS)):
            by_system = labels.join(context, on="entity").group_by("system")
            alone = by_system.agg(alone=rating.mean(), error=rating.std() / pl.len().sqrt())
            draws.append(result.mean(by="system", gold=labels, against=first).join(alone, on="system", how="left"))
        found, unlabelled = (each.join(truth, on="system") for each in (pl.concat(draws), result.mean(by="system")))
        margin = found["error"] * student.ppf(0.975, found["labelled"].clip(2) - 1)
        plain = found.with_columns(estimate="alone", low=found["alone"] - margin, high=found["alone"] + margin)
        differences = held(found.filter(pl.col("system") != first), "lead", "difference_low", "difference_high")
        rows += [
            (f"{name}, {slot}", "No labels", error(unlabelled), None, None, None),
            ("", "Labels alone", error(plain), held(plain), width(plain), None),
            ("", "`mean`", error(found), held(found), width(found), differences),
        ]
    markdown(("Set", "From", "Mean absolute error", "Coverage", "Width", "Coverage of differences"), rows)


def wins():
    """Each system's win rate on vicuna80_pairs, from 100 labels that are only a sample or that also train."""
    (claims, gold), context = read("vicuna80_pairs"), pl.read_csv(data("tables", "vicuna80_pairs", "items.csv"))
    sides = {"A": "system_A", "B": "system_B"}
    by_side = (
        gold.join(context, on="entity").select(
            system=column, truth=pl.when(value="tie").then(0.5).otherwise(pl.col("value") == side)
        )
        for side, column in sides.items()
    )
    truth = pl.concat(by_side).group_by("system").mean()
    untrained, rows = sfvjax.aggregate(claims, context=context), []
    ways = {
        "`gold`": lambda labels: untrained.win_rate(sides, gold=labels),
        "`train_gold`": lambda labels: sfvjax.aggregate(claims, context=context, train_gold=labels).win_rate(sides),
    }
    for way, estimate in ways.items():
        found = pl.concat(estimate(sample(gold, 100, seed)) for seed in range(2 * TRAINED_DRAWS)).join(
            truth, on="system"
        )
        rows.append((way, error(found), held(found), width(found)))
    markdown(("Labels as", "Error", "Coverage", "Width"), rows)


def sources():
    """With 100 labelled entities, for the sources that get an interval."""
    rows = []
    for name in SOURCES:
        (claims, gold), draws = read(name), []
        for seed in range(TRAINED_DRAWS // 4):
            result = sfvjax.aggregate(claims, train_gold=sample(gold, 100, seed))
            draws.append(with_measured_precision(result.sources, result.inference.claimed, result.evaluate(gold)))
        found, ends = pl.concat(draws).drop_nulls("precision_low"), ("precision_low", "precision_high")
        rows.append((name, held(found, "measured_precision", *ends), width(found, *ends)))
    markdown(("Set", "Coverage", "Width"), rows)


def numbers():
    """On the slots that have no label."""
    rows = []
    for name in NUMBERS:
        claims, gold = read(name)
        types, truth = (
            dict.fromkeys(claims["slot"].unique(), "number"),
            gold.select(*SLOT, truth=pl.col("value").cast(float)),
        )
        unlabelled = sfvjax.aggregate(claims, types=types).answers.join(truth, on=SLOT)
        row = [name, held(unlabelled, low="disagreement_low", high="disagreement_high")]
        for count in (30, 100):
            draws = []
            for labels in (sample(gold, count, seed) for seed in range(TRAINED_DRAWS)):
                answers = sfvjax.aggregate(claims, types=types, train_gold=labels).answers
                draws.append(answers.join(labels, on=SLOT, how="anti").join(truth, on=SLOT))
            row.append(held(pl.concat(draws)))
        rows.append(row)
    markdown(("Set", "Within the disagreement", "Coverage, 30", "Coverage, 100"), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(rates, groups, wins, sources, numbers)
