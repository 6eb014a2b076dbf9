"""The detection model, on plain tables that only declare their slots to be rivals. The sources are simulated."""

import numpy as np
import polars as pl
import pytest
from support import claims

import sfvjax
from sfvjax.data.claims import Claims, Structure
from sfvjax.errors import SettingError
from sfvjax.evidence import Pooled
from sfvjax.evidence.detection.looks import Looks
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import tabulate

KEYS = ["entity", "slot", "value"]
RECALLS = {"a": (0.75, 0.7), "b": (0.7, 0.1), "c": (0.2, 0.6), "d": (0.4, 0.4)}


def rivals(rows, **structure):
    return Claims(rows, frozenset(rows["slot"]), structure=Structure(rival_slots=True, **structure))


def detections(entities, seed=0):
    """Each entity has a true value in either slot. Each source also invents a value for a fifth of the entities."""
    rng, rows = np.random.default_rng(seed), []
    for entity in entities:
        for source, recalls in RECALLS.items():
            found = [(slot, slot) for slot, recall in zip("xy", recalls, strict=True) if rng.random() < recall]
            invented = [(str(rng.choice(["x", "y"])), source)] * (rng.random() < 0.2)
            rows += [(source, f"e{entity}", *claim) for claim in found + invented]
    marks = pl.DataFrame(rows, ["source", *KEYS], orient="row").with_columns(confidence=1.0)
    looks = marks.select("source").unique().join(marks.select(KEYS).unique(), how="cross")
    looks = looks.join(marks, on=looks.columns, how="left")
    return looks.with_columns(pl.col("confidence").fill_null(0), empty=pl.col("confidence").is_null(), recall=0.3)


def fused(rows, **options):
    return sfvjax.aggregate(rivals(rows), grouping="exact", **options)


def recalls(result):
    return result.model.evidence.estimates.rates.recall[:-1, :-1]


def test_a_source_shows_its_own_mark_or_else_its_nearest_for_a_rival():
    near = pl.DataFrame({"entity": "e", "slot": "x", "value": ["oak", "ash"], "other": "elm", "share": [0.5, 0.25]})
    rows = claims("a e x elm", "b e x oak", "b e x ash", "c e y elm", "d e x elm 0", "f e y fir", "g other x elm")
    table = tabulate(rivals(rows, near_misses=near), Exact())
    looks = Looks.of(table)
    own = looks.candidate == table.candidates.filter(entity="e", slot="x", value="elm")["id"].item()
    assert table.sources.gather(looks.source[own]).to_list() == list("abcdf")
    assert looks.is_found[own].tolist() == [True, True, True, False, False]
    assert looks.share[own].tolist() == [1, 0.5, 1, 1, 1]
    assert looks.is_relabelled[own].tolist() == [False, False, True, False, False]
    assert looks.is_silent[own].tolist() == [False, False, False, True, False]


def test_the_recalls_are_recovered_and_a_silence_gives_the_odds_of_a_miss():
    result = fused(detections(range(1500)))
    assert recalls(result) == pytest.approx(np.array(list(RECALLS.values())), abs=0.06)
    silences = result.claims.filter("empty", source="b").group_by("slot").agg(pl.col("weight").unique().item())
    assert silences.sort("slot")["weight"].to_numpy() == pytest.approx(np.log(1 - recalls(result)[1]))


def test_a_refit_is_close_to_a_fit_on_all_the_claims():
    first, second = detections(range(300)), detections(range(300, 400), seed=1)
    refitted, whole = fused(second, prior=fused(first).model), fused(pl.concat([first, second]))
    assert recalls(refitted) == pytest.approx(recalls(whole), abs=0.02)
    assert refitted.sources["precision"].to_numpy() == pytest.approx(whole.sources["precision"].to_numpy(), abs=0.02)


@pytest.mark.parametrize("preset", ["auto", "learned"])
def test_labels_improve_the_probabilities_of_the_other_entities(preset):
    rows = detections(range(300))
    gold = pl.DataFrame([(f"e{entity}", slot, slot) for entity in range(300) for slot in "xy"], KEYS, orient="row")
    results = fused(rows), fused(rows, preset=preset, train_gold=gold.head(200))
    without, trained = (result.score(gold.tail(400))["brier"] for result in results)
    assert trained < 0.9 * without


def test_the_members_of_a_group_count_as_one():
    rows = claims("a e x p", "b e x p", "c e x p", "d e y p", "f e y p")
    assert fused(rows).values.sort("probability")["slot"].to_list() == ["y", "x"]
    grouped = rows.with_columns(group=pl.Series(["team"] * 3 + [None] * 2))
    assert fused(grouped).values.sort("probability")["slot"].to_list() == ["x", "y"]


@pytest.mark.parametrize("switch", ["reliability", "calibration", "silence", "redundancy", "label_bias"])
def test_each_switch_acts(switch):
    rows = detections(range(200))
    rows = pl.concat([rows, rows.filter(source="d").with_columns(source=pl.lit("copy"))])
    rows = rows.with_columns(pl.col("confidence") * np.linspace(0.6, 1, len(rows)))
    usual, changed = (fused(rows, evidence=Pooled(**{switch: on})).values["probability"] for on in (True, False))
    assert (usual - changed).abs().max() > 0.02


def test_the_model_refuses_claims_that_have_no_rival_slots():
    with pytest.raises(SettingError, match="these claims have none"):
        fused(claims("a e x p")).model.apply(claims("a e x p"))
