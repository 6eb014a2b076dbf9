"""The rules that hold for coreference in every format: both sides have one text, and a span has one cluster."""

from collections.abc import Callable
from typing import Any

import polars as pl

from sfvjax._util.wording import counted, first_few
from sfvjax.data.spelling import normal_texts
from sfvjax.errors import InputError
from sfvjax.io.clusters.documents import Document
from sfvjax.metrics.clusters.pairing.pair import check_documents, warn
from sfvjax.notes import Kind

COLUMNS = ("document", "item", "cluster", "text")
_NO_WORD = r"^[-_0-9()|]+$"  # What a CoNLL-2012 file that leaves out the words has in their place.

Documents = dict[str, Document]


def check_same_text(key: Documents, response: Documents, same_words: bool) -> None:
    """Refuse sides that do not annotate the same tokens, and warn of documents that only one has.

    Other words are an error with `same_words`. Otherwise they get a warning, since CoNLL's scorer ignores them.
    """
    reworded = []
    for name in (name for name in key if name in response):
        ours, theirs = len(key[name].tokens), len(response[name].tokens)
        difference = _first_difference(key[name], response[name], same_words)
        if ours != theirs:
            fault = f"has {ours} tokens in the key and {theirs} in the response. {difference}"
            raise InputError(f"The document {name!r} {fault} Give the response a line for each token of the key.")
        if difference and same_words:
            raise InputError(f"The document {name!r} has other words in the response. {difference} Give it the key's.")
        reworded += [difference] if difference else []
    if reworded:
        warn(f"The response has other words in {counted(len(reworded), 'document')}. {reworded[0]}", Kind.COVERAGE)
    first = next(iter(response.values()))
    check_documents(key, response, where=f"{first.path}, line {first.line}: ")


def line_in(documents: Documents) -> Callable[[dict[str, Any]], str]:
    """Says where a mention is, from its `document` and `line`."""
    return lambda row: f"{documents[row['document']].path}, line {row['line']} (document {row['document']!r})"


def without_repeats(mentions: pl.DataFrame, place: Callable[[dict[str, Any]], str]) -> pl.DataFrame:
    """Keep each span once, in whichever of its clusters opens first in the document.

    `mentions` has `COLUMNS`, in the order of their opening brackets. `place` says where a row is.
    """
    span = ("document", "item")
    if mentions["item"].n_unique() == mentions.height or mentions.select(span).n_unique() == mentions.height:
        return mentions
    ranked = (
        mentions.with_row_index("row")
        .with_columns(opens=pl.col("row").min().over("document", "cluster"))
        .sort("opens", "row")
        .with_columns(kept=pl.struct(span).is_first_distinct(), new=pl.struct(*span, "cluster").is_first_distinct())
        .sort("row")
    )
    for dropped, what in (
        (~pl.col("new"), "A span repeated in one cluster is counted once"),
        (pl.col("new") & ~pl.col("kept"), "A span in two clusters is kept only in the cluster that opens first"),
    ):
        if places := list(dict.fromkeys(map(place, ranked.filter(dropped).iter_rows(named=True)))):
            warn(f"{what}: {first_few(places)}.", Kind.SET_ASIDE)
    return ranked.filter("kept").select(mentions.columns)


def _first_difference(key: Document, response: Document, same_words: bool) -> str:
    """A sentence on where two documents' tokens part, or nothing if they do not."""
    ours, theirs = key.tokens["word"], response.tokens["word"]
    if ours.equals(theirs):
        return ""
    shorter = min(len(ours), len(theirs))
    words = [normal_texts(side.head(shorter)) for side in (ours, theirs)]
    absent = [side == "_" if same_words else _is_filler(side) for side in words]
    differs = (words[0] != words[1]) & ~absent[0] & ~absent[1]
    index = differs.arg_true()[0] if differs.any() else shorter
    if index == len(ours) == len(theirs):
        return ""

    def place(document: Document) -> str:
        if index < len(document.tokens):
            return "{}, line {} has {!r}".format(document.path, *document.tokens["line", "word"].row(index))
        return f"in {document.path} the document ends after line {document.tokens['line'].max() or document.line!s}"

    return f"The first difference is at token {index + 1}: {place(key)}, but {place(response)}."


def _is_filler(words: pl.Series) -> pl.Series:
    """CoNLL-2012 has no fixed column of words, so what was taken for them may be numbers, or one constant."""
    is_constant = len(words) > 1 and words.n_unique() == 1
    return words.str.contains(_NO_WORD) | is_constant
