"""Describe the items of lists by sparse vectors, whose dot product is their similarity.

The features are each field's text and its character trigrams, so that a misread letter costs little. A feature that
`n` items of one source's list have counts `1 / n`, since it does little to tell them apart. Lists share no features,
and only those of a few items are compared. So the work grows with the number of items, and not with its square.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.grouping.text import folded

_MOST_SHARING = 32  # A feature of more items in one source's list is left out.
_COMPARED_CHARACTERS = 200
_GRAM = 3


class Item(NamedTuple):
    """One source's item.

    Attributes:
        list_id: Which list it is in. The sources' versions of a list have the same.
        position: Its index in its source's version.
        length: That of its source's version.
        leaves: The path and the text of each of the content's filled fields, sorted.
    """

    list_id: int
    source: str
    position: int
    length: int
    content: Any
    leaves: tuple[tuple[str, str], ...]


def vectors(items: Sequence[Item], key: np.ndarray) -> sp.csr_array:
    """[items, features], of unit length before the common features go. `key` is int[items], with -1 for none."""
    list_id = np.array([item.list_id for item in items])
    source = ranks(pl.Series([item.source for item in items]))
    has_key = np.flatnonzero(key >= 0)
    kinds = [_text_features(items), (np.arange(len(items)), _whole_features(items)), (has_key, key[has_key])]
    row = np.concatenate([own_row for own_row, _ in kinds])
    feature = ranks(np.concatenate([own * len(kinds) + kind for kind, (_, own) in enumerate(kinds)]))
    column = ranks(list_id[row] * (feature.max() + 1) + feature)

    in_version = ranks(column * (source.max() + 1) + source[row])
    sharing = maxima(np.bincount(in_version)[in_version], column)[column]
    entry = np.sqrt(1 / sharing / sums(1 / sharing, row)[row])
    kept = sharing <= _MOST_SHARING
    return sp.csr_array((entry[kept], (row[kept], column[kept])), (len(items), column.max() + 1))


def _text_features(items: Sequence[Item]) -> tuple[np.ndarray, np.ndarray]:
    """The item and the number of each feature. Case, spacing and punctuation are left out."""
    found = [(row, *leaf) for row, item in enumerate(items) for leaf in item.leaves]
    fields = pl.DataFrame(found, {"row": pl.Int64, "field": pl.String, "text": pl.String}, orient="row")
    texts = fields["text"].unique()
    letters = folded(texts).str.replace_all(r"[^\pL\pN]", "").str.head(_COMPARED_CHARACTERS)
    padded = pl.DataFrame({"text": texts, "gram": " " + letters + " "})
    grams = padded.with_columns(start=pl.int_ranges(letters.str.len_chars())).explode("start", empty_as_null=False)
    grams = pl.concat([padded, grams.select("text", pl.col("gram").str.slice("start", _GRAM))])

    features = fields.with_columns(field=ranks(fields["field"])).join(
        grams.with_columns(gram=ranks(grams["gram"])), "text"
    )
    features = features.select("row", feature=pl.col("field") * len(grams) + pl.col("gram")).unique()
    return features["row"].to_numpy(), features["feature"].to_numpy()


def _whole_features(items: Sequence[Item]) -> np.ndarray:
    """int[items]: the same for the n-th copy of an item in each source. It pairs items that have nothing rare."""
    copies: Counter[Any] = Counter()
    numbers: dict[Any, int] = {}
    features = []
    for item in items:
        in_version = item.list_id, item.source, item.leaves
        copies[in_version] += 1
        features.append(numbers.setdefault((item.leaves, copies[in_version]), len(numbers)))
    return np.array(features)
