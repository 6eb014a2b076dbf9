"""The files of a run. A local run writes them all, and a Dask run those that can be made a partition at a time."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from sfvjax._util.columns import categories
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.model_file import dumps
from sfvjax.io.tables.delimited import guard_formulas
from sfvjax.method import Model
from sfvjax.report.figures import Figures

VALUES, CLAIMS = "values.parquet", "claims.parquet"
ALWAYS_WRITTEN = (VALUES, CLAIMS, "sources.csv", "model.json")
LOCALLY_WRITTEN = ("answers.csv", "values.csv", "agreement.csv", "source_pairs.csv", "metrics.json", "report.html")
_OUR_WORDS = ("kind", "reason", "status")  # These columns have no text of the user's.
_CSV_BATCH = 2**14  # Rows. At the default, a large table takes half as long again.


def write_tables(fused: Fused, values: Path, claims: Path) -> None:
    fused.values.write_parquet(values, compression="snappy")
    fused.claims().sink_parquet(claims, compression="snappy")


def write_sources_and_model(folder: Path, sources: pl.DataFrame, model: Model) -> None:
    guard_formulas(sources).write_csv(folder / "sources.csv")
    (folder / "model.json").write_text(dumps(model), encoding="utf-8")


def write_large_tables(folder: Path, fused: Fused) -> None:
    """Those of a local run that grow with the claims."""
    write_tables(fused, folder / VALUES, folder / CLAIMS)
    _write_csv_tables(folder, fused)


def _write_csv_tables(folder: Path, fused: Fused) -> None:
    """Guarding a column against formulas copies it, so only the columns that may need it are guarded."""
    names = {key: categories(fused.table.rows[key]).to_frame() for key in ("entity", "slot", "value")}
    risky_keys = [key for key, distinct in names.items() if not guard_formulas(distinct).equals(distinct)]
    for name, table in (("answers.csv", fused.answers), ("values.csv", fused.values)):
        texts = table.select(pl.col(pl.String).exclude(*names, *_OUR_WORDS))
        others = [column.name for column in texts if column.count()]
        guarded = table.with_columns(guard_formulas(table.select(*risky_keys, *others)).get_columns())
        guarded.lazy().sink_csv(folder / name, batch_size=_CSV_BATCH)


def write_figures(folder: Path, figures: Figures) -> None:
    for name, table in figures.tables().items():
        guard_formulas(table).write_csv(folder / name)


def write_sheets(folder: Path, sheets: Mapping[str, pl.DataFrame]) -> None:
    for name, sheet in sheets.items():
        guard_formulas(sheet).write_csv(folder / name, include_bom=True)  # Excel needs the mark to read UTF-8.
