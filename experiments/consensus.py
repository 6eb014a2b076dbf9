"""The figures for fused clusterings in docs/measurements.md."""

import resource
import warnings

import numpy as np
from common import data, main, markdown, timed

import sfvjax

SETS = ("ecbplus", "aida-linkers", "hebrew")


def files(name):
    return {file.stem: file for file in sorted(data("ensembles", name, "responses").iterdir())}


def conll(name, sources, **options):
    """The CoNLL F1 of the result, and of each source on the documents that it covers."""
    rows = sfvjax.aggregate_clusters(sources, **options).score(data("ensembles", name, "key.jsonl"))["comparison"]
    return rows[0]["conll"], {row["system"]: row["conll"] for row in rows[1:]}


def accuracy():
    rows = []
    for name in SETS:
        sources = files(name)
        fused, alone = conll(name, sources)
        copies = {f"copy {number}": sources[min(alone, key=alone.get)] for number in range(9)}
        others = [
            conll(name, given, preset=preset)[0] for given, preset in ((sources, "paper"), (sources | copies, "paper"))
        ]
        single = np.median(list(alone.values())), max(alone.values())
        rows.append([name, len(sources), *single, others[0], fused, others[1], conll(name, sources | copies)[0]])
    header = ["Set", "Sources", "Median source", "Best source", "Equal weights", "`auto`"]
    markdown([*header, "With copies: equal weights", "`auto`"], rows)


def few():
    rng, rows = np.random.default_rng(0), []
    for name in SETS[:2]:
        sources = files(name)
        for count in (2, 3, 5):
            pools = [rng.choice(list(sources), count, replace=False) for _ in range(10)]
            scored = [conll(name, {source: sources[source] for source in pool}) for pool in pools]
            figures = [(np.median(list(alone.values())), max(alone.values()), fused) for fused, alone in scored]
            rows.append([name, count, *np.mean(figures, axis=0)])
    markdown(["Set", "Sources", "Median source", "Best source", "`auto`"], rows)


def speed():
    """Five sources each misplace 5% of the items, and split a fifth of the clusters. The sizes follow a power law."""
    rows = []
    for count in (100_000, 1_000_000):
        rng = np.random.default_rng(0)
        truth, sources = rng.zipf(1.1, count) % (count // 20), []
        for _ in range(5):
            label = np.where(rng.random(count) < 0.05, rng.permutation(truth), truth)
            sources.append(2 * label + ((rng.random(count) < 0.2)[label] & (rng.random(count) < 0.3)))
        seconds, labels = timed(lambda sources=sources: sfvjax.aggregate_clusters(sources).labels, 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        b_cubed = (sfvjax.score_clusters(truth, response)["bcub"]["f1"] for response in (sources[0], labels))
        rows.append([f"{count:,}", f"{seconds:.1f}", f"{peak:.1f}", *b_cubed])
    markdown(["Items", "Seconds", "Peak GiB", "B-cubed F1 of one source", "Fused"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(speed, accuracy, few)
