"""The slots whose decision came closest to going another way."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.segments import maxima, starts
from sfvjax.data.layout import SLOT
from sfvjax.decide.thresholds import NO_THRESHOLD
from sfvjax.fusion.fused import Fused
from sfvjax.metrics.evaluation import Evaluation

MOST_SLOTS = 100
MOST_CANDIDATES = 5
MOST_SUPPORTERS = 4
SORT_DECIMALS = 9  # Numbers are rounded before they are sorted, so that rounding error never changes an order.


def margins(x: np.ndarray, slot: np.ndarray, is_list: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """float[slots]: the gap in probability that decided each, or infinity if there was no choice.

    In a list-valued slot it is the least distance from the threshold. In a single-valued slot it is the best
    candidate's distance from the threshold, or its lead if it passes and that is smaller.

    Args:
        x, slot: [candidates], sorted by slot.
        is_list, threshold: [slots].
    """
    count = len(threshold)
    best = maxima(x, slot, count)
    leaders = np.flatnonzero(x == best[slot])
    without_leader = x.astype(float)
    without_leader[leaders[starts(slot[leaders])]] = -np.inf
    lead = np.where(best > threshold, best - maxima(without_leader, slot, count), np.inf)
    best_from_threshold = np.where(threshold == NO_THRESHOLD, np.inf, abs(best - threshold))
    nearest_to_threshold = -maxima(-abs(x - threshold[slot]), slot, count)
    return np.where(is_list, nearest_to_threshold, np.minimum(lead, best_from_threshold))


def contested(fused: Fused, evaluation: Evaluation | None = None) -> list[dict[str, Any]]:
    """The slots with the least margins, the closest first. With an evaluation, they say what the gold is."""
    table = fused.table
    threshold = fused.model.decision.in_table(table)
    competes = fused.inference.beliefs.is_outermost
    margin = margins(fused.x[competes], table.slot[competes], table.slots["is_list"].to_numpy(), threshold)
    margin[table.slot[fused.inference.beliefs.is_settled]] = np.inf
    margin = margin.round(SORT_DECIMALS)
    closest = [int(slot) for slot in _least(margin, MOST_SLOTS) if np.isfinite(margin[slot])]
    gold = {} if evaluation is None else _gold(evaluation, table.slots[closest])
    return [_slot(fused, slot, threshold[slot], gold) | {"margin": margin[slot]} for slot in closest]


class _Gold(NamedTuple):
    """What a key says of one slot."""

    is_correct: np.ndarray  # bool[its candidates]
    answers: list[str]


def _gold(evaluation: Evaluation, slots: pl.DataFrame) -> dict[tuple[str, ...], _Gold]:
    """By entity and slot, for those of these slots that are scored."""
    judged = evaluation.judged.join(slots, on=SLOT, how="semi", maintain_order="left")
    truths = evaluation.key.truths.join(slots, on=SLOT, how="semi").sort("value")
    answers = truths.unique([*SLOT, "class"], keep="first", maintain_order=True).partition_by(SLOT, as_dict=True)
    return {
        slot: _Gold(candidates["correct"].to_numpy(), answers[slot]["value"].to_list() if slot in answers else [])
        for slot, candidates in judged.partition_by(SLOT, as_dict=True).items()
    }


def _least(key: np.ndarray, most: int) -> np.ndarray:
    """The indices of the least keys, in order and with ties by index, without sorting them all."""
    index = np.arange(len(key))
    if len(key) > most:
        last = np.partition(key, most - 1)[most - 1]
        index = np.concatenate([np.flatnonzero(key < last), np.flatnonzero(key == last)[:most]])
    return index[np.argsort(key[index], kind="stable")[:most]]


def _span(ascending: np.ndarray, key: int) -> slice:
    """Where a sorted array equals a key."""
    return slice(*ascending.searchsorted(np.array([key, key + 1], ascending.dtype)))


def _slot(fused: Fused, slot: int, threshold: float, gold: Mapping[tuple[str, ...], _Gold]) -> dict[str, Any]:
    """A slot with the candidates nearest to its threshold if it is a list, and otherwise its gold and its best ones."""
    row = fused.table.slots.row(slot, named=True)
    span = _span(fused.table.slot, slot)
    x = fused.x[span].round(SORT_DECIMALS)
    truth = gold.get((row["entity"], row["slot"]))
    is_gold = np.zeros(len(x), bool) if truth is None else truth.is_correct
    marked_then_likeliest = -x - 2 * fused.verdicts.accepted[span] - is_gold
    shown = _least(abs(x - threshold) if row["is_list"] else marked_then_likeliest, MOST_CANDIDATES)
    shown = shown[np.argsort(-x[shown], kind="stable")]
    return row | {
        "threshold": None if threshold == NO_THRESHOLD else threshold,
        "candidates": [_candidate(fused, int(span.start + offset)) | {"is_gold": is_gold[offset]} for offset in shown],
        "count": len(x),
        "missed": None if truth is None or is_gold.any() else truth.answers,
    }


def _candidate(fused: Fused, candidate: int) -> dict[str, Any]:
    table = fused.table
    claims = _span(table.candidate, candidate)
    supports = table.confidence[claims] > 0
    sources, confidences = table.source[claims][supports], table.confidence[claims][supports]
    contribution = fused.inference.terms.contribution[claims][supports].round(SORT_DECIMALS)
    strongest = _least(-contribution, MOST_SUPPORTERS)
    return {
        "value": table.value[candidate],
        "probability": fused.x[candidate],
        "accepted": fused.verdicts.accepted[candidate],
        "supporters": [(table.sources[int(sources[claim])], confidences[claim]) for claim in strongest],
        "count": len(sources),
    }
