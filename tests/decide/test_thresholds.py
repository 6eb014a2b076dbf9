import numpy as np
import polars as pl

from sfvjax.decide import ExpectedF, Precision


def test_the_cuts_match_brute_force():
    x = np.random.default_rng(0).random(200) ** 2
    frame, top = pl.DataFrame({"probability": x, "eligible": True}), np.sort(x)[::-1]
    size = np.arange(1, 201)
    assert (x > ExpectedF(2).fit(frame, frame).list).sum() == np.argmax(top.cumsum() / (size + 4 * x.sum())) + 1
    assert (x > Precision(0.8).fit(frame, frame).list + 1e-9).sum() == (top.cumsum() / size >= 0.8).sum()
