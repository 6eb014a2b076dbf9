"""Slots with a small closed set of labels: Dawid and Skene's model of each source's confusions.

A source's confusions are shrunk toward the pool's, at its own accuracy. The labels are taken to be equally common:
without gold, a common label cannot be told from one that all the sources favour.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import softmax

from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.estimates import ClosedSet
from sfvjax.evidence.pooled.witness import Testimony

MAX_LABELS, SLOTS_PER_LABEL, MIN_SOURCES = 12, 15, 3
ROUNDS = 30
PRIOR_CONFUSIONS, PRIOR_ACCURACY = 1.0, 5.0


def fit(t: Testimony, share: np.ndarray) -> dict[str, ClosedSet]:
    """The confusions in each slot type that has a closed set of labels."""
    fitted = {}
    for name, labels in _closed_sets(t.table):
        own, label = _labelled(t.table, name, labels)
        answers, said, _ = _answers(t, own, label, len(labels), share[t.table.source])
        if answers.sum() >= 2 * answers.shape[0] and len(np.unique(answers.indices // len(labels))) >= MIN_SOURCES:
            fitted[name] = ClosedSet(labels, _confusions(answers, said, len(labels)).tolist())
    return fitted


def apply(
    t: Testimony, name: str, labels: list[str], log_odds: np.ndarray, say: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """bool[candidates] for those covered, their probabilities, and their claims' log-odds. `say` is float[claims]."""
    own, label = _labelled(t.table, name, labels)
    _, said, row = _answers(t, own, label, len(labels), say)
    temper = np.sqrt((said.sum(axis=1) / t.constants.independent_sources).clip(1))
    belief = softmax(said @ log_odds.reshape(-1, len(labels)) / temper[:, None], axis=1)
    claims = own[t.table.candidate]
    given, candidate = label[t.table.candidate[claims]], t.table.candidate[claims]
    edge = np.einsum("sll->sl", log_odds) * len(labels) - log_odds.sum(axis=2)
    odds = _amounts(t, claims, say)[1] * edge[t.table.source[claims], given] / (len(labels) - 1)
    return own, belief[row[own], label[own]], odds / temper[row[candidate]]


def _closed_sets(table: ClaimTable) -> Iterator[tuple[str, list[str]]]:
    singles = table.candidates.filter(~pl.col("is_list")).group_by("type")
    few = singles.agg(labels=pl.col("value").unique(), slots=pl.col("slot_id").n_unique())
    few = few.filter(pl.col("labels").list.len() <= 10 * MAX_LABELS).sort("type")
    for name, spellings, slots in few.iter_rows():
        labels = pl.Series(spellings).str.to_lowercase().unique().sort().to_list()
        if 2 <= len(labels) <= min(MAX_LABELS, slots / SLOTS_PER_LABEL):
            yield name, labels


def _labelled(table: ClaimTable, name: str, labels: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The candidates of the slots of this type that hold only known labels, each once; and each one's label."""
    own = (table.slots["type"] == name).to_numpy()[table.slot] & ~table.is_list
    label = np.full(len(own), -1)
    known = table.value.filter(own).str.to_lowercase().cast(pl.Enum(labels), strict=False)
    label[own] = known.to_physical().cast(pl.Int64).fill_null(-1)
    twice = pl.Series(table.slot * (len(labels) + 1) + label).is_duplicated().to_numpy()
    return sums((label < 0) | twice, table.slot)[table.slot] == 0, label


def _amounts(t: Testimony, claims: np.ndarray, say: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A source's one answer to a slot, spread over its claims there; and the same times its say."""
    amount = (t.strength / sums(t.strength, t.table.reply).clip(1)[t.table.reply])[claims]
    return amount, amount * say[claims] * (1 + t.constants.label_confidence_weight * t.rank[claims])


def _answers(
    t: Testimony, own: np.ndarray, label: np.ndarray, count: int, say: np.ndarray
) -> tuple[sp.csr_array, sp.csr_array, np.ndarray]:
    """Both `_amounts` as [slots, sources x labels], and each candidate's row there."""
    table, claims = t.table, own[t.table.candidate]
    used = sums(own, table.slot) > 0
    row, candidate = (np.cumsum(used) - 1)[table.slot], table.candidate[claims]
    where = row[candidate], table.source[claims] * count + label[candidate]
    amount, said = _amounts(t, claims, say)
    # A source that only denies labels spreads its answer over the others.
    denials = np.flatnonzero(sums(t.strength, table.reply)[table.reply][claims] == 0)
    others = where[1][denials, None] - label[candidate[denials], None]
    others = others + (label[candidate[denials], None] + np.arange(1, count)) % count
    where = np.append(where[0], np.repeat(where[0][denials], count - 1)), np.append(where[1], others)
    spread, shape = np.full(others.size, 1 / (count - 1)), (used.sum(), len(table.sources) * count)
    said = np.append(said, spread * np.repeat(say[claims][denials], count - 1))
    return sp.csr_array((np.append(amount, spread), where), shape), sp.csr_array((said, where), shape), row


def _confusions(answers: sp.csr_array, said: sp.csr_array, count: int) -> np.ndarray:
    """log P(given | true), [sources, given, true], by expectation maximisation from a vote."""
    same = np.eye(count)
    belief = said @ np.tile(same, (said.shape[1] // count, 1)) + 1e-9
    belief /= belief.sum(axis=1, keepdims=True)
    for _ in range(ROUNDS):
        counts = (answers.T @ belief).reshape(-1, count, count)
        pool = counts.sum(axis=0) + 1 + same
        pool /= pool.sum(axis=0)
        right = np.einsum("sll->s", counts) + PRIOR_ACCURACY * np.trace(pool) / count
        accuracy = (right / (counts.sum(axis=(1, 2)) + PRIOR_ACCURACY))[:, None, None]
        errors = pool * (1 - same) / (1 - np.diag(pool))
        counts += PRIOR_CONFUSIONS * (accuracy * same + (1 - accuracy) * errors)
        log_odds = np.log(counts / counts.sum(axis=1, keepdims=True))
        belief = softmax(said @ log_odds.reshape(-1, count), axis=1)
    return log_odds
