"""What the CoNLL and CoNLL-U readers share: documents, their pairing, and repeated mentions."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sfvjax._util.wording import first_few
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.io.clusters.pair import check_documents
from sfvjax.notes import Kind

COLUMNS = ("document", "item", "cluster", "text")


@dataclass(frozen=True)
class Document:
    """A document's name, where it begins, and how many tokens it has."""

    name: str
    path: Path
    line: int
    tokens: int


Documents = dict[str, Document]
# For each token of a document: its line, and the fields that should be equal in key and response.
Tokens = Callable[[Document], list[tuple[int, str]]]


def by_name(documents: Iterable[Document]) -> Documents:
    """One side's documents, whose names must differ."""
    named: Documents = {}
    for document in documents:
        if first := named.get(document.name):
            raise InputError(
                f"{document.path}, line {document.line}: the document {document.name!r} appears twice; the first "
                f"is in {first.path}, line {first.line}. Rename or remove one."
            )
        named[document.name] = document
    return named


def check_same_text(key: Documents, response: Documents, tokens: Tokens) -> None:
    """Refuse sides that do not annotate the same text, and warn of documents that only one has."""
    for side, documents in (("key", key), ("response", response)):
        if not documents:
            raise InputError(f"The {side} has no files. Give at least one.")
    for name, document in key.items():
        if name in response and response[name].tokens != document.tokens:
            raise InputError(
                f"The document {name!r} has {document.tokens} tokens in the key and {response[name].tokens} in the "
                f"response. {_first_difference(document, response[name], tokens)} "
                "Give the response a line for each token of the key."
            )
    first = next(iter(response.values()))
    check_documents(key, response, where=f"{first.path}, line {first.line}: ")


def without_repeats(mentions: pl.DataFrame, documents: Documents) -> pl.DataFrame:
    """Keep each span once, in whichever of its clusters opens first in the document.

    `mentions` has `COLUMNS` and `line`, and its rows are in the order of their opening brackets.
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
        rows = ranked.filter(dropped).select("document", "line").unique(maintain_order=True).iter_rows()
        if places := [f"{documents[name].path}, line {line} (document {name!r})" for name, line in rows]:
            warnings.warn(SfvjaxWarning(f"{what}: {first_few(places)}.", kind=Kind.SET_ASIDE), stacklevel=3)
    return ranked.filter("kept").select(mentions.columns)


def _first_difference(key: Document, response: Document, tokens: Tokens) -> str:
    ours, theirs = tokens(key), tokens(response)
    shorter = min(len(ours), len(theirs))
    # A response that leaves out the words differs from the first token on, which would point nowhere.
    comparable = not {word for _, word in ours}.isdisjoint(word for _, word in theirs)
    index = next((i for i in range(shorter) if comparable and ours[i][1] != theirs[i][1]), shorter)

    def place(document: Document, found: Sequence[tuple[int, str]]) -> str:
        if index < len(found):
            return f"{document.path}, line {found[index][0]} has {found[index][1]!r}"
        return f"in {document.path} the document ends after line {found[-1][0] if found else document.line}"

    return f"The first difference is at token {index + 1}: {place(key, ours)}, but {place(response, theirs)}."
