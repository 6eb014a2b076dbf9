"""How far transcripts and translations are from the true ones."""

import polars as pl
from rapidfuzz.distance import Levenshtein

from sfvjax.data.layout import SLOT
from sfvjax.types.replies.terms import words_of


def word_error_rate(truths: pl.DataFrame, answers: pl.DataFrame) -> float | None:
    """The mean over the slots of `edit distance in words / the truth's words`, for the nearest of a slot's truths.

    Both frames have `entity`, `slot` and `value`. A slot with no answer counts as an empty text.

    >>> rows = pl.DataFrame({"entity": "a", "slot": "text", "value": ["The cat sat down.", "the cat sat"]})
    >>> word_error_rate(rows[0], rows[1])
    0.25
    """
    pairs = truths.select(*SLOT, truth="value").join(answers.select(*SLOT, "value"), on=SLOT).fill_null("")
    words = zip(words_of(pairs["truth"]).to_list(), words_of(pairs["value"]).to_list(), strict=True)
    rates = pl.Series([Levenshtein.distance(true, said) / max(len(true), 1) for true, said in words], dtype=pl.Float64)
    by_slot = pairs.with_columns(rate=rates).group_by(SLOT).agg(pl.col("rate").min()).sort(SLOT)
    return by_slot.select(pl.col("rate").mean()).item()
