"""Invented claims with known answers, which behave like the runs of a slot filling evaluation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sfvjax._util.checks import check_count
from sfvjax.data.claims import Claims, Gold

_CANDIDATES = 10  # Values that can be claimed in one slot: first the true ones, then the wrong ones.
# Beta distributions of how readily a value is found. Most wrong values are obscure, and a few tempt everybody.
_TRUE_SALIENCE, _WRONG_SALIENCE = (1.2, 1), (0.13, 2.2)
_LEAST_WRONG_SALIENCE = 0.015
# The ranges of a team's chance to claim a true value, and a wrong one, of salience 1.
_RECALL, _FALSE_ALARM_RATE = (0.3, 0.95), (0.15, 0.8)
_MOST_RUNS = 4
_COPIED = 0.85  # How often a run says what its team's system says, instead of deciding afresh.
_TRUTH_BONUS, _RUN_NOISE = 0.9, 0.2  # In the log-odds that a run gives a value.
# The slope and the shift that a team applies to its log-odds: fair, overconfident, constant and timid.
_MISCALIBRATIONS = ((1.0, 0.0), (1.5, 2.5), (0.0, 3.0), (0.6, -1.2))
_DECIMALS = 3


def _joined(starts: str, ends: str, space: str = "") -> list[str]:
    return [start + space + end for start in starts.split() for end in ends.split()]


_PEOPLE = _joined(
    "Ada Bruno Chiara Dev Edith Farid Greta Hugo Imani Jonas Keiko Luis Mina Noor Otto Priya",
    "Aldane Brisk Corvo Dunmore Eskel Farrow Galvan Holt Ibarra Juno Kestrel Lomax Marsh Nyberg Okoro Pell",
    " ",
)
_TOWNS = _joined("Ash Birch Cold Elm Fern Glen High Mill Oak Stone", "bridge dale field ford haven wick")
_FIRMS = _joined("Apex Beacon Cobalt Delta Ember Flint Garnet", "Bank Foods Labs Mining Press Rail", " ")
_TITLES = _joined("chief deputy junior senior", "analyst architect editor engineer judge surgeon", " ")
_DATES = [str(np.datetime64("1940-01-01") + np.timedelta64(97 * step, "D")) for step in range(200)]


@dataclass(frozen=True)
class _SlotType:
    name: str
    words: list[str]
    answered: float  # the share of entities for which it has an answer
    most_answers: int = 1


_SLOT_TYPES = (
    _SlotType("city_of_birth", _TOWNS, 0.55),
    _SlotType("city_of_death", _TOWNS, 0.3),
    _SlotType("date_of_birth", _DATES, 0.5),
    _SlotType("children", _PEOPLE, 0.4, most_answers=3),
    _SlotType("employers", _FIRMS, 0.6, most_answers=3),
    _SlotType("titles", _TITLES, 0.7, most_answers=4),
)


@dataclass(frozen=True, eq=False)
class _World:
    """What all teams face. Slots run through the types for one entity, and then for the next."""

    single: np.ndarray  # bool[slots]
    true: np.ndarray  # bool[slots, candidates]
    salience: np.ndarray  # float[slots, candidates]: how readily a value is found, for every team alike
    word: np.ndarray  # int[slots, candidates]: the value, among the words of all types


def simulate(entities: int = 100, teams: int = 8, seed: int = 0) -> tuple[Claims, Gold]:
    """Claims about invented people, and gold that covers every slot. The same arguments give the same data.

    Teams differ in precision and recall, and each sends one to four runs that are near-copies. Some wrong
    values tempt all teams, also in the many slots that have no answer. Confidences are miscalibrated: a
    team's are constant, overconfident, roughly fair or timid.

    >>> claims, gold = simulate(entities=20)
    >>> claims.rows.columns, len(gold.covered)
    (['source', 'entity', 'slot', 'value', 'confidence'], 120)
    """
    check_count("data.entities", entities, least=1)
    check_count("data.teams", teams, least=1)
    check_count("data.seed", seed)
    world_rng, *team_rngs = np.random.default_rng(seed).spawn(1 + teams)
    world = _world(world_rng, entities)
    claims = pl.concat([_team(rng, world, number) for number, rng in enumerate(team_rngs)])
    slot, candidate = np.nonzero(world.true)
    truth = pl.DataFrame({"slot": slot, "word": world.word[slot, candidate]})
    every_slot = pl.DataFrame({"slot": np.arange(len(world.single))})
    return (
        Claims(
            claims.select("source", *_slot_names(), _value(), "confidence"),
            list_slots=frozenset(kind.name for kind in _SLOT_TYPES if kind.most_answers > 1),
        ),
        Gold(truth.select(*_slot_names(), _value()), covered=every_slot.select(_slot_names())),
    )


def _world(rng: np.random.Generator, entities: int) -> _World:
    answered = np.tile([kind.answered for kind in _SLOT_TYPES], entities)
    most = np.tile([kind.most_answers for kind in _SLOT_TYPES], entities)
    answers = (rng.random(len(most)) < answered) * rng.integers(1, most + 1)
    true = np.arange(_CANDIDATES) < answers[:, None]
    salience = np.where(true, rng.beta(*_TRUE_SALIENCE, true.shape), rng.beta(*_WRONG_SALIENCE, true.shape))

    # Steps that add up to less than the vocabulary never reach the same word twice in a slot.
    sizes = np.array([len(kind.words) for kind in _SLOT_TYPES])
    size, offset = np.tile(sizes, entities)[:, None], np.tile(sizes.cumsum() - sizes, entities)[:, None]
    steps = rng.integers(1, size // _CANDIDATES + 1, true.shape).cumsum(axis=1)
    return _World(most == 1, true, salience, offset + (rng.integers(size) + steps) % size)


def _team(rng: np.random.Generator, world: _World, number: int) -> pl.DataFrame:
    shape = world.true.shape
    recall, false_alarm_rate = rng.uniform(*_RECALL), rng.uniform(*_FALSE_ALARM_RATE)
    chance = np.where(world.true, recall * world.salience, false_alarm_rate * (world.salience + _LEAST_WRONG_SALIENCE))
    team_draw = rng.random(shape)
    team_belief = rng.normal(_TRUTH_BONUS * world.true + world.salience - _TRUTH_BONUS)

    runs = []
    for run in range(rng.integers(1, _MOST_RUNS + 1)):
        found = np.where(rng.random(shape) < _COPIED, team_draw, rng.random(shape)) < chance
        belief = np.where(found, team_belief + rng.normal(0, _RUN_NOISE, shape), -np.inf)
        best = np.arange(_CANDIDATES) == belief.argmax(axis=1, keepdims=True)
        slot, candidate = np.nonzero(found & (best | ~world.single[:, None]))
        confidence = _confidence(belief[slot, candidate], number)
        rows = pl.DataFrame({"slot": slot, "word": world.word[slot, candidate], "confidence": confidence})
        runs.append(rows.with_columns(source=pl.lit(f"team{number + 1:02}_{run + 1}")))
    return pl.concat(runs)


def _confidence(belief: np.ndarray, team: int) -> np.ndarray:
    """The confidence that a team reports for its log-odds."""
    slope, shift = _MISCALIBRATIONS[team % len(_MISCALIBRATIONS)]
    return np.clip(1 / (1 + np.exp(-slope * belief - shift)), 10**-_DECIMALS, 1).round(_DECIMALS)


def _slot_names() -> list[pl.Expr]:
    entity, kind = pl.col("slot") // len(_SLOT_TYPES), pl.col("slot") % len(_SLOT_TYPES)
    return [
        ("person" + (entity + 1).cast(pl.String).str.zfill(3)).alias("entity"),
        pl.lit(pl.Series([kind.name for kind in _SLOT_TYPES])).gather(kind).alias("slot"),
    ]


def _value() -> pl.Expr:
    words = pl.Series([word for kind in _SLOT_TYPES for word in kind.words])
    return pl.lit(words).gather(pl.col("word")).alias("value")
