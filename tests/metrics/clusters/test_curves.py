import json
from itertools import product
from statistics import mean

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sfvjax.errors import InputError
from sfvjax.metrics.clusters.curves import curves

MEMBERSHIP = st.tuples(st.integers(0, 4), st.sampled_from("xyz"))


def frame(memberships):
    rows = pl.DataFrame(list(memberships), schema=["item", "cluster"], orient="row").with_columns(document=pl.lit(""))
    return rows.with_columns(score=pl.Series(list(memberships.values()))) if isinstance(memberships, dict) else rows


@given(st.sets(MEMBERSHIP, min_size=1), st.dictionaries(MEMBERSHIP, st.integers(0, 3), min_size=1))
def test_against_brute_force(key, response):
    result = curves(frame(key), frame(response), linked=True)
    negatives = set(product(*map(set, zip(*key, *response, strict=True)))) - key
    gaps = [response.get(p, -1) - response.get(n, -1) for p in key for n in negatives]
    assert result["auc"] == (pytest.approx(mean((gap > 0) + (gap == 0) / 2 for gap in gaps)) if gaps else None)
    precisions = [mean(m in key for m in response if response[m] >= response[p]) for p in key if p in response]
    assert result["average_precision"] == pytest.approx(sum(precisions) / len(key))
    json.dumps(result, allow_nan=False)


def test_clusters_are_mapped_by_overlap_and_not_by_id():
    key = frame([(1, "x"), (2, "x"), (3, "y")])
    response = frame({(1, "y"): 0.9, (2, "y"): 0.8, (3, "y"): 0.1, (3, "z"): 0.7, (4, "x"): 0.2})
    result = curves(key, response, linked=False)
    assert (result["auc"], result["average_precision"], result["negatives"]) == pytest.approx((1, 1, 9))


def test_long_curves_keep_their_ends():
    response = {(i, "xy"[i % 2]): i for i in range(1000)}
    result = curves(frame([(i, "x") for i in range(1000)]), frame(response), linked=True)
    rates, thresholds = result["roc"]["true_positive_rate"], result["precision_recall"]["threshold"]
    assert (len(rates), rates[0], rates[-1]) == (200, 0, 1)
    assert (len(thresholds), thresholds[0], thresholds[-1]) == (200, 999, 0)


def test_missing_scores():
    key = frame([(1, "x")])
    assert curves(key, key, linked=False) is None
    with pytest.raises(InputError, match="finite"):
        curves(key, frame({(1, "x"): float("nan")}), linked=False)
