"""Match the mentions of CoNLL-2012 files, with each other or with spans in JSON."""

import re
from pathlib import Path

import polars as pl

from sfvjax.io.clusters.clustering import Clustering
from sfvjax.io.clusters.conll import read_mentions
from sfvjax.metrics.clusters.pairing.coreference import COLUMNS, check_same_text, line_in, without_repeats
from sfvjax.metrics.clusters.pairing.pair import Pair

_TOKEN_RANGE = 2**32
_NUMBER = pl.col("first") * _TOKEN_RANGE + pl.col("last")  # An item that joins much faster than text.


def read_pair(key_files: list[Path], response_files: list[Path]) -> Pair:
    """Mentions match if they have the same first and last token."""
    key_documents, key = read_mentions(key_files)
    response_documents, response = read_mentions(response_files)
    check_same_text(key_documents, response_documents, same_words=False)
    scored = response.filter(pl.col("document").is_in(list(key_documents)))
    return Pair(
        without_repeats(key.with_columns(item=_NUMBER), line_in(key_documents)).select(COLUMNS),
        without_repeats(scored.with_columns(item=_NUMBER), line_in(response_documents)).select(COLUMNS),
    )


def as_clustering(files: list[Path]) -> Clustering:
    """One side, whose items are spans as JSON writes them, such as "[3, 5]"."""
    documents, mentions = read_mentions(files)
    rows = without_repeats(mentions.with_columns(item=pl.format("[{}, {}]", "first", "last")), line_in(documents))
    return Clustering(rows.select(COLUMNS), list(documents), texts=documents)


def aliases(name: str) -> list[str]:
    """What coreference systems call a CoNLL document in JSON.

    >>> aliases("nw/story; part 2")
    ['nw/story_2', '(nw/story); part 2', 'nw/story_002', '(nw/story); part 002']
    """
    numbered = re.fullmatch(r"(.*); part ([0-9]+)", name)
    base, part = numbered.groups() if numbered else (name, "0")
    return [alias for digits in (part, part.zfill(3)) for alias in (f"{base}_{digits}", f"({base}); part {digits}")]
