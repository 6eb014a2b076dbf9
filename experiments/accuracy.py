"""Accuracy on real data: beside baselines, part by part, on small pools, and by the number of labels."""

from dataclasses import replace

import numpy as np
import peers
import polars as pl
import priors
from common import data, main, markdown
from tasks import CROWDS, FORECASTS, KBP, LISTS, MODELS, OTHERS, RULES, SINGLE, task
from unseen import UNSEEN

from sfvjax.analysis.cross_validation import held_out
from sfvjax.constraints import Exclusion, Hierarchy
from sfvjax.data.claims import Gold
from sfvjax.decide import Top
from sfvjax.evidence import Pooled
from sfvjax.factors.recalibration import UNTEMPERED
from sfvjax.grouping import Exact
from sfvjax.metrics.baselines import with_measured_precision
from sfvjax.metrics.evaluation import calibration_error, log_loss
from sfvjax.metrics.slots import judge, score_by

FAMILIES = {"crowds": CROWDS, "language models": MODELS, "rules": RULES, "others": OTHERS}
BASELINES = ("Vote", "Best source", "Dawid-Skene", "BWA", "EBCC")
LEAST_JUDGED = 30  # A source's measured precision is compared with its estimate if it rests on so many answers.


def interval(t, values):
    """A 95% bootstrap interval, resampling entities."""
    answers = t.key.slots.join(t.key.answers, on=["entity", "slot"]).group_by("entity").agg(pl.col("answers").sum())
    counts = score_by(t.key, values.filter("accepted").with_columns(by="entity"), "by").rename({"by": "entity"})
    counts = t.key.entities.join(counts.drop("answers"), on="entity", how="left").join(answers, on="entity", how="left")
    counts = counts.sort("entity").select("correct", "responses", "answers").fill_null(0).to_numpy()
    draws = np.random.default_rng(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), 1000) @ counts
    scores = draws[:, 0] / draws[:, 1] if t.by_accuracy else 2 * draws[:, 0] / draws[:, 1:].sum(axis=1)
    return " to ".join(f"{end:.3f}".removeprefix("0") for end in np.quantile(scores, [0.025, 0.975]))


def baselines(t):
    return t.vote(), t.best_source(), peers.dawid_skene(t), peers.bwa(t), peers.ebcc(t)


def with_mean(label, rows):
    """The rows, and one more with the mean of each column that has a number throughout."""
    columns = list(zip(*rows, strict=True))[1:]
    means = [np.mean(column) if all(isinstance(cell, float) for cell in column) else None for column in columns]
    return [*rows, (f"**{label}**", *means)]


def unlabelled():
    """`auto` as it is shipped, and with a recalibration that was fitted without the set."""

    def row(name):
        t = task(name)
        shipped, left_out = t.fuse().values, t.fuse(evidence=priors.left_out(name)).values
        return name, *baselines(t), t.score(shipped), t.score(left_out), t.calibration_error(left_out)

    rows = [each for label, names in FAMILIES.items() for each in with_mean(label, [row(name) for name in names])]
    rows += [row(name) for name in (*LISTS, *KBP)]
    markdown(("Set", *BASELINES, "`auto`", "Left out", "Calibration error"), rows)


def unseen():
    rows = []
    for make in UNSEEN:
        t = make()
        values = t.fuse().values
        rows.append((make.__name__, *baselines(t), t.score(values), t.calibration_error(values)))
    markdown(("Set", *BASELINES, "`auto`", "Calibration error"), with_mean("mean", rows))


def special_uses():
    """Filtering by verdicts, a hierarchy, forecasts, and the one set whose calibration depends on being in the fit."""
    t = task("flight")
    print(f"Calibration error of flight, as shipped: {t.calibration_error(t.fuse().values):.3f}")
    t = task("2013")
    filtered = score_by(t.key, t.fuse().claims.filter("verdict"))["f1"].sum() / t.claims.rows["source"].n_unique()
    print(f"Mean F1 of the 2013 runs: {score_by(t.key, t.claims.rows)['f1'].mean():.3f}, filtered {filtered:.3f}")
    t, nested = task("birthplaces"), [Exclusion(), Hierarchy(data("tables/birthplaces/hierarchy.csv"))]
    for preset in ("paper", "auto"):
        values = t.fuse(preset=preset, constraints=nested).values
        print(f"birthplaces with its hierarchy, {preset}: {t.score(values):.3f}")
    t = task(FORECASTS)
    for label, options in {"their mean": {"preset": "paper"}, "auto": {"evidence": priors.left_out(FORECASTS)}}.items():
        yes = judge(t.key, t.fuse(**options).values.filter(value="yes"))
        print(f"Brier score of the forecasts, {label}: {((yes['probability'] - yes['correct']) ** 2).mean():.3f}")


def sources():
    """Each source's estimated precision against its measured one. Means over the sets of each family."""

    def compared(t):
        result = t.fuse()
        both = with_measured_precision(result.sources, t.table, result.evaluate(t.gold, slots=t.slots))
        measured = pl.col("measured_precision")
        error = pl.col("precision") - measured
        return (
            both.filter(pl.col("measured_answers") >= LEAST_JUDGED)
            .select(
                error.mean().alias("bias"),
                error.abs().mean().alias("error"),
                pl.corr("precision", measured, method="spearman").alias("order"),
            )
            .row(0)
        )

    families = {**FAMILIES, "lists and KBP": [*LISTS, *KBP]}
    figures = {label: np.array([compared(task(name)) for name in names], float) for label, names in families.items()}
    rows = [(label, *np.nanmean(own, axis=0)) for label, own in figures.items()]
    markdown(("Sets", "Mean error", "Mean absolute error", "Rank correlation"), rows)


def vote_by_teams(t):
    """Each slot's values, in any case, with their number of `teams`, the best one alone in a single-valued slot.

    A run's name is its team's, and then a number. A value takes the provenance of its most confident claim.
    """
    team, candidate = pl.col("source").str.replace(r"_[0-9]+$", ""), ["entity", "slot", "spelling"]
    claims = t.claims.rows.with_columns(spelling=pl.col("value").str.to_lowercase())
    claims = claims.with_columns(teams=team.n_unique().over(candidate))
    best_first = claims.sort("teams", "confidence", "claim_id", descending=True)
    return t.first_if_single(best_first.unique(candidate, keep="first", maintain_order=True))


def team_vote():
    """Accept a value if at least so many teams give it."""
    least, rows = range(1, 6), []
    for name in KBP:
        values = vote_by_teams(task(name))
        rows.append((name, *(task(name).score(values.with_columns(accepted=pl.col("teams") >= k)) for k in least)))
    markdown(("Least number of teams", *map(str, least)), rows)


def ablation():
    """The mean score in each family, and last the mean calibration error of the single-valued tables."""
    switches = ("reliability", "calibration", "silence", "redundancy", "label_bias")
    variants = {
        "nothing": {},
        "grouping": {"grouping": Exact()},
        **{f"`{name}`": {"evidence": Pooled(**{name: False})} for name in switches},
        "recalibration": {"evidence": Pooled(priors={"recalibration": UNTEMPERED})},
        "abstaining": {"decision": Top()},
    }
    families, rows = {**FAMILIES, "lists": list(LISTS), "KBP": KBP}, []
    for label, options in variants.items():
        names = [*LISTS, *KBP, *(() if "decision" in options else SINGLE)]
        values = {name: task(name).fuse(**options).values for name in names}
        scores = {name: task(name).score(own) for name, own in values.items()}
        errors = [task(name).calibration_error(values[name]) for name in SINGLE if name in values]
        means = [np.mean([scores[n] for n in family]) if family[0] in scores else None for family in families.values()]
        rows.append((label, *means, np.mean(errors) if errors else None))
    markdown(("Without", *families, "Calibration error"), rows)


def pools():
    """Means over the sets, and over four random pools of each size that the recalibration was not fitted on."""
    rows = []
    for label, names in {"language models": MODELS, "flight": ["flight"], **{name: [name] for name in KBP}}.items():
        cells = []
        for size in (3, 5):
            small = [task(name).pool(size, seed) for name in names for seed in range(2, 6)]
            cells += np.mean([(t.vote(), t.best_source(), t.score(t.fuse().values)) for t in small], axis=0).tolist()
        rows.append((label, *cells))
    markdown(("Sets", "3: vote", "best source", "`auto`", "5: vote", "best source", "`auto`"), rows)


def labelled():
    """Five folds by entity."""
    rows = []
    for name in (*KBP, "boolq_llm", "crowd_rte", "science_crowd"):
        t, options = task(name), {"preset": "learned"} | ({"decision": Top()} if name in SINGLE else {})
        evaluation = held_out(t.claims, t.gold, 5, options, slots=t.slots)
        errors = [metric(evaluation) for metric in (log_loss, calibration_error)]
        rows.append((name, t.score(evaluation.values), interval(t, evaluation.values), *errors))
    markdown(("Set", "`learned`", "95% interval", "Log loss", "Calibration error"), rows)


def learning_curve(t, sizes, seed):
    """The score on half of the entities, with no labels and with labels on so many of the others."""
    gold = t.labels
    order = gold.covered["entity"].unique().sort().shuffle(seed)
    is_tested = pl.col("entity").is_in(order[len(order) // 2 :].implode())
    test = replace(t, key=replace(t.key, slots=t.key.slots.filter(is_tested)))
    known = [pl.col("entity").is_in(order[: min(size, len(order) // 2)].implode()) for size in sizes]
    trained = [t.fuse(preset="learned", train_gold=Gold(gold.rows.filter(k), gold.covered.filter(k))) for k in known]
    return [test.score(result.values.filter(is_tested)) for result in (t.fuse(), *trained)]


def labelled_queries():
    """`learned` on KBP, as means of three draws."""
    sizes = (2, 5, 10, 20, 40)
    rows = [(name, *np.mean([learning_curve(task(name), sizes, seed) for seed in range(3)], axis=0)) for name in KBP]
    markdown(("Labelled queries", "0", *map(str, sizes)), rows)


if __name__ == "__main__":
    main(unlabelled, unseen, special_uses, sources, team_vote, ablation, pools, labelled, labelled_queries)
