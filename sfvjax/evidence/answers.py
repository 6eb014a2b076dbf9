"""How the pooled model reads an answer: what its confidence means, and whether its value is a class.

A confidence is a share of the source's answer, a stated probability, or a rank among the source's own scores.

The *classes* of a slot type are the values that recur often enough to have a frequency and confusions of their own.
Each slot type that has classes is a *label set*. Two more label sets, which have no classes, take all the other
single-valued slots and all the lists. Arrays over classes have a last column for every other value.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from sfvjax._util.columns import is_in, positions
from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.stored import (
    Curve,
    check_array,
    check_curves,
    check_length,
    check_names,
    end_to_end,
    interpolate,
    reply_confidences,
)
from sfvjax.weights.dependence import effective_weight

_UNSEEN_CURVE: Curve = [[0.0, 1.0], [-1.0, 0.0]]  # A new source's claim with no confidence counts as a median one.
_KNOTS = 16  # Bounds the size of a model. A rank only scales a count, so it need not be finer.
_DECIMALS = 12  # The digits beyond these are rounding error.
_TIE_DECIMALS = 9  # Confidences that agree this far have one rank.
_FACE_VALUE_CLAIMS = 10  # A source's confidences are taken at face value, as firmly as this many claims could show.
_RATED_SHARE = 0.9  # Some replies lose a row, so a type is rated if this share of all possible ratings is there.
_LEAST_SLOTS = 10  # A value may recur by chance in fewer, so it then makes neither a class nor a yes-or-no type.
_MOST_CLASSES = 32  # Bounds the size of a model. A rarer value is hardly guessed more often than an open answer.
_LEAST_SHARE = 1 / (2 * _MOST_CLASSES)  # Half of an even share, so that unequal classes still all qualify.
_MOST_NOVELTY = 0.5  # Beyond this most answers are open, so the effect of confusions fades to nothing there.


@dataclass(frozen=True)
class Confidences:
    """How to read the confidences.

    Attributes:
        rated: The slot types in which each reply rates every value. Naming a value then says nothing, so the
            confidence must be its probability.
        yes_or_no: Those of them that ask in many slots about one and the same value, as "spam" with its probability.
            The only other answer is silence, so each of their slots is read as a list.
        curves: [sources]. None if confidences are not ranked.
        unseen_curve: That of a new source.
        weight: As `Priors.confidence_weight`.
        draw_correlation: As in `Priors`.
    """

    rated: list[str]
    yes_or_no: list[str]
    curves: list[Curve] | None
    unseen_curve: Curve
    weight: float
    draw_correlation: float

    @classmethod
    def fit(cls, table: ClaimTable, priors: Priors, ranked: bool) -> "Confidences":
        ranked = ranked and bool((table.confidence[table.is_response] < 1).any())
        rated = _type_counts(table).filter(pl.col("claims") >= _RATED_SHARE * pl.col("replies") * pl.col("values"))
        yes_or_no = rated.filter(pl.col("values") == 1, pl.col("slots") >= _LEAST_SLOTS)
        return cls(
            rated=rated["type"].to_list(),
            yes_or_no=yes_or_no["type"].to_list(),
            curves=_fit_curves(table) if ranked else None,
            unseen_curve=_UNSEEN_CURVE,
            weight=priors.confidence_weight,
            draw_correlation=priors.draw_correlation,
        )

    def check(self, sources: int) -> None:
        check_names("rated", self.rated)
        check_names("yes_or_no", self.yes_or_no)
        check_array("weight", self.weight, (), least=0, most=1)
        check_array("draw_correlation", self.draw_correlation, (), least=0, most=1)
        check_curves(self.curves, sources)
        check_curves([self.unseen_curve], 1)

    def is_rated(self, table: ClaimTable) -> np.ndarray:
        """bool[slots]."""
        return is_in(table.slots["type"], self.rated)

    def is_yes_or_no(self, table: ClaimTable) -> np.ndarray:
        """bool[slots]."""
        return is_in(table.slots["type"], self.yes_or_no)

    def amounts(self, table: ClaimTable) -> np.ndarray:
        """float[claims]: how much of an answer each is.

        In a single-valued slot a source has one answer, which its claims share by their confidences, and in a list
        each claim is a whole answer. A stated probability stands as it is, and what it lacks of 1 is silence. So
        are a source's samples that abstain.
        """
        total = sums(table.confidence, table.reply)[table.reply]
        in_list = table.is_list[table.candidate]
        amount = np.where(in_list, table.confidence > 0, table.confidence / (total + (total == 0)))
        if table.abstentions is not None and "sample" in table.rows.columns:
            amount = np.minimum(amount, table.confidence)
        if self.rated:
            is_alone = np.bincount(table.reply)[table.reply] == 1
            is_stated = self.is_rated(table)[table.claim_slot] & (in_list | is_alone)
            amount[is_stated] = table.confidence[is_stated]
        return amount

    def effective_draws(self, table: ClaimTable) -> np.ndarray | float:
        """float[claims]: how many independent answers the samples of its reply are worth. Without samples, 1."""
        if "sample" not in table.rows.columns:
            return 1.0
        samples = pl.DataFrame({"reply": table.reply[table.claim], "sample": table.rows["sample"]}).unique()
        draws = np.bincount(samples["reply"].to_numpy())
        return (draws * effective_weight(draws, self.draw_correlation))[table.reply]

    def denials(self, table: ClaimTable) -> np.ndarray:
        """bool[claims]: a confidence of 0 that is not merely part of a distribution, or an abstention."""
        is_zero = (table.confidence == 0) & ~table.is_abstention
        if not is_zero.any():
            return is_zero
        return is_zero & (reply_confidences(table) == 0) & ~self.is_rated(table)[table.claim_slot]

    def ranks(self, table: ClaimTable, source_index: np.ndarray) -> np.ndarray:
        """float[claims], from -1 to 1. `source_index` is int[the table's sources], a curve's index or -1."""
        if self.curves is None:
            return np.zeros(len(table.source))
        curve = source_index % (len(self.curves) + 1)
        return interpolate(self._knots, curve[table.source], reply_confidences(table))

    @cached_property
    def _knots(self) -> np.ndarray:
        return end_to_end([*(self.curves or ()), self.unseen_curve])


def _type_counts(table: ClaimTable) -> pl.DataFrame:
    candidates = pl.DataFrame({"type": table.type[table.slot], "value": table.value})
    counts = {
        "type": table.types,
        "values": candidates.group_by("type").agg(pl.col("value").n_unique()).sort("type")["value"],
        "slots": np.bincount(table.type),
        "replies": np.bincount(table.type[table.reply_slot]),
        "claims": np.bincount(table.type[table.claim_slot]),
    }
    return pl.DataFrame(counts)


def _fit_curves(table: ClaimTable) -> list[Curve]:
    """Knots at evenly spaced quantiles of each source's answers, and at 0 and 1."""
    source = table.source[table.is_response]
    # As in `interpolate`. Unrounded, two confidences might tie or not by the place of their source.
    laid_out = np.sort(2 * source + table.confidence[table.is_response].round(_TIE_DECIMALS))
    count = np.bincount(source, minlength=len(table.sources))[:, None]
    first = np.cumsum(count)[:, None] - count
    place = first + (count * (np.arange(_KNOTS) + 1 / 2) / _KNOTS).astype(int)
    knots = np.append(laid_out, 0)[place]
    mid_rank = (laid_out.searchsorted(knots, "left") + laid_out.searchsorted(knots, "right")) / 2 - first
    levels = (knots - 2 * np.arange(len(count))[:, None]).round(_DECIMALS)
    heights = 2 * (mid_rank + _FACE_VALUE_CLAIMS * levels) / (count + _FACE_VALUE_CLAIMS) - 1

    def curve(levels: np.ndarray, heights: np.ndarray) -> Curve:
        distinct, first = np.unique(np.append(levels, [0, 1]), return_index=True)
        return [distinct.tolist(), np.append(heights, [-1, 1])[first].round(_DECIMALS).tolist()]

    return [curve(levels[k], heights[k]) if count[k] else _UNSEEN_CURVE for k in range(len(count))]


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
        label = table.short_value.str.to_lowercase()  # Grouping may choose "Yes" in one slot and "yes" in the next.
        candidates = pl.DataFrame({"type": table.slots["type"].gather(table.slot), "label": label})
        candidates = candidates.with_columns(answers=sums(amount, table.candidate)).filter(~table.is_list)
        values = candidates.group_by("type", "label").agg(pl.col("answers").sum().round(6), slots=pl.len())
        total = pl.col("answers").sum().over("type") + 1  # One more answer, since a new value can always turn up.
        values = values.with_columns(share=pl.col("answers") / total)
        frequent = values.filter(pl.col("slots") >= _LEAST_SLOTS, pl.col("share") > _LEAST_SHARE)
        types = (
            frequent.sort("type", "share", "label", descending=[False, True, False])
            .group_by("type", maintain_order=True)
            .agg(
                pl.col("label").head(_MOST_CLASSES),
                novelty=(1 - pl.col("share").head(_MOST_CLASSES).sum()).round(_DECIMALS),
            )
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
        label_set, label = self.label_sets(table)[table.slot], positions(labels, table.short_value.str.to_lowercase())
        return label_columns[label_set, label].astype(np.intp)

    @cached_property
    def _lookup(self) -> tuple[list[str], np.ndarray]:
        """All the labels, and int[label sets, those + 1]: the column of each, and last that of any other value."""
        labels = sorted({label for own in self.labels for label in own})
        columns = np.full((len(self.exists), len(labels) + 1), self.other, np.int8)
        for label_set, own in enumerate(self.labels):
            columns[label_set, positions(labels, pl.Series(own))] = np.arange(len(own))
        return labels, columns
