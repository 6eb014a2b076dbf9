"""Turn cells of any type into text, and text into numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sfvjax.data.spelling import normal_texts
from sfvjax.errors import InputError
from sfvjax.io.tables.table import Table

TRUE, FALSE = ["true", "yes", "1"], ["false", "no", "0"]
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def from_python(name: str, cells: Sequence[Any]) -> pl.Series:
    """Python values as a column: text if their types differ, and `Object` if any is not one text, number or date."""
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(one, np.generic) for one in types):
        return from_python(name, [cell.item() if isinstance(cell, np.generic) else cell for cell in cells])
    if any(issubclass(one, list | tuple | dict | np.ndarray) for one in types):
        return pl.Series(name, cells, pl.Object)
    try:
        if len(types) <= 1:
            return pl.Series(name, cells, None if types else pl.String)
        parts = (pl.Series(name, [cell if type(cell) is one else None for cell in cells]) for one in types)
        return pl.select(pl.coalesce(as_text(part, name) for part in parts)).to_series()
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return pl.Series(name, cells, pl.Object)


def as_text(cells: pl.Series, table: str) -> pl.Series:
    """A column as a person would write it: 3 and 3.0 both give "3", times are in ISO 8601, and NaN is empty."""
    if cells.dtype.is_float():
        whole = cells.cast(pl.Int64, strict=False)
        written = cells.fill_nan(None).cast(pl.String)
        return whole.cast(pl.String).zip_with((whole == cells).fill_null(False), written)
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).str.replace(r"\.0*$|(\.\d*[1-9])0+$", "${1}")
    if isinstance(cells.dtype, pl.Datetime):
        zone = "%:z" if cells.dtype.time_zone else ""
        return cells.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{zone}").str.strip_suffix("T00:00:00")
    if cells.dtype in (pl.Time, pl.Duration):
        return cells.dt.to_string("iso")
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{table}, column {cells.name!r}: its {cells.dtype} cells are not text. Convert them to text."
        ) from error


def cleaned(texts: pl.Series, verbatim: bool = False) -> pl.Series:
    """Texts in their normal form, without padding, and null where empty."""
    texts = texts if verbatim else normal_texts(texts)
    return texts.str.strip_chars().replace("", None)


def numbers(table: Table, column: str, remedy: str, *, fractions: bool = False) -> pl.Series:
    """A column as finite floats, with null for an empty cell. A decimal comma is read as a point, and 80% as 0.8.

    Args:
        remedy: What to tell the user about a cell that is no number.
        fractions: The caller takes nothing above 1, so "1,000" cannot mean a thousand.
    """
    cells = table.rows[column]
    parsed = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and parsed.null_count() > cells.null_count():
        parsed = cells.str.replace(",", ".", literal=True).str.replace(r"\s*%$", "e-2").cast(pl.Float64, strict=False)
        if not fractions:
            _refuse_thousands(table, column, parsed)
    if not np.isfinite(parsed.to_numpy()).all():
        finite = parsed.is_finite().fill_null(False)
        table.refuse(cells.is_not_null() & ~finite, column, "is not a finite number", remedy)
    return parsed


def _refuse_thousands(table: Table, column: str, parsed: pl.Series) -> None:
    """Refuse 1,250 unless another cell shows that commas are decimal, and 1.250 if one does."""
    cells = table.rows[column]
    doubtful, comma = cells.str.contains(_THOUSANDS), cells.str.contains(",", literal=True)
    decimal_commas = (comma & ~doubtful & parsed.is_not_null()).any()
    table.refuse(
        doubtful & (~comma if decimal_commas else comma),
        column,
        "could have a decimal mark or a thousands separator",
        "Write the column with decimal points, and without thousands separators.",
    )


def booleans(table: Table, column: str) -> pl.Series | pl.Expr:
    """A column of true and false, which is all true if the table lacks it."""
    if not table.has(column):
        return pl.lit(True)
    words = table.rows[column].str.to_lowercase()
    understood = words.is_in(TRUE + FALSE).fill_null(False)
    table.refuse(~understood, column, "is neither true nor false", "Write one of those two.")
    return words.is_in(TRUE)
