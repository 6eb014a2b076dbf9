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

    def _on_one_line(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts and the ends, with the documents laid one after another."""
        origin = self.document << _OFFSET_BITS
        return origin + self.start, origin + self.end
