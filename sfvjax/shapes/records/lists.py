"""Tell whether a list of plain values is a set, a sequence or a tuple, from the sources' versions of it."""

from typing import Literal

import polars as pl

ListKind = Literal["set", "sequence", "tuple"]
SET: ListKind = "set"
SEQUENCE: ListKind = "sequence"
TUPLE: ListKind = "tuple"

_EXCEPTIONS = 0.1  # Sources err, so a pattern holds if no more than this share of the cases break it.
_LONGEST_TUPLE = 32  # Each position is a slot type. A longer list of fixed length, such as a vector, is a sequence.
_LEAST_DISPUTES = 5  # Sets of texts may have one length by chance, until so many are disputed and still keep it.

_VERSION = ["place", "version"]


def list_kinds(elements: pl.DataFrame) -> dict[int, ListKind]:
    """The kind of each `group` of lists.

    The sources *keep positions* if their versions of a list are equally long, and have the values that they share in
    the same places. That says little of a few lists of texts, but much of numbers and of the rows of a table. Lists
    that keep positions are tuples if they all have one length, and otherwise sequences. So are lists that often have
    repeats or gaps. All others are sets.

    Args:
        elements: A row for each, with its `group`, its list's `place`, its `version`, its `position`, its `text` as a
            number that is 0 for an empty value, whether it `is_text`, and whether its list `is_row` of another.
    """
    text, length = pl.col("text"), pl.col("length")
    is_shared = (pl.col("version").n_unique().over("place", "text") > 1) & (text > 0)
    elements = elements.with_columns(is_shared=is_shared, in_place=pl.len().over("place", "position", "text"))
    versions = elements.group_by("group", *_VERSION).agg(
        pl.sum("is_text", "is_shared"),
        pl.first("is_row"),
        pl.min("in_place"),
        length=pl.len(),
        moved=(pl.col("is_shared") & (pl.col("in_place") == 1)).sum(),
        has_gap=(text.n_unique() < pl.len()) | (text == 0).any(),
    )
    lists = versions.group_by("group", "place").agg(
        pl.sum("is_text", "is_shared", "moved"),
        pl.first("is_row"),
        length.quantile(1 / 2, "higher"),
        elements=length.sum(),
        versions=pl.len(),
        off_length=(length != length.quantile(1 / 2, "higher")).sum(),
        has_gap=pl.mean("has_gap") > 1 / 2,
        is_disputed=pl.min("in_place") < pl.len(),
    )
    keeps_lengths = pl.sum("off_length") <= (_EXCEPTIONS * pl.sum("versions")).clip(1)
    keeps_positions = keeps_lengths & (pl.sum("moved") <= _EXCEPTIONS * pl.sum("is_shared")) & (length.mean() >= 2)
    has_one_length = ((length != length.median()).mean() <= _EXCEPTIONS) & (length.median() <= _LONGEST_TUPLE)
    is_telling = (pl.sum("is_text") < pl.sum("elements") / 2) | pl.first("is_row")
    is_tuple = keeps_positions & has_one_length & (is_telling | (pl.sum("is_disputed") >= _LEAST_DISPUTES))
    is_sequence = (keeps_positions & is_telling) | (pl.mean("has_gap") > _EXCEPTIONS)
    kind = pl.when(is_tuple).then(pl.lit(TUPLE)).when(is_sequence).then(pl.lit(SEQUENCE)).otherwise(pl.lit(SET))
    return dict(lists.group_by("group").agg(kind=kind).iter_rows())
