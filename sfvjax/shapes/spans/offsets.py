"""Judge what the spans' offsets count, so that the report can mark them on the context's `text`."""

from typing import Literal

import polars as pl

from sfvjax._util.columns import take
from sfvjax._util.segments import evenly_spaced
from sfvjax.data.spans import with_offsets
from sfvjax.data.table import ClaimTable
from sfvjax.io.tables.columns import TEXT

_SPANS_JUDGED = 500
_LONGEST_MEAN_WORD = 15  # Characters. Where what lies between spaces is longer, as in Chinese, they do not mark words.


def offset_unit(table: ClaimTable) -> Literal["characters", "tokens"]:
    """Characters, if most spans then begin and end at the edges of words, or lie in text that is not spaced.

    The offsets of tokens fall on both edges of a word only by chance.
    """
    sample = evenly_spaced(len(table.slot), _SPANS_JUDGED)
    spans = table.structure.facts(take(table.slots["entity"], table.slot[sample]))
    if TEXT not in spans.columns:
        return "tokens"
    spans = with_offsets(spans.select(TEXT, value=take(table.value, sample))).drop_nulls()
    padded = " " + pl.col(TEXT) + " "
    at_start, at_end = (padded.str.slice(pl.col(offset), 2) for offset in ("start", "end"))
    is_at_edges = at_start.str.contains(r"^(\W\S|\w[^\w\s])$") & at_end.str.contains(r"^(\S\W|[^\w\s]\w)$")
    is_unspaced = pl.col(TEXT).str.len_chars() > _LONGEST_MEAN_WORD * pl.col(TEXT).str.count_matches(r"\S+")
    is_unspaced |= ~pl.col(TEXT).str.contains(" ") & (pl.col("end") > 1)
    counts_characters = spans.select(is_at_edges | is_unspaced).to_series()
    return "characters" if counts_characters.sum() > len(spans) / 2 else "tokens"
