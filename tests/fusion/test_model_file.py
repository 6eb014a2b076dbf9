import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import claims, quartic

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.io.simulate import simulate
from sfvjax.losses import Huber
from sfvjax.weights import InverseRank

TABLE = claims("a e s x 0.9", "b e s y 0.5")


def test_a_saved_model_gives_a_slot_the_same_answer_alone(tmp_path):
    simulated, truth = simulate(entities=30)
    fitted = sfvjax.aggregate(simulated, loss=Huber(0.2), weights=InverseRank(by_slot=True), train_gold=truth)
    fitted.write(tmp_path / "out")
    entity = fitted.values["entity"][0]
    alone = sfvjax.aggregate(
        simulated.rows.filter(entity=entity),
        list_slots=simulated.list_slots,
        model=tmp_path / "out/model.json",
    )
    assert alone.model == fitted.model
    assert_frame_equal(alone.values, fitted.values.filter(entity=entity))


def test_a_users_part_must_be_given_again(tmp_path):
    fitted = sfvjax.aggregate(TABLE, loss=quartic)
    fitted.write(tmp_path)
    with pytest.raises(SettingError, match=r"support\.quartic"):
        sfvjax.aggregate(TABLE, model=tmp_path / "model.json")
    assert_frame_equal(sfvjax.aggregate(TABLE, model=tmp_path / "model.json", loss=quartic).values, fitted.values)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 99}, "Upgrade"),
        ({"format": "other"}, "not an sfvjax model"),
        ({"loss": {"type": "os.system"}}, "damaged"),
        ({"loss": {"type": "Huber", "delta": -1}}, "damaged"),
        ({"decision": 3}, "damaged"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, change, words):
    sfvjax.aggregate(TABLE).write(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=words):
        sfvjax.aggregate(TABLE, model=path)


@pytest.mark.parametrize("name", ["paper", "learned"])
def test_a_model_of_format_1_still_gives_its_answers(name):
    """These files were written once, from simulated claims. Never regenerate them."""
    folder = Path(__file__).parent / "stored" / "format_1"
    result = sfvjax.aggregate(folder / "claims.csv", list_slots=["l"], model=folder / f"{name}.json")
    stored = pl.read_csv(folder / f"{name}.csv")
    assert_frame_equal(result.values.select(stored.columns), stored)
