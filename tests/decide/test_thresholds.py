import numpy as np
import polars as pl
import pytest

from sfvjax.decide import ExpectedF, Precision


def test_the_cuts_match_brute_force():
    x = np.random.default_rng(0).random(200) ** 2
    frame, top = pl.DataFrame({"probability": x, "eligible": True}), np.sort(x)[::-1]
    size = np.arange(1, 201)
    assert (x > ExpectedF(2).fit(frame, frame).list).sum() == np.argmax(top.cumsum() / (size + 4 * x.sum())) + 1
    assert (x > Precision(0.8).fit(frame, frame).list + 1e-9).sum() == (top.cumsum() / size >= 0.8).sum()


@pytest.mark.parametrize("level", np.linspace(0.394, 0.46, 34))
def test_the_cut_stays_clear_of_a_block_of_tied_candidates(level):
    """The best cut passes through the block within this range of levels."""
    x = np.append(np.linspace(0.7, 1, 300), np.full(100, level))
    frame = pl.DataFrame({"probability": np.append(x, np.full(100, 0.3)), "eligible": np.arange(500) < 400})
    assert ExpectedF().fit(frame, frame).single < 0.96 * level
