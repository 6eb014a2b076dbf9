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
# The two characters around a cut. Punctuation beside a letter is an edge too, on either side of the cut.
_FIRST_EDGE, _LAST_EDGE = r"^(\W\S|\w[^\w\s])$", r"^(\S\W|[^\w\s]\w)$"


def offset_unit(table: ClaimTable) -> Literal["characters", "tokens"]:
    """Characters, if most spans then begin and end at the edges of words, or lie in text that is not spaced.

    The offsets of tokens fall on both edges of a word only by chance.
    """
    sample = evenly_spaced(len(table.slot), _SPANS_JUDGED)
    spans = table.structure.facts(take(table.slots["entity"], table.slot[sample]))
    if TEXT not in spans.columns:
        return "tokens"
    spans = with_offsets(spans.select(TEXT, value=take(table.value, sample))).drop_nulls()

    text = pl.col(TEXT)
    padded = " " + text + " "
    around_start, around_end = (padded.str.slice(pl.col(offset), 2) for offset in ("start", "end"))
    is_at_edges = around_start.str.contains(_FIRST_EDGE) & around_end.str.contains(_LAST_EDGE)
    has_long_words = text.str.len_chars() > _LONGEST_MEAN_WORD * text.str.count_matches(r"\S+")
    exceeds_its_only_word = ~text.str.contains(" ") & (pl.col("end") > 1)
    is_unspaced = has_long_words | exceeds_its_only_word
    counts_characters = spans.select(is_at_edges | is_unspaced).to_series()
    return "characters" if counts_characters.sum() > len(spans) / 2 else "tokens"
