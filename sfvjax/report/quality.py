"""What the report shows when there is gold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import evenly_spaced
from sfvjax.data.claims import Origin
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.metrics.baselines import relative_to_sources, source_responses
from sfvjax.metrics.calibration import reliability
from sfvjax.metrics.slots.evaluation import Evaluation
from sfvjax.metrics.slots.key import Key, slot_frame
from sfvjax.report.contested import SORT_DECIMALS
from sfvjax.report.tradeoff import tradeoff

MOST_POINTS = 150
MOST_BARS = 100
MOST_JUDGED = 50_000  # Roughly how many candidates the curves are drawn from.
MOST_CLAIMS = 100_000  # Roughly how many claims the bars are drawn from.
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples, modulo 1, scatter evenly and never repeat.
_AXIS_STEP, _LEAST_AXIS = 0.5, 1.5  # The bars' axis always reaches beyond the line at 1.
CALIBRATION = {"brier": "Brier score", "log_loss": "Log loss", "calibration_error": "Calibration error"}


def quality(table: ClaimTable, scores: Mapping[str, Any], evaluation: Evaluation, origin: Origin) -> dict[str, Any]:
    """The comparison with the baselines, and the numbers behind each plot."""
    comparison, judged = scores["comparison"], evaluation.judged
    for_curves = _thinned(judged, excess=len(judged) / MOST_JUDGED)
    claims_per_candidate = len(table.source) / len(table.slot)
    for_bars = _thinned(for_curves, excess=claims_per_candidate * len(for_curves) / MOST_CLAIMS)
    # A sample is taken to hold the same share of the answers as of the correct candidates.
    answers = comparison[0]["answers"] * for_curves["correct"].sum() / max(int(judged["correct"].sum()), 1)
    offered = _offered(for_curves)
    return {
        "comparison": comparison,
        "calibration": {label: scores[name] for name, label in CALIBRATION.items() if name in scores},
        "curve": precision_recall(for_curves, answers),
        "tradeoff": tradeoff(offered.with_columns(unit=origin.units(offered["entity"]))),
        "bins": reliability(for_curves["probability"], for_curves["correct"]) or [],
        "figures": _relative(table, evaluation.key, for_bars),
        "sampled": len(for_bars) < len(judged),
    }


def precision_recall(judged: pl.DataFrame, answers: float) -> list[tuple[float, float]]:
    """Recall and precision as the threshold falls."""
    offered = _offered(judged)
    if offered.is_empty() or not answers:
        return []
    ends = np.flatnonzero(np.diff(offered["probability"].to_numpy().round(SORT_DECIMALS), append=-1))
    ends = ends[evenly_spaced(len(ends), MOST_POINTS)]
    hits = offered["correct"].to_numpy().cumsum()[ends]
    return list(zip(np.minimum(hits / answers, 1).tolist(), (hits / (ends + 1)).tolist(), strict=True))


def _offered(judged: pl.DataFrame) -> pl.DataFrame:
    """The candidates from the most probable. A single-valued slot offers only its best one."""
    ranked = judged.sort(pl.col("probability").round(SORT_DECIMALS), "accepted", descending=True, maintain_order=True)
    return ranked.filter((pl.col("kind") == "list") | pl.struct(SLOT).is_first_distinct())


def _thinned(judged: pl.DataFrame, excess: float) -> pl.DataFrame:
    """About one slot in `excess`, whole. Evenly spaced ones could all be of one type, so they are scattered."""
    if excess <= 1:
        return judged
    begins = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in SLOT)
    slot = judged.select(begins.cum_sum()).to_series().to_numpy() - 1
    kept = np.arange(slot[-1] + 1) * _GOLDEN_RATIO % 1 < 1 / excess
    return judged.filter(kept[slot])


def _narrowed(key: Key, slots: pl.DataFrame) -> Key:
    """The key for these scored slots alone, since judging takes time in proportion to the key."""
    truths, answers = (frame.join(slots, on=SLOT, how="semi") for frame in (key.truths, key.answers))
    return replace(key, truths=truths, answers=answers, slots=slots)


def _relative(table: ClaimTable, key: Key, judged: pl.DataFrame) -> list[dict[str, Any]]:
    """The paper's Figures 1, 2 and 4, in the slots of `judged`."""
    if judged.is_empty():
        return []
    if len(judged) < len(table.slot):
        kept = np.zeros(len(table.slots), bool)
        kept[table.slots.with_row_index().join(judged.select(SLOT), on=SLOT, how="semi")["index"]] = True
        table, key = table.select(kept), _narrowed(key, slot_frame(judged))
    fused, responses = judged.filter("accepted").drop("correct"), source_responses(table)
    figures = []
    for kind, measures in (("single", ("precision", "coverage")), ("list", ("precision",))):
        relative = relative_to_sources(key, fused, responses, kind)
        for measure in measures:
            bars = relative.select("source", measure).drop_nulls().sort(measure, descending=True, maintain_order=True)
            if count := len(bars):
                bars = bars[evenly_spaced(count, MOST_BARS)]
                top = max(np.ceil(bars[measure][0] / _AXIS_STEP) * _AXIS_STEP, _LEAST_AXIS)
                figures.append({"kind": kind, "measure": measure, "bars": bars.rows(), "count": count, "top": top})
    return figures
