"""What pooled evidence does with large tables, tried on small ones by lowering the limits."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax.io.simulate import simulate

STORED = Path(__file__).parent.parent / "fusion/stored"


def assert_same_in_parts(monkeypatch, claims, **options):
    whole = sfvjax.aggregate(claims, **options)
    expected = whole.values, whole.claims, whole.sources
    monkeypatch.setattr("sfvjax.data.table.PART_CLAIMS", len(whole.claims) // 7)
    parts = sfvjax.aggregate(claims, **options)
    for found, frame in zip((parts.values, parts.claims, parts.sources), expected, strict=True):
        assert_frame_equal(found, frame, rel_tol=0, abs_tol=1e-12)


def test_parts_give_the_same_result_as_the_whole(monkeypatch):
    assert_same_in_parts(monkeypatch, simulate(30)[0], preset="auto")


@pytest.mark.parametrize("version", ["format_1", "format_2"])
def test_parts_give_the_same_result_under_a_trained_model(monkeypatch, version):
    assert_same_in_parts(monkeypatch, STORED / version / "claims.csv", model=STORED / version / "learned.json")


def test_the_fit_takes_a_sample_only_if_every_source_has_claims_to_spare(monkeypatch):
    def answers_used(claims):
        return np.sum(sfvjax.aggregate(claims, preset="auto").model.evidence.fitted["answers"], axis=1)

    monkeypatch.setattr("sfvjax.evidence.pooled._ENOUGH_CLAIMS", 1000)
    monkeypatch.setattr("sfvjax.evidence.pooled._ENOUGH_OF_EACH", 500)
    claims = quiz([0.9, 0.8, 0.7, 0.6], items=2000).claims
    assert answers_used(claims) == pytest.approx([500] * 4, rel=0.15)
    rare = claims.head(20).with_columns(source=pl.lit("s04"))
    assert answers_used(pl.concat([claims, rare])).tolist() == [2000] * 4 + [20]
