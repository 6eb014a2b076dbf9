import numpy as np
import polars as pl
import pytest
from support import accepted, claims

import sfvjax
from sfvjax.decide import ExpectedF, Precision, Threshold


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


@pytest.mark.parametrize(("beta", "least"), [(1, 0.2), (2, 0.08), (0.5, 0.32)])
def test_a_poor_batch_does_not_lower_the_cut_without_end(beta, least):
    frame = pl.DataFrame({"probability": [0.03, 0.02, 0.01], "eligible": True})
    assert ExpectedF(beta).fit(frame, frame).single == pytest.approx(least)


def test_a_doubtful_slot_is_answered_only_if_its_sources_all_answer():
    """Both slots have a best value of .3, in a batch whose cut is above that."""
    sure = [f"{source} e{entity} s x" for source in "abcd" for entity in range(20)]
    everyone = ["a all s p .3", "b all s q .1", "c all s r .1", "d all s t .1"]
    table = claims(*sure, *everyone, "a few s u .3", "b few s v .1")
    assert accepted(sfvjax.aggregate(table, evidence="by_claim")) == {"x", "p"}
    assert accepted(sfvjax.aggregate(table, evidence="by_claim", decision=ExpectedF(0.9))) == {"x"}


def test_a_value_that_is_only_denied_is_not_accepted_for_its_base_rate():
    table = claims(*(f"{s} e{e} s {'no' if e % 20 == 0 else 'yes'}" for s in "abc" for e in range(400)), "a f s yes 0")
    (denied,) = sfvjax.aggregate(table, decision=Threshold(0.01)).values.filter(entity="f").to_dicts()
    assert denied["probability"] > 0.01
    assert (denied["accepted"], denied["reason"]) == (False, "denied")
