"""Keep a spreadsheet from running text in our CSV files as a formula, in a way that can be undone."""

import polars as pl

# Apostrophes before the sign are guarded too, or `'=1` could not be told from a guarded `=1`.
_FORMULA = r"('*[=+\-@\t\r])"


def guard_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that starts with `= + - @`, a tab or a carriage return."""
    return frame.with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'${1}"))


def unguard_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """The inverse of `guard_formulas`."""
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'{_FORMULA}", "${1}"))
