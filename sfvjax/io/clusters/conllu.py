"""Read CoNLL-U's `Entity` annotation, as CorefUD and GUM write it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.documents import Document
from sfvjax.io.text import read_text

# The number of words up to here, then what sets empty nodes apart: whether they start a sentence, and their decimal.
Node = tuple[int, bool, int]

_NEWDOC = re.compile(r"#\s*newdoc\b(?:\s+id\s*=)?(.*)")
_FIELDS = re.compile(r"#\s*global\.Entity\s*=\s*(\S+)")
_NUMBER = re.compile(r"([0-9]+)(?:([-.])([0-9]+))?")
_ENTITY = re.compile(r"(?:^|\|)Entity=([^|]*)")
_DEPENDENCY = re.compile(r"([0-9.]+):([^|]+)")
_BRACKET = re.compile(r"\([^()]+\)?|[^()]+\)")
_PART = re.compile(r"(.+)\[([0-9]+)/([0-9]+)\]")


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


def read_texts(path: Path, unnamed: str) -> list[Text]:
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
