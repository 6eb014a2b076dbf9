"""Spans of one document that cannot be true together."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.checks import check_flag
from sfvjax._util.segments import ranks
from sfvjax._util.wording import counted, quoted
from sfvjax.constraints.rows import conflicts, sum_at_most
from sfvjax.data.spans import Offsets, with_offsets
from sfvjax.errors import SfvjaxWarning
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear


@dataclass(frozen=True)
class NoOverlap:
    """The spans that cover one position have probabilities that sum to at most 1.

    An entity is a document, and each of its slots may list the spans of a label. A span is a value such as `12-15`,
    `12:15` or `[12, 15]`, whose end is exclusive. Other values are left free.

    Attributes:
        nested: A span may lie within another. Two still exclude each other if they cross, or have the same bounds.
            With None it may if the spans that are fused are `nested`, and in a plain table it may not.

    >>> import sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b"], "entity": "doc", "slot": ["ORG", "LOC"], "value": ["0-3", "2-3"]})
    >>> sfvjax.aggregate(claims, constraints=[NoOverlap()]).values["probability"].round(6).to_list()
    [0.5, 0.5]
    """

    nested: bool | None = None
    within_entity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.nested is not None:
            check_flag("constraints.no_overlap.nested", self.nested)

    def __call__(self, candidates: pl.DataFrame) -> list[Linear]:
        rows = _spans_among(candidates)
        if rows.is_empty():
            return []
        ids, spans = rows["id"].to_numpy(), Offsets.of(rows, "entity")
        if not self.nested:
            clique, member = spans.cliques()
            return [_at_most_one(candidates, ids[member], clique)]

        first, second = spans.overlapping()
        crosses = (spans.start[first] < spans.start[second]) & (spans.end[first] < spans.end[second])
        crossing = pl.DataFrame({"id": ids[first[crosses]], "other": ids[second[crosses]]})
        bounds = ranks(rows.select(pl.struct("entity", "start", "end")).to_series())
        matrix = sp.vstack([_at_most_one(candidates, ids, bounds).A, conflicts(candidates, crossing).A])
        return [Linear(matrix, 1, maximiser=partial(_best_nested, ids, spans))]


def _best_nested(ids: np.ndarray, spans: Offsets, gain: np.ndarray) -> np.ndarray:
    """An integer program takes exponential time over rows for pairs, since halves satisfy them all."""
    holds = gain > 0
    gainful = holds[ids]
    holds[ids[gainful]] = Offsets(*(own[gainful] for own in spans)).best_nested(gain[ids[gainful]])
    return holds


def _at_most_one(candidates: pl.DataFrame, ids: np.ndarray, group: np.ndarray) -> Linear:
    """A group of one gets no row, which keeps most spans away from the general solver."""
    has_rivals = np.bincount(group)[group] > 1
    return sum_at_most(candidates, ids[has_rivals], group[has_rivals])


def _spans_among(candidates: pl.DataFrame) -> pl.DataFrame:
    """The candidates that are spans, with a warning if that leaves out any that were probably meant to be."""
    rows, is_span = with_offsets(candidates), pl.col("start").is_not_null()
    example = "Write each as in 12-15, with the end exclusive."
    if not rows["start"].count():
        message = f"No claimed value is a span, so none can overlap. {example}"
        warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject="no_overlap"), stacklevel=3)
    elif len(others := rows.filter(~is_span & is_span.any().over("slot"))):
        message = (
            f"Left {counted(len(others), 'value')} among spans free, such as {quoted(others['value'][0])}. {example}"
        )
        warnings.warn(SfvjaxWarning(message, kind=Kind.SET_ASIDE, subject="no_overlap"), stacklevel=3)
    return rows.filter(is_span)
