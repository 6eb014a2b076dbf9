"""Turn judged claims into source weights, and source weights into a weight for each claim."""

import numpy as np
import polars as pl

from sfvjax.data.table import Table
from sfvjax.errors import SettingError
from sfvjax.weights import Fixed, Weighting

MIN_RESPONSES = 5  # With fewer judged answers in a slot type, a source keeps its overall weight there.


def tally(table: Table, label: np.ndarray) -> pl.DataFrame:
    """Sums over the judged claims in single-valued slots, for each source and slot type."""
    truth = label[table.candidate]
    judged = ~np.isnan(truth) & ~table.is_list[table.candidate]
    truth, response = truth[judged], table.is_response[judged]
    claims = pl.DataFrame(
        {
            "source": table.sources.gather(table.source[judged]),
            "type": table.slots["type"].gather(table.slot[table.candidate[judged]]),
            "claims": np.ones(len(truth)),
            "responses": response.astype(int),
            "correct": truth * response,
            "error": (truth - table.confidence[judged]) ** 2,
        }
    )
    return claims.group_by("source", "type").sum().sort("source", "type")


def fit(weighting: Weighting, tallies: pl.DataFrame) -> Fixed:
    """Apply a weighting to the feedback. A source with no feedback gets the median weight."""
    overall = _weigh(weighting, tallies)
    by_slot = {}
    if getattr(weighting, "by_slot", False):
        ample = tallies.filter(pl.col("responses") >= MIN_RESPONSES)
        by_slot = {name: _weigh(weighting, part) for (name,), part in ample.group_by("type")}
    median = float(np.median(list(overall.values()))) if overall else 1.0
    return Fixed(overall, dict(sorted(by_slot.items())), median, lists=False)


def _weigh(weighting: Weighting, tallies: pl.DataFrame) -> dict[str, float]:
    totals = tallies.drop("type").group_by("source").sum().filter(pl.col("responses") > 0).sort("source")
    if totals.is_empty():
        return {}
    feedback = totals.select(
        "source",
        "responses",
        precision=pl.col("correct") / pl.col("responses"),
        penalty=(pl.col("error") / pl.col("claims")).round(12),  # The order of a parallel sum varies.
    )
    weights = np.asarray(weighting(feedback), float)
    if weights.shape != (len(feedback),):
        raise SettingError(
            f"The weighting {weighting!r} must return one weight for each of the {len(feedback)} rows of "
            f"its feedback, not an array of shape {weights.shape}."
        )
    return dict(zip(feedback["source"], weights.tolist(), strict=True))


def source_weights(weights: Fixed, sources: pl.Series) -> np.ndarray:
    """float[sources], with NaN for a source that has neither an overall weight nor a default."""
    return np.array([weights.sources.get(name, weights.default) for name in sources], float)


def claim_weights(weights: Fixed, table: Table) -> np.ndarray:
    """float[claims]."""
    weight = source_weights(weights, table.sources)[table.source]
    if weights.by_slot:
        grid = [[weights.by_slot.get(t, {}).get(name) for name in table.sources] for t in table.types]
        special = np.array(grid, float)[table.type[table.slot[table.candidate]], table.source]
        weight = np.where(np.isnan(special), weight, special)
    if not weights.lists:
        weight[table.is_list[table.candidate]] = 1
    if np.isnan(weight).any():
        missing = table.sources.gather(np.unique(table.source[np.isnan(weight)]))
        raise SettingError(
            f"No weight is given for {len(missing)} of the sources: {', '.join(missing.head(5))}. "
            "Add them to the weights, or set weights.default."
        )
    return weight
