"""The documents of the two CoNLL formats."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError


@dataclass(frozen=True, eq=False)
class Document:
    """A document's name, where it begins, and the `line`, the `word` and in CoNLL-2012 the `cell` of each token."""

    name: str
    path: Path
    line: int
    tokens: pl.DataFrame


def by_name(documents: Iterable[Document]) -> dict[str, Document]:
    """One side's documents, whose names must differ."""
    named: dict[str, Document] = {}
    for document in documents:
        if (first := named.setdefault(document.name, document)) is not document:
            raise InputError(
                f"{document.path}, line {document.line}: the document {document.name!r} appears twice; the first "
                f"is in {first.path}, line {first.line}. Rename or remove one."
            )
    return named
