"""The possible worlds of some formulas, and the inequalities that their mixtures satisfy."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sfvjax._util.graphs import edge_components
from sfvjax._util.hull import hull
from sfvjax._util.wording import first_few
from sfvjax.constraints.formulas import Formula, events, holds, parse
from sfvjax.errors import SettingError

# Coherence is NP-hard, and the facets grow faster than the worlds. Within these limits they take seconds at most.
MAX_EVENTS, MAX_CORNERS, MAX_FACETS = 16, 2**12, 2500
# What the claims on an entity bear on: nothing, the event itself, or only other values that would exclude it.
ABSENT, CLAIMED, OPPOSED = range(3)
_LOGICS_KEPT, _PATTERNS_KEPT = 64, 4096
_EVENTS_NAMED = 5


@dataclass(frozen=True, eq=False)
class Worlds:
    """Events that formulas link, and `truth`, bool[worlds, events]: all the ways in which the formulas can hold."""

    events: tuple[str, ...]
    truth: np.ndarray


@lru_cache(_LOGICS_KEPT)
def linked_worlds(texts: tuple[str, ...]) -> list[Worlds]:
    """The worlds of each set of linked events. Sets that no formula links can be mixed independently."""
    formulas = [parse(text) for text in texts]
    uses = [(number, event) for number, formula in enumerate(formulas) for event in events(formula)]
    formula, event = (np.array(column) for column in zip(*uses, strict=True))
    link = edge_components(formula, np.unique(event, return_inverse=True)[1])
    return [_worlds([formulas[number] for number in np.unique(formula[link == own])]) for own in np.unique(link)]


def _worlds(formulas: list[Formula]) -> Worlds:
    names = sorted({event for formula in formulas for event in events(formula)})
    if len(names) > MAX_EVENTS:
        raise _too_large(names, f"they are {len(names)}, and the most is {MAX_EVENTS}")
    truth = _bits(np.arange(2 ** len(names)), len(names))
    for formula in formulas:
        truth = truth[holds(formula, dict(zip(names, truth.T, strict=True)))]
    if not len(truth):
        raise SettingError(f"The formulas on {first_few(names, _EVENTS_NAMED)} contradict each other.")
    return Worlds(tuple(names), truth)


@lru_cache(_PATTERNS_KEPT)
def inequalities(worlds: Worlds, pattern: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`A` and `b` such that `A @ p <= b` exactly if `p` is a mixture of the worlds.

    `p` has an entry for each event that is not `ABSENT` in the pattern. For an `OPPOSED` one it is the probability of
    the values that exclude it, which may be true or not in a world where the event is false.
    """
    states = np.array(pattern)
    is_opposed = states[states != ABSENT] == OPPOSED
    bit = 2 ** np.arange(len(is_opposed))
    corners = np.unique((worlds.truth[:, states != ABSENT] ^ is_opposed) @ bit)
    for opposed in bit[is_opposed]:
        corners = np.union1d(corners, corners & ~opposed)
    if len(corners) == 2 ** len(bit):
        return np.zeros((0, len(bit))), np.zeros(0)
    if len(corners) > MAX_CORNERS:
        raise _too_large(list(worlds.events), f"an entity's slots can be true in over {MAX_CORNERS:,} combinations")
    rows = hull(_bits(corners, len(bit)), MAX_FACETS)
    if rows is None:
        raise _too_large(list(worlds.events), f"their coherence takes over {MAX_FACETS:,} inequalities")
    return rows


def _bits(numbers: np.ndarray, width: int) -> np.ndarray:
    """bool[numbers, width], with the lowest bit first."""
    return (numbers[:, None] >> np.arange(width)) & 1 == 1


def _too_large(names: list[str], cause: str) -> SettingError:
    return SettingError(
        f"The formulas link too many events ({first_few(names, _EVENTS_NAMED)}): {cause}. "
        "Divide the formulas among several Logic constraints. Each then holds exactly, though not all jointly."
    )
