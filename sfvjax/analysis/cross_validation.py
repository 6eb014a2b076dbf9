"""Cross-validation: an honest estimate from the labels that a method is fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax._util.checks import check_count
from sfvjax._util.columns import categories
from sfvjax._util.wording import setting
from sfvjax.data.claims import Claims
from sfvjax.data.layout import ColumnNames
from sfvjax.data.table import fold_numbers
from sfvjax.errors import SettingError
from sfvjax.io.paths import PathLike
from sfvjax.io.tables.reader import TableLike
from sfvjax.metrics import Evaluation
from sfvjax.metrics.evaluation import Metrics, by_name, measure
from sfvjax.pipeline.loading import encode_labels, encode_once
from sfvjax.pipeline.result import Local
from sfvjax.pipeline.run import run, split_options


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
        claims, list_slots, scores, columns, wide, gold_columns, method: As for `aggregate`, with any `shape`.
        gold, slots, metrics, matching: As for `Result.score`.
        folds: How many parts the labelled entities are dealt into, by a hash of their names. A record's items
            stay with it.

    >>> from sfvjax.io.simulate import simulate
    >>> claims, gold = simulate(entities=10)
    >>> sorted(cross_validate(claims, gold.table, folds=2, weights="inverse_rank", metrics=["brier"]))
    ['brier', 'folds']
    """
    chosen = by_name(metrics)
    options = {"list_slots": list_slots, "scores": scores, "columns": columns, "wide": wide, **method}
    evaluation = held_out(
        claims, gold, folds, options | {"gold_columns": gold_columns}, slots=slots, **(matching or {})
    )
    return {**measure(evaluation, chosen), "folds": folds}


def held_out(data: Any, gold: TableLike, folds: int, options: Mapping[str, Any], **scoring: Any) -> Evaluation:
    """Each labelled entity's values from the fold that held it out.

    `options` are as for `aggregate`, and `scoring` as for `Result.evaluate`.
    """
    check_count("train.folds", folds, least=2)
    shape, choice, labels = split_options(options)
    if labels.train_gold is not None or labels.train_claims is not None:
        raise SettingError("Cross-validation trains on its own gold. Leave out `train_gold` and `train_claims`.")
    claims = encode_once(data, shape, choice)
    true = encode_labels(gold, claims.shape, claims.origin, labels.gold_columns)
    labelled = pl.col("entity").is_in(true.covered["entity"].implode())
    entities = categories(claims.rows["entity"]).to_frame().filter(labelled)["entity"]
    units = claims.structure.sampling_unit(entities)
    if folds > units.n_unique():
        raise SettingError(f"{setting('train.folds')} is {folds}, but only {units.n_unique()} entities have labels.")

    fold, values = fold_numbers(units, folds), []
    for number in range(folds):
        held = entities.filter(fold == number)
        result = run(claims, claims.shape, choice, replace(labels, train_gold=true.without(held)), Local())
        values.append(result.values.filter(pl.col("entity").is_in(held.implode())))
    evaluation = result.evaluate(gold, **scoring)
    key = evaluation.key
    if key.slots is not None:
        key = replace(key, slots=key.slots.filter(labelled))
    return Evaluation(key, pl.concat(values), evaluation.asked.filter(labelled))
