"""Align the sources' versions of lists: find the items that speak of the same thing, and the order that most give them.

The longest version of a list starts a cluster for each of its items. Each further version is then matched with the
clusters, the most similar pairs first, and its unmatched items start new ones. All lists take each turn together.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.segments import maxima, pair_ranks, ranks, sums
from sfvjax.grouping.text import folded

UNALIGNED = -1
LEAST_SIMILARITY = 0.3  # An item's mean cosine with the members of a cluster that it joins.
_DECIMALS = 9  # Similarities that agree this far tie, and the nearer position wins.

_MOST_SHARING = 32  # A feature of more items in one source's list is left out.
_COMPARED_CHARACTERS = 200  # Only the start of a text counts, which bounds the cost of a long one.
_GRAM = 3  # Trigrams: a misread letter spoils at most three.

Positions = Mapping[str, float]  # An item's relative position in each source that has it.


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


def align(items: Sequence[Item], key_fields: Sequence[str], settled: Sequence[int]) -> np.ndarray:
    """int[items]: each one's cluster. No cluster has two items of a version.

    Args:
        key_fields: Items that agree in these fields match, and those that differ do not. Others go by similarity.
        settled: The cluster of each item that has one already, or `UNALIGNED`.
    """
    cluster, key = np.array(settled), _keys(items, key_fields)
    features = _feature_vectors(items, key)
    position = np.array([relative_position(item.position, item.length) for item in items])
    turn = _turns(items)
    for current in np.unique(turn[cluster == UNALIGNED]):
        new = np.flatnonzero((turn == current) & (cluster == UNALIGNED))
        matches = _greedy_matching(*_similar_pairs(new, cluster, features, key, position))
        cluster[list(matches)] = list(matches.values())
        unmatched = new[cluster[new] == UNALIGNED]
        cluster[unmatched] = cluster.max() + 1 + np.arange(len(unmatched))
    return cluster


def relative_position(position: int, length: int) -> float:
    return (position + 1 / 2) / length


def majority_order(items: Sequence[Positions]) -> list[int]:
    """The items' indices, sorted topologically. Mean positions settle what the majorities leave open, and any cycle."""
    mean = [fmean(positions.values() or [math.inf]) for positions in items]  # What only a correction gives goes last.
    successors = _successors(items)
    waiting_for = Counter(item for later in successors.values() for item in later)
    queue = [(waiting_for[item] > 0, mean[item], item) for item in range(len(items))]
    heapq.heapify(queue)
    order: dict[int, None] = {}
    while queue:
        if (item := heapq.heappop(queue)[-1]) in order:
            continue
        order[item] = None
        for later in successors[item]:
            waiting_for[later] -= 1
            if not waiting_for[later]:
                heapq.heappush(queue, (False, mean[later], later))
    return list(order)


def _similar_pairs(
    new: np.ndarray, cluster: np.ndarray, features: sp.csr_array, key: np.ndarray, position: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The new items, and the clusters that they may join, with the most similar pair first.

    The similarity is the item's mean cosine with the cluster's members. If both have a key, it is 1 more where the
    keys agree, which puts the pair before those without keys, and 0 where they differ.
    """
    aligned = np.flatnonzero(cluster != UNALIGNED)
    member_of = cluster[aligned]
    sizes = np.bincount(member_of)
    averaging = sp.csr_array((1 / sizes[member_of], (member_of, aligned)), (len(sizes), len(cluster)))
    centroids = averaging @ features
    cosines = (features[new] @ centroids.T).tocoo()
    item, other, cosine = new[cosines.row], cosines.col, cosines.data

    other_key = maxima(key[aligned], member_of)[other]
    both_have_keys = (key[item] >= 0) & (other_key >= 0)
    by_key = np.where(key[item] == other_key, 1 + cosine, 0)
    similarity = np.where(both_have_keys, by_key, cosine).round(_DECIMALS)

    mean_position = sums(position[aligned], member_of) / sizes
    distance = abs(position[item] - mean_position[other])
    best_first = np.lexsort((other, item, distance, -similarity))
    kept = best_first[similarity[best_first] >= LEAST_SIMILARITY]
    return item[kept], other[kept]


def _turns(items: Sequence[Item]) -> np.ndarray:
    """int[items]: the rank of its version in its list, by falling length and then by source."""
    versions = pl.DataFrame([(item.list_id, -item.length, item.source) for item in items], orient="row")
    rank = pl.struct(pl.all()).rank("dense")
    return (
        versions.with_columns(rank=rank)
        .select(pl.col("rank") - pl.col("rank").min().over(pl.first()))["rank"]
        .to_numpy()
    )


def _keys(items: Sequence[Item], key_fields: Sequence[str]) -> np.ndarray:
    """int[items]: the same for the same text in all the key fields, whatever its case, or -1 if one is empty."""
    if not key_fields:
        return np.full(len(items), -1)
    fields = [dict(item.leaves) for item in items]
    texts = [folded(pl.Series([own.get(name) for own in fields], dtype=pl.String)) for name in key_fields]
    key = pl.select(pl.concat_str(texts, separator="\n")).to_series()
    return np.where(key.is_null(), -1, ranks(key.fill_null("")))


def _greedy_matching(item: np.ndarray, cluster: np.ndarray) -> dict[int, int]:
    """Take each pair in turn whose item and cluster are both still free."""
    matches: dict[int, int] = {}
    taken = set()
    for own, other in zip(item.tolist(), cluster.tolist(), strict=True):
        if own not in matches and other not in taken:
            matches[own] = other
            taken.add(other)
    return matches


def _feature_vectors(items: Sequence[Item], key: np.ndarray) -> sp.csr_array:
    """[items, features]: sparse vectors whose dot product is the items' similarity.

    The features are each field's text and its character trigrams, so that a misread letter costs little. A feature that
    `n` items of one source's list have counts `1 / n`, since it does little to tell them apart. Lists share no
    features, and only those of a few items are compared. So the work grows with the number of items, and not with its
    square. A vector has unit length before the common features go. `key` is int[items], with -1 for none.
    """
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


def _successors(items: Sequence[Positions]) -> dict[int, set[int]]:
    """Of two items that are neighbours in some source, the second is the one that most sources put second.

    A tie goes to the sources whose order the majorities bear out more often.
    """
    versions = defaultdict(list)
    for item, positions in enumerate(items):
        for source, position in positions.items():
            versions[source].append((position, item))
    neighbours = {source: list(pairwise(item for _, item in sorted(version))) for source, version in versions.items()}

    def margin(a: int, b: int, weight: Mapping[str, int]) -> int:
        shared = items[a].keys() & items[b].keys()
        return sum(weight[source] if items[a][source] < items[b][source] else -weight[source] for source in shared)

    equal = dict.fromkeys(versions, 1)
    votes = {pair: margin(*pair, equal) for pairs in neighbours.values() for pair in pairs}
    borne_out = {source: sum(votes[pair] > 0 for pair in pairs) for source, pairs in neighbours.items()}
    successors: dict[int, set[int]] = defaultdict(set)
    for (a, b), lead in votes.items():
        if (lead or margin(a, b, borne_out)) > 0:
            successors[a].add(b)
    return successors
