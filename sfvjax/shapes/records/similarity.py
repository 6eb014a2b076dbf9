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

from sfvjax._util.segments import maxima, pair_ranks, ranks, sums
from sfvjax.grouping.text import folded

_MOST_SHARING = 32  # A feature of more items in one source's list is left out.
_COMPARED_CHARACTERS = 200  # Only the start of a text counts, which bounds the cost of a long one.
_GRAM = 3  # Trigrams: a misread letter spoils at most three.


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
    row, feature = _features(items, key)
    column = pair_ranks(list_id[row], feature)

    in_version = pair_ranks(column, source[row])
    frequency = np.bincount(in_version)[in_version]
    sharing = maxima(frequency, column)[column]
    weight = 1 / sharing
    entry = np.sqrt(weight / sums(weight, row)[row])
    kept = sharing <= _MOST_SHARING
    return sp.csr_array((entry[kept], (row[kept], column[kept])), (len(items), column.max() + 1))


def _features(items: Sequence[Item], key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The item and the number of each feature, of three kinds: its texts, the whole of it, and its key."""
    text_row, text = _text_features(items)
    key_row = np.flatnonzero(key >= 0)
    rows = [text_row, np.arange(len(items)), key_row]
    number_in_kind = np.concatenate([text, _whole_features(items), key[key_row]])
    kind = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    return np.concatenate(rows), pair_ranks(number_in_kind, kind)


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
