import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from sfvjax._util.graphs import best_matching


@pytest.mark.parametrize("seed", range(20))
def test_the_matching_is_one_to_one_and_as_heavy_as_a_dense_solvers(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(-1, 4, (30, 25)) + (seed % 2) * rng.random((30, 25))  # With and without ties.
    table = weights * (rng.random(weights.shape) < 0.15)
    row, column = table.nonzero()
    chosen = best_matching(row, column, table[row, column])
    assert len(set(row[chosen])) == len(set(column[chosen])) == chosen.sum()
    gains = table.clip(0)
    assert table[row, column][chosen].sum() == pytest.approx(gains[linear_sum_assignment(-gains)].sum())
