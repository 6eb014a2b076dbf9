"""What labels are worth: by their number, on ratings, factor by factor, and in time."""

from dataclasses import replace
from functools import cache
from itertools import count
from unittest.mock import patch

import numpy as np
import polars as pl
from common import data, main, markdown, timed
from tasks import JUDGES, SLOT, task

import sfvjax
from sfvjax.data.claims import Gold
from sfvjax.factors import BUILT_IN
from sfvjax.metrics.slots import judge

TEN = sorted([*JUDGES, "cebab_llm", "halueval_judges", "mathvista_llm"])
ALSO_SEEN = ["birthplaces", "crowd_cf", "crowd_face", "crowd_rte", "crowd_web", "ws_youtube"]
# These played no part in choosing the factors or their priors.
HELD_OUT_MODELS = ["gpqa_frontier", "lsat_llm", "math500_samples", "mmlu_costs", "nq_open", "sat_llm", "sciq_llm"]
HELD_OUT_MODELS += ["triviaqa_llm"]
HELD_OUT_OTHERS = ["crowd_product", "crowd_sp", "crowd_trec", "crowd_zencrowd", "flight", "ws_imdb", "ws_sms"]
SEEDS = range(100, 104)
RIDGE = 1.0


def split(t, labels, seed):
    """The labels of so many entities that have claims, and the task on the others."""
    gold = t.labels
    entities = gold.covered.join(t.table.slots, on=SLOT, how="semi")["entity"].unique().sort()
    is_known = pl.col("entity").is_in(entities.sample(labels, seed=seed).implode())
    rest = replace(t, key=replace(t.key, slots=t.key.slots.filter(~is_known)))
    return Gold(gold.rows.filter(is_known), gold.covered.filter(is_known)), rest, is_known


@cache
def unlabelled_values(name):
    return task(name).fuse().values


def picked_source(t, is_known):
    """The accuracy, on the other slots, of the source that is right most often on the labels."""
    judged = judge(t.key, t.responses()).group_by("source", *SLOT).agg(pl.col("correct").mean())
    on_labels = judged.filter(is_known).group_by("source").agg(pl.sum("correct")).sort(-pl.col("correct"), "source")
    rest = judged.filter(~is_known)
    return rest.filter(source=on_labels["source"][0])["correct"].sum() / rest.n_unique(SLOT)


def taught(name, labels, seeds=SEEDS, **options):
    """The mean accuracy with the labels, without them, and of the source that they pick."""
    t, draws = task(name), []
    for seed in seeds:
        gold, rest, is_known = split(t, labels, seed)
        both = t.fuse(train_gold=gold, **options).values, unlabelled_values(name)
        draws.append([*(rest.score(values.filter(~is_known)) for values in both), picked_source(t, is_known)])
    return np.mean(draws, axis=0)


def few():
    groups = {"Ten sets of judges": TEN, "Six other development sets": ALSO_SEEN}
    groups |= {"Held out: eight sets of models": HELD_OUT_MODELS, "Held out: seven others": HELD_OUT_OTHERS}
    rows = []
    for title, names in groups.items():
        for labels in (20, 100):
            auto, without, picked = np.transpose([taught(name, labels) for name in names])
            learned = np.mean([taught(name, labels, preset="learned")[0] for name in names])
            worst = f"{(auto - without).min():.3f}, {names[np.argmin(auto - without)]}".replace("0.", ".", 1)
            rows.append((title, labels, without.mean(), picked.mean(), auto.mean(), learned, worst))
    markdown(("Sets", "Labels", "No labels", "The picked source", "`auto`", "`learned`", "Worst change"), rows)


def many():
    """The sets that have labels to spare beyond 2,000."""
    names, sizes = ("boolq_llm", "civilcomments_judges", "crowd_web", "nq_open"), (20, 100, 500, 2000)
    rows = [(name, taught(name, sizes[-1])[1], *(taught(name, size)[0] for size in sizes)) for name in names]
    markdown(("Labels", "0", *map(str, sizes)), rows)


def ridge_regression(claims, labels):
    """For each slot type, of the truth on the sources' numbers. A missing number is its slot's mean."""
    parts = []
    for _, own in claims.group_by("slot"):
        wide = own.pivot("source", index=SLOT, values="value").sort(SLOT)
        x, y = (
            wide.drop(SLOT).to_numpy(),
            wide.join(labels, on=SLOT, how="left", maintain_order="left")["value"].to_numpy(),
        )
        x, is_known = np.where(np.isnan(x), np.nanmean(x, axis=1, keepdims=True), x), ~np.isnan(y)
        x = x - x[is_known].mean(axis=0)
        weights = np.linalg.solve(x[is_known].T @ x[is_known] + RIDGE * np.eye(x.shape[1]), x[is_known].T @ y[is_known])
        parts.append(wide.select(*SLOT, estimate=y[is_known].mean() + x @ weights))
    return pl.concat(parts)


def ratings():
    """Mean absolute errors, with labels on 100 entities."""
    rows = []
    for name, kind in (("summeval_ratings", "ordinal"), ("hanna_ratings", "number")):
        claims, gold = (
            pl.read_csv(data("tables", name, file), schema_overrides={"value": float})
            for file in ("claims.csv", "gold.csv")
        )
        options, draws = {"types": dict.fromkeys(claims["slot"], kind), "decision": "top"}, []
        estimate = "estimate" if kind == "number" else pl.col("value").cast(float)
        for seed in SEEDS:
            labels = gold.filter(
                pl.col("entity").is_in(gold["entity"].unique().sort().sample(100, seed=seed).implode())
            )
            results = [sfvjax.aggregate(claims, train_gold=own, **options) for own in (None, labels)]
            without, fused = (result.answers.select(*SLOT, estimate=estimate) for result in results)
            rest = gold.join(labels, on=SLOT, how="anti")
            error = (pl.col("estimate") - pl.col("value")).abs().mean()
            draws.append(
                [
                    rest.join(own, on=SLOT).select(error).item()
                    for own in (without, ridge_regression(claims, labels), fused)
                ]
            )
        rows.append((name, f"`{kind}`", *np.mean(draws, axis=0)))
    markdown(("Set", "Type", "No labels", "Ridge regression", "`auto`"), rows)


def spreads():
    """The mean accuracy on the development sets, with one factor's spreads multiplied. With 0 it is left out."""
    rows, names = [], [*TEN, *ALSO_SEEN]
    for factor in BUILT_IN[:-1]:  # None of these sets has levels.
        cells = []
        for labels in (20, 100):
            for times in (0, 0.5, 1, 2):
                scaled = {name: replace(prior, spread=times * prior.spread) for name, prior in factor.priors.items()}
                with patch.dict(factor.priors, scaled):
                    cells.append(np.mean([taught(name, labels, SEEDS[:2])[0] for name in names]))
        rows.append((f"`{type(factor).__name__}`", *cells))
    markdown(("Factor", "20 labels: 0", "1/2", "1", "2", "100 labels: 0", "1/2", "1", "2"), rows)


def speed():
    t, seeds = task("civilcomments_judges"), count()
    first = timed(lambda: t.fuse(train_gold=split(t, 100, 0)[0]).values, 1)[0]
    further = timed(lambda: t.fuse(train_gold=split(t, 100, next(seeds))[0]).values)[0]
    cells = [f"{seconds:.2f}" for seconds in (timed(lambda: t.fuse().values)[0], first, further)]
    markdown(("No labels, s", "The first fit with 100 labels, s", "A further one, s"), [cells])


if __name__ == "__main__":
    main(speed, few, many, ratings, spreads)
