"""The files of a run. A local run writes them all, and a Dask run those that can be made a partition at a time."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count, takewhile
from pathlib import Path

import polars as pl

from sfvjax._util.columns import categories
from sfvjax.fusion.fused import Fused
from sfvjax.fusion.model_file import dumps
from sfvjax.io import kbp
from sfvjax.io.folder import RUN_FILES, write_json_lines
from sfvjax.io.tables import guard_formulas
from sfvjax.io.tables.sheets import SHEETS, SHOWN
from sfvjax.method import Model

VALUES, CLAIMS = "values.parquet", "claims.parquet"
_CSV_BATCH = 2**14  # Rows. At the default, a large table takes half as long again.


def write_tables(fused: Fused, values: Path, claims: Path) -> None:
    fused.values.write_parquet(values, compression="snappy")
    fused.claims().sink_parquet(claims, compression="snappy")


def write_sources_and_model(folder: Path, sources: pl.DataFrame, model: Model) -> None:
    guard_formulas(sources).write_csv(folder / "sources.csv")
    (folder / "model.json").write_text(dumps(model), encoding="utf-8")


def write_csv_tables(folder: Path, fused: Fused) -> None:
    """Guarding a column against formulas copies it, so only the columns that may need it are guarded."""
    names = {key: categories(fused.table.rows[key]).to_frame() for key in ("entity", "slot", "value")}
    risky_keys = [key for key, distinct in names.items() if not guard_formulas(distinct).equals(distinct)]
    for name, table in (("answers.csv", fused.answers), ("values.csv", fused.values)):
        others = [
            column for column in ("provenance", "constraints", "unit") if column in table and table[column].count()
        ]
        guarded = table.with_columns(guard_formulas(table.select(*risky_keys, *others)).get_columns())
        guarded.lazy().sink_csv(folder / name, batch_size=_CSV_BATCH)


def write_sheets(folder: Path, sheets: Mapping[str, pl.DataFrame], out: Path) -> None:
    for name, sheet in sheets.items():
        (folder / sheet_file(out, name)).write_bytes(_as_sheet(guard_formulas(sheet)))


def sheet_file(out: Path, name: str) -> str:
    """`NAME.csv`, or `NAME-2.csv` and so on where that would replace someone's work in `out`."""
    return next(file for file in _sheet_files(name) if not (out / file).exists() or _is_untouched(out / file, name))


def replaceable(out: Path, also: Iterable[str] = ()) -> Iterator[str]:
    """The files of an earlier run that go when a new one is written. The sheets are looked at only then."""
    yield from (*RUN_FILES, *also)
    for name in SHEETS:
        present = takewhile(lambda file: (out / file).exists(), _sheet_files(name))
        yield from (file for file in present if _is_untouched(out / file, name))


def _sheet_files(name: str) -> Iterator[str]:
    yield f"{name}.csv"
    yield from (f"{name}-{number}.csv" for number in count(2))


def _as_sheet(sheet: pl.DataFrame) -> bytes:
    return sheet.write_csv(include_bom=True).encode()  # Excel needs the mark to read UTF-8.


def _is_untouched(path: Path, name: str) -> bool:
    """Whether a file is a sheet with nothing filled in, in the very form that a run gives it."""
    try:
        content = path.read_bytes()
        sheet = pl.read_csv(content, infer_schema=False)
    except (OSError, pl.exceptions.PolarsError):
        return False
    has_our_columns = set(sheet.columns) == {"entity", "slot", *SHOWN, SHEETS[name]}
    return has_our_columns and not sheet[SHEETS[name]].count() and _as_sheet(sheet) == content


def write_spans(folder: Path, spans: pl.DataFrame, tags: Mapping[str, list[str]] | None) -> None:
    guard_formulas(spans).write_csv(folder / "spans.csv")
    if tags is not None:
        write_json_lines(folder / "tags.jsonl", ({"document": name, "tags": own} for name, own in tags.items()))


def write_kbp(folder: Path, fused: Fused, slots: pl.DataFrame) -> None:
    """The merged run, which answers the `slots` if need be with NIL, and the verdict on each input claim."""
    table, values = fused.table, fused.values
    chosen = table.rows[fused.best_row].with_columns(values["probability"]).filter(values["accepted"])
    chosen = chosen.drop_nulls("line")  # A value that only a correction gives has no provenance, which a run needs.
    kbp.write_ensemble(folder / "ensemble.tsv", chosen, table.layout, slots)
    kbp.write_filter(folder / "filter.tsv", fused.claims().with_columns(accepted="verdict").collect())
