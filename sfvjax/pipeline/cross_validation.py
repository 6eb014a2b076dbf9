"""Cross-validation by entity: an honest estimate from the labels that a method is fitted on."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax.data.claims import Claims, Gold
from sfvjax.errors import SettingError
from sfvjax.io.inputs import read_claims, read_gold
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import TableLike
from sfvjax.metrics.evaluation import DEFAULT, Evaluation, Metric, measure
from sfvjax.pipeline.aggregation import aggregate


def cross_validate(
    claims: TableLike | Claims,
    gold: TableLike,
    *,
    folds: int = 5,
    list_slots: Sequence[str] = (),
    scores: str = "probability",
    columns: Mapping[str, str] | None = None,
    wide: bool = False,
    slots: PathLike | None = None,
    metrics: Mapping[str, Metric] | None = None,
    matching: Mapping[str, bool] | None = None,
    **method: Any,
) -> dict[str, Any]:
    """Score each labelled entity with a method fitted on the labels of the other folds.

    Args:
        claims, list_slots, scores, columns, wide, method: As for `aggregate`.
        gold, slots, metrics, matching: As for `Result.score`.
        folds: How many parts the labelled entities are dealt into, by a hash of their names.
    """
    gold = read_gold(gold, columns).table if columns else gold
    evaluation = held_out(
        read_claims(claims, list_slots, scores, columns, wide), gold, folds, slots, matching or {}, method
    )
    return {**measure(evaluation, DEFAULT if metrics is None else metrics), "folds": folds}


def held_out(
    claims: Claims,
    gold: TableLike,
    folds: int,
    slots: PathLike | None,
    matching: Mapping[str, bool],
    method: Mapping[str, Any],
) -> Evaluation:
    labels = read_gold(gold)
    claimed = set(labels.covered["entity"]) & set(claims.rows["entity"].unique())
    entities = sorted(claimed, key=lambda name: (zlib.crc32(name.encode()), name))
    if not isinstance(folds, int) or not 2 <= folds <= len(entities):
        raise SettingError(f"train.folds must be from 2 to the {len(entities)} labelled entities, not {folds!r}.")
    parts = []
    for fold in range(folds):
        held = pl.col("entity").is_in(entities[fold::folds])
        result = aggregate(claims, train_gold=Gold(labels.rows.filter(~held), labels.covered.filter(~held)), **method)
        parts.append(result.values.filter(held))
    evaluation = result._evaluation(gold, slots, **matching)
    key, covered = evaluation.key, pl.col("entity").is_in(labels.covered["entity"].implode())
    key = key if key.slots is None else replace(key, slots=key.slots.filter(covered))
    return Evaluation(key, pl.concat(parts), evaluation.asked.filter(covered))
