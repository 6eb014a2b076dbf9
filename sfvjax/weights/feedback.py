"""Turn judged claims into source weights."""

import numpy as np
import polars as pl

from sfvjax._util.parts import name_of
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.weights.fixed import Fixed
from sfvjax.weights.weightings import SlotwiseWeighting, Weighting

MIN_RESPONSES = 5  # With fewer judged answers in a slot type, a source keeps its overall weight there.
_STABLE_DECIMALS = 12  # The digits beyond these depend on the order of a parallel sum.


def tally(table: ClaimTable, label: np.ndarray) -> pl.DataFrame:
    """Sums over the judged claims in single-valued slots, for each source and slot type.

    `label` is float[candidates]: 1, 0, or NaN where there is none.
    """
    truth = label[table.candidate]
    judged = ~np.isnan(truth) & ~table.is_list[table.candidate]
    truth, is_response = truth[judged], table.is_response[judged]
    claims = pl.DataFrame(
        {
            "source": table.sources.gather(table.source[judged]),
            "type": table.slots["type"].gather(table.claim_slot[judged]),
            "claims": np.ones(len(truth)),
            "responses": is_response.astype(int),
            "correct": truth * is_response,
            "error": (truth - table.confidence[judged]) ** 2,
        }
    )
    return totals(claims)


def totals(tallies: pl.DataFrame) -> pl.DataFrame:
    """Add up the rows of one source and slot type."""
    return tallies.group_by("source", "type").sum().sort("source", "type")


def fit_weights(weighting: Weighting, tallies: pl.DataFrame) -> Fixed:
    """Apply a weighting to the feedback. A source with no feedback gets the median weight."""
    overall = _weigh(weighting, tallies)
    by_slot = {}
    if isinstance(weighting, SlotwiseWeighting) and weighting.by_slot:
        ample = tallies.filter(pl.col("responses") >= MIN_RESPONSES)
        by_slot = {name: _weigh(weighting, part) for (name,), part in ample.group_by("type")}
    median = float(np.median(list(overall.values()))) if overall else 1.0
    return Fixed(sources=overall, by_slot=dict(sorted(by_slot.items())), default=median, lists=False)


def _weigh(weighting: Weighting, tallies: pl.DataFrame) -> dict[str, float]:
    by_source = tallies.drop("type").group_by("source").sum().filter(pl.col("responses") > 0).sort("source")
    if by_source.is_empty():
        return {}
    feedback = by_source.select(
        "source",
        "responses",
        precision=pl.col("correct") / pl.col("responses"),
        penalty=(pl.col("error") / pl.col("claims")).round(_STABLE_DECIMALS),
    )
    weights = np.asarray(weighting(feedback), float)
    if weights.shape != (len(feedback),):
        raise SettingError(
            f"The weighting {name_of(weighting)} must return one weight for each of the {len(feedback)} rows of "
            f"its feedback, not an array of shape {weights.shape}."
        )
    return dict(zip(feedback["source"], weights.tolist(), strict=True))
