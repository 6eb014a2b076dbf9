from itertools import combinations

import polars as pl
import pytest

from sfvjax.errors import SettingError
from sfvjax.io.simulate import simulate
from sfvjax.io.tables import read_claims

SLOT = ["entity", "slot"]
CANDIDATE = [*SLOT, "value"]


def test_the_seed_decides_the_data():
    assert simulate(seed=1)[0].rows.equals(simulate(seed=1)[0].rows)
    assert not simulate(seed=1)[0].rows.equals(simulate(seed=2)[0].rows)


@pytest.mark.parametrize(("entities", "teams"), [(1, 1), (30, 5)])
def test_claims_are_well_formed_and_covered(entities, teams):
    claims, gold = simulate(entities, teams)
    assert read_claims(claims.rows).rows.equals(claims.rows)
    assert claims.rows.join(gold.covered, on=SLOT, how="anti").is_empty()
    assert gold.covered["entity"].n_unique() == entities
    single = ~pl.col("slot").is_in(claims.list_slots)
    assert not claims.rows.select("source", *CANDIDATE).is_duplicated().any()
    assert not claims.rows.filter(single).select("source", *SLOT).is_duplicated().any()
    assert not gold.rows.filter(single).select(SLOT).is_duplicated().any()


@pytest.mark.parametrize("seed", range(4))
def test_a_vote_is_far_from_perfect(seed):
    claims, gold = simulate(seed=seed)
    votes = claims.rows.group_by(CANDIDATE).len().sort("len", "value", descending=True)
    is_list = pl.col("slot").is_in(claims.list_slots)
    chosen = votes.filter(is_list | pl.struct(SLOT).is_first_distinct(), pl.col("len") >= 3)
    f1 = 2 * chosen.join(gold.rows, on=CANDIDATE).height / (chosen.height + gold.rows.height)
    assert 0.5 < f1 < 0.72


def test_slots_without_an_answer_draw_claims():
    claims, gold = simulate()
    claimed = claims.rows.select(SLOT).unique()
    assert claimed.join(gold.rows, on=SLOT, how="anti").height > 0.3 * claimed.height


def test_sources_are_uneven_and_miscalibrated():
    claims, gold = simulate()
    judged = claims.rows.join(gold.rows.with_columns(true=1), on=CANDIDATE, how="left").fill_null(0)
    confidence = pl.col("confidence")
    sources = judged.group_by("source").agg(pl.mean("true"), confidence.mean(), levels=confidence.n_unique())
    assert sources["true"].max() - sources["true"].min() > 0.15
    assert (sources["levels"] == 1).any()
    assert ((sources["levels"] > 1) & (sources["confidence"] > sources["true"] + 0.2)).any()


def test_runs_of_one_team_are_near_copies():
    runs = simulate()[0].rows.partition_by("source", as_dict=True)
    said = {source: set(rows.select(CANDIDATE).rows()) for (source,), rows in runs.items()}
    overlaps = {True: [], False: []}
    for a, b in combinations(said, 2):
        overlaps[a.split("_")[0] == b.split("_")[0]].append(len(said[a] & said[b]) / len(said[a] | said[b]))
    assert min(overlaps[True]) > max(overlaps[False]) > 0.1


@pytest.mark.parametrize("setting", [{"entities": 0}, {"teams": 1.5}, {"seed": -1}])
def test_bad_settings(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        simulate(**setting)
