"""Move the offsets that take in white space, by a `text` that is the span's own or its whole document's.

Offsets beside a document's text may count its tokens. Read as characters, many of those would seem to take in a space.
"""

import polars as pl

from sfvjax._util.wording import counted
from sfvjax.notes import Kind, add_note

_TOKEN = r"\w+|[^\w\s]"
_WITHIN_WORD = r"^\w\w$"
# The share of the spans that must begin and end with a word. A tokeniser may cut some words, and chance aligns few.
_LEAST_ALIGNED = 2 / 3

_START, _END, _TEXT = pl.col("start"), pl.col("end"), pl.col("text")


def trimmed_by_own_texts(rows: pl.DataFrame) -> pl.DataFrame:
    """Trim each span whose `text` has just its length. `text` then is the document's, from any row, or else null."""
    is_own = (_TEXT.str.len_chars() == _END - _START).fill_null(False)
    texts = rows.filter(~is_own).group_by("document").agg(_TEXT.drop_nulls().unique())
    texts = texts.filter(_TEXT.list.len() == 1).with_columns(_TEXT.list.first())
    texts = texts.join(rows.group_by("document").agg(_END.max()), on="document")
    texts = texts.filter(_TEXT.str.len_chars() >= _END).drop("end")

    rows = _with_inner_bounds(rows, pl.when(is_own).then(_TEXT))
    return _trimmed(rows).drop("text").join(texts, on="document", how="left")


def trimmed_by_documents(rows: pl.DataFrame) -> pl.DataFrame:
    """Trim the spans by their documents' `text`, if the offsets count characters.

    They do if most spans then begin and end with a word, and some span ends beyond the number of its text's tokens.
    """
    has_text = pl.col("length").is_null().all().over("source") & _TEXT.is_not_null() & _START.is_not_null()
    rows = _with_inner_bounds(rows, pl.when(has_text).then(_TEXT.str.slice(_START, _END - _START)))
    if rows["is_padded"].any():
        is_aligned = _is_boundary(pl.col("inner_start")) & _is_boundary(pl.col("inner_end"))
        rows = rows.with_columns(is_aligned=is_aligned, has_text=has_text)
        rows = rows.with_columns(is_padded=pl.col("is_padded") & pl.col("is_aligned"))
        rows = rows.with_columns(is_padded=pl.col("is_padded") & _count_characters(rows.filter("has_text")))
    return _trimmed(rows)


def _count_characters(spans: pl.DataFrame) -> bool:
    if spans["is_aligned"].sum() < _LEAST_ALIGNED * len(spans):
        return False
    documents = spans.group_by("document").agg(_TEXT.first(), _END.max())
    if documents.select((_TEXT.str.count_matches(_TOKEN) < _END).any()).item():
        return True
    padded = counted(int(spans["is_padded"].sum()), "span")
    add_note(f"The offsets may count tokens, so no white space was trimmed from {padded}.", Kind.ASSUMED)
    return False


def _with_inner_bounds(rows: pl.DataFrame, covered: pl.Expr) -> pl.DataFrame:
    """Add the bounds of what the spans cover but for white space, and whether those leave a shorter span."""
    rows = rows.with_columns(covered=covered)
    rows = rows.with_columns(
        inner_start=_END - pl.col("covered").str.strip_chars_start().str.len_chars(),
        inner_end=_START + pl.col("covered").str.strip_chars_end().str.len_chars(),
    )
    length = pl.col("inner_end") - pl.col("inner_start")
    return rows.with_columns(is_padded=((length > 0) & (length < _END - _START)).fill_null(False))


def _is_boundary(offset: pl.Expr) -> pl.Expr:
    return (offset == 0) | ~_TEXT.str.slice(offset - 1, 2).str.contains(_WITHIN_WORD)


def _trimmed(rows: pl.DataFrame) -> pl.DataFrame:
    if count := int(rows["is_padded"].sum()):
        add_note(f"Trimmed white space from {counted(count, 'span')}.", Kind.ASSUMED)
    start = pl.when("is_padded").then("inner_start").otherwise(_START)
    end = pl.when("is_padded").then("inner_end").otherwise(_END)
    return rows.with_columns(start=start, end=end)
