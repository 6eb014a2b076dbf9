"""Simulated panels of sources with a known truth, for the tests of pooled evidence."""

from typing import NamedTuple

import numpy as np
import polars as pl

import sfvjax
from sfvjax.decide import Top

SILENT = -1


class Quiz(NamedTuple):
    """`answers` is int[sources, items] and `truth` is int[items], both `SILENT` where there is none.

    Attributes:
        slots: Each entity has this many items.
        is_open: Whether each item has values of its own, rather than labels that all share.
    """

    answers: np.ndarray
    truth: np.ndarray
    slots: int = 1
    is_open: bool = False

    @property
    def claims(self):
        source, item = np.nonzero(self.answers != SILENT)
        return self._rows(item, self.answers[source, item]).with_columns(
            source=pl.Series([f"s{number:02}" for number in source]), confidence=1.0
        )

    @property
    def gold(self):
        item = np.flatnonzero(self.truth != SILENT)
        return self._rows(item, self.truth[item])

    def joined(self, answers):
        """With more sources."""
        return self._replace(answers=np.vstack([self.answers, answers]))

    def auto(self, **options):
        return sfvjax.aggregate(self.claims, **{"preset": "auto", "grouping": "exact", **options})

    def accuracy(self, **options):
        """With an answer to every slot."""
        return self.auto(decision=Top(), **options).score(self.gold)["recall"]

    def vote_accuracy(self):
        """Tied labels share the credit."""
        votes = (self.answers[:, :, None] == np.arange(self.answers.max() + 1)).sum(axis=0)
        is_top = votes == votes.max(axis=1, keepdims=True)
        return (is_top[np.arange(len(self.truth)), self.truth] / is_top.sum(axis=1)).mean()

    def _rows(self, item, label):
        values = [f"v{own}-{k}" if self.is_open else f"v{own}" for own, k in zip(label, item, strict=True)]
        entities, slots = [f"e{k // self.slots:05}" for k in item], [f"q{k % self.slots}" for k in item]
        return pl.DataFrame({"entity": entities, "slot": slots, "value": values})


def quiz(accuracies, labels=2, items=400, seed=0, frequencies=None, is_open=False):
    """Independent sources that answer everything. A wrong answer is any other label."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(labels, items, p=frequencies)
    shape = len(accuracies), items
    is_right = rng.random(shape) < np.array(accuracies)[:, None]
    return Quiz(np.where(is_right, truth, (truth + rng.integers(1, labels, shape)) % labels), truth, is_open=is_open)


def know_or_guess(knowledge, guess_rate, answered, values, items, seed=0):
    """Open answers from the pooled model itself. `answered` is the share of the items that have an answer."""
    rng, shape = np.random.default_rng(seed), (len(knowledge), items)
    truth = np.where(rng.random(items) < answered, rng.integers(values, size=items), SILENT)
    knows = (rng.random(shape) < np.array(knowledge)[:, None]) & (truth != SILENT)
    guess = np.where(rng.random(shape) < np.array(guess_rate)[:, None], rng.integers(values, size=shape), SILENT)
    return Quiz(np.where(knows, truth, guess), truth, slots=20, is_open=True)


def confused(confusions, frequencies, items, seed=0):
    """Sources with the given [sources, true, given] confusions."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(frequencies), items, p=frequencies)
    below = np.cumsum(confusions, axis=2)[:, truth]
    return Quiz((rng.random(below.shape[:2])[:, :, None] > below[:, :, :-1]).sum(axis=2), truth)
