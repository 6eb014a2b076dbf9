"""Spans as arrays. Among claims, a span is a value such as "12-15", whose entity is its document."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.segments import ranges, ranks

MOST_DIGITS = 9  # Of an offset, which then fits in half of an integer.
_OFFSET_BITS = 32
_SPAN = rf"^[\[(]?(?<start>[0-9]{{1,{MOST_DIGITS}}}) *[-:,] *(?<end>[0-9]{{1,{MOST_DIGITS}}})[\])]?$"

SPAN_TEXT = pl.format("{}-{}", "start", "end")


def with_offsets(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the `start` and the `end` that each `value` spells. Both are null if it is no span."""
    start, end = (pl.col("value").str.extract_groups(_SPAN).struct[name].cast(pl.Int64) for name in ("start", "end"))
    return rows.with_columns(pl.when(start < end).then(offset) for offset in (start, end))


class Offsets(NamedTuple):
    """Each array is int[spans]. A span covers the positions from `start` up to, but without, `end`."""

    document: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def of(cls, rows: pl.DataFrame, *document: str) -> "Offsets":
        """Rows that agree in the `document` columns can overlap."""
        return cls(ranks(rows.select(pl.struct(document)).to_series()), *rows["start", "end"].to_numpy().T)

    def overlapping(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of different spans that share a position, each in both orders."""
        start, end = self._on_one_line()
        order = np.argsort(start, kind="stable")
        earlier, later = ranges(np.arange(1, len(order) + 1), np.searchsorted(start[order], end[order]))
        return order[np.append(earlier, later)], order[np.append(later, earlier)]

    def cliques(self) -> tuple[np.ndarray, np.ndarray]:
        """The largest sets of spans that cover one position, as pairs of a set's number and a span.

        The set at a position is a largest one if a span starts there, and one ends before the next starts.
        """
        start, end = self._on_one_line()
        positions = np.unique(start)
        positions = positions[np.unique(np.searchsorted(positions, end) - 1)]
        span, clique = ranges(np.searchsorted(positions, start), np.searchsorted(positions, end))
        return clique, span

    def best_nested(self, gain: np.ndarray) -> np.ndarray:
        """bool[spans]: the set with the most gain in which no two cross or have the same bounds. Gains are positive.

        A span is worth its gain and that of the best disjoint spans within it. Taken from the inside out, that is
        one step for each pair that nests.
        """
        start, end = self._on_one_line()
        order = np.lexsort((-start, end))  # So a span comes after those within it.
        start, end, worth = start[order], end[order], gain[order].astype(float)
        inside = []
        for span, first in enumerate(np.searchsorted(end, start, side="right").tolist()):
            near = np.arange(first, span)
            is_within = (start[near] >= start[span]) & (end[near] - start[near] < end[span] - start[span])
            inside.append(_best_disjoint(near[is_within], start, end, worth))
            worth[span] += worth[inside[span]].sum()

        is_chosen, pending = np.zeros(len(order), bool), _best_disjoint(np.arange(len(order)), start, end, worth)
        while pending:
            span = pending.pop()
            is_chosen[order[span]] = True
            pending += inside[span]
        return is_chosen

    def _on_one_line(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts and the ends, with the documents laid one after another."""
        origin = self.document << _OFFSET_BITS
        return origin + self.start, origin + self.end


def _best_disjoint(among: np.ndarray, start: np.ndarray, end: np.ndarray, worth: np.ndarray) -> list[int]:
    """The disjoint spans with the most worth, by weighted interval scheduling. `among` is in the order of the ends."""
    clear = np.searchsorted(end[among], start[among], side="right").tolist()  # How many end before each starts.
    best = [0.0]
    for before, own in zip(clear, worth[among].tolist(), strict=True):
        best.append(max(best[-1], best[before] + own))
    chosen, count = [], len(among)
    while count:
        if best[count] > best[count - 1]:
            chosen.append(int(among[count - 1]))
            count = clear[count - 1]
        else:
            count -= 1
    return chosen
