"""Krippendorff's alpha for each slot type (Krippendorff, 2011).

    alpha = 1 - mean distance between two sources' replies to one slot / mean distance between any two replies

A slot with `m` replies weighs `m`, and one with a single reply is left out. The distances are squared ones between
`Replies.points`, so their sums over all the pairs follow from the points' moments, and no pair is listed.
"""

import numpy as np
import polars as pl

from sfvjax._util.segments import distinct_pairs, maxima, ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.estimation.intervals import critical_value, upper_margins
from sfvjax.estimation.replies import INTERVAL, LEVELS, ORDINAL, SET, Replies

_CONFIDENCE = 0.95
_LEAST_DISTANCE = 1e-9  # As a share of the points' mean square. Less is rounding error, and all the replies are equal.
_DECIMALS = 9  # The digits beyond these depend on the order of a sum.


def agreement(table: ClaimTable) -> pl.DataFrame:
    """What `Result.agreement` gives."""
    replies = Replies(table)
    with np.errstate(divide="ignore", invalid="ignore"):  # A figure that is undefined becomes null.
        figures = _Distances(replies).figures()
    types = {"slot": pl.Series(table.types, dtype=pl.String), "level": pl.Series(LEVELS).gather(replies.level)}
    return pl.DataFrame(types | figures).fill_nan(None).with_columns(pl.col(pl.Float64).round(_DECIMALS) + 0.0)


class _Distances:
    """The sums of squared distances.

    Attributes:
        size: float[slots], its number of replies, or 0 if it has only one.
        square: float[slots], the sum of its replies' mean squares.
        product: float[slots], the sum over the ordered pairs of its replies of their inner product.
        within: float[slots], the sum over its replies of their mean distance from its other ones.
        between: float[slots], the sum of the distances from its replies to all the others of its type.
        farthest: float[types], the greatest mean distance of one reply from all.
    """

    def __init__(self, replies: Replies) -> None:
        self.table, self.level = table, _ = replies.table, replies.level
        points, slots = replies.points, len(table.slots)
        size = np.bincount(replies.attendance[0], minlength=slots)
        self.size = np.where(size > 1, size, 0.0)
        slot = table.reply_slot[points.reply]
        mean, square = (np.where(size[slot] > 1, each, 0) for each in (points.mean, points.square))

        self.square, own_product = sums(square, slot, slots), sums(mean**2, slot, slots)
        self.product = sums(mean * sums(mean, points.axis)[points.axis], slot, slots) - own_product
        self.within = 2 * (self.square - self.product / (self.size - 1)).clip(0)

        self.count = self.by_type(self.size)
        self.mean_square = self.by_type(self.square) / self.count.clip(1)
        count, mean_square = self.count[table.type], self.mean_square[table.type]
        with_all = mean * sums(mean, points.label)[points.label]
        to_all = count * (self.square + self.size * mean_square) - 2 * sums(with_all, slot, slots)
        self.between = to_all - 2 * (self.square - own_product)
        beyond_mean_square = sums(square - 2 * with_all / count[slot].clip(1), points.reply, len(table.reply_slot))
        self.farthest = self.mean_square + maxima(beyond_mean_square, table.type[table.reply_slot], len(self.count))

    def by_type(self, of_slots: np.ndarray) -> np.ndarray:
        return sums(of_slots, self.table.type, len(self.level))

    def figures(self) -> dict[str, np.ndarray]:
        """Each is [types]."""
        observed = self.by_type(self.within) / self.count
        expected = self.by_type(self.between) / (self.count * (self.count - 1))
        expected[expected <= _LEAST_DISTANCE * self.mean_square] = np.nan
        ratio = observed / expected
        worse, better = self._margins(ratio, expected)
        f1 = self.by_type(self.product) / self.by_type((self.size - 1) * self.square)
        return {
            "alpha": 1 - ratio,
            "alpha_low": np.maximum(1 - ratio - worse, -1),
            "alpha_high": np.minimum(1 - ratio + better, 1),
            "slots": self.by_type(self.size > 0).astype(int),
            "f1": np.where(self.level == SET, f1, np.nan),
        }

    def _margins(self, ratio: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """float[types]: how far the ratio may be above and below this, by each sampling unit's influence on it.

        The sample may have missed a slot in which one source dissents, or one in which all give the rarest answer.
        """
        table, count = self.table, self.count
        slots = np.flatnonzero((self.size > 0) & np.isfinite(ratio)[table.type])
        kind = table.type[slots]
        share_of_expected = self.between[slots] / self.by_type(self.between)[kind]
        through_expected = ratio[kind] * (self.size[slots] / count[kind] - 2 * share_of_expected)
        unit = ranks(table.structure.sampling_unit(table.slots["entity"].gather(slots)))
        cell, (cell_kind, _) = distinct_pairs(kind, unit)
        influence = sums(self.within[slots] / (count * expected)[kind] + through_expected, cell)

        share_of_a_unit = sums(sums(self.size[slots], cell) ** 2, cell_kind, len(count)) / count**2
        is_numeric = (self.level == ORDINAL) | (self.level == INTERVAL)
        dissent = 2 * np.where(is_numeric, 1, self.mean_square / expected)  # As a share of the expected distance.
        with_dissent = np.maximum(2 * dissent * self.by_type(self.size > 0) / count, 1)
        unseen = np.nan_to_num(share_of_a_unit * [with_dissent - ratio, ratio * (2 * self.farthest / expected - 1)])
        z = critical_value(_CONFIDENCE)
        return upper_margins(influence, cell_kind, unseen[0], z), upper_margins(-influence, cell_kind, unseen[1], z)
