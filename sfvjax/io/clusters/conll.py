"""Read coreference in the CoNLL-2012 format: a token on each line, with brackets in the last column."""

import re
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.conll_lines import BEGIN, BRACKET, check_cells, read_tokens
from sfvjax.io.clusters.coreference import COLUMNS, Document, Documents, by_name, check_documents, without_repeats
from sfvjax.io.clusters.pair import Pair

_MOST_WORDS = 12


def sniff(start: str) -> bool:
    """Whether a file that starts with this text is in the format."""
    return re.search(BEGIN, start.removeprefix("\ufeff"), re.MULTILINE) is not None


def read_pair(key_files: list[Path], response_files: list[Path]) -> Pair:
    """Read a key and a response. Mentions match if they have the same first and last token.

    Raises:
        InputError: A file is malformed, or the sides do not annotate the same documents and tokens.
    """
    key_documents, key = _read_side(key_files)
    response_documents, response = _read_side(response_files)
    check_documents(key_documents, response_documents, _words)
    scored = pl.concat(response).filter(pl.col("document").is_in(list(key_documents)))
    return Pair(
        without_repeats(pl.concat(key), key_documents).select(COLUMNS),
        without_repeats(scored, response_documents).select(COLUMNS),
    )


def _read_side(paths: list[Path]) -> tuple[Documents, list[pl.DataFrame]]:
    documents, mentions = [], []
    for path in paths:
        found, tokens = read_tokens(path)
        check_cells(tokens, path)
        documents += found
        mentions.append(_mentions(tokens, found))
    return by_name(documents), mentions


def _words(document: Document) -> list[tuple[int, str]]:
    documents, tokens = read_tokens(document.path)
    return tokens.filter(pl.col("doc") == documents.index(document)).select("line", "word").rows()


def _mentions(tokens: pl.DataFrame, documents: list[Document]) -> pl.DataFrame:
    """A file's mentions, in the order of their opening brackets."""
    cell, token, length = pl.col("cell"), pl.col("token"), pl.col("length")
    brackets = (
        tokens.with_row_index("row")
        .filter(cell.str.contains_any(["(", ")"]))
        .with_columns(cell.str.extract_all(BRACKET))
        .explode("cell", empty_as_null=False)
        .with_columns(
            cluster=cell.str.strip_chars("()"), opens=cell.str.starts_with("("), closes=cell.str.ends_with(")")
        )
        .with_row_index("order")
    )
    whole = pl.col("opens") & pl.col("closes")
    short = brackets.filter(whole).with_columns(length=pl.lit(1, pl.Int64), text="word")
    long = _spans(brackets.filter(~whole), documents)
    long = long.with_columns(text=_texts(long, tokens["word"]))
    names = pl.Series([document.name for document in documents], dtype=pl.String)
    mentions = pl.concat([short, long]).sort("order")
    return mentions.select(
        "cluster", "text", "line", document=names.gather(mentions["doc"]), item=token * 2**32 + token + length - 1
    )


def _spans(brackets: pl.DataFrame, documents: list[Document]) -> pl.DataFrame:
    """The opening brackets, each with the `length` of its mention."""
    step = pl.col("opens").cast(pl.Int32) * 2 - 1
    # Within one cluster and at one depth, opening and closing brackets alternate, which does the work of a stack.
    brackets = brackets.with_columns(depth=step.cum_sum().over("doc", "cluster") + pl.col("closes"))
    unclosed = pl.col("opens") & pl.struct("doc", "cluster", "depth").is_last_distinct()
    for fault, what, remedy in (
        (pl.col("depth") < 1, "closes a mention that was never opened", "opening"),
        (unclosed, "opens a mention that is never closed", "closing"),
    ):
        for doc, line, cell in brackets.filter(fault).select("doc", "line", "cell").iter_rows():
            raise InputError(
                f"{documents[doc].path}, line {line}: the bracket {cell!r} {what} in the document "
                f"{documents[doc].name!r}. Add its {remedy} bracket, or remove it."
            )
    brackets = brackets.sort("doc", "cluster", "depth", "order").drop("depth")
    return brackets.filter("opens").with_columns(length=brackets.filter("closes")["token"] - pl.col("token") + 1)


def _texts(spans: pl.DataFrame, words: pl.Series) -> pl.Series:
    """The words of each span, cut short if there are many."""
    row, length = pl.col("row"), pl.col("length")
    rows = pl.int_ranges(row, row + length.clip(upper_bound=_MOST_WORDS))
    parts = spans.select("order", "length", row=rows).explode("row", empty_as_null=False)
    return (
        parts.with_columns(word=words.gather(parts["row"]))
        .group_by("order", "length", maintain_order=True)
        .agg("word")
        .select(
            pl.col("word").list.join(" ") + pl.when(length > _MOST_WORDS).then(pl.lit(" ...")).otherwise(pl.lit(""))
        )
        .to_series()
    )
