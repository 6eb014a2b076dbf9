"""Read CoNLL-U's `Entity` annotation, as CorefUD and GUM write it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import MENTION_COLUMNS, Clustering, Document, documents_by_name, without_repeats
from sfvjax.io.files import read_text

# The number of words up to here, then what sets empty nodes apart: whether they start a sentence, and their decimal.
Node = tuple[int, bool, int]

_NEWDOC = re.compile(r"#\s*newdoc\b(?:\s+id\s*=)?(.*)")
_FIELDS = re.compile(r"#\s*global\.Entity\s*=\s*(\S+)")
_NUMBER = re.compile(r"([0-9]+)(?:([-.])([0-9]+))?")
_ENTITY = re.compile(r"(?:^|\|)Entity=([^|]*)")
_DEPENDENCY = re.compile(r"([0-9.]+):([^|]+)")
_BRACKET = re.compile(r"\([^()]+\)?|[^()]+\)")
_PART = re.compile(r"(.+)\[([0-9]+)/([0-9]+)\]")
_SCHEMA = {"document": pl.String, "item": pl.Int64, "cluster": pl.String, "text": pl.String, "line": pl.Int64}


class Zero(NamedTuple):
    """An empty node: the number of words before its sentence, and each parent and relation in its DEPS."""

    sentence: int
    dependencies: frozenset[tuple[str, str]]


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

    @cached_property
    def head_node(self) -> Node | None:
        """None if the mention has several nodes, and the file does not say which."""
        nodes = sorted(self.words)
        if len(nodes) == 1:
            return nodes[0]
        return nodes[int(self.head) - 1] if self.head.isdecimal() and 1 <= int(self.head) <= len(nodes) else None


@dataclass
class Text:
    """A document while it is read, with its mentions in the order in which they open."""

    name: str
    path: Path
    line: int
    words: list[tuple[int, str]] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    zeros: dict[Node | None, Zero] = field(default_factory=dict)
    _nodes: list[tuple[Node, str]] = field(default_factory=list)
    _open: dict[str, list[tuple[Mention, int]]] = field(default_factory=lambda: defaultdict(list))
    _discontinuous: dict[str, list[Mention]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def document(self) -> Document:
        tokens = pl.DataFrame(self.words, {"line": pl.Int64, "word": pl.String}, orient="row")
        return Document(self.name, self.path, self.line, tokens)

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
        node = (len(self.words), int(index[1]) == 0, int(index[3] or 0))
        self._nodes.append((node, columns[1]))
        if index[2] and (dependencies := _DEPENDENCY.findall(columns[8])):
            self.zeros[node] = Zero(len(self.words) - int(index[1]), frozenset(dependencies))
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


class PlacedMention(NamedTuple):
    """A mention in its document. Its `item` is equal on both sides exactly for the same words."""

    text: Text
    mention: Mention
    item: int

    @property
    def id(self) -> tuple[str, int]:
        return self.text.name, self.item


def read_conllu(files: list[Path], encoding: str | None) -> Clustering:
    """One side. A run of words is named by its first and last from 0, as in "[3, 5]", and any other mention by all."""
    texts = read_texts(files, named_by_file=len(files) > 1, encoding=encoding)
    rows, placed = distinct_mentions(texts, {}, singletons=True)
    names = pl.Series([_name(sorted(each.mention.words)) for each in placed], dtype=pl.String)
    return Clustering(rows.with_columns(item=names), [text.name for text in texts])


def read_texts(paths: list[Path], named_by_file: bool, encoding: str | None) -> list[Text]:
    """The documents of one side. One without an id is called "document" or, if `named_by_file`, after its file."""
    return [text for path in paths for text in _read_file(path, path.stem if named_by_file else "document", encoding)]


def distinct_mentions(
    texts: list[Text], items: dict[frozenset[Node], int], singletons: bool
) -> tuple[pl.DataFrame, list[PlacedMention]]:
    """One side's distinct mentions, as rows and as objects. `items` numbers the sets of nodes, and grows."""
    placed = [PlacedMention(t, m, items.setdefault(frozenset(m.words), len(items))) for t in texts for m in t.mentions]
    rows = [(*p.id, p.mention.cluster, " ".join(p.mention.words.values()), p.mention.line) for p in placed]
    table = pl.DataFrame(rows, schema=_SCHEMA, orient="row").with_row_index("mention")
    table = without_repeats(table, documents_by_name(text.document for text in texts))
    table = table if singletons else table.filter(pl.len().over("document", "cluster") > 1)
    return table.select(MENTION_COLUMNS), [placed[index] for index in table["mention"]]


def _read_file(path: Path, unnamed: str, encoding: str | None) -> list[Text]:
    """The documents of a file. Those without an id are called `unnamed`, with a number from the second on."""
    texts: list[Text] = []
    fields = ["eid", "etype", "head", "other"]
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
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


def _name(nodes: list[Node]) -> str:
    """An empty node is named by the word before it, a point and its number, which is negative at a sentence's start."""
    names = [
        f"{words - 1}.{-number if is_first else number}" if number else words - 1 for words, is_first, number in nodes
    ]
    is_run = names == list(range(nodes[0][0] - 1, nodes[-1][0]))
    return f"[{names[0]}, {names[-1]}]" if is_run else " ".join(map(str, names))
