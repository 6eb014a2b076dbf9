"""Accuracy on real data: beside baselines, stage by stage, on small pools, and by the number of labels."""

import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from common import data, main, markdown

import sfvjax
from sfvjax.constraints import Exclusion, Hierarchy
from sfvjax.data.claims import Claims, Gold
from sfvjax.decide import ExpectedF, Top
from sfvjax.evidence import Learned, Pooled
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io.inputs import read_claims, read_gold
from sfvjax.metrics.baselines import source_responses
from sfvjax.metrics.slots import Key, load_key, score, score_by
from sfvjax.pipeline.cross_validation import held_out

KBP = ["2012", "2013"]
SINGLE = ["lsat_llm", "boolq_llm", "triviaqa_llm", "science_crowd", "prelec_states", "flight", "birthplaces"]
SINGLE += ["crowd_rte", "crowd_web"]
LISTS = {"book_authors": ["authors"], "carb_openie": ["triples"]}


@dataclass(frozen=True)
class Task:
    """Single-valued tables are scored by accuracy, and the others by F1."""

    claims: Claims
    gold: object
    slots: object
    key: Key
    measure: str

    def fuse(self, **options):
        decision = {"decision": Top()} if self.measure == "recall" else {}
        return sfvjax.aggregate(self.claims, **{"preset": "auto", **decision, **options})

    def score(self, values):
        return score(self.key, values.filter("accepted"))[self.measure]

    def responses(self):
        return source_responses(tabulate(self.claims, Exact()))

    def baselines(self, result):
        rows = {row["system"]: row[self.measure] for row in result.score(self.gold, slots=self.slots)["comparison"]}
        return rows["vote"], score_by(self.key, self.responses())[self.measure].max()


@cache
def task(name):
    if name in KBP:
        claims, gold, slots = (data("kbp", name, file) for file in ("runs", "key.tsv", "slots.txt"))
    else:
        claims, gold, slots = data("tables", name, "claims.csv"), data("tables", name, "gold.csv"), None
    lists = LISTS.get(name, [])
    key = load_key(gold, slots=slots, list_slots=lists)
    return Task(read_claims(claims, lists), gold, slots, key, "recall" if name in SINGLE else "f1")


def interval(t, values):
    """A 95% bootstrap interval, resampling entities."""
    answers = t.key.slots.join(t.key.answers, on=["entity", "slot"]).group_by("entity").agg(pl.col("answers").sum())
    counts = score_by(t.key, values.filter("accepted").with_columns(by="entity"), "by").rename({"by": "entity"})
    counts = t.key.entities.join(counts.drop("answers"), on="entity", how="left").join(answers, on="entity", how="left")
    counts = counts.sort("entity").select("correct", "responses", "answers").fill_null(0).to_numpy()
    draws = np.random.default_rng(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), 1000) @ counts
    scores = draws[:, 0] / draws[:, 2] if t.measure == "recall" else 2 * draws[:, 0] / draws[:, 1:].sum(axis=1)
    return " to ".join(f"{end:.3f}".removeprefix("0") for end in np.quantile(scores, [0.025, 0.975]))


def dawid_skene(t):
    """crowd-kit's, on each source's answer; in a list-valued slot, on its yes or no to each candidate."""
    from crowdkit.aggregation import DawidSkene

    result = sfvjax.aggregate(t.claims)
    said, keys = t.responses(), ["entity", "slot"]
    if t.measure == "f1":
        keys.append("value")
        asked = said.select("source", "entity", "slot").unique().join(result.values.select(keys), on=keys[:2])
        said = asked.join(said.with_columns(label=1), on=["source", *keys], how="left").fill_null(0)
    said = said.sort("source", *keys).with_columns(task=pl.struct(keys).rank("dense"), worker="source")
    frame = said.select("task", "worker", label="label" if t.measure == "f1" else "value").to_pandas()
    with warnings.catch_warnings(action="ignore"):
        labels = DawidSkene(n_iter=100).fit_predict(frame).sort_index().to_list()
    tasks = said.unique("task").sort("task").select(keys)
    if t.measure == "f1":
        return t.score(tasks.with_columns(accepted=pl.Series(labels) == 1))
    return t.score(tasks.with_columns(value=pl.Series(labels), accepted=True))


def unlabelled():
    rows = []
    for name in (*KBP, *LISTS, *SINGLE):
        t, result = task(name), task(name).fuse()
        paper = t.score(t.fuse(preset="paper").values)
        rows.append((name, *t.baselines(result), paper, t.score(result.values), interval(t, result.values)))
    rows.append(("mean of the last nine", *np.mean([row[1:5] for row in rows[-9:]], axis=0), ""))
    markdown(("Set", "Vote", "Best source", "`paper`", "`auto`", "95% interval"), rows)
    t = task("2013")
    filtered = score_by(t.key, t.fuse().claims.filter("verdict"))["f1"].sum() / t.claims.rows["source"].n_unique()
    print(f"Mean F1 of the 2013 runs: {score_by(t.key, t.claims.rows)['f1'].mean():.3f}, filtered {filtered:.3f}")
    t, nested = task("birthplaces"), [Exclusion(), Hierarchy(data("tables/birthplaces/hierarchy.csv"))]
    for preset in ("paper", "auto"):
        print(
            f"birthplaces with its hierarchy, {preset}: {t.score(t.fuse(preset=preset, constraints=nested).values):.3f}"
        )


def vote_by_teams(t):
    """Each slot's values, in any case, with their number of `teams`, the best one alone in a single-valued slot.

    A run's name is its team's, and then a number. A value takes the provenance of its most confident claim.
    """
    team, candidate = pl.col("source").str.replace(r"_[0-9]+$", ""), ["entity", "slot", "spelling"]
    claims = t.claims.rows.with_columns(spelling=pl.col("value").str.to_lowercase())
    claims = claims.with_columns(teams=team.n_unique().over(candidate))
    best_first = claims.sort("teams", "confidence", "claim_id", descending=True)
    values = best_first.unique(candidate, keep="first", maintain_order=True)
    is_list = pl.col("slot").is_in(sorted(t.claims.list_slots))
    return values.filter(is_list | pl.struct("entity", "slot").is_first_distinct())


def team_vote():
    """Accept a value if at least so many teams give it."""
    least, rows = range(1, 6), []
    for name in KBP:
        values = vote_by_teams(task(name))
        rows.append((name, *(task(name).score(values.with_columns(accepted=pl.col("teams") >= k)) for k in least)))
    markdown(("Least number of teams", *map(str, least)), rows)


def crowd_kit():
    names = (*LISTS, *SINGLE)
    markdown(names, [[dawid_skene(task(name)) for name in names]])


def ablation():
    stages = ("reliability", "calibration", "silence", "redundancy", "label_bias")
    variants = {
        "nothing": {},
        "grouping": {"grouping": Exact()},
        **{s: {"evidence": Pooled(**{s: False})} for s in stages},
    }
    variants |= {"abstaining": {"decision": Top()}, "distinct list values": {"decision": ExpectedF(distinct=False)}}
    rows = []
    for label, options in variants.items():
        names = (*KBP, *LISTS, *(() if "decision" in options else SINGLE))
        scores = [task(name).score(task(name).fuse(**options).values) for name in names]
        rows.append((label, *scores[:4], np.mean(scores[4:]) if scores[4:] else None))
    markdown(("Without", *KBP, *LISTS, "Nine tables"), rows)


def pools():
    """Means over eight random pools of each size."""
    rows = []
    for name in (*KBP, "triviaqa_llm", "lsat_llm", "boolq_llm", "flight"):
        t, rng, cells = task(name), np.random.default_rng(0), []
        for size in (3, 8):
            scores = []
            for _ in range(8):
                pool = rng.choice(t.claims.rows["source"].unique().sort(), size, replace=False).tolist()
                small = replace(t, claims=replace(t.claims, rows=t.claims.rows.filter(pl.col("source").is_in(pool))))
                result = small.fuse()
                scores.append((*small.baselines(result), small.score(result.values)))
            cells += np.mean(scores, axis=0).tolist()
        rows.append((name, *cells))
    markdown(("Set", "3: vote", "best source", "`auto`", "8: vote", "best source", "`auto`"), rows)


def labelled():
    """Five folds by entity."""
    rows = []
    for name in (*KBP, "boolq_llm", "crowd_rte", "science_crowd"):
        t, cells = task(name), []
        for through in (True, False):
            options = {"preset": "learned", "evidence": Learned(through_projection=through)}
            options |= {"decision": Top()} if name in SINGLE else {}
            evaluation = held_out(t.claims, t.gold, 5, options, slots=t.slots)
            cells += [t.score(evaluation.values), sfvjax.metrics.evaluation.log_loss(evaluation)]
            if through:
                cells += [interval(t, evaluation.values), sfvjax.metrics.evaluation.calibration_error(evaluation)]
        rows.append((name, *cells))
    header = ("Set", "`learned`", "Log loss", "95% interval", "Calibration error", "Without the projection", "Log loss")
    markdown(header, rows)


def labels():
    """F1 on 40 fixed queries, with labels on so many of the others. Means of three draws."""
    sizes, rows = (2, 5, 10, 20, 40), []
    for name in KBP:
        t, scores = task(name), []
        gold = read_gold(t.gold)
        for seed in range(3):
            order = gold.covered["entity"].shuffle(seed)
            test = replace(
                t, key=replace(t.key, slots=t.key.slots.filter(pl.col("entity").is_in(order[-40:].implode())))
            )
            known = [pl.col("entity").is_in(order[:size].implode()) for size in sizes]
            fits = [
                t.fuse(preset="learned", train_gold=Gold(gold.rows.filter(k), gold.covered.filter(k))) for k in known
            ]
            scores.append([test.score(result.values) for result in (t.fuse(), *fits)])
        rows.append((name, *np.mean(scores, axis=0)))
    markdown(("Labelled queries", "0", *map(str, sizes)), rows)


if __name__ == "__main__":
    main(unlabelled, team_vote, crowd_kit, ablation, pools, labelled, labels)
