"""Find the slot types whose values are plainly free text.

Free text is prose that no two sources write alike. Labels may be sentences too, but they recur, and so does a title that
several sources copy.
"""

from collections.abc import Collection

import polars as pl

from sfvjax._util.columns import codes
from sfvjax.data.claims import Claims
from sfvjax.types.readings import ValueType
from sfvjax.types.replies.final import Final
from sfvjax.types.replies.sentences import PROSE, stated_answers
from sfvjax.types.replies.text import Text

_LEAST_SHARE = 1 / 5  # Of the claims. One wordy source among five terse ones would otherwise lose its every vote.
_SHORTEST = 8  # In bytes, as in "It is 42". It spares most tables the search.
_CODE = r"```|^\s*[\[{]"  # Or JSON.
_CALCULATION = r"[0-9)] *(?:[-+*/x×÷^]|\\times|\\cdot) *[$(]*[0-9][^=\n]*=|\\boxed|####"
_SYMBOLIC = r"^\W*(?:[0-9]|[A-J](?:$|[).:]))|\\"  # A number, the letter of an option, or LaTeX.


def free_text_types(claims: Claims, typed: Collection[str]) -> dict[str, ValueType]:
    """`Text` or `Final` for each single-valued slot type of free text, apart from those that are `typed` already.

    The replies are worked ones if most of them calculate, or state an answer that is a number or a letter.
    """
    text, texts = codes(claims.rows["value"])
    is_long = texts.str.len_bytes() >= _SHORTEST
    prose = texts.filter(is_long)
    prose = prose.filter(prose.str.contains(PROSE) & ~prose.str.contains(_CODE))
    if claims.layout is not None or prose.is_empty():
        return {}
    others = [*typed, *claims.list_slots]
    rows = claims.rows.select(
        "source", "slot", "value", "confidence", is_prose=texts.is_in(prose.implode()).gather(text)
    )
    rows = rows.filter(pl.col("confidence") > 0)
    totals = rows.group_by("slot").agg(total=pl.len(), sources=pl.col("source").n_unique())
    own = rows.filter("is_prose").filter(pl.col("source").n_unique().over("slot", "value") == 1)
    own = own.join(totals, on="slot").filter(pl.len().over("slot") >= _LEAST_SHARE * pl.col("total"))
    own = own.cast({pl.Enum: pl.String}).filter(~pl.col("slot").is_in(others))
    by_slot = own.group_by("slot").agg("value").sort("slot")
    return {slot: Final() if _are_worked(replies) else Text() for slot, replies in zip(*by_slot, strict=True)}


def _are_worked(replies: pl.Series) -> bool:
    stated = stated_answers(replies)
    is_worked = stated.str.contains(_SYMBOLIC).fill_null(replies.str.contains(_CALCULATION))
    return bool(is_worked.sum() > len(replies) / 2)
