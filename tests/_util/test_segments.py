import numpy as np
import polars as pl
import pytest

from sfvjax._util.segments import members, ranks, sort_with_order


@pytest.mark.parametrize("largest", [500, 10**6, 2**53, 2**54, 2**63 - 1])
def test_sorting_and_ranking_agree_with_numpy_however_wide_the_keys(largest):
    rng = np.random.default_rng(0)
    key = rng.choice(np.append(rng.integers(largest, size=300), largest), 1000)
    order, ascending = sort_with_order(key)
    np.testing.assert_array_equal(order, np.argsort(key, kind="stable"))
    np.testing.assert_array_equal(ascending, np.sort(key))
    np.testing.assert_array_equal(ranks(key), np.unique(key, return_inverse=True)[1])


@pytest.mark.parametrize(
    "key", [np.array([], int), np.array([3, -2, 3, -7]), np.arange(256, dtype=np.uint8), np.array([2**64 - 1, 5], "u8")]
)
def test_ranks_of_any_integers(key):
    expected = [sorted(set(key.tolist())).index(element) for element in key.tolist()]
    for ranked in (ranks(key), ranks(pl.Series(key))):
        assert (ranked.tolist(), ranked.dtype) == (expected, np.int64)


@pytest.mark.parametrize("wanted", [[], [7, 0, 3], [2], [9, 1]])
def test_members_are_those_of_the_wanted_groups(wanted):
    group = np.array([0, 0, 1, 3, 3, 3, 7])
    np.testing.assert_array_equal(members(group, np.array(wanted, int)), np.flatnonzero(np.isin(group, wanted)))
