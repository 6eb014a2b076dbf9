"""Tables 1 and 2 and Figures 1 to 4 of the paper, from its own input: 48 runs of TAC KBP 2013."""

from functools import cache

import matplotlib.pyplot as plt
import polars as pl
from common import FIGURES, data, main, markdown

import sfvjax
from sfvjax.io.kbp import read_runs
from sfvjax.metrics.baselines import relative_to_sources
from sfvjax.metrics.slots import load_key, score, score_by
from sfvjax.weights import InverseRank, QuadraticPenalty

RATES = ("precision", "recall", "f1")
PUBLISHED = {
    "single": {
        "Best run": (0.95, 0.4765, 0.607),
        "Median run": (0.6888, 0.2971, 0.4097),
        "Worst run": (0.0, 0.0, 0.0),
        "Averaging": (0.4543, 0.4529, 0.4536),
        "Uniform weights": (0.7729, 0.7706, 0.7717),
        "Quadratic penalty": (0.7670, 0.7647, 0.7658),
        "Inverse rank": (0.7965, 0.7941, 0.7953),
        "Inverse rank, `1 / rank`": None,
    },
    "list": {
        "Best run": (0.5132, 0.2703, 0.2955),
        "Median run": (0.2482, 0.1329, 0.1709),
        "Worst run": (0.0323, 0.007, 0.0135),
        "Uniform weights": (0.4499, 0.3067, 0.3647),
    },
}
METHODS = {
    "Averaging": {"constraints": []},
    "Uniform weights": {},
    "Quadratic penalty": {"weights": QuadraticPenalty()},
    "Inverse rank": {"weights": InverseRank()},
    "Inverse rank, `1 / rank`": {"weights": InverseRank(reciprocal=True)},
}


@cache
def runs(year):
    names = data("kbp", year, "meaningful_confidence.txt").read_text().split()
    return read_runs([data("kbp", year, "runs", name) for name in names])


@cache
def key(answerable):
    return load_key(data("kbp/2013/key.tsv"), slots=data("kbp/2013/slots.txt"), answerable=answerable)


@cache
def fused(method):
    training = {"train_claims": runs("2012"), "train_gold": data("kbp/2012/key.tsv")}
    return sfvjax.aggregate(runs("2013"), preset="paper", **training, **METHODS[method])


def rates(row, kind, answerable):
    if row in METHODS:
        scores = score(key(answerable), fused(row).values.filter("accepted"))[kind]
        return [scores[name] for name in RATES]
    each = score_by(key(answerable), runs("2013").rows, kind=kind).select(RATES).fill_null(0)
    return {"Best run": each.max, "Median run": each.median, "Worst run": each.min}[row]().row(0)


def tables():
    def joined(three):
        return three and " / ".join(f"{value:.3f}".removeprefix("0") for value in three)

    for kind, published in PUBLISHED.items():
        rows = [
            (row, joined(theirs), joined(rates(row, kind, True)), joined(rates(row, kind, False)))
            for row, theirs in published.items()
        ]
        markdown((f"{kind.capitalize()}-valued: P / R / F1", "Paper", "Answerable", "Official"), rows)


def figures():
    ours = fused("Uniform weights").values.filter("accepted")
    single, lists = (relative_to_sources(key(True), ours, runs("2013").rows, kind) for kind in PUBLISHED)
    panels = {
        "Figure 1. Relative precision, single-valued slots": single.select("source", "precision"),
        "Figure 2. Relative coverage, single-valued slots": single.select("source", "coverage"),
        "Figure 3. Quadratic penalty weights": fused("Quadratic penalty").sources.select("source", "weight"),
        "Figure 4. Relative precision, list-valued slots": lists.select("source", "precision"),
    }
    figure, axes = plt.subplots(4, figsize=(9, 9), layout="constrained")
    for axis, (title, frame) in zip(axes, panels.items(), strict=True):
        names, heights = frame.drop_nulls().with_columns(pl.col("source").str.tail(4))
        axis.bar(names, heights, color="#3b6ea5")
        axis.axhline(1, color="#444", linewidth=0.8)
        axis.set_title(title, loc="left", fontsize=10)
        axis.tick_params("x", rotation=90, labelsize=7)
        axis.margins(x=0.01)
        above = ", ".join(names.filter(heights > 1)) or "none"
        print(f"{title}: from {heights.min():.2f} to {heights.max():.2f}; above 1: {above}")
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / "paper.png", dpi=100)


if __name__ == "__main__":
    main(tables, figures)
