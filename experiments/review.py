"""Working with people, on real data whose gold stands in for them: the queue, corrections and the promise."""

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from common import FIGURES, main, markdown
from tasks import SLOT, task

from sfvjax.decide import Precision
from sfvjax.metrics.slots import judge

REVIEWED = ["crowd_product", "crowd_sp", "crowd_web", "crowd_zencrowd", "boolq_llm", "halueval_judges"]
REVIEWED += ["triviaqa_llm", "birthplaces", "flight"]
PROMISED = ["crowd_product", "crowd_sp", "boolq_llm", "nq_open", "triviaqa_llm", "birthplaces"]
CORRECTED = (0, 25, 50, 100, 200, 400)
TARGET, CONFIDENCE = 0.9, 0.9
AUDITED, DRAWS = 300, 20


def answers(t, result):
    """The accepted values in the slots that have gold, each with whether it is `correct`."""
    return judge(t.key, result.values.filter("accepted").drop("spellings", strict=False))


def orders(t, result):
    """The slots that have gold, in each order of review. Equal shares of the vote are in random order."""
    table, scored = t.table, answers(t, result).select(SLOT)
    ballots = table.is_response / np.bincount(table.reply, table.is_response).clip(1)[table.reply]
    votes = table.candidates.select(*SLOT, votes=np.bincount(table.candidate, ballots))
    shares = votes.group_by(SLOT).agg(share=(pl.max("votes") / pl.sum("votes")).round(9))
    shuffled = scored.sample(fraction=1, shuffle=True, seed=0)
    return {
        "The queue": result.review(len(table.slots)).join(scored, on=SLOT, how="semi", maintain_order="left"),
        "The winner's share of the vote": shuffled.join(shares, on=SLOT, maintain_order="left").sort(
            "share", maintain_order=True
        ),
        "A random order": shuffled,
    }


def queue():
    """The share of the wrong answers that lie in the first fifth of each order."""
    rows = []
    for name in REVIEWED:
        t = task(name)
        result = t.fuse()
        wrong, by_name = answers(t, result).filter(~pl.col("correct")), orders(t, result)
        found = [wrong.join(order.head(len(order) // 5), on=SLOT, how="semi") for order in by_name.values()]
        rows.append((name, *(len(each) / len(wrong) for each in found)))
    markdown(("Set", *by_name), [*rows, ("**Mean**", *np.mean([row[1:] for row in rows], axis=0))])


def truths(t, result):
    """One true value for each slot. Where the gold has several, it is the likeliest of those that were claimed."""
    gold = t.labels.rows.join(result.values, on=[*SLOT, "value"], how="left")
    likeliest = gold.sort("probability", "value", descending=True, nulls_last=True).unique(SLOT, keep="first")
    return t.labels.covered.join(likeliest, on=SLOT, how="left").select(*SLOT, "value")


def accuracies(t):
    """For each order, the accuracy on all the scored slots after each number of corrections and a new fit."""
    result = t.fuse()
    gold, scored = truths(t, result), answers(t, result)

    def accuracy(slots):
        others = answers(t, t.fuse(corrections=gold.join(slots, on=SLOT, how="semi"))).join(slots, on=SLOT, how="anti")
        return (others["correct"].sum() + len(slots)) / len(scored)

    return {name: [accuracy(order.head(count)) for count in CORRECTED] for name, order in orders(t, result).items()}


def corrections():
    curves = {name: accuracies(task(name)) for name in REVIEWED}
    figure, axes = plt.subplots(3, 3, figsize=(9, 7.5), sharex=True, layout="constrained")
    for axis, (name, by_order) in zip(axes.flat, curves.items(), strict=True):
        for (order, curve), style in zip(by_order.items(), ("o-", "s--", "^:"), strict=True):
            axis.plot(CORRECTED, curve, style, label=order, markersize=4)
        axis.set_title(name, loc="left", fontsize=10)
    figure.supxlabel("Corrected slots", fontsize=10)
    figure.supylabel("Accuracy", fontsize=10)
    figure.legend(*axis.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(FIGURES / "corrections.png", dpi=100)
    means = [(order, *np.mean([each[order] for each in curves.values()], axis=0)) for order in by_order]
    markdown(("Corrected slots", *CORRECTED), means)


def promised(t, result, seed):
    """With the labels of one audit, the precision on the other slots, or NaN, and the share of them answered."""
    scored = answers(t, result)
    audited = scored["entity"].unique().sort().sample(AUDITED, seed=seed)
    is_audited = pl.col("entity").is_in(audited.implode())
    gold = pl.read_csv(t.gold, infer_schema=False).filter(is_audited)
    accepted = answers(t, t.fuse(train_gold=gold, decision=Precision(TARGET, confidence=CONFIDENCE)))
    correct = accepted.filter(~is_audited)["correct"]
    return correct.mean() if len(correct) else np.nan, len(correct) / len(scored.filter(~is_audited))


def promise():
    rows = []
    for name in PROMISED:
        t = task(name)
        result = t.fuse()
        unpromised = answers(t, t.fuse(decision=Precision(TARGET)))["correct"].mean()
        precision, answered = np.transpose([promised(t, result, seed) for seed in range(DRAWS)])
        made = precision[~np.isnan(precision)]
        mean = made.mean() if len(made) else None
        rows.append((name, unpromised, len(made), int((made < TARGET).sum()), mean, answered.mean()))
    markdown(("Set", "Precision with no labels", "Promises made", "Broken", "Mean precision", "Share answered"), rows)


if __name__ == "__main__":
    main(queue, corrections, promise)
