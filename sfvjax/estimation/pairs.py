"""How far each two sources agree, in the slots that both answered.

    kappa = (agreement - chance) / (1 - chance)                       in single-valued slots (Cohen, 1960)
    f1 = 2 * the values that both give / the values that each gives   in lists, and so for spans

`chance` is the agreement that the two would have if each one's answers were shuffled among the shared slots of a type.
"""

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.segments import distinct_pairs, sums
from sfvjax.data.table import ClaimTable
from sfvjax.estimation.replies import Replies

MOST_SOURCES = 50  # They make 1,225 pairs. A crowd's others seldom meet often enough to be compared.
_DECIMALS = 9  # The digits beyond these depend on the order of a sum.


def source_pairs(table: ClaimTable) -> pl.DataFrame:
    """What `Result.source_pairs` gives."""
    most_active = np.argsort(-np.bincount(table.source), kind="stable")[:MOST_SOURCES]
    table = table.only(np.isin(table.source, most_active)) if len(table.sources) > MOST_SOURCES else table
    pairs = _Pairs(Replies(table, as_categories=True))
    is_list = table.slots["is_list"].to_numpy()
    shared_single, shared_lists = pairs.overlap(~is_list), pairs.overlap(is_list)
    with np.errstate(divide="ignore", invalid="ignore"):  # A figure that is undefined becomes null.
        agreement, chance = pairs.matches(~is_list) / shared_single, pairs.chance_matches(~is_list) / shared_single
        kappa = np.where(chance.round(_DECIMALS) < 1, (agreement - chance) / (1 - chance), np.nan)
        given = pairs.values_given(is_list)
        f1 = 2 * pairs.matches(is_list) / (given + given.T)

    shared = (shared_single + shared_lists).astype(int)
    source, other = np.nonzero(np.triu(shared, 1))
    figures = {"slots": shared, "agreement": agreement, "kappa": kappa, "f1": f1}
    names = {"source": table.sources.gather(source), "other": table.sources.gather(other)}
    rows = pl.DataFrame(names | {name: matrix[source, other] for name, matrix in figures.items()})
    return rows.fill_nan(None).with_columns(pl.col(pl.Float64).round(_DECIMALS) + 0.0)


class _Pairs:
    """Sums over the slots that two sources share. Each method takes bool[slots], and gives float[sources, sources]."""

    def __init__(self, replies: Replies) -> None:
        self._table, self._points = table, points = replies.table, replies.points
        self._slot, self._source = table.reply_slot[points.reply], table.reply_source[points.reply]
        slot, source = replies.attendance
        self._attended = sp.csr_array((np.ones(len(slot)), (source, slot)), (len(table.sources), len(table.slots)))

    def overlap(self, slots: np.ndarray) -> np.ndarray:
        return (self._attended[:, slots] @ self._attended[:, slots].T).toarray()

    def matches(self, slots: np.ndarray) -> np.ndarray:
        answers = self._entries(slots, self._source, self._points.axis, (len(self._table.sources), len(self._slot)))
        return (answers @ answers.T).toarray()

    def values_given(self, slots: np.ndarray) -> np.ndarray:
        """Those of the first source."""
        return (self._entries(slots, self._source, self._slot, self._attended.shape) @ self._attended.T).toarray()

    def chance_matches(self, slots: np.ndarray) -> np.ndarray:
        """For each label, how often the one gives it times the share of its type in which the other does, summed."""
        sources, table = len(self._table.sources), self._table
        column, (source, label) = distinct_pairs(self._source, self._points.label)
        label_type = np.zeros(len(self._slot), np.intp)
        label_type[self._points.label] = table.type[self._slot]
        beside = (self._attended @ self._entries(slots, self._slot, column, (len(table.slots), len(source)))).tocoo()
        one, other, label = source[beside.col], beside.row.astype(np.intp), label[beside.col]

        pair = np.minimum(one, other) * sources + np.maximum(one, other)
        cell, (cell_pair, cell_label) = distinct_pairs(pair, label)
        first, second = (sums(beside.data * is_side, cell) for is_side in (one < other, one > other))
        stratum, _ = distinct_pairs(cell_pair, label_type[cell_label])
        shared = sums(first, stratum)[stratum].clip(1)
        return sums(first * second / shared, cell_pair, sources**2).reshape(sources, sources)

    def _entries(self, slots: np.ndarray, row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
        kept = slots[self._slot]
        return sp.csr_array((self._points.mean[kept], (row[kept], column[kept])), shape)
