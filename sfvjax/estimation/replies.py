"""The sources' replies as points, so that how far two disagree is their squared distance.

    nominal   a 1 for the answer, or for "none" if the source abstains. Answers that tie share it.
    set       a 1 for each value of a list
    interval  the number
    ordinal   the mid-rank of the level among the answers that are compared, which gives Krippendorff's ordinal distance

A reply that is shared among answers is a random point, which its mean and its mean square describe.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import as_enum, codes
from sfvjax._util.segments import distinct_pairs, pair_ranks, ranks, scattered, starts, sums
from sfvjax.data.spelling import likeness
from sfvjax.data.table import ClaimTable

LEVELS = ("nominal", "ordinal", "interval", "set")
NOMINAL, ORDINAL, INTERVAL, SET = range(len(LEVELS))
_ENOUGH_CLAIMS = 100_000  # They give an alpha to within about .01.
_ENOUGH_OF_A_TYPE = 2000


def compared_slots(table: ClaimTable) -> ClaimTable:
    """The table, or of a large one a sample of the entities. A rare slot type keeps more of them."""
    if len(table.source) <= _ENOUGH_CLAIMS:
        return table
    claims = np.bincount(table.type[table.claim_slot])
    share = np.maximum(_ENOUGH_CLAIMS / claims.sum(), _ENOUGH_OF_A_TYPE / claims)
    return table.restrict(scattered(table.entity) < share[table.type])


@dataclass(frozen=True, eq=False)
class Points:
    """The coordinates that are not 0. Each array has an element for each *entry*.

    Attributes:
        reply: int, as `ClaimTable.reply`.
        axis: int, the same for the entries of one slot that are the same answer.
        label: int, the same for those of one slot type that are.
        mean, square: float.
    """

    reply: np.ndarray
    axis: np.ndarray
    label: np.ndarray
    mean: np.ndarray
    square: np.ndarray


@dataclass(frozen=True, eq=False)
class Replies:
    """A table's replies. With `as_categories`, numbers and levels are only equal or not, as their candidates are."""

    table: ClaimTable
    as_categories: bool = False

    @cached_property
    def level(self) -> np.ndarray:
        """int[slot types], a place in `LEVELS`. Numbers in several units have no one scale, so they are nominal."""
        table = self.table
        level = np.where(sums(table.slots["is_list"].to_numpy(), table.type) > 0, SET, NOMINAL)
        if self.as_categories or not table.is_typed:
            return level
        rows = table.rows.select("number", "unit", "^rank$", type=table.type[table.claim_slot][table.claim])
        has_numbers = (pl.count("number") > 0) & (pl.col("unit").drop_nulls().n_unique() <= 1)
        has_ranks = pl.count("rank") > 0 if "rank" in rows.columns else False
        found = pl.when(has_ranks).then(ORDINAL).when(has_numbers).then(INTERVAL).otherwise(NOMINAL)
        return np.where(level == SET, SET, rows.group_by("type").agg(level=found).sort("type")["level"])

    @cached_property
    def points(self) -> Points:
        table, level = self.table, self.level[self.table.type][self.table.reply_slot]
        is_numeric = (level == ORDINAL) | (level == INTERVAL)
        parts = [self._answers(~is_numeric), self._abstentions(level == NOMINAL)]
        parts += [self._numbers(is_numeric)] if is_numeric.any() else []
        reply, value, label, mean, square = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        slot = table.reply_slot[reply]
        axis = ranks(np.where(value < 0, len(table.slot) + slot, value))
        return Points(reply, axis, pair_ranks(table.type[slot], label + 1), mean, square)

    @cached_property
    def attendance(self) -> tuple[np.ndarray, np.ndarray]:
        """The slot and the source of each reply that counts. In a list it may be empty, and then has no entries.

        Among rival slots, a source that speaks of an entity has replied to all of its slots.
        """
        table = self.table
        if table.structure.rival_slots:
            _, (read, reader) = distinct_pairs(table.entity[table.reply_slot], table.reply_source)
            slots = pl.DataFrame({"entity": table.entity}).with_row_index("slot")
            readers = pl.DataFrame({"entity": read, "source": reader})
            pairs = slots.join(readers, on="entity", maintain_order="left_right")
            return pairs["slot"].to_numpy().astype(np.intp), pairs["source"].to_numpy()
        counts = np.bincount(self.points.reply, minlength=len(table.reply_slot)) > 0
        counts[table.reply[table.is_abstention & table.is_list[table.candidate]]] = True
        return table.reply_slot[counts], table.reply_source[counts]

    def _answers(self, replies: np.ndarray) -> tuple[np.ndarray, ...]:
        """The entries of the replies in a boolean mask: their reply, candidate, label, mean and square."""
        table = self.table
        code, distinct = codes(as_enum(table.reading))
        label = ranks(distinct.to_frame().select(likeness(pl.first())).to_series())[code]
        claims = np.flatnonzero(table.is_response & replies[table.reply])
        candidate, share = table.candidate[claims], table.answer_share[claims]
        return table.reply[claims], candidate, label[candidate], share, share

    def _abstentions(self, replies: np.ndarray) -> tuple[np.ndarray, ...]:
        """As `_answers`, for the replies that only abstain. They have no candidate and no label, which is -1."""
        table = self.table
        abstains = (sums(table.is_abstention, table.reply) > 0) & (sums(table.is_response, table.reply) == 0)
        reply = np.flatnonzero(replies & abstains)
        return reply, *np.full((2, len(reply)), -1), *np.ones((2, len(reply)))

    def _numbers(self, replies: np.ndarray) -> tuple[np.ndarray, ...]:
        """As `_abstentions`, for the replies that have a number. It is centred, which keeps its square precise."""
        table, share = self.table, pl.col("share")
        rows = table.rows.select(
            position=pl.coalesce("^rank$", "number"),
            reply=table.reply[table.claim],
            slot=table.claim_slot[table.claim],
            share=(table.answer_share / np.bincount(table.claim))[table.claim],
            type=table.type[table.claim_slot][table.claim],
        )
        rows = rows.filter(replies[table.reply][table.claim], share > 0).drop_nulls("position")
        rows = rows.with_columns(share / share.sum().over("reply")).sort("type", "position")
        rows = rows.with_columns(counted=share * (pl.col("reply").n_unique().over("slot") > 1))
        rows = rows.with_columns(so_far=pl.col("counted").cum_sum().over("type"))
        mid_rank = (pl.max("so_far") - pl.sum("counted") / 2).over("type", "position")
        is_ordinal = pl.Series(self.level[rows["type"]] == ORDINAL)
        rows = rows.with_columns(position=pl.when(is_ordinal).then(mid_rank).otherwise("position"))
        rows = rows.with_columns(pl.col("position") - pl.median("position").over("type")).sort("reply", "position")
        reply, position, weight = (rows[name].to_numpy() for name in ("reply", "position", "share"))
        first = starts(reply)
        moments = (sums(weight * position**power, ranks(reply)) for power in (1, 2))
        return reply[first], *np.full((2, len(first)), -1), *moments
