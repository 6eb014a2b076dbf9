"""Align the sources' versions of lists: find the elements that speak of the same thing.

Nothing here depends on the sources' names or order. A tie is settled by positions, and then by the contents.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp
from rapidfuzz.distance import Levenshtein

from sfvjax._util.segments import (
    copy_numbers,
    distinct_pairs,
    examples,
    maxima,
    pair_ranks,
    ranges,
    ranks,
    run_numbers,
    starts,
    sums,
    winners,
)
from sfvjax.grouping.text import folded
from sfvjax.shapes.records.nodes import Nodes

LEAST_SIMILARITY = 0.3  # The mean cosine between the members of two clusters that merge.
_DECIMALS = 9  # Similarities and positions that agree this far tie.

_MOST_SHARING = 32  # A feature of more items in a version of a list is left out.
_COMPARED_CHARACTERS = 200  # Only the start of a text counts, which bounds the cost of a long one.
_GRAM = 3  # Trigrams: a misread letter spoils at most three.
_LONG_DIGITS = "^[0-9]{7,}$"  # These are more often a code than an amount.
_SIZE_STEP = 0.2  # Numbers within about a tenth of each other share a step of this size in the logarithm.


class Elements(NamedTuple):
    """The elements of several lists, sorted by list, version and position. The arrays are int[elements].

    Attributes:
        place: Which list it is in. The sources' versions of a list have the same.
        length: That of its version.
        is_guest: Booleans. A guest, such as gold, is aligned with the others and changes nothing about them.
    """

    node: np.ndarray
    place: np.ndarray
    version: np.ndarray
    position: np.ndarray
    length: np.ndarray
    is_guest: np.ndarray

    def only(self, index: np.ndarray) -> "Elements":
        return Elements(*(column[index] for column in self))

    @property
    def relative_position(self) -> np.ndarray:
        return (self.position + 1 / 2) / self.length

    @property
    def listing(self) -> np.ndarray:
        """int[elements], ascending: the same for the elements of one version of one list."""
        return pair_ranks(self.place, self.version)


def align_by_similarity(nodes: Nodes, elements: Elements, key: np.ndarray) -> np.ndarray:
    """int[elements]: each one's cluster, wherever it stands in its list. No cluster has two elements of a version.

    Equal elements form clusters, the n-th copy in one version with the n-th in another. Those then merge by average
    linkage, the most similar pair first.

    Args:
        key: int[elements], or -1 for none. Elements that agree in it match, and those that differ do not.
    """
    content = _contents(nodes, elements)
    cluster = equals = pair_ranks(content, copy_numbers(pair_ranks(content, elements.version)))
    hosts = np.flatnonzero(~elements.is_guest)
    merged = np.arange(len(cluster))
    merged[equals[hosts]] = _merged(nodes, elements.only(hosts), key[hosts], equals[hosts], elements.version[hosts])
    cluster = merged[equals]
    if elements.is_guest.any():
        cluster = _merged(nodes, elements, key, cluster, party=elements.is_guest.astype(np.intp))
    return ranks(cluster)


def align_in_order(nodes: Nodes, elements: Elements) -> np.ndarray:
    """int[elements]: each one's cluster, among lists whose order matters.

    Each version is aligned with its list's most typical one: by position if it is as long, and otherwise by the fewest
    edits. What versions insert at one point is aligned by position.
    """
    content, listing = _contents(nodes, elements), elements.listing
    bounds = np.append(starts(listing), len(listing))
    length, centre = np.diff(bounds), _typical_versions(content, listing, elements.only(bounds[:-1]))
    column = np.arange(len(listing)) - bounds[listing]
    inserted = np.zeros(len(listing), np.intp)
    for version in np.flatnonzero(length != length[centre]).tolist():
        own, typical = (slice(bounds[each], bounds[each + 1]) for each in (version, centre[version]))
        for edit in Levenshtein.opcodes(content[own].tolist(), content[typical].tolist()):
            steps = np.arange(edit.src_end - edit.src_start)
            is_extra = edit.tag == "delete"
            column[own][edit.src_start : edit.src_end] = edit.dest_start + steps * (not is_extra)
            inserted[own][edit.src_start : edit.src_end] = (1 + steps) * is_extra
    return pair_ranks(pair_ranks(elements.place, column), inserted)


def key_numbers(nodes: Nodes, items: np.ndarray, key_fields: Sequence[str]) -> np.ndarray:
    """int[items]: the same for the same text in all the key fields, whatever its case, or -1 if one is empty."""
    leaves, texts = nodes.leaves(items), []
    for name in key_fields:
        is_key = np.array([field == name for field in leaves.fields])[leaves.field]
        text = np.zeros(len(items), np.intp)
        text[leaves.holder[is_key]] = nodes.text[leaves.node[is_key]]
        texts.append(folded(nodes.texts.gather(text)).replace("", None))
    key = pl.select(pl.concat_str(texts, separator="\n")).to_series()
    return np.where(key.is_null(), -1, ranks(key.fill_null("")))


def _contents(nodes: Nodes, elements: Elements) -> np.ndarray:
    """int[elements]: the same for the elements of a list that say the same, or are empty in the same way."""
    signature = nodes.signature[elements.node]
    signature = np.where(signature > 0, signature, nodes.type[elements.node].astype(np.uint64))
    return pair_ranks(elements.place, ranks(pl.Series(signature)))


def _typical_versions(content: np.ndarray, listing: np.ndarray, firsts: Elements) -> np.ndarray:
    """int[versions]: among the hosts of its list, the one of median length that the others bear out most."""
    rows = pl.DataFrame({"listing": listing, "content": content, "is_host": ~firsts.is_guest[listing]})
    rows = rows.with_columns(support=pl.sum("is_host").over("content"))
    versions = rows.group_by("listing", maintain_order=True).agg(
        pl.sum("support"), pl.first("is_host"), "content", length=pl.len().cast(pl.Int64)
    )
    median = pl.col("length").filter("is_host").quantile(1 / 2, "higher").over(pl.Series(firsts.place))
    versions = versions.with_columns(
        offset=(pl.col("length") - median).abs().fill_null(0), rank=pl.col("content").rank("dense")
    )
    host, offset, support, rank = versions["is_host", "offset", "support", "rank"].cast(pl.Float64).to_numpy().T
    return winners(firsts.place, host, -offset, support, rank)[run_numbers(firsts.place)]


def _merged(nodes: Nodes, elements: Elements, key: np.ndarray, cluster: np.ndarray, party: np.ndarray) -> np.ndarray:
    """int[elements]: the clusters after merging, each named by its lowest. Two that share a `party` stay apart.

    In each round, the clusters that are each other's nearest merge. Under average linkage, that gives what merging the
    best pair first would, and a cluster that is near no other never will be.
    """
    is_open = _parties(cluster, party) < _parties(elements.place, party)
    if not is_open.any():
        return cluster
    open_elements, cluster = np.flatnonzero(is_open), cluster.copy()
    features = _feature_vectors(nodes, elements, key, open_elements)
    position = elements.relative_position
    rows = np.arange(len(open_elements))
    while len(rows):
        members = open_elements[rows]
        own = ranks(cluster[members])
        first, second = _similar_pairs(own, features[rows], key[members], party[members], position[members])
        nearest = np.full(own.max() + 1, len(first))
        for side in (first, second):
            np.minimum.at(nearest, side, np.arange(len(first)))
        is_mutual = nearest[first] == nearest[second]
        name = cluster[members][examples(own)]
        name[second[is_mutual]] = name[first[is_mutual]]
        cluster[members] = name[own]
        rows = rows[nearest[own] < len(first)]
    return cluster


def _parties(group: np.ndarray, party: np.ndarray) -> np.ndarray:
    """int[elements]: how many parties its group has."""
    return np.bincount(distinct_pairs(group, party)[1][0])[group]


def _similar_pairs(
    cluster: np.ndarray, features: sp.csr_array, key: np.ndarray, party: np.ndarray, position: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of clusters that may merge, with the most similar first. The arguments have a row for each member.

    The similarity is the mean cosine of their members. If both have a key, it is 1 more where the keys agree, which
    puts the pair before those without keys, and 0 where they differ.
    """
    sizes = np.bincount(cluster)
    centroids = sp.csr_array((1 / sizes[cluster], (cluster, np.arange(len(cluster))))) @ features
    cosines = sp.triu(centroids @ centroids.T, 1).tocoo()
    key = maxima(key, cluster)
    first_key, second_key = key[cosines.row], key[cosines.col]
    by_keys = np.where(first_key == second_key, cosines.data + 1, 0)
    similarity = np.where((first_key >= 0) & (second_key >= 0), by_keys, cosines.data).round(_DECIMALS)

    pairs = np.flatnonzero(similarity >= LEAST_SIMILARITY)
    parties = sp.csr_array((np.ones(len(cluster)), (cluster, party)))
    pairs = pairs[parties[cosines.row[pairs]].multiply(parties[cosines.col[pairs]]).sum(axis=1) == 0]
    first, second = cosines.row[pairs], cosines.col[pairs]
    mean_position = sums(position, cluster) / sizes
    distance = abs(mean_position[first] - mean_position[second]).round(_DECIMALS)
    order = np.lexsort((second, first, distance, -similarity[pairs]))
    return first[order], second[order]


def _feature_vectors(nodes: Nodes, elements: Elements, key: np.ndarray, wanted: np.ndarray) -> sp.csr_array:
    """[wanted elements, features]: sparse vectors whose dot product is their similarity.

    A feature that `n` items of an average version have counts `1 / n`, since it does little to tell them apart. Lists
    share no features, and only those of a few items are compared. So the work grows with the number of items, and not
    with its square. A vector has unit length before the common features go.
    """
    in_wanted_list = np.flatnonzero(np.isin(elements.place, elements.place[wanted]))
    content = np.full(len(key), -1)
    content[in_wanted_list] = _contents(nodes, elements.only(in_wanted_list))
    example = in_wanted_list[examples(content[in_wanted_list])]
    row, feature = _features(nodes, elements.node[example], key[example])
    column = pair_ranks(elements.place[example][row], feature)

    per_version = np.bincount(content[in_wanted_list]) / _parties(elements.place, elements.version)[example]
    sharing = sums(per_version[row], column).round(_DECIMALS).clip(1)[column]
    entry = np.sqrt(1 / sharing / sums(1 / sharing, row)[row])
    kept = sharing <= _MOST_SHARING
    vectors = sp.csr_array((entry[kept], (row[kept], column[kept])), (len(example), column.max(initial=0) + 1))
    return vectors[content[wanted]]


def _features(nodes: Nodes, items: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The item and the number of each feature: its key, and for each of its fields the `_marks` of the value."""
    leaves = nodes.leaves(items)
    value = ranks(nodes.text[leaves.node])
    marks = _marks(nodes.text_of(leaves.node[examples(value)]))
    leaf, place = ranges(marks.indptr[value], marks.indptr[value + 1])
    keyed = np.flatnonzero(key >= 0)
    field = np.append(leaves.field[leaf] + 1, np.zeros(len(keyed), np.intp))
    feature = pair_ranks(field, np.append(marks.indices[place], key[keyed]))
    return distinct_pairs(np.append(leaves.holder[leaf], keyed), feature)[1]


def _marks(texts: pl.Series) -> sp.csr_array:
    """[texts, marks]: the whole text; and a number's size on two staggered scales, or another text's trigrams.

    So a misread letter, or a slightly different measurement, costs little. Case, spacing and punctuation are left out.
    """
    letters = folded(texts).str.replace_all(r"[^\pL\pN]", "").str.head(_COMPARED_CHARACTERS)
    number = texts.cast(pl.Float64, strict=False)
    may_be_code = number.is_null() | texts.str.contains(_LONG_DIGITS)
    wholes = pl.DataFrame({"mark": " " + letters + " "}).with_row_index()
    grams = wholes.with_columns(start=pl.int_ranges(letters.str.len_chars())).filter(may_be_code)
    grams = grams.explode("start", empty_as_null=False).select("index", pl.col("mark").str.slice("start", _GRAM))
    numbers = wholes.with_columns(size=number.arcsinh() / _SIZE_STEP).filter(~may_be_code)
    sizes = [
        numbers.select("index", mark=pl.format("{}:{}", shift, (pl.col("size") + shift).floor()))
        for shift in (0, 1 / 2)
    ]
    marks = pl.concat([wholes, grams, *sizes]).drop_nulls()
    mark = ranks(marks["mark"].hash())
    return sp.csr_array((np.ones(len(mark)), (marks["index"].to_numpy(), mark)), (len(texts), mark.max(initial=0) + 1))
