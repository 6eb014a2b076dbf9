"""Read a key and a response, and match their items by the rules of their format's own scorer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import scipy  # It loads `optimize`, which is slow to import, only when that is used.

from sfvjax._util.checks import check_choice
from sfvjax._util.wording import counted
from sfvjax.data.spelling import normal_texts
from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters import ClusterInput
from sfvjax.io.clusters.clustering import (
    ITEM,
    MENTION_COLUMNS,
    ClusterLayout,
    Document,
    documents_by_name,
    warn,
    without_repeats,
)
from sfvjax.io.clusters.conll import read_mentions
from sfvjax.io.clusters.conllu import Node, PlacedMention, Text, distinct_mentions, read_texts
from sfvjax.io.clusters.xml import folded_name, read_entities, read_weps_file, weps_memberships
from sfvjax.metrics.clusters.alignment import (
    Pair,
    check_documents,
    check_two_fields,
    empty_key_error,
    paired,
    restricted,
    with_noise_alone,
)
from sfvjax.notes import Kind

_TOKEN_RANGE = 2**32
_SPAN_NUMBER = pl.col("first") * _TOKEN_RANGE + pl.col("last")  # An item that joins much faster than text.
_RELATION_WEIGHT = 10  # Two zeros with one parent and relation are this much more alike than with the parent alone.
_NO_WORD = r"^[-_0-9()|]+$"  # What a CoNLL-2012 file that leaves out the words has in their place.

_Partners = dict[tuple[str, int], int]  # For the `id` of a response's mention, the item of its partner in the key.


def read_pair(
    key: Any,
    response: Any,
    layout: ClusterLayout | None = None,
    *,
    match: str = "exact",
    zeros: str = "dependency",
    singletons: bool = True,
    overlapping: bool = False,
) -> tuple[str, Pair]:
    """The key's format, and the pair.

    Args:
        match, zeros, singletons: As for `_conllu_pair`, and only for that format.
        overlapping: Whether a span of the plain forms may be in several clusters.
    """
    layout = layout or ClusterLayout()
    ours, theirs = ClusterInput.of(key), ClusterInput.of(response)
    form, formats = ours.format, {ours.format, theirs.format}
    if len(formats) > 1 and formats != {"conll", "plain"}:
        raise InputError(
            f"The key ({ours.name}) is {form} but the response ({theirs.name}) is {theirs.format}. "
            "Give both in one format."
        )
    if match not in ("exact", "head") or (match == "head" and form != "conllu"):
        raise SettingError(f"match is {match!r}. Give 'exact' or, for CoNLL-U files, 'head'.")
    check_choice("zeros", zeros, ("dependency", "position"))
    if zeros != "dependency" and form != "conllu":
        raise SettingError(f"{layout.setting('zeros')} applies only to CoNLL-U files. Leave it out.")

    if "plain" in formats:
        return form, restricted(_plain_pair(ours, theirs, layout, overlapping), layout)

    layout.check_used()
    if form == "conllu":
        pair = _conllu_pair(ours.source, theirs.source, match, zeros, singletons, layout.encoding)
    else:
        read = {"apf": _apf_pair, "weps": _weps_pair, "conll": _conll_pair}[form]
        pair = read(ours.source, theirs.source, layout.encoding)
        if pair.key.is_empty():
            raise empty_key_error(ours.name)
    pair = replace(pair, key=with_noise_alone(pair.key, layout), response=with_noise_alone(pair.response, layout))
    return form, restricted(pair, layout)


def _plain_pair(key: ClusterInput, response: ClusterInput, layout: ClusterLayout, overlapping: bool) -> Pair:
    """Sides of which at least one is plain. The other may be CoNLL-2012, whose spans count tokens."""
    in_tokens = key.format != response.format
    ours = key.read("key", layout, in_tokens)
    if ours.rows.is_empty():
        raise empty_key_error(key.name)
    theirs = response.read("response", layout, in_tokens)
    if ours.has_token_map and theirs.has_token_map:  # The two may have been cut into different subtokens.
        ours, theirs = key.read("key", layout, in_tokens=True), response.read("response", layout, in_tokens=True)
    layout.check_used([replace(ours, settings=ours.settings - {"columns.score"}), theirs])  # A key has no scores.
    if key.source is response.source or ours.files & theirs.files:
        check_two_fields(ours, theirs, layout)
    return paired(ours, theirs, layout, overlapping)


def _apf_pair(key_files: list[Path], response_files: list[Path], encoding: str | None) -> Pair:
    """For the partition metrics, mentions match if their heads have the same span."""
    key, response = read_entities(key_files, encoding), read_entities(response_files, encoding)
    check_documents(key.documents, response.documents)
    scored = response.memberships().filter(pl.col("document").is_in(key.documents))
    return Pair(key.memberships(), scored, entities=(key, response))


def _weps_pair(key_files: list[Path], response_files: list[Path], encoding: str | None) -> Pair:
    """Read a file for each name, keeping only the pages that the key assigns to an entity.

    The document is the key's file name without `.clust.xml`, since many files lack the `name` attribute. A
    response is matched by its file name, or else by that attribute. One file on each side is a match unless they
    declare different names.
    """
    keys = [read_weps_file(path, encoding) for path in key_files]
    responses = [read_weps_file(path, encoding) for path in response_files]
    known = {folded_name(file.declared): file.stem for file in keys if file.declared}
    known |= {folded_name(file.stem): file.stem for file in keys}
    names = [
        known.get(folded_name(file.stem)) or known.get(folded_name(file.declared)) or file.stem for file in responses
    ]
    if len(keys) == len(responses) == 1:
        declared = {folded_name(file.declared) for file in (*keys, *responses) if file.declared}
        names = [keys[0].stem] if len(declared) < 2 else names
    key, response = weps_memberships(keys, [file.stem for file in keys]), weps_memberships(responses, names)
    if key.is_empty():
        raise empty_key_error(key_files[0], 'List pages as <entity id="0"><doc rank="1"/></entity>.')
    check_documents([file.stem for file in keys], names)
    scored = response.join(key, on=ITEM, how="semi", maintain_order="left")
    if scored.is_empty() and not response.is_empty():
        raise InputError("The response clusters none of the pages that the key assigns. Check its ranks.")
    return Pair(key, scored)


def _conll_pair(key_files: list[Path], response_files: list[Path], encoding: str | None) -> Pair:
    """Mentions match if they have the same first and last token."""
    key_documents, key = read_mentions(key_files, encoding)
    response_documents, response = read_mentions(response_files, encoding)
    _check_same_text(key_documents, response_documents, same_words=False)
    scored = response.filter(pl.col("document").is_in(list(key_documents)))
    return Pair(
        without_repeats(key.with_columns(item=_SPAN_NUMBER), key_documents).select(MENTION_COLUMNS),
        without_repeats(scored.with_columns(item=_SPAN_NUMBER), response_documents).select(MENTION_COLUMNS),
    )


def _check_same_text(key: dict[str, Document], response: dict[str, Document], same_words: bool) -> None:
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


def _conllu_pair(
    key_files: list[Path], response_files: list[Path], match: str, zeros: str, singletons: bool, encoding: str | None
) -> Pair:
    """Match as CorefUD's scorer does: zeros by dependency, and the other mentions by their words or heads.

    Args:
        match: "exact" pairs mentions with the same words; "head" pairs mentions with the same head, one to one.
        zeros: With "dependency", mentions headed by an empty node are paired first, within their sentence.
        singletons: Whether to keep clusters of one mention. If not, both sides lose them before matching.
    """
    key_texts, response_texts = _read_conllu_sides(key_files, response_files, encoding)
    if not any(text.mentions for text in key_texts):
        raise empty_key_error(key_files[0], "Mark them as Entity=(e1-person-1) in the tenth column.")
    items: dict[frozenset[Node], int] = {}
    key, ours = distinct_mentions(key_texts, items, singletons)
    response, theirs = distinct_mentions(response_texts, items, singletons)

    partners = _best_partners(ours, theirs, _sentence_of_zero, _zero_similarity) if zeros == "dependency" else {}
    if not partners and match == "exact":
        return Pair(key, response)
    group = _head if match == "head" else lambda placed: placed.item
    # Equal mentions pair first, and then the rest so as to cover most of each key mention.
    partners |= _best_partners(
        *_unpaired(ours, theirs, partners), lambda placed: (placed.item, group(placed)), _coverage
    )
    partners |= _best_partners(*_unpaired(ours, theirs, partners), group, _coverage)
    # A mention with no partner gets an item of its own, even if the key has its words.
    relabelled = [partners.get(placed.id, len(items) + placed.item) for placed in theirs]
    return Pair(key, response.with_columns(item=pl.Series(relabelled, dtype=pl.Int64)))


def _read_conllu_sides(
    key_files: list[Path], response_files: list[Path], encoding: str | None
) -> tuple[list[Text], list[Text]]:
    """The documents of the key, and those of the response that the key has."""
    by_file = max(len(key_files), len(response_files)) > 1
    key, response = read_texts(key_files, by_file, encoding), read_texts(response_files, by_file, encoding)
    documents = documents_by_name(text.document for text in key)
    _check_same_text(documents, documents_by_name(text.document for text in response), same_words=True)
    return key, [text for text in response if text.name in documents]


def _unpaired(
    key: list[PlacedMention], response: list[PlacedMention], partners: _Partners
) -> tuple[list[PlacedMention], list[PlacedMention]]:
    taken = {(document, item) for (document, _), item in partners.items()}
    return [p for p in key if p.id not in taken], [p for p in response if p.id not in partners]


def _best_partners(
    key: list[PlacedMention],
    response: list[PlacedMention],
    group: Callable[[PlacedMention], Hashable | None],
    similarity: Callable[[PlacedMention, PlacedMention], float],
) -> _Partners:
    """Within each group of a document, the one-to-one pairs with the highest total similarity, none of them 0."""
    groups: dict[Hashable, tuple[list[PlacedMention], list[PlacedMention]]] = defaultdict(lambda: ([], []))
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


def _position(placed: PlacedMention) -> tuple[Node, Node, int]:
    return min(placed.mention.words), max(placed.mention.words), placed.item


def _head(placed: PlacedMention) -> Node:
    mention = placed.mention
    if mention.head_node is None:
        fault = f"the head {mention.head!r}" if mention.head else "no head"
        raise InputError(
            f"{placed.text.path}, line {mention.line}: a mention of {mention.cluster!r} has {fault}. Give it a "
            f"position from 1 to {len(mention.words)} in the 'head' field of '# global.Entity', or match exactly."
        )
    return mention.head_node


def _coverage(key: PlacedMention, response: PlacedMention) -> float:
    """The share of the key's mention that the response's covers."""
    return len(key.mention.words.keys() & response.mention.words.keys()) / len(key.mention.words)


def _sentence_of_zero(placed: PlacedMention) -> int | None:
    zero = placed.text.zeros.get(placed.mention.head_node) if placed.text.zeros else None
    return None if zero is None else zero.sentence


def _zero_similarity(key: PlacedMention, response: PlacedMention) -> float:
    """10 F1(the heads' pairs of parent and relation) + F1(their parents)."""
    ours, theirs = (placed.text.zeros[_head(placed)].dependencies for placed in (key, response))
    parents = _f1({parent for parent, _ in ours}, {parent for parent, _ in theirs})
    return _RELATION_WEIGHT * _f1(ours, theirs) + parents


def _f1(ours: Set[object], theirs: Set[object]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))
