"""The slots whose decision came closest to going another way."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sfvjax._util.segments import maxima, starts
from sfvjax.decide import Threshold

if TYPE_CHECKING:
    from sfvjax.pipeline.result import Result

MOST_SLOTS = 100
MOST_CANDIDATES = 5
MOST_SUPPORTERS = 4


def margins(x: np.ndarray, slot: np.ndarray, is_list: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """float[slots]: the gap in probability that decided each, or infinity if there was no choice.

    In a list-valued slot it is the least distance from the threshold. In a single-valued slot it is the best
    candidate's distance from the threshold, or its lead if it passes and that is smaller.

    Args:
        x, slot: [candidates], sorted by slot.
        is_list, cut: [slots]. A threshold of -1 is none.
    """
    count = len(cut)
    best = maxima(x, slot, count)
    leaders = np.flatnonzero(x == best[slot])
    others = x.astype(float)
    others[leaders[starts(slot[leaders])]] = -np.inf
    lead = np.where(best > cut, best - maxima(others, slot, count), np.inf)
    single = np.minimum(lead, np.where(cut < 0, np.inf, abs(best - cut)))
    return np.where(is_list, -maxima(-abs(x - cut[slot]), slot, count), single)


def contested(result: "Result") -> list[dict[str, Any]]:
    """The slots with the least margins, the closest first."""
    table, decision = result._table, result.model.decision
    assert isinstance(decision, Threshold)
    cut = decision(table.slots)
    rival = np.ones(len(table.slot), bool)  # A value that lies within another does not compete with it.
    rival[result._inference.coherence.nesting["id"].to_numpy()] = False
    rival |= table.is_list
    margin = margins(result._inference.x[rival], table.slot[rival], table.slots["is_list"].to_numpy(), cut).round(9)
    chosen = _least(margin, MOST_SLOTS)
    return [_slot(result, int(k), cut[k]) | {"margin": margin[k]} for k in chosen[np.isfinite(margin[chosen])]]


def _least(key: np.ndarray, most: int) -> np.ndarray:
    """The indices of the least keys, in order and with ties by index, without sorting them all."""
    index = np.arange(len(key))
    if len(key) > most:
        last = np.partition(key, most - 1)[most - 1]
        index = np.concatenate([np.flatnonzero(key < last), np.flatnonzero(key == last)[:most]])
    return index[np.argsort(key[index], kind="stable")[:most]]


def _span(ascending: np.ndarray, key: int) -> slice:
    return slice(*ascending.searchsorted(np.array([key, key + 1], ascending.dtype)))


def _slot(result: "Result", slot: int, cut: float) -> dict[str, Any]:
    row, span = result._table.slots.row(slot, named=True), _span(result._table.slot, slot)
    x = result._inference.x[span].round(9)
    shown = _least(abs(x - cut) if row["is_list"] else -x - result._verdicts.accepted[span], MOST_CANDIDATES)
    shown = shown[np.argsort(-x[shown], kind="stable")]
    candidates = [_candidate(result, int(span.start + k)) for k in shown]
    return row | {"threshold": None if cut < 0 else cut, "candidates": candidates, "count": len(x)}


def _candidate(result: "Result", candidate: int) -> dict[str, Any]:
    table = result._table
    claims = _span(table.candidate, candidate)
    supports = table.confidence[claims] > 0
    sources, say = table.source[claims][supports], result._inference.terms.say[claims][supports]
    return {
        "value": table.value[candidate],
        "probability": result._inference.x[candidate],
        "accepted": result._verdicts.accepted[candidate],
        "supporters": [table.sources[int(k)] for k in sources[_least(-say.round(9), MOST_SUPPORTERS)]],
        "count": len(sources),
    }
