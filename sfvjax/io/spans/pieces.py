"""Join the rows of single words or word pieces, whose labels are tags such as B-PER and I-PER, into spans."""

import polars as pl

from sfvjax._util.wording import listed
from sfvjax.io.spans.tags import OUTSIDE, READING, with_span_numbers
from sfvjax.notes import Kind, add_note

_PIECE_TAG = rf"^(?:{OUTSIDE}|[BIMESLU]-\S+)$"
_SURE_SIGN = "^[BI]-"  # A label such as E-mail or U-turn is no tag, unless there are these too.
_SPACE = 1  # The characters between two words, where no text shows them.


def with_pieces_joined(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, with spans in place of the pieces of each source whose labels are all tags.

    They have `position`, the number of a piece, and `text`, that of its document. Either may be null. A span's
    confidence is the mean of its pieces'.
    """
    label = pl.col("label")
    has_offsets = pl.col("length").is_null().all().over("source")
    are_tags = label.str.contains(_PIECE_TAG).all().over("source")
    is_piece = rows.select(has_offsets & are_tags & label.is_not_null()).to_series()
    pieces = rows.filter(is_piece)
    if not pieces["label"].str.contains(_SURE_SIGN).any():
        return rows
    sources = pieces["source"].unique().sort().to_list()
    add_note(f"The labels of {listed(sources)} are tags, so their rows were joined into spans.", Kind.ASSUMED)

    order = [*READING, "start", "end", "label"]
    pieces = pieces.sort(*order, "confidence").unique(order, keep="last", maintain_order=True)
    tokens = with_span_numbers(pieces.rename({"label": "tags"}), _is_next())
    spans = tokens.group_by(*READING, "label", "span").agg(
        pl.min("start"), pl.max("end"), pl.mean("confidence"), pl.first("text")
    )
    readings = pieces.select(READING).unique()
    return pl.concat([rows.filter(~is_piece), spans.drop("span"), readings], how="diagonal")


def _is_next() -> pl.Expr:
    """Whether no token lies between a piece and the one before. Tools leave out those that are outside all spans."""
    start, end, position = pl.col("start"), pl.col("end"), pl.col("position")
    gap = (start - end.shift()).clip(lower_bound=0)
    counts_tokens = (end - start == 1).all().over("source")
    is_blank = pl.col("text").str.slice(end.shift(), gap).str.strip_chars() == ""
    by_offsets = pl.when(counts_tokens).then(gap == 0).otherwise(is_blank.fill_null(gap <= _SPACE))
    by_position = (position - position.shift()).is_between(0, 1)
    is_same_reading = pl.all_horizontal(pl.col(READING) == pl.col(READING).shift())
    return is_same_reading & by_position.fill_null(by_offsets)
