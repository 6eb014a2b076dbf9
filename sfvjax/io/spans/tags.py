"""Spans from a tag for each token, in BIO form or one of its relatives: IOB1, BIOES, BILOU and BMES."""

import polars as pl

from sfvjax.io.tables.table import Table, numbers

OUTSIDE = "O"
ONLY_LABEL = "span"  # Where the input has none.
READING = ["source", "document"]

TAG = r"O|[BIMESLU](?:[-_]\S+)?"
_OPENING, _CLOSING = ["B", "S", "U"], ["E", "L", "S", "U"]
_IN_A_CELL = r"""[^\s,\[\]"']+"""  # Tags have spaces between them, or are a list as JSON or Python writes it.


def spans_of_tags(table: Table) -> pl.DataFrame:
    """The spans in a table of `source`, `document`, `tags` and perhaps `position`, with each document's `length`.

    Each document also has a row with no span.
    """
    tokens = _tokens(table).with_columns(position=pl.int_range(pl.len()).over(READING))
    by_span = with_span_numbers(tokens, is_next=pl.col("position") > 0).group_by(*READING, "label", "span")
    spans = by_span.agg(start=pl.min("position"), end=pl.max("position") + 1).drop("span")
    lengths = tokens.group_by(READING).agg(length=pl.len().cast(pl.Int64))
    return pl.concat([lengths, spans], how="diagonal")


def with_span_numbers(tokens: pl.DataFrame, is_next: pl.Expr) -> pl.DataFrame:
    """The tokens that are in a span, with its `label` and its number, `span`.

    As in CoNLL's scorer, an I that continues nothing begins a span.

    Args:
        tokens: Rows with `tags`, in the order of the text.
        is_next: Whether a token comes straight after that of the row before.
    """
    prefix, label = pl.col("tags").str.head(1), pl.col("tags").str.slice(2).replace("", ONLY_LABEL)
    tokens = tokens.with_columns(prefix=prefix, label=pl.when(prefix != OUTSIDE).then(label))

    prefix, label = pl.col("prefix"), pl.col("label")
    is_continued = (label == label.shift()) & ~prefix.shift().is_in(_CLOSING) & is_next
    begins = prefix.is_in(_OPENING) | ~is_continued.fill_null(False)
    return tokens.with_columns(span=begins.cum_sum()).drop_nulls("label")


def _tokens(table: Table) -> pl.DataFrame:
    """A row for each tag, with each source's document in one run."""
    remedy = "Give each token a tag such as O, B-PER or I-PER."
    table.refuse(table.rows["tags"].is_null(), "tags", "is empty", remedy)
    if table.has("position"):
        table = _in_order(table)
    cells = table.rows.select(pl.col("tags").str.extract_all(_IN_A_CELL)).with_row_index()
    cells = cells.explode("tags", empty_as_null=True)
    table = table.taking(cells["index"]).with_columns(cells["tags"])
    is_tag = table.rows["tags"].str.contains(f"^(?:{TAG})$").fill_null(False)
    table.refuse(~is_tag, "tags", "is not a tag", f"{remedy} Replace numbers by their names.")
    return table.rows.select(*READING, "tags").sort(READING, maintain_order=True)


def _in_order(table: Table) -> Table:
    table.require_filled("position")
    table = table.with_columns(position=numbers(table, "position", "Give the token's number in its document."))
    is_repeat = table.rows.select(~pl.struct(*READING, "position").is_first_distinct()).to_series()
    table.refuse(is_repeat, "position", "is repeated", "Give each token of a document one row for each source.")
    return table.taking(table.rows["position"].arg_sort())
