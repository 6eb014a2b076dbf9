"""Alpha against the krippendorff package and its definition, and kappa against scikit-learn."""

from itertools import permutations

import krippendorff
import numpy as np
import polars as pl
import pytest
from panels import SILENT, confused, quiz
from polars.testing import assert_frame_equal
from sklearn.metrics import cohen_kappa_score
from support import claims

import sfvjax


def ratings(seed, sources=4, items=60):
    """[sources, items], with NaN where one is missing."""
    rng = np.random.default_rng(seed)
    levels = (rng.integers(5, size=items) + rng.integers(-1, 2, (sources, items))).clip(0, 4)
    return np.where(rng.random(levels.shape) < 0.3, np.nan, np.array([1, 2, 3, 5, 9])[levels])


def as_claims(matrix, slot="q"):
    source, item = np.nonzero(~np.isnan(matrix))
    return pl.DataFrame({"source": source, "entity": item, "slot": slot, "value": matrix[source, item]})


@pytest.mark.parametrize("seed", range(3))
def test_alpha_of_each_slot_type_is_at_its_own_level(seed):
    matrices = {level: ratings([seed, k]) for k, level in enumerate(("interval", "nominal", "ordinal"))}
    table = pl.concat(as_claims(matrix, level) for level, matrix in matrices.items())
    found = sfvjax.aggregate(table, types={"interval": "number", "ordinal": "ordinal"}).agreement
    assert found["slot"].to_list() == found["level"].to_list() == list(matrices)
    for row in found.iter_rows(named=True):
        matrix = matrices[row["slot"]]
        assert row["alpha"] == pytest.approx(krippendorff.alpha(matrix, level_of_measurement=row["level"]))
        assert row["slots"] == ((~np.isnan(matrix)).sum(axis=0) > 1).sum()
        assert row["alpha_low"] < row["alpha"] < row["alpha_high"]


def test_large_measurements_keep_their_own_numbers_and_their_precision():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(0, 3, 40) + rng.normal(0, 1, (3, 40))).round(2)
    found = sfvjax.aggregate(as_claims(matrix + 1e9), types={"q": "number"}).agreement["alpha"].item()
    assert found == pytest.approx(krippendorff.alpha(matrix), abs=1e-6)


def test_alpha_of_lists_is_that_of_their_symmetric_difference():
    rng = np.random.default_rng(0)
    has = (rng.random((1, 25, 6)) < 0.4) ^ (rng.random((3, 25, 6)) < 0.15)
    has[:, :, 0] |= ~has.any(axis=2)
    table = pl.DataFrame(dict(zip(("source", "entity", "value"), np.nonzero(has), strict=True)))
    found = sfvjax.aggregate(table, list_slots=["value"]).agreement.row(0, named=True)
    within = np.mean([(a ^ b).sum(axis=1) for a, b in permutations(has, 2)])
    between = np.mean([(a ^ b).sum() for a, b in permutations(has.reshape(-1, 6), 2)])
    assert (found["level"], found["alpha"]) == ("set", pytest.approx(1 - within / between))


def test_an_empty_field_is_an_answer_and_a_correction_is_none():
    said = [["x", "y", None, "x", None], ["x", None, "y", "x", "y"], ["X", "y", None, None, "y"]]
    records = {s: [{"id": k, "f": value} for k, value in enumerate(own)] for s, own in enumerate(said)}
    found = sfvjax.aggregate_records(records, corrections=[{"entity": 0, "slot": "f", "value": "z"}]).agreement
    matrix = [[str(value).lower() for value in own] for own in said]
    assert found["alpha"].item() == pytest.approx(krippendorff.alpha(matrix, level_of_measurement="nominal"))


@pytest.mark.parametrize("table", [claims("a e s x", "a f s y"), claims("a e s x", "b e s x", "a f s x", "b f s x")])
def test_alpha_is_undefined_with_one_source_or_one_value(table):
    assert sfvjax.aggregate(table).agreement.select("^alpha.*$").row(0) == (None, None, None)


@pytest.mark.parametrize(
    ("sources", "accuracy", "common", "kind"),
    [(2, 0.97, 0.5, None), (5, 0.75, 0.5, None), (3, 0.95, 0.93, None), (3, 0.9, 0.7, "number"), (2, 0.5, 0.5, None)],
)
def test_the_interval_of_alpha_holds(sources, accuracy, common, kind):
    """Each of 300 slot types is a draw of 40 items."""
    panel = quiz([accuracy] * sources, items=300 * 40, frequencies=[common, 1 - common])._replace(slots=300)
    table = panel.claims.with_columns(pl.col("value").str.strip_prefix("v"))
    types = kind and dict.fromkeys(table["slot"].unique(), sfvjax.types.Number(tolerance=0))
    found = sfvjax.aggregate(table, preset="paper", types=types).agreement.drop_nulls("alpha")
    said = common * accuracy + (1 - common) * (1 - accuracy)
    alpha = 1 - accuracy * (1 - accuracy) / (said * (1 - said))
    assert found.select(pl.lit(alpha).is_between("alpha_low", "alpha_high").mean()).item() >= 0.92
    assert (found["alpha_high"] - found["alpha_low"]).median() < 0.85


def test_a_large_table_is_sampled_but_keeps_its_rare_types():
    panel, rare = quiz([0.8] * 3, items=50_000), ratings(0)
    table = pl.concat([panel.claims.drop("confidence"), as_claims(rare, "rare").cast(pl.String)], how="diagonal")
    common, found = sfvjax.aggregate(table, preset="paper").agreement.to_dicts()
    assert common["slots"] == pytest.approx(100_000 / 3, rel=0.01)
    assert (
        common["alpha_low"] < krippendorff.alpha(panel.answers, level_of_measurement="nominal") < common["alpha_high"]
    )
    assert found["alpha"] == pytest.approx(krippendorff.alpha(rare, level_of_measurement="nominal"))


def test_kappa_is_cohens_on_the_shared_slots():
    matrix = ratings(0)
    pairs = sfvjax.aggregate(as_claims(matrix)).source_pairs
    assert len(pairs) == 6
    for source, other, slots, agreement, kappa, f1 in pairs.iter_rows():
        both = matrix[[int(source), int(other)]]
        first, second = both[:, ~np.isnan(both).any(axis=0)]
        assert (slots, agreement, f1) == (len(first), pytest.approx(np.mean(first == second)), None)
        assert kappa == pytest.approx(cohen_kappa_score(first, second))


def test_kappa_takes_no_credit_for_telling_slot_types_apart():
    matrix = ratings(1)
    one, two = as_claims(matrix), as_claims(matrix + 100, "r")
    alone, both = (sfvjax.aggregate(table).source_pairs for table in (one, pl.concat([one, two])))
    assert_frame_equal(both.drop("slots"), alone.drop("slots"))


def test_a_crowd_lists_the_pairs_of_its_most_active():
    answers = quiz([0.8] * 90, items=20).answers
    answers[:40, 5:] = SILENT
    answers[40, :10] = answers[41, 10:] = SILENT
    pairs = quiz([])._replace(answers=answers).auto().source_pairs
    assert len(pairs) == 50 * 49 // 2 - 1
    assert pairs["source"].min() == "s40"


def test_spans_have_the_f1_of_each_pair_on_the_documents_that_both_read():
    tags = {
        "a": {"d": ["B-PER", "I-PER", "O", "B-ORG"], "e": ["B-PER", "O"]},
        "b": {"d": ["B-PER", "I-PER", "O", "B-LOC"], "e": ["O", "O"]},
        "c": {"d": ["B-PER", "O", "O", "B-ORG"]},
    }
    spans = [{"document": d, "tags": own, "source": s} for s, by in tags.items() for d, own in by.items()]
    result = sfvjax.aggregate_spans(spans)
    assert result.source_pairs["f1"].to_list() == pytest.approx([2 / 5, 2 / 4, 0])
    assert dict(result.agreement.select("slot", "f1").rows()) == pytest.approx({"LOC": 0, "ORG": 1 / 2, "PER": 2 / 7})


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_consistency_is_the_chance_that_two_samples_agree(preset):
    draws = {"steady": "xxx", "unsure": "xxy", "once": "x"}
    table = [
        {"source": source, "entity": entity, "sample": sample, "value": value}
        for source, values in draws.items()
        for entity in "ef"
        for sample, value in enumerate(values)
    ]
    found = dict(sfvjax.aggregate(table, preset=preset).sources.select("source", "consistency").rows())
    assert found == {"once": None, "steady": 1, "unsure": pytest.approx(1 / 3)}


def test_sources_whose_answers_say_nothing_are_marked(tmp_path):
    good, always_no, random, contrary = (
        [[0.9, 0.1], [0.1, 0.9]],
        [[1, 0]] * 2,
        [[0.5, 0.5]] * 2,
        [[0.1, 0.9], [0.9, 0.1]],
    )
    panel = confused(np.array([good] * 4 + [always_no, random, contrary]), [0.87, 0.13], items=600)
    rule = np.where((panel.truth == 1) & (np.arange(600) % 3 > 0), 1, SILENT)  # It has one answer, and knows when.
    result = panel.joined(rule).auto()
    assert result.sources.filter("uninformative")["source"].to_list() == ["s04", "s05"]
    assert result.sources["precision"][4] > 0.75
    result.write(tmp_path)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("its answers say nothing") == 2
    assert_frame_equal(pl.read_csv(tmp_path / "agreement.csv", schema=result.agreement.schema), result.agreement)
    few = panel.claims.filter(pl.col("entity") < "e00005")
    assert result.model.refit(few).sources["uninformative"].sum() == 2


@pytest.mark.parametrize("panel", [quiz([0.7] * 3, 40, is_open=True), quiz([1.0] * 3, frequencies=[1, 0])])
def test_no_source_is_marked_for_open_answers_or_a_constant_truth(panel):
    assert not panel.auto().sources["uninformative"].any()
