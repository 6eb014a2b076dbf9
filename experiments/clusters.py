"""The tables of Day's slides, the grouping of KBP values, and the speed of the clustering metrics."""

import resource
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import data, main, markdown, timed

import sfvjax
from sfvjax.grouping import Exact, Spellings
from sfvjax.metrics.clusters.grouping import grouping
from sfvjax.metrics.clusters.pairing import read_pair

F1 = ("muc", "bcub", "pairwise", "ceafm", "ceafe")
KEY = [1] * 5 + [2] * 2 + [3] * 5
RESPONSES = {"a": [1] * 5 + [2] * 7, "b": [1] * 5 + [2] * 2 + [1] * 5, "c": [1] * 12, "d": list(range(12))}


def slides():
    """The ACE value takes every mention for the name of a specific person."""
    rows, rates = [], []
    for name, response in RESPONSES.items():
        s, files = sfvjax.score_clusters(KEY, response), data("clusters/ace-cases", f"slides-{name}")
        ace = sfvjax.score_clusters(files / "ref.apf.xml", files / "sys.apf.xml")["ace"]["value"]
        rows.append((name, *(s[m]["f1"] for m in F1), ace, s["edit"]["distance"], s["pantel_lin"]["operations"]))
        rates.append((name, *(s[m][rate] for m in ("bcub", "ceafm", "ceafe") for rate in ("recall", "precision"))))
    markdown(("Response", *F1, "ace", "edit", "pantel_lin"), rows)
    markdown(("Response", "bcub R", "P", "ceafm R", "P", "ceafe R", "P"), rates)


def baselines():
    """All in one and one in one, on the keys' own mentions."""
    rows = []
    for name, path in (
        ("Within documents: LitBank", "litbank/key.conll"),
        ("Across documents: ECB+", "ecbplus-hypercoref/key.conll"),
        ("Documents by entity: John Smith", "john-smith/key.conll"),
    ):
        with warnings.catch_warnings(action="ignore"):
            key = read_pair(data("clusters", path), data("clusters", path))[1].key.drop("text")
        for baseline, cluster in (("all in one", pl.lit("all")), ("one in one", pl.col("item"))):
            s = sfvjax.score_clusters(key, key.with_columns(cluster=cluster))
            rows.append((name, baseline, *(s[m]["f1"] for m in F1)))
    markdown(("Task", "Baseline", *F1), rows)


def values():
    rows = []
    for year in ("2012", "2013"):
        for method in (Exact(), Spellings()):
            result = sfvjax.aggregate(data("kbp", year, "runs"), preset="paper", grouping=method)
            options = {"slots": data("kbp", year, "slots.txt"), "metrics": {"grouping": grouping}}
            s = result.score(data("kbp", year, "key.tsv"), **options)["grouping"]
            rows.append(
                (
                    year,
                    type(method).__name__,
                    s["pairwise"]["precision"],
                    s["pairwise"]["recall"],
                    s["bcub"]["f1"],
                    s["ceafe"]["f1"],
                )
            )
    markdown(("Year", "Grouping", "Pairwise precision", "Pairwise recall", "B-cubed F1", "CEAF-e F1"), rows)


def with_scorch(*sides):
    from scorch import scores

    key, response = ([set(np.flatnonzero(side == label)) for label in np.unique(side)] for side in sides)
    return [metric(key, response) for metric in (scores.muc, scores.b_cubed, scores.ceaf_m, scores.ceaf_e)]


def speed():
    """Simulated clusters of very uneven size. Ours includes parsing; scorch gets sets, and only four metrics."""
    rows = []
    for mentions in (10_000, 100_000, 1_000_000):
        rng = np.random.default_rng(0)
        key = (rng.random(mentions) ** 4 * mentions / 4).astype(int)
        response = np.where(rng.random(mentions) < 0.9, key, rng.choice(key, mentions))
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "key"), Path(folder, "response")
            for file, labels in zip(files, (key, response), strict=True):
                lines = "".join(f"corpus 0 {k} word ({label})\n" for k, label in enumerate(labels))
                file.write_text(f"#begin document (corpus); part 0\n{lines}#end document\n")
            seconds, _ = timed(partial(sfvjax.score_clusters, *files), 2)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        theirs = f"{timed(partial(with_scorch, key, response), 1)[0]:.1f}" if mentions == 10_000 else ""
        rows.append((f"{mentions:,}", f"{seconds:.2f}", f"{peak:.2f}", theirs))
    markdown(("Mentions", "sfvjax, s", "Peak GiB", "scorch, s"), rows)


if __name__ == "__main__":
    main(speed, slides, baselines, values)
