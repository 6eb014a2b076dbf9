"""Cross-validation by entity: an honest estimate from the labels that a method is fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.checks import check_count
from sfvjax._util.columns import categories
from sfvjax._util.wording import setting
from sfvjax.data.claims import Claims
from sfvjax.data.layout import ColumnNames
from sfvjax.data.table import deal
from sfvjax.errors import SettingError
from sfvjax.fusion.model_file import remembered_reading
from sfvjax.grouping.tabulate import encoded
from sfvjax.io.inputs import read_gold, read_with_options
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import TableLike
from sfvjax.metrics import Evaluation
from sfvjax.metrics.evaluation import Metrics, by_name, measure
from sfvjax.pipeline.aggregation import aggregate


def cross_validate(
    claims: TableLike | Claims,
    gold: TableLike,
    *,
    folds: int = 5,
    list_slots: Sequence[str] = (),
    scores: str = "probability",
    columns: ColumnNames | None = None,
    wide: bool = False,
    gold_columns: ColumnNames | None = None,
    slots: PathLike | None = None,
    metrics: Metrics | None = None,
    matching: Mapping[str, bool] | None = None,
    **method: Any,
) -> dict[str, Any]:
    """Score each labelled entity with a method fitted on the labels of the other folds.

    Args:
        claims, list_slots, scores, columns, wide, gold_columns, method: As for `aggregate`.
        gold, slots, metrics, matching: As for `Result.score`.
        folds: How many parts the labelled entities are dealt into, by a hash of their names.

    >>> from sfvjax.io.simulate import simulate
    >>> claims, gold = simulate(entities=10)
    >>> sorted(cross_validate(claims, gold.table, folds=2, weights="inverse_rank", metrics=["brier"]))
    ['brier', 'folds']
    """
    chosen = by_name(metrics)
    reading = {"list_slots": list_slots, "scores": scores, "columns": columns, "wide": wide}
    read, method = read_with_options(claims, reading | method, remembered_reading(method))
    evaluation = held_out(read, gold, folds, method, slots=slots, columns=gold_columns, **(matching or {}))
    return {**measure(evaluation, chosen), "folds": folds}


def held_out(claims: Claims, gold: TableLike, folds: int, method: Mapping[str, Any], **scoring: Any) -> Evaluation:
    """Each labelled entity's values from the fold that held it out. `scoring` is as for `Result.evaluate`."""
    claims = encoded(claims)  # Once for all the folds.
    labels = read_gold(gold, scoring.get("columns"), claims.origin)
    labelled = pl.col("entity").is_in(labels.covered["entity"].implode())
    entities = categories(claims.rows["entity"]).to_frame().filter(labelled)["entity"]
    check_count("train.folds", folds, least=2)
    if folds > len(entities):
        raise SettingError(f"{setting('train.folds')} is {folds}, but only {len(entities)} entities have labels.")

    values = []
    for fold in deal(entities, folds):
        held = pl.col("entity").is_in(fold.implode())
        result = aggregate(claims, train_gold=labels.without(fold), **method)
        values.append(result.values.filter(held))
    evaluation = result.evaluate(gold, **scoring)
    key = evaluation.key
    if key.slots is not None:
        key = replace(key, slots=key.slots.filter(labelled))
    return Evaluation(key, pl.concat(values), evaluation.asked.filter(labelled))
