"""The files of a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sfvjax._util.progress import STAGES
from sfvjax.data.table import categories
from sfvjax.fusion.model_file import dumps
from sfvjax.io import kbp
from sfvjax.io.folder import write_json
from sfvjax.io.tables import guard_formulas
from sfvjax.metrics.evaluation import Evaluation
from sfvjax.report import render

if TYPE_CHECKING:
    from sfvjax.pipeline.result import Result


def write_run(
    folder: Path, result: "Result", scores: Mapping[str, Any], evaluation: Evaluation | None, slots: pl.DataFrame | None
) -> None:
    """`slots` are those that a KBP run answers, if need be with NIL. Default: the claimed ones."""
    STAGES.info("Writing the results")
    table, values = result._table, result.values
    values.write_parquet(folder / "values.parquet", compression="snappy")
    names = {key: categories(table.rows[key]).to_frame() for key in ("entity", "slot", "value")}
    risky = [key for key, distinct in names.items() if not guard_formulas(distinct).equals(distinct)]
    risky += [column for column in ("provenance", "constraints") if column in values and values[column].count()]
    values.with_columns(guard_formulas(values.select(risky)).get_columns()).write_csv(folder / "values.csv")
    guard_formulas(result.sources).write_csv(folder / "sources.csv")
    result._claims().sink_parquet(folder / "claims.parquet", compression="snappy")
    (folder / "model.json").write_text(dumps(result.model), encoding="utf-8")
    write_json(folder / "metrics.json", scores)
    (folder / "report.html").write_text(render(result, scores or None, evaluation), encoding="utf-8")
    if table.layout:
        chosen = table.rows[result._best_row].with_columns(values["probability"]).filter(values["accepted"])
        kbp.write_ensemble(folder / "ensemble.tsv", chosen, table.layout, table.slots if slots is None else slots)
        kbp.write_filter(folder / "filter.tsv", result.claims.with_columns(accepted="verdict"))
