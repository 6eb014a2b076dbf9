"""The counts of NIST's own scorer on the real runs."""

import polars as pl
import pytest

from sfvjax.errors import SfvjaxWarning
from sfvjax.io.kbp import read_runs
from sfvjax.metrics.slots import load_key, score_by
from sfvjax.metrics.slots.api import score_slots

COUNTS = ["correct", "responses", "answers"]


@pytest.mark.parametrize("year", ["2012", "2013"])
@pytest.mark.parametrize(("mode", "lenient"), [("strict", False), ("anydoc_nocase", True)])
def test_every_official_count(real_data, year, mode, lenient):
    folder = real_data / "kbp" / year
    official = pl.read_csv(folder / "official_scores.csv").filter(mode=mode).sort("run").drop("mode")
    settings = {"slots": folder / "slots.txt", "anydoc": lenient, "nocase": lenient}
    ours = score_by(load_key(folder / "key.tsv", **settings), read_runs(folder / "runs").rows)
    assert ours.select("source", *COUNTS).rows() == official.rows()

    run, *expected = official.row(0)
    result = score_slots(folder / "key.tsv", folder / "runs" / run, **settings)
    assert [result[name] for name in COUNTS] == expected


def test_a_raw_submission_scores_as_its_packaged_copy(real_data):
    folder = real_data / "kbp/2013"
    raw = score_slots(folder / "key.tsv", folder / "raw_submissions/UWashington1", slots=folder / "queries.xml")
    assert raw == score_slots(folder / "key.tsv", folder / "runs/SFV2013_01_1", slots=folder / "slots.txt")


def test_a_raw_submission_with_short_nil_lines(real_data):
    folder = real_data / "kbp/2013"
    run = folder / "raw_submissions/lsv_output_2013.txt"
    result = score_slots(folder / "key.tsv", run, slots=folder / "slots.txt")
    assert [result[name] for name in COUNTS] == [319, 949, 1468]


def test_recall_is_inflated_without_the_slot_list(real_data):
    folder = real_data / "kbp/2013"
    with pytest.warns(SfvjaxWarning, match="inflated"):
        result = score_slots(folder / "key.tsv", folder / "runs/SFV2013_01_1")
    assert result["f1"] == pytest.approx(0.438, abs=5e-4)


def test_answerable_scoring_of_the_papers_runs(real_data):
    folder = real_data / "kbp/2013"
    runs = [folder / "runs" / name for name in (folder / "meaningful_confidence.txt").read_text().split()]
    key = load_key(folder / "key.tsv", slots=folder / "slots.txt", answerable=True)
    assert score_by(key, read_runs(runs).rows, kind="single")["f1"].max() == pytest.approx(0.581, abs=5e-4)
