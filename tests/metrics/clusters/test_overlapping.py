import json
from statistics import mean

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sfvjax import score_clusters
from sfvjax.errors import SettingError
from sfvjax.metrics.clusters import overlapping
from sfvjax.metrics.clusters.overlapping import overlapping_scores
from sfvjax.metrics.clusters.pairing import read_pair

CLUSTER = st.sets(st.integers(0, 7), min_size=1)


def frame(documents):
    rows = [(str(d), i, str(c)) for d, clusters in enumerate(documents) for c, s in enumerate(clusters) for i in s]
    return pl.DataFrame(rows, schema={"document": pl.String, "item": pl.Int64, "cluster": pl.String}, orient="row")


def brute_force(key, response, alpha):
    items = set().union(*key)
    response = [cluster & items for cluster in response if cluster & items]

    def purity(side, other):
        return sum(max((len(a & b) for b in other), default=0) for a in side) / max(sum(map(len, side)), 1)

    def bcubed(i, side, other):
        counts = [[sum({i, j} <= cluster for cluster in one) for one in (side, other)] for j in items]
        return mean([min(a, b) / a for a, b in counts if a] or [1])

    def with_f(p, r):
        return p, r, 1 / (alpha / p + (1 - alpha) / r) if p * r else 0

    best = sum(len(k) * max((2 * len(k & r) / (len(k) + len(r)) for r in response), default=0) for k in key)
    return (
        *with_f(purity(response, key), purity(key, response)),
        *with_f(mean(bcubed(i, response, key) for i in items), mean(bcubed(i, key, response) for i in items)),
        best / sum(map(len, key)),
    )


@given(
    st.lists(
        st.tuples(st.lists(CLUSTER, min_size=1, max_size=4), st.lists(CLUSTER, max_size=4)), min_size=1, max_size=3
    ),
    st.sampled_from([0.2, 0.5]),
    st.sampled_from([3, 1000]),
)
def test_against_brute_force(documents, alpha, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlapping, "_PAIRS_AT_ONCE", block)
        scores = overlapping_scores(*map(frame, zip(*documents, strict=True)), alpha)
    for row, (key, response) in zip(scores.rows(), documents, strict=True):
        assert row[1:] == pytest.approx(brute_force(key, response, alpha))


def test_the_combined_baseline_needs_no_pass_over_pairs():
    count = 100_000
    key = frame([[{i, i + 1} for i in range(0, count, 2)]])
    scores = overlapping_scores(key, frame([[range(count), *([i] for i in range(count))]]))
    assert scores.select("bcub_precision", "bcub_recall").row(0) == pytest.approx((1.5 / count, 1))


def test_alpha_is_a_weight():
    with pytest.raises(SettingError, match="alpha"):
        score_clusters([{1}], [{1}], level="documents", alpha=2)


@pytest.mark.parametrize("baseline", ["all_in_one", "one_in_one", "combined"])
def test_weps_baselines(real_data, baseline):
    folder = real_data / "clusters" / "weps2007-train"
    files, expected = sorted((folder / "gold").iterdir()), json.loads((folder / "expected.json").read_text())
    key = read_pair(files, files)[1].key
    together, apart = key.with_columns(cluster=pl.lit("all")), key.with_columns(cluster="item")
    response = {"all_in_one": together, "one_in_one": apart, "combined": pl.concat([together, apart])}[baseline]
    scores = overlapping_scores(key, response)
    assert scores["document"].to_list() == sorted(expected)
    np.testing.assert_allclose(
        scores.select("purity", "inverse_purity", "bcub_precision", "bcub_recall").to_numpy(),
        [
            [expected[name][baseline][m] for m in ("purity", "inverse_purity", "bep", "ber")]
            for name in sorted(expected)
        ],
    )
