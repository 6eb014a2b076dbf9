"""JSON documents as columns, with a row for each value at any depth."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.columns import take
from sfvjax._util.segments import distinct_pairs, ranges
from sfvjax.data.spelling import normal_name, normal_texts

_LONGEST_EXACT_FLOAT = 2**53
_MULTIPLIER, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)  # Of Fibonacci hashing.


class JsonType(IntEnum):
    """Where sources are split evenly between two types, the earlier one is taken."""

    OBJECT = 0
    LIST = 1
    NULL = 2
    BOOLEAN = 3
    INTEGER = 4
    FLOAT = 5
    TEXT = 6


TYPE_OF = dict(zip((dict, list, type(None), bool, int, float, str), map(int, JsonType), strict=True))


class Leaves(NamedTuple):
    """The filled values within some nodes.

    Attributes:
        holder: int[leaves], which of those nodes each lies in.
        field: int[leaves], a place in `fields`.
        fields: Dotted paths from the holders, in which the positions in lists do not count.
    """

    holder: np.ndarray
    node: np.ndarray
    field: np.ndarray
    fields: list[str]


@dataclass(frozen=True, eq=False)
class Nodes:
    """The documents come first, and then each level of what they hold. Each array has an element for each node.

    Attributes:
        content: The Python value.
        first, end: The range of the nodes that it holds.
        position: Its index in what holds it.
        key: A place in `keys`, or -1 in a list.
        keys: As they are written.
        names: For each of the `keys`, what a path calls it.
        written: A plain value's text, with its white space.
        text: A place in `texts`. It is 0, the empty text, unless the node is a plain value that claims something.
        texts: Distinct, normalised and sorted.
        signature: A hash of the filled values within it. The order of keys and the JSON types do not count.
    """

    content: np.ndarray
    type: np.ndarray
    first: np.ndarray
    end: np.ndarray
    position: np.ndarray
    key: np.ndarray
    keys: list[str]
    names: list[str]
    written: pl.Series
    text: np.ndarray
    texts: pl.Series
    signature: np.ndarray

    @classmethod
    def of(cls, documents: Sequence[Any], no_answer: Collection[str]) -> "Nodes":
        """The documents are as `as_json` gives them. A value whose text is in `no_answer` becomes null."""
        content, json_type, level_ends = _levels(documents)
        is_container = json_type <= JsonType.LIST
        size = np.zeros(len(content), np.intp)
        size[is_container] = np.fromiter(map(len, content[is_container]), np.intp)
        end = len(documents) + np.cumsum(size)
        parent = np.repeat(np.arange(len(content)), size)
        position = np.append(np.zeros(len(documents), np.intp), ranges(np.zeros_like(size), size)[1])

        is_field = np.append(np.zeros(len(documents), bool), json_type[parent] == JsonType.OBJECT)
        given_keys = list(chain.from_iterable(content[json_type == JsonType.OBJECT]))
        numbers = {key: number for number, key in enumerate(sorted(set(given_keys)))}
        key = np.full(len(content), -1)
        key[is_field] = np.fromiter(map(numbers.__getitem__, given_keys), np.intp)
        keys = list(map(_encodable, numbers))

        written = _written(content, json_type)
        normal = normal_texts(written).str.strip_chars()
        is_null = normal.is_in(list(no_answer)).to_numpy() & ~is_container
        is_null |= (json_type == JsonType.FLOAT) & written.is_in(["nan", "inf", "-inf"]).to_numpy()
        content[is_null], json_type[is_null] = None, JsonType.NULL
        normal = normal.set(pl.Series(is_null), "")
        texts = pl.concat([pl.Series([""]), normal]).unique().sort()
        text = normal.cast(pl.Enum(texts)).to_physical().to_numpy().astype(np.intp)

        signature = np.where(text > 0, texts.hash().to_numpy()[text], np.uint64(0))
        names = list(map(name_of_key, keys))
        nodes = cls(content, json_type, end - size, end, position, key, keys, names, written, text, texts, signature)
        return replace(nodes, signature=_signatures(nodes, level_ends))

    def within(self, holders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that these hold directly: each one's place among the holders, and the node itself."""
        return ranges(self.first[holders], self.end[holders])

    def is_empty(self, nodes: np.ndarray) -> np.ndarray:
        """bool[nodes]: a null or a blank text."""
        return (self.type[nodes] > JsonType.LIST) & (self.text[nodes] == 0)

    def leaves(self, holders: np.ndarray) -> Leaves:
        holder, node, field = np.arange(len(holders)), holders, np.zeros(len(holders), np.intp)
        found, numbers, fields = [(holder[:0], node[:0], field[:0])], {"": 0}, [""]
        while len(node):
            is_leaf = self.text[node] > 0
            found.append((holder[is_leaf], node[is_leaf], field[is_leaf]))
            outer, node = self.within(node)
            holder = holder[outer]
            step, (outer_field, key) = distinct_pairs(field[outer], self.key[node] + 1)
            pairs = zip(outer_field.tolist(), key.tolist(), strict=True)
            paths = [dotted_path(fields[own], self.names[key - 1]) if key else fields[own] for own, key in pairs]
            field = np.array([numbers.setdefault(path, len(numbers)) for path in paths], np.intp)[step]
            fields = list(numbers)
        holder, node, field = map(np.concatenate, zip(*found, strict=True))
        return Leaves(holder, node, field, fields)

    def text_of(self, nodes: np.ndarray) -> pl.Series:
        return take(self.texts, self.text[nodes])


def text_of(value: Any) -> str:
    """A plain value as a claim spells it. It is empty for None, and `5.0` is `5`."""
    return "" if value is None else normal_name(_encodable(value)) if isinstance(value, str) else _spelled(value)


def name_of_key(key: str) -> str:
    """What a path calls a key. A blank one is in quotes."""
    return normal_name(key) or f'"{key}"'


def dotted_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _levels(documents: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's content and type, breadth first, and where each level ends."""
    contents: list[np.ndarray] = []
    types, level = [], list(documents)
    while level or not contents:
        contents.append(np.fromiter(level, object, len(level)))
        types.append(np.fromiter(map(TYPE_OF.__getitem__, map(type, level)), np.int8, len(level)))
        containers = contents[-1][types[-1] <= JsonType.LIST]
        level = list(chain.from_iterable(each.values() if type(each) is dict else each for each in containers))
    return np.concatenate(contents), np.concatenate(types), np.cumsum([len(each) for each in contents])


def _written(content: np.ndarray, json_type: np.ndarray) -> pl.Series:
    """Each node's text. A text that cannot be encoded is mended in `content` too."""
    written = np.full(len(content), "", object)
    is_text, is_other = json_type == JsonType.TEXT, (json_type > JsonType.NULL) & (json_type < JsonType.TEXT)
    written[is_text] = content[is_text] = np.fromiter(map(_encodable, content[is_text]), object)
    written[is_other] = np.fromiter(map(_spelled, content[is_other]), object)
    return pl.Series(written.tolist(), dtype=pl.String)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which is no character."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _spelled(number: float) -> str:
    if type(number) is float and number.is_integer() and abs(number) < _LONGEST_EXACT_FLOAT:
        return str(int(number))
    return str(number).lower()


def _signatures(nodes: Nodes, level_ends: np.ndarray) -> np.ndarray:
    """From the deepest level up, the sum over a node's filled parts of a hash of the part and its key or position."""
    name_hash = pl.Series([*nodes.names, ""]).hash().to_numpy()
    label = np.where(nodes.key >= 0, name_hash[nodes.key], nodes.position.astype(np.uint64))
    signature = nodes.signature.copy()
    for start, end in reversed(list(zip([0, *level_ends], level_ends, strict=False))):
        holder, part = nodes.within(np.arange(start, end))
        mixed = (signature[part] + label[part]) * _MULTIPLIER
        np.add.at(signature, start + holder, (mixed ^ (mixed >> _SHIFT)) * _MULTIPLIER * (signature[part] > 0))
    return signature
