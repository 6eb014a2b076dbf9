"""What a value type is."""

from typing import Protocol

import polars as pl

READING_COLUMNS = pl.Schema({"reading": pl.String, "number": pl.Float64, "unit": pl.String, "rank": pl.Float64})


class ValueType(Protocol):
    """A function from a series of texts to a Polars frame with a row for each. Only the first column is required:

        reading  the value in one standard form, or null if the text does not parse
        number   how much it is. Near numbers then support each other, and the answer has an estimate.
        unit     values in different units stay apart, and one with no unit takes that of its slot
        rank     its place on an ordered scale. The answer is then a weighted median.

    Attributes:
        tolerance: Optional, for a type with numbers, as in `Number`.
        is_exact: Optional. If true, its numbers are never measurements, so no tolerance is estimated.
    """

    def __call__(self, texts: pl.Series, /) -> pl.DataFrame: ...
