"""Match the mentions of CoNLL-U files, as CorefUD's scorer does: zeros by dependency, the rest by words or heads."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Set
from pathlib import Path
from typing import NamedTuple

import polars as pl
import scipy  # It loads `optimize`, which is slow to import, only when that is used.

from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import Clustering
from sfvjax.io.clusters.conllu import Mention, Node, Text, read_texts
from sfvjax.io.clusters.documents import by_name
from sfvjax.metrics.clusters.pairing.coreference import COLUMNS, check_same_text, line_in, without_repeats
from sfvjax.metrics.clusters.pairing.pair import Pair, no_mentions

_RELATION_WEIGHT = 10  # Two zeros with one parent and relation are this much more alike than with the parent alone.
_SCHEMA = {"document": pl.String, "item": pl.Int64, "cluster": pl.String, "text": pl.String, "line": pl.Int64}


class _Placed(NamedTuple):
    """A mention in its document. Its `item` is equal on both sides exactly for the same words."""

    text: Text
    mention: Mention
    item: int

    @property
    def id(self) -> tuple[str, int]:
        return self.text.name, self.item


_Partners = dict[tuple[str, int], int]  # For the `id` of a response's mention, the item of its partner in the key.


def read_pair(key_files: list[Path], response_files: list[Path], match: str, zeros: str, singletons: bool) -> Pair:
    """Read a key and a response, and give each pair of matching mentions one item.

    Args:
        match: "exact" pairs mentions with the same words; "head" pairs mentions with the same head, one to one.
        zeros: With "dependency", mentions headed by an empty node are paired first, within their sentence.
        singletons: Whether to keep clusters of one mention. If not, both sides lose them before matching.
    """
    key_texts, response_texts = _read_sides(key_files, response_files)
    if not any(text.mentions for text in key_texts):
        raise no_mentions(key_files[0], "Mark them as Entity=(e1-person-1) in the tenth column.")
    items: dict[frozenset[Node], int] = {}
    key, ours = _distinct(key_texts, items, singletons)
    response, theirs = _distinct(response_texts, items, singletons)

    partners = _paired(ours, theirs, _sentence_of_zero, _zero_similarity) if zeros == "dependency" else {}
    if not partners and match == "exact":
        return Pair(key, response)
    group = _head if match == "head" else lambda placed: placed.item
    # Equal mentions pair first, and then the rest so as to cover most of each key mention.
    partners |= _paired(*_unpaired(ours, theirs, partners), lambda placed: (placed.item, group(placed)), _coverage)
    partners |= _paired(*_unpaired(ours, theirs, partners), group, _coverage)
    # A mention with no partner gets an item of its own, even if the key has its words.
    relabelled = [partners.get(placed.id, len(items) + placed.item) for placed in theirs]
    return Pair(key, response.with_columns(item=pl.Series(relabelled, dtype=pl.Int64)))


def as_clustering(files: list[Path]) -> Clustering:
    """One side. A run of words is named by its first and last from 0, as in "[3, 5]", and any other mention by all."""
    texts = [text for path in files for text in read_texts(path, path.stem if files[1:] else "document")]
    rows, placed = _distinct(texts, {}, singletons=True)
    names = pl.Series([_name(sorted(each.mention.words)) for each in placed], dtype=pl.String)
    return Clustering(rows.with_columns(item=names), [text.name for text in texts])


def _name(nodes: list[Node]) -> str:
    """An empty node is named by the word before it, a point and its number, which is negative at a sentence's start."""
    names = [
        f"{words - 1}.{-number if is_first else number}" if number else words - 1 for words, is_first, number in nodes
    ]
    is_run = names == list(range(nodes[0][0] - 1, nodes[-1][0]))
    return f"[{names[0]}, {names[-1]}]" if is_run else " ".join(map(str, names))


def _read_sides(key_files: list[Path], response_files: list[Path]) -> tuple[list[Text], list[Text]]:
    """The documents of the key, and those of the response that the key has."""
    by_file = max(len(key_files), len(response_files)) > 1
    key, response = (
        [text for path in paths for text in read_texts(path, path.stem if by_file else "document")]
        for paths in (key_files, response_files)
    )
    documents = by_name(text.document for text in key)
    check_same_text(documents, by_name(text.document for text in response), same_words=True)
    return key, [text for text in response if text.name in documents]


def _distinct(
    texts: list[Text], items: dict[frozenset[Node], int], singletons: bool
) -> tuple[pl.DataFrame, list[_Placed]]:
    """One side's distinct mentions, as rows and as objects. `items` numbers the sets of nodes, and grows."""
    placed = [_Placed(t, m, items.setdefault(frozenset(m.words), len(items))) for t in texts for m in t.mentions]
    rows = [(*p.id, p.mention.cluster, " ".join(p.mention.words.values()), p.mention.line) for p in placed]
    table = pl.DataFrame(rows, schema=_SCHEMA, orient="row").with_row_index("mention")
    table = without_repeats(table, line_in(by_name(text.document for text in texts)))
    table = table if singletons else table.filter(pl.len().over("document", "cluster") > 1)
    return table.select(COLUMNS), [placed[index] for index in table["mention"]]


def _unpaired(key: list[_Placed], response: list[_Placed], partners: _Partners) -> tuple[list[_Placed], list[_Placed]]:
    taken = {(document, item) for (document, _), item in partners.items()}
    return [p for p in key if p.id not in taken], [p for p in response if p.id not in partners]


def _paired(
    key: list[_Placed],
    response: list[_Placed],
    group: Callable[[_Placed], Hashable | None],
    similarity: Callable[[_Placed, _Placed], float],
) -> _Partners:
    """Within each group of a document, the one-to-one pairs with the highest total similarity, none of them 0."""
    groups: dict[Hashable, tuple[list[_Placed], list[_Placed]]] = defaultdict(lambda: ([], []))
    for side, mentions in enumerate((key, response)):
        for placed in mentions:
            if (name := group(placed)) is not None:
                groups[placed.text.name, name][side].append(placed)
    partners: _Partners = {}
    for ours, theirs in filter(all, groups.values()):
        has_rivals = len(ours) * len(theirs) > 1
        if has_rivals:  # The order settles ties.
            ours, theirs = sorted(ours, key=_position), sorted(theirs, key=_position)
        scores = [[similarity(our, their) for their in theirs] for our in ours]
        pairs = (
            zip(*scipy.optimize.linear_sum_assignment(scores, maximize=True), strict=True) if has_rivals else [(0, 0)]
        )
        partners |= {theirs[column].id: ours[row].item for row, column in pairs if scores[row][column] > 0}
    return partners


def _position(placed: _Placed) -> tuple[Node, Node, int]:
    return min(placed.mention.words), max(placed.mention.words), placed.item


def _head(placed: _Placed) -> Node:
    mention = placed.mention
    if mention.head_node is None:
        fault = f"the head {mention.head!r}" if mention.head else "no head"
        raise InputError(
            f"{placed.text.path}, line {mention.line}: a mention of {mention.cluster!r} has {fault}. Give it a "
            f"position from 1 to {len(mention.words)} in the 'head' field of '# global.Entity', or match exactly."
        )
    return mention.head_node


def _coverage(key: _Placed, response: _Placed) -> float:
    """The share of the key's mention that the response's covers."""
    return len(key.mention.words.keys() & response.mention.words.keys()) / len(key.mention.words)


def _sentence_of_zero(placed: _Placed) -> int | None:
    zero = placed.text.zeros.get(placed.mention.head_node) if placed.text.zeros else None
    return None if zero is None else zero.sentence


def _zero_similarity(key: _Placed, response: _Placed) -> float:
    """10 F1(the heads' pairs of parent and relation) + F1(their parents)."""
    ours, theirs = (placed.text.zeros[_head(placed)].dependencies for placed in (key, response))
    parents = _f1({parent for parent, _ in ours}, {parent for parent, _ in theirs})
    return _RELATION_WEIGHT * _f1(ours, theirs) + parents


def _f1(ours: Set[object], theirs: Set[object]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))
