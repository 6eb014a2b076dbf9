"""Read CoNLL-U's `Entity` annotation, as CorefUD and GUM write it, and match mentions by words or by heads."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters.coreference import COLUMNS, Document, Documents, by_name, check_same_text, without_repeats
from sfvjax.io.clusters.pair import Pair
from sfvjax.io.text import read_text

# The number of words up to here, then what sets empty nodes apart: whether they start a sentence, and their decimal.
Node = tuple[int, bool, int]

_NEWDOC = re.compile(r"#\s*newdoc\b(?:\s+id\s*=)?(.*)")
_FIELDS = re.compile(r"#\s*global\.Entity\s*=\s*(\S+)")
_NUMBER = re.compile(r"([0-9]+)(?:([-.])([0-9]+))?")
_ENTITY = re.compile(r"(?:^|\|)Entity=([^|]*)")
_BRACKET = re.compile(r"\([^()]+\)?|[^()]+\)")
_PART = re.compile(r"(.+)\[([0-9]+)/([0-9]+)\]")
_SIGN = re.compile(r"#\s*(?:newdoc\b|global\.Entity\b|sent_id\s*=)|[0-9]+(?:[-.][0-9]+)?(?:\t[^\t]*){9}$")
_SCHEMA = pl.Schema(
    {"document": pl.String, "item": pl.Int64, "cluster": pl.String, "text": pl.String, "line": pl.Int64}
    | {"mention": pl.Int64}
)
# The mentions of one side that share a document and a head: each one's nodes, by its item.
_Rivals = dict[int, frozenset[Node]]


@dataclass
class Mention:
    """A set of nodes. `head` is the file's value, a position in the mention that counts from 1, or empty."""

    cluster: str
    line: int
    head: str
    words: dict[Node, str] = field(default_factory=dict)
    parts: int = 1
    parts_closed: int = 0
    is_open: bool = True


@dataclass
class Text:
    """A document while it is read, with its mentions in the order in which they open."""

    name: str
    path: Path
    line: int
    words: list[tuple[int, str]] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    _nodes: list[tuple[Node, str]] = field(default_factory=list)
    _open: dict[str, list[tuple[Mention, int]]] = field(default_factory=lambda: defaultdict(list))
    _discontinuous: dict[str, list[Mention]] = field(default_factory=lambda: defaultdict(list))

    @property
    def document(self) -> Document:
        return Document(self.name, self.path, self.line, len(self.words))

    def add(self, line: str, number: int, fields: list[str]) -> None:
        """Take in a line that is neither blank nor a comment."""
        columns = line.split("\t") if "\t" in line else line.split()
        index = _NUMBER.fullmatch(columns[0])
        if len(columns) < 10 or not index:
            raise self._error(number, "this is not a CoNLL-U line. Write ten columns, the first a word's number.")
        if index[2] == "-":
            return
        if not index[2]:
            self.words.append((number, columns[1]))
        self._nodes.append(((len(self.words), int(index[1]) == 0, int(index[3] or 0)), columns[1]))
        entity = _ENTITY.search(columns[9].strip())
        if not entity or entity[1] == "_":
            return
        brackets = _BRACKET.findall(entity[1])
        if "".join(brackets) != entity[1]:
            raise self._error(number, f"cannot read {entity[1]!r}. Write brackets such as '(e1-person-1' or 'e1)'.")
        for bracket in brackets:
            values = dict(zip(fields, bracket.strip("()").split("-"), strict=False))
            label = bracket.strip("()").split("-")[0]
            if bracket.startswith("("):
                label = values.get("eid") or values.get("GRP") or label
                self._begin(label, values.get("head", ""), number)
            elif not self._open[label]:
                label = bracket[:-1] if self._open[bracket[:-1]] else values.get("eid") or values.get("GRP") or label
            if bracket.endswith(")"):
                self._end(label, number)

    def check_closed(self) -> None:
        """Refuse a mention that lacks its closing bracket or one of its parts."""
        for mention in self.mentions:
            if mention.is_open:
                raise self._error(
                    mention.line, f"a mention of {mention.cluster!r} is never closed. Add its closing bracket."
                )
            if mention.parts_closed < mention.parts:
                raise self._error(
                    mention.line,
                    f"a mention of {mention.cluster!r} has {mention.parts_closed} of its {mention.parts} parts. "
                    "Add the others.",
                )

    def _begin(self, label: str, head: str, number: int) -> None:
        split = _PART.fullmatch(label)
        cluster, part, parts = (split[1], int(split[2]), int(split[3])) if split else (label, 1, 1)
        if not 1 <= part <= parts:
            raise self._error(number, f"{label!r} names a part that cannot exist. Number the parts from 1 to {parts}.")
        if part == 1:
            mention = Mention(cluster, number, head, parts=parts)
            self.mentions.append(mention)
            if split:
                self._discontinuous[cluster].append(mention)
        else:
            for mention in reversed(self._discontinuous[cluster]):
                if (mention.parts, mention.parts_closed, mention.is_open) == (parts, part - 1, False):
                    break
            else:
                raise self._error(number, f"{label!r} does not follow a part {part - 1}. Add that part before it.")
            mention.is_open, mention.head = True, head or mention.head
        self._open[label].append((mention, len(self._nodes) - 1))

    def _end(self, label: str, number: int) -> None:
        if not self._open[label]:
            raise self._error(number, f"a mention of {label!r} closes but was never opened. Add its opening bracket.")
        mention, start = self._open[label].pop()
        mention.words.update(self._nodes[start:])
        mention.parts_closed += 1
        mention.is_open = False

    def _error(self, number: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {number}: {message}")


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
        [text for path in paths for text in _read_texts(path, path.stem if by_file else "document")]
        for paths in (key_files, response_files)
    )
    key_documents = by_name(text.document for text in key_texts)
    response_documents = by_name(text.document for text in response_texts)
    words = {text.document: text.words for text in key_texts + response_texts}
    check_same_text(key_documents, response_documents, words.__getitem__)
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


def _read_texts(path: Path, unnamed: str) -> list[Text]:
    """The documents of a file. Those without an id are called `unnamed`, with a number from the second on."""
    texts: list[Text] = []
    fields = ["eid", "etype", "head", "other"]
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if new := _NEWDOC.match(line):
            name = new[1].strip() or (f"{unnamed} {len(texts) + 1}" if texts else unnamed)
            texts.append(Text(name, path, number))
        elif declared := _FIELDS.match(line):
            fields = declared[1].split("-")
        elif line.strip() and not line.startswith("#"):
            if not texts:
                texts.append(Text(unnamed, path, number))
            texts[-1].add(line, number, fields)
    if not any(text.words for text in texts):
        raise InputError(f"{path}: there are no words in it. Give a CoNLL-U file, with a line for each word.")
    for text in texts:
        text.check_closed()
    return texts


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
