"""Read coreference in CoNLL-U, and match mentions by their words or by their heads."""

import re
from collections import defaultdict
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters.conllu_lines import Mention, Node, Text, read_texts
from sfvjax.io.clusters.coreference import COLUMNS, Documents, by_name, check_documents, without_repeats
from sfvjax.io.clusters.pair import Pair

_SIGN = re.compile(r"#\s*(?:newdoc\b|global\.Entity\b|sent_id\s*=)|[0-9]+(?:[-.][0-9]+)?(?:\t[^\t]*){9}$")
_SCHEMA = pl.Schema(
    {"document": pl.String, "item": pl.Int64, "cluster": pl.String, "text": pl.String, "line": pl.Int64}
    | {"mention": pl.Int64}
)
# The mentions of one side that share a document and a head: each one's nodes, by its item.
_Rivals = dict[int, frozenset[Node]]


def sniff(start: str) -> bool:
    """Whether a file that starts with this text is in the format."""
    lines = [line for line in start.removeprefix("\ufeff").splitlines() if line.strip()]
    if any(re.match(r"\s*#\s*begin document", line) for line in lines):
        return False
    for line in lines:
        if _SIGN.match(line):
            return True
        if not line.startswith("#"):
            break
    return False


def read_pair(key_files: list[Path], response_files: list[Path], match: str = "exact", singletons: bool = True) -> Pair:
    """Read a key and a response.

    Args:
        key_files: The key's files.
        response_files: The response's files.
        match: "exact" pairs mentions with the same words; "head" pairs mentions with the same head, one to one.
        singletons: Whether to keep clusters of one mention. If not, both sides lose them before matching.

    Raises:
        InputError: A file is malformed, or the sides do not annotate the same documents and words.
        SettingError: `match` is unknown.
    """
    if match not in ("exact", "head"):
        raise SettingError(f"match is {match!r}. Use 'exact' or 'head'.")
    by_file = max(len(key_files), len(response_files)) > 1
    key_texts, response_texts = (
        [text for path in paths for text in read_texts(path, path.stem if by_file else "document")]
        for paths in (key_files, response_files)
    )
    key_documents = by_name(text.document for text in key_texts)
    response_documents = by_name(text.document for text in response_texts)
    words = {text.document: text.words for text in key_texts + response_texts}
    check_documents(key_documents, response_documents, words.__getitem__)
    response_texts = [text for text in response_texts if text.name in key_documents]

    items: dict[frozenset[Node], int] = {}
    key = _table(key_texts, key_documents, items, singletons)
    response = _table(response_texts, response_documents, items, singletons)
    if match == "head":
        ours, theirs = _by_head(key, key_texts), _by_head(response, response_texts)
        partners = {
            (document, item): partner
            for (document, head), rivals in theirs.items()
            for item, partner in _align(ours.get((document, head), {}), rivals).items()
        }
        # A mention with no partner gets an item of its own, even if the key has its words under another head.
        relabelled = [partners.get(row, len(items) + row[1]) for row in response.select("document", "item").rows()]
        response = response.with_columns(item=pl.Series(relabelled, dtype=pl.Int64))
    return Pair(key.select(COLUMNS), response.select(COLUMNS))


def _table(
    texts: list[Text], documents: Documents, items: dict[frozenset[Node], int], singletons: bool
) -> pl.DataFrame:
    """A row for each distinct mention. `items` numbers the sets of nodes, and grows."""
    rows = [
        (text.name, items.setdefault(frozenset(m.words), len(items)), m.cluster, " ".join(m.words.values()), m.line, i)
        for text in texts
        for i, m in enumerate(text.mentions)
    ]
    table = without_repeats(pl.DataFrame(rows, schema=_SCHEMA, orient="row"), documents)
    return table if singletons else table.filter(pl.len().over("document", "cluster") > 1)


def _by_head(table: pl.DataFrame, texts: list[Text]) -> dict[tuple[str, Node], _Rivals]:
    named = {text.name: text for text in texts}
    groups: dict[tuple[str, Node], _Rivals] = defaultdict(dict)
    for document, item, index in table.select("document", "item", "mention").iter_rows():
        mention = named[document].mentions[index]
        groups[document, _head(mention, named[document].path)][item] = frozenset(mention.words)
    return groups


def _head(mention: Mention, path: Path) -> Node:
    nodes = sorted(mention.words)
    if len(nodes) == 1:
        return nodes[0]
    if not (mention.head.isdecimal() and 1 <= int(mention.head) <= len(nodes)):
        fault = f"the head {mention.head!r}" if mention.head else "no head"
        raise InputError(
            f"{path}, line {mention.line}: a mention of {mention.cluster!r} has {fault}. Give it a position from "
            f"1 to {len(nodes)} in the 'head' field of '# global.Entity', or use exact matching."
        )
    return nodes[int(mention.head) - 1]


def _align(key: _Rivals, response: _Rivals) -> dict[int, int]:
    """Pair mentions that share a head: equal ones first, then so as to cover most of each key mention."""
    partners = {item: item for item in response if item in key}
    ours, theirs = (
        sorted(side.keys() - partners.keys(), key=lambda item: (min(side[item]), max(side[item]), item))
        for side in (key, response)
    )
    if ours and theirs:
        from scipy.optimize import linear_sum_assignment

        shares = [[len(key[k] & response[r]) / len(key[k]) for r in theirs] for k in ours]
        rows, columns = linear_sum_assignment(shares, maximize=True)
        partners.update({theirs[column]: ours[row] for row, column in zip(rows, columns, strict=True)})
    return partners
