"""The files of a run. A local run writes them all, and a Dask run those that can be made a partition at a time."""

from pathlib import Path

import polars as pl

from sfvjax.data.table import categories
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.model_file import dumps
from sfvjax.io import kbp
from sfvjax.io.tables import guard_formulas
from sfvjax.method import Model

VALUES, CLAIMS = "values.parquet", "claims.parquet"


def write_tables(fused: Fused, values: Path, claims: Path) -> None:
    fused.values.write_parquet(values, compression="snappy")
    fused.claims().sink_parquet(claims, compression="snappy")


def write_sources_and_model(folder: Path, sources: pl.DataFrame, model: Model) -> None:
    guard_formulas(sources).write_csv(folder / "sources.csv")
    (folder / "model.json").write_text(dumps(model), encoding="utf-8")


def write_values_csv(folder: Path, fused: Fused) -> None:
    """Guarding a column against formulas copies it, so only the columns that may need it are guarded."""
    values = fused.values
    names = {key: categories(fused.table.rows[key]).to_frame() for key in ("entity", "slot", "value")}
    risky = [key for key, distinct in names.items() if not guard_formulas(distinct).equals(distinct)]
    risky += [column for column in ("provenance", "constraints") if column in values and values[column].count()]
    values.with_columns(guard_formulas(values.select(risky)).get_columns()).write_csv(folder / "values.csv")


def write_kbp(folder: Path, fused: Fused, slots: pl.DataFrame) -> None:
    """The merged run, which answers the `slots` if need be with NIL, and the verdict on each input claim."""
    table, values = fused.table, fused.values
    chosen = table.rows[fused.best_row].with_columns(values["probability"]).filter(values["accepted"])
    kbp.write_ensemble(folder / "ensemble.tsv", chosen, table.layout, slots)
    kbp.write_filter(folder / "filter.tsv", fused.claims().with_columns(accepted="verdict").collect())
