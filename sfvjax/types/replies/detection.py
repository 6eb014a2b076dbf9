"""Find the slot types whose values are plainly free text.

Free text is prose that no other source writes alike, or that wraps what another gives bare. Labels may be sentences
too, but all the sources use the same ones, as they do a title that they copy.
"""

from collections.abc import Collection

import polars as pl

from sfvjax._util.columns import codes, take, with_columns
from sfvjax.data.claims import Claims
from sfvjax.data.layout import SLOT
from sfvjax.types.readings import ValueType, slot_is_in
from sfvjax.types.replies.final import Final
from sfvjax.types.replies.sentences import are_prose, by_lines, conclusions, plain, stated_answers
from sfvjax.types.replies.text import Text

_LEAST_ORIGINAL = 1 / 5  # Of the claims. Less may be stray remarks among labels.
# One wordy source among twenty would lose its every vote. It shows itself by often wrapping what the others say.
_LEAST_PROSE, _LEAST_WRAPPING = 1 / 20, 1 / 3  # Of the claims, and of that prose.
_CODE = r"```|^\s*[\[{]"  # Or JSON. Either may have prose in it.
_CALCULATION = r"[0-9)] *(?:[-+*/x×÷^]|\\times|\\cdot) *[$(]*[0-9][^=\n]*=|\\boxed|####"
_SYMBOLIC = r"^\W*(?:[0-9]|[A-J](?:$|[).:]))|\\"  # A number, the letter of an option, or LaTeX.


def free_text_types(claims: Claims, typed: Collection[str]) -> dict[str, ValueType]:
    """`Text` or `Final` for each single-valued slot type of free text, apart from those that are `typed` already.

    The replies are worked ones if most calculate, conclude with a number, or state a number or a letter as the answer.
    """
    text, texts = codes(claims.rows["value"])
    if claims.layout is not None or not (is_prose := are_prose(texts)).any():
        return {}
    is_prose &= ~texts.str.contains(_CODE)
    rows = with_columns(claims.rows.select("source", *SLOT, "value", "confidence"), is_prose=take(is_prose, text))
    rows = rows.filter(pl.col("confidence") > 0, ~slot_is_in([*typed, *claims.list_slots]))
    rows = rows.filter(pl.col("is_prose").mean().over("slot") >= _LEAST_PROSE).cast({pl.Enum: pl.String})

    rows = _with_signs_of_free_text(rows)
    prose, is_own, wraps = pl.col("is_prose"), pl.col("is_own"), pl.col("wraps")
    is_original = ((prose & is_own).mean() >= _LEAST_ORIGINAL) & (is_own.filter(prose).mean() > 1 / 2)
    is_free = is_original | (wraps.filter(prose).mean() >= _LEAST_WRAPPING)
    by_slot = rows.filter(prose, is_free.over("slot")).group_by("slot").agg("value").sort("slot")
    return {slot: Final() if _are_worked(replies) else Text() for slot, replies in zip(*by_slot, strict=True)}


def _with_signs_of_free_text(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with whether each value `is_own` to its source, and whether it `wraps` its slot's commonest bare one.

    Where there is only one source, a label is what it writes of several entities.
    """
    words = pl.col("value").str.to_lowercase().str.replace_all(r"\W+", " ").str.strip_chars()
    writer = pl.when(pl.col("source").n_unique().over("slot") > 1).then("source").otherwise("entity")
    rows = rows.with_columns(writer=writer, words=" " + words + " ")
    bare = pl.col("words").filter(~pl.col("is_prose")).mode().min().over(SLOT)
    return rows.with_columns(
        is_own=pl.col("writer").n_unique().over("slot", "words") == 1,
        wraps=(pl.col("words").str.contains(bare, literal=True) & (pl.col("words") != bare)).fill_null(False),
    )


def _are_worked(replies: pl.Series) -> bool:
    concludes_with_number = conclusions(by_lines(plain(replies))).str.contains("[0-9]").fill_null(False)
    calculates = replies.str.contains(_CALCULATION) | concludes_with_number
    is_worked = stated_answers(replies).str.contains(_SYMBOLIC).fill_null(calculates)
    return bool(is_worked.sum() > len(replies) / 2)
