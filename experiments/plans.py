"""Plans, replayed in rounds on entities outside their pilots; and a model's probabilities for a part of its pool."""

import time
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
from common import data, main, markdown, timed
from replies import judged

import sfvjax

SLOT, REPLY = ["entity", "slot"], ["entity", "slot", "source"]
SHARES, SPLITS = (0.25, 0.5, 1), 5
POOLS = {"mmlu_costs": 600, "gpqa_frontier": 100}
CROWDS = ["crowd_rte", "crowd_face", "crowd_bird"]
PARTS = ["mmlu_costs", "gpqa_frontier", "boolq_llm", "nq_open", "sciq_llm", "css_stance", "crowd_rte", "crowd_web"]


def read(name, table, folder="tables"):
    return pl.read_csv(data(folder, name, f"{table}.csv"), infer_schema=False)


def costs_of(name, folder="tables"):
    return dict(read(name, "costs", folder).cast({"cost": float}).rows())


def split(claims, entities, seed):
    """The pilot, and the later claims."""
    drawn = claims["entity"].unique().sort().sample(entities, seed=seed)
    in_pilot = pl.col("entity").is_in(drawn.implode())
    return claims.filter(in_pilot), claims.filter(~in_pilot)


def replayed(plan, claims, context=None):
    """The answers, and the mean cost. A source has one row to a call, and with no further one the call fails."""
    waiting = claims.with_columns(turn=pl.int_range(pl.len()).over(REPLY))
    entities = claims.select("entity").unique()
    context = entities if context is None else context.join(entities, on="entity")
    rows = waiting.clear()
    while len(calls := plan.next_sources(rows.drop("turn"), context=context).select(REPLY)):
        calls = calls.join(rows.group_by(REPLY).agg(turn=pl.len().cast(int)), on=REPLY, how="left").fill_null(0)
        rows = pl.concat([rows, calls.join(waiting, on=[*REPLY, "turn"], how="left")], how="diagonal")
    cost = rows["source"].replace_strict(plan.costs).sum() / claims.n_unique(SLOT)
    return plan.apply(rows.drop("turn"), context=context).answers, cost


def accuracy(answers, claims, gold):
    """On the slots of these claims."""
    gold = gold.join(claims, on=SLOT, how="semi")
    return answers.join(gold, on=[*SLOT, "value"], how="semi").n_unique(SLOT) / gold.n_unique(SLOT)


def chosen(plan):
    return plan.frontier.row(by_predicate=pl.col("chosen"), named=True)


def models():
    """A budget is a share of the cost of the best source. The subset is the frontier's for it, under the same model."""
    rows = []
    for name, size in POOLS.items():
        claims, gold, costs = read(name, "claims"), read(name, "gold"), costs_of(name)
        best = max(costs, key=lambda source: accuracy(claims.filter(source=source), claims, gold))
        for has_labels, share in ((has_labels, share) for has_labels in (True, False) for share in SHARES):
            found, budget = [], share * costs[best]
            for pilot, later in (split(claims, size, seed) for seed in range(SPLITS)):
                labels = gold.join(pilot, on="entity", how="semi") if has_labels else None
                plan = sfvjax.plan_queries(pilot, costs, budget, train_gold=labels)
                answers, cost = replayed(plan, later)
                subset = plan.frontier.filter(pl.col("budget") <= budget, kind="subset")["sources"][-1]
                fixed = plan.apply(later.filter(pl.col("source").is_in(subset.implode()))).answers
                scores = (accuracy(each, later, gold) for each in (answers, fixed, later.filter(source=best)))
                found.append((*scores, cost / budget))
            label = name + ", no labels" * (not has_labels)
            rows.append((label, f"{share:.0%}", *np.mean(found, axis=0), np.max(found, axis=0)[-1]))
    markdown(("Set", "Budget", "Plan", "Fixed subset", "Best source", "Cost over budget", "At worst"), rows)


def free_text():
    """A reply is right by the set's own verdict on it, and the pilot has the reference answers as its labels."""
    name = "simpleqa_frontier"
    claims, gold, context = (read(name, table, "text") for table in ("claims", "gold", "items"))
    costs, rows = costs_of(name, "text"), []
    best = judged(name, claims).group_by("source").agg(pl.col("right").sum()).sort("right")["source"][-1]
    pilot, later = split(claims, 300, 0)
    for share in SHARES:
        plan = sfvjax.plan_queries(
            pilot, costs, share * costs[best], train_gold=gold.join(pilot, on="entity", how="semi"), context=context
        )
        answers, cost = replayed(plan, later, context)
        scores = (
            judged(name, each)["right"].sum() / later.n_unique(SLOT) for each in (answers, later.filter(source=best))
        )
        rows.append((name, f"{share:.0%}", *scores, cost / (share * costs[best])))
    markdown(("Set", "Budget", "Plan", "Best source", "Cost over budget"), rows)


def as_all_the_draws(answers, claims):
    votes = claims.group_by(*SLOT, "value").len()
    return accuracy(answers, claims, votes.filter(pl.col("len") == pl.col("len").max().over(SLOT)))


def samples():
    """Each model alone, or a crowd as one source, with no labels and half of the entities as the pilot."""
    pools = {
        name: (read(name, "claims").sort(pl.col("sample").cast(int)), 0.25)
        for name in ("aime_samples", "math500_samples")
    }
    for name in CROWDS:
        shuffled = read(name, "claims").sample(fraction=1, shuffle=True, seed=0)
        pools[name] = shuffled.with_columns(source=pl.lit("crowd"), sample="source"), 0.5
    rows = []
    for name, (claims, share) in pools.items():
        found = []
        for (source,), own in claims.partition_by("source", as_dict=True).items():
            draws = len(own) / own.n_unique(SLOT)
            pilot, later = split(own, own["entity"].n_unique() // 2, 0)
            plan = sfvjax.plan_queries(pilot, {source: 1}, share * draws)
            answers, cost = replayed(plan, later)
            first = later.filter(pl.int_range(pl.len()).over(SLOT) < int(share * draws))
            fixed = plan.apply(first).answers
            found.append((draws, cost, as_all_the_draws(answers, later), as_all_the_draws(fixed, later)))
        draws, cost, *agreements = np.mean(found, axis=0)
        rows.append((name, f"{draws:.0f}", f"{share * draws:.1f}", f"{cost:.1f}", *agreements))
    markdown(("Set", "Draws", "Budget", "Used", "Plan", "A fixed number"), rows)


def intervals():
    """How often the chosen plan's interval holds its accuracy on all the later entities, with 100 in the pilot."""
    name, rows = "mmlu_costs", []
    claims, gold, costs = read(name, "claims"), read(name, "gold"), costs_of(name)
    budget = max(costs.values()) / 2
    for pilot, later in (split(claims, 100, seed) for seed in range(80)):
        plan = sfvjax.plan_queries(pilot, costs, budget, train_gold=gold.join(pilot, on="entity", how="semi"))
        (answers, cost), row = replayed(plan, later), chosen(plan)
        truth = accuracy(answers, later, gold)
        rows.append(
            (row["accuracy"], truth, row["accuracy_low"] <= truth <= row["accuracy_high"], cost <= 1.1 * budget)
        )
    markdown(("Held out", "Later", "Coverage", "Within 1.1 budgets"), [np.mean(rows, axis=0)])


def calibration_error(model, claims, gold):
    """Of the answers of each source alone, in eight bins."""
    alone = claims.with_columns(entity=pl.format("{} {}", "source", "entity"), original="entity")
    truths = alone.select("entity", "original").unique().join(gold, left_on="original", right_on="entity").unique()
    answers = model.apply(alone.drop("original")).answers.drop_nulls("value").join(truths, on=SLOT, how="semi")
    answers = answers.join(truths.with_columns(right=1.0), on=[*SLOT, "value"], how="left").sort("probability", *SLOT)
    gaps = (answers["probability"] - answers["right"].fill_null(0)).to_numpy()
    return np.mean([abs(part.mean()) for part in np.array_split(gaps, 8)])


def parts():
    """A model of the whole pool, with no labels or with 100, beside the same one without its lone calibration."""
    rows = []
    for name in PARTS:
        claims, gold, row = read(name, "claims"), read(name, "gold"), [name]
        labels, rest = split(gold, 100, 0)
        for train_gold in (None, labels):
            model = sfvjax.aggregate(claims, train_gold=train_gold, decision="top").model
            without = replace(model.evidence, estimates=replace(model.evidence.estimates, lone=None))
            row += [calibration_error(each, claims, rest) for each in (replace(model, evidence=without), model)]
        rows.append(row)
    rows.append(["**Mean**", *np.mean([row[1:] for row in rows], axis=0)])
    markdown(("Set", "No labels, without it", "With it", "100 labels, without it", "With it"), rows)


def speed():
    name, rows = "mmlu_costs", []
    claims, gold, costs = read(name, "claims"), read(name, "gold"), costs_of(name)
    pilot, later = split(claims, POOLS[name], 0)
    for labels in (None, gold.join(pilot, on="entity", how="semi")):
        start = time.perf_counter()
        plan = sfvjax.plan_queries(pilot, costs, max(costs.values()) / 2, train_gold=labels)
        seconds, first = time.perf_counter() - start, later.filter(source=plan.next_source([])).head(1).to_dicts()
        step, _ = timed(lambda plan=plan, first=first: plan.next_source(first), repeats=50)
        rows.append(("No" if labels is None else "Yes", f"{seconds:.0f}", f"{1000 * step:.0f}"))
    markdown(("Labels", "Fit, s", "`next_source`, ms"), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(models, free_text, samples, intervals, parts, speed)
