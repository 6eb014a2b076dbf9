"""The classes of a slot type: the values that recur often enough to have a frequency and confusions of their own.

Each slot type that has classes is a *label set*. Two more label sets, which have no classes, take all the other
single-valued slots and all the lists. Arrays over classes have a last column for every other value.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.stored import check_array, check_length, check_names
from sfvjax.grouping.patterns import lower_case

MOST_CLASSES = 32  # Bounds the size of a model. A rarer value is hardly guessed more often than an open answer.
_LEAST_SHARE = 1 / (2 * MOST_CLASSES)
_LEAST_SLOTS = 10
_MOST_NOVELTY = 0.5  # The effect of confusions fades to nothing as the novelty rises to this.


@dataclass(frozen=True)
class Classes:
    """The slot types that have classes.

    Attributes:
        types: Their names.
        labels: [types, classes], in lower case.
        novelty: [types], the share of the answers that are none of the classes.
    """

    types: list[str]
    labels: list[list[str]]
    novelty: list[float]

    @classmethod
    def fit(cls, table: ClaimTable, amount: np.ndarray) -> "Classes":
        """`amount` is float[claims]."""
        candidates = _labelled(table).with_columns(answers=sums(amount, table.candidate)).filter(~table.is_list)
        values = candidates.group_by("type", "label").agg(pl.col("answers").sum().round(6), slots=pl.len())
        total = pl.col("answers").sum().over("type") + 1  # One more answer, since a new value can always turn up.
        values = values.with_columns(share=pl.col("answers") / total)
        frequent = values.filter(pl.col("slots") >= _LEAST_SLOTS, pl.col("share") > _LEAST_SHARE)
        types = (
            frequent.sort("type", "share", "label", descending=[False, True, False])
            .group_by("type", maintain_order=True)
            .agg(pl.col("label").head(MOST_CLASSES), novelty=(1 - pl.col("share").head(MOST_CLASSES).sum()).round(12))
            .filter(pl.col("novelty") < _MOST_NOVELTY)
        )
        return cls(types["type"].to_list(), types["label"].to_list(), types["novelty"].to_list())

    def followed_by(self, others: "Classes") -> "Classes":
        """These, and then the types that only the others have."""
        is_new = [name not in self.types for name in others.types]
        return Classes(
            *([*getattr(self, own.name), *compress(getattr(others, own.name), is_new)] for own in fields(self))
        )

    def check(self) -> None:
        check_names("types", self.types)
        check_length("labels", self.labels, len(self.types))
        check_array("novelty", self.novelty, (len(self.types),), least=np.finfo(float).tiny, most=_MOST_NOVELTY)
        for labels in self.labels:
            check_names("labels", labels, least=1)

    @property
    def open_set(self) -> int:
        return len(self.types)

    @property
    def list_set(self) -> int:
        return len(self.types) + 1

    @cached_property
    def other(self) -> int:
        """The last column."""
        return max(map(len, self.labels), default=0)

    @cached_property
    def exists(self) -> np.ndarray:
        """bool[label sets, columns]: the columns that are classes."""
        counts = np.array([*map(len, self.labels), 0, 0])
        return np.arange(self.other + 1) < counts[:, None]

    @cached_property
    def guess(self) -> np.ndarray:
        """float[label sets, columns]: the chance that a guess falls in each column. The classes share theirs evenly."""
        novelty = np.array([*self.novelty, 1.0, 1.0])
        guess = self.exists * ((1 - novelty) / self.exists.sum(axis=1).clip(1))[:, None]
        guess[:, self.other] = novelty
        return guess

    @cached_property
    def closedness(self) -> np.ndarray:
        """float[label sets]: 1 if every answer is a class, falling to 0 as the answers become open."""
        return (1 - self.guess[:, self.other] / _MOST_NOVELTY).clip(0)

    def label_sets(self, table: ClaimTable) -> np.ndarray:
        """int[slots]."""
        place = positions(self.types, table.slots["type"])
        return np.where(table.slots["is_list"].to_numpy(), self.list_set, np.where(place < 0, self.open_set, place))

    def columns(self, table: ClaimTable) -> np.ndarray:
        """int[candidates]."""
        if not self.types:
            return np.zeros(len(table.slot), np.intp)
        labels, label_columns = self._lookup
        label_set, label = self.label_sets(table)[table.slot], positions(labels, lower_case(table.value))
        return label_columns[label_set, label].astype(np.intp)

    @cached_property
    def _lookup(self) -> tuple[list[str], np.ndarray]:
        """All the labels, and int[label sets, those + 1]: the column of each, and last that of any other value."""
        labels = sorted({label for own in self.labels for label in own})
        columns = np.full((len(self.exists), len(labels) + 1), self.other, np.int8)
        for label_set, own in enumerate(self.labels):
            columns[label_set, positions(labels, pl.Series(own))] = np.arange(len(own))
        return labels, columns


def _labelled(table: ClaimTable) -> pl.DataFrame:
    """Each candidate's `type` and `label`. Grouping may choose "Yes" in one slot and "yes" in the next."""
    return pl.DataFrame({"type": table.slots["type"].gather(table.slot), "label": table.value.str.to_lowercase()})
