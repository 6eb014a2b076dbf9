"""An interval for each source's precision. It rests on the labels alone, so no error of the model can bias it."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, positions
from sfvjax._util.segments import distinct_pairs, ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.decide.precision import Trials

_CONFIDENCE = 0.95
_DECIMALS = 9  # The digits beyond these depend on the order of a sum.


def precision_intervals(table: ClaimTable, label: np.ndarray) -> dict[str, tuple[float, float]]:
    """For each source with a labelled answer. `label` is float[candidates], and NaN where there is none.

    The answers about one sampling unit may be wrong together, so they count as `Trials` do.
    """
    claims = np.flatnonzero(table.is_response & ~np.isnan(label[table.candidate]))
    share, is_right = table.answer_share[claims], label[table.candidate[claims]]
    names, source = np.unique(table.source[claims], return_inverse=True)
    unit = ranks(table.structure.sampling_unit(table.slots["entity"].gather(table.claim_slot[claims])))
    cell, (cell_source, _) = distinct_pairs(source, unit)
    trials_per_answer = sums(share, source) / sums(sums(share, cell) ** 2, cell_source)
    trials = Trials(*(trials_per_answer * sums(share * each, source) for each in (is_right, 1 - is_right)))
    low, high = (end.round(_DECIMALS).tolist() for end in trials.interval(_CONFIDENCE))
    return dict(zip(table.sources.gather(names), zip(low, high, strict=True), strict=True))


def with_precision_intervals(sources: pl.DataFrame, intervals: Mapping[str, tuple[float, float]]) -> pl.DataFrame:
    """Beside an estimated `precision`, the interval that labels give. It is stretched to take that estimate in."""
    if "precision" not in sources.columns:
        return sources
    low, high = np.array([*intervals.values(), (np.nan, np.nan)])[positions(list(intervals), sources["source"])].T
    precision, place = sources["precision"].to_numpy(), sources.columns.index("precision") + 1
    ends = frame_of(precision_low=np.minimum(low, precision), precision_high=np.maximum(high, precision))
    return sources[:, :place].hstack([*ends.fill_nan(None), *sources[:, place:].drop(ends.columns, strict=False)])
