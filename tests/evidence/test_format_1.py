"""The frozen evidence model of format 1. tests/fusion/test_model_file.py has its probabilities and damaged files."""

import json
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax.errors import InputError
from sfvjax.evidence.earlier.format_1 import Format1Model

STORED = Path(__file__).parent.parent / "fusion/stored/format_1"
MODEL, CLAIMS = STORED / "learned.json", STORED / "claims.csv"


def test_it_is_saved_and_loaded_again(tmp_path):
    first = sfvjax.aggregate(CLAIMS, list_slots=["l"], model=MODEL, preset="learned")
    first.model.save(tmp_path / "model.json")
    second = sfvjax.aggregate(CLAIMS, model=tmp_path / "model.json")
    assert isinstance(second.model.evidence, Format1Model)
    assert_frame_equal(second.values, first.values, check_exact=True)
    old, new = (json.loads(path.read_text())["evidence"] for path in (MODEL, tmp_path / "model.json"))
    assert old.items() <= new.items()


def test_it_cannot_be_a_prior():
    with pytest.raises(InputError, match="how many answers it rests on, so it cannot be a prior"):
        sfvjax.aggregate(CLAIMS, prior=MODEL)
