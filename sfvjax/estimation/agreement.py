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
    """The sums of squared distances, each by `|x - y|^2 = |x|^2 + |y|^2 - 2 * x . y`.

    Attributes:
        size: float[slots], its number of replies, or 0 if it has only one.
        square: float[slots], the sum of its replies' mean squares.
        product: float[slots], the sum over the ordered pairs of its replies of their inner product.
        within: float[slots], the sum over its replies of their mean distance from its other ones.
        between: float[slots], the sum of the distances from its replies to all the others of its type.
        count, mean_square: float[types], the number of its replies and the mean of their mean squares.
        farthest: float[types], the greatest mean distance of one reply from all.
    """

    def __init__(self, replies: Replies) -> None:
        table, points, slots = replies.table, replies.points, len(replies.table.slots)
        self.table, self.level = table, replies.level
        size = np.bincount(replies.attendance[0], minlength=slots)
        self.size = np.where(size > 1, size, 0.0)
        slot = table.reply_slot[points.reply]
        mean, square = (np.where(size[slot] > 1, each, 0) for each in (points.mean, points.square))

        self.square, own_product = sums(square, slot, slots), sums(mean**2, slot, slots)
        slot_total = sums(mean, points.axis)[points.axis]
        self.product = sums(mean * slot_total, slot, slots) - own_product
        self.within = 2 * (self.square - self.product / (self.size - 1)).clip(0)

        self.count = self.by_type(self.size)
        self.mean_square = self.by_type(self.square) / self.count.clip(1)
        count, mean_square = self.count[table.type], self.mean_square[table.type]
        product_with_all = mean * sums(mean, points.label)[points.label]
        to_all = count * (self.square + self.size * mean_square) - 2 * sums(product_with_all, slot, slots)
        to_itself = 2 * (self.square - own_product)  # Two draws of a shared reply may differ.
        self.between = to_all - to_itself

        mean_product = product_with_all / count[slot].clip(1)
        beyond_mean_square = sums(square - 2 * mean_product, points.reply, len(table.reply_slot))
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

        By the delta method, a slot's influence on `ratio = observed / expected` is

            ratio * (its share of the observed distance + its share of the replies - 2 * its share of the expected)

        The last counts twice, since a reply is on either side of a pair.
        """
        table, count = self.table, self.count
        slots = np.flatnonzero((self.size > 0) & np.isfinite(ratio)[table.type])
        slot_type = table.type[slots]
        share_of_replies = self.size[slots] / count[slot_type]
        share_of_expected = self.between[slots] / self.by_type(self.between)[slot_type]
        through_observed = self.within[slots] / (count * expected)[slot_type]
        of_slots = through_observed + ratio[slot_type] * (share_of_replies - 2 * share_of_expected)

        unit = ranks(table.structure.sampling_unit(table.slots["entity"].gather(slots)))
        cell, (cell_type, _) = distinct_pairs(slot_type, unit)
        influence = sums(of_slots, cell)
        share_of_a_unit = sums(sums(share_of_replies, cell) ** 2, cell_type, len(count))
        rise, fall = np.nan_to_num(share_of_a_unit * self._unseen(ratio, expected))
        z = critical_value(_CONFIDENCE)
        return upper_margins(influence, cell_type, rise, z), upper_margins(-influence, cell_type, fall, z)

    def _unseen(self, ratio: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """float[2, types]: how the ratio would rise and fall, for each share of slots that the sample may have missed.

        It rises with a slot in which one source dissents, which is at least as bad as chance. It falls with one in
        which all give the rarest answer.
        """
        is_numeric = (self.level == ORDINAL) | (self.level == INTERVAL)
        # Two answers with nothing in common are two mean squares apart. For numbers, take two expected distances.
        relative_distance = 2 * np.where(is_numeric, 1, self.mean_square / expected)
        replies_per_slot = self.count / self.by_type(self.size > 0)
        dissenters_share_of_pairs = 2 / replies_per_slot
        with_dissent = np.maximum(dissenters_share_of_pairs * relative_distance, 1)
        return np.stack([with_dissent - ratio, ratio * (2 * self.farthest / expected - 1)])
