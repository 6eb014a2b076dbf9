"""Match and rewrite a column of texts with regular expressions, which are written as Polars reads them.

Polars compiles a pattern for each query, which takes far longer than applying it to one request. So a few texts in
printable ASCII go through `re` instead. On those the two agree, once a pattern is in Python's notation.
"""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import polars as pl

from sfvjax._util.columns import FEW, take

Rules = tuple[tuple[str, str], ...]  # Patterns, each with its replacement.

_MOST_CHARACTERS = 2000  # `re` backtracks, so some patterns would take long on a long text.
_IN_ASCII = {r"\p{L}": "A-Za-z", r"\p{Latin}": "A-Za-z", r"\p{M}": ""}
_SET_OR_PROPERTY = re.compile(r"(?<!\\)\[(?:\\.|[^\]\\])+\]|\\p\{\w+\}")
_GROUP = re.compile(r"\$\{?([0-9])\}?")


def matching(texts: pl.Series, pattern: str) -> np.ndarray:
    """bool[texts]: whether each contains the pattern."""
    if (few := _few_plain(texts)) is None:
        return texts.str.contains(pattern).fill_null(False).to_numpy()
    search = _compiled(pattern).search
    return np.array([search(text) is not None for text in few], bool)


def rewritten(texts: pl.Series, rules: Rules, containing: str = "") -> pl.Series:
    """The texts after each pattern in turn has given way to its replacement; or only those `containing` a pattern."""
    if _few_plain(texts) is not None:
        is_wanted = _compiled(containing).search
        return map_texts(texts, lambda text: _rewritten_text(text, rules) if is_wanted(text) else text)
    if containing:
        return change_matching(texts, containing, partial(rewritten, rules=rules))
    for pattern, replacement in rules:
        texts = texts.str.replace_all(pattern, replacement)
    return texts


def lower_case(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase() if _few_plain(texts) is None else map_texts(texts, str.lower)


def stripped(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars() if _few_plain(texts) is None else map_texts(texts, str.strip)


def change_matching(texts: pl.Series, pattern: str, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """The texts, with a costly change made only to those that contain a pattern."""
    is_found = matching(texts, pattern)
    if not is_found.any():
        return texts
    found = np.flatnonzero(is_found)
    return texts.clone().scatter(found, change(take(texts, found)))


def map_texts(texts: pl.Series, change: Callable[[str], str]) -> pl.Series:
    """The texts, changed one at a time."""
    given = texts.to_list()
    changed = [change(text) for text in given]
    return texts if changed == given else pl.Series(texts.name, changed, pl.String)


def _rewritten_text(text: str, rules: Rules) -> str:
    for pattern, replacement in rules:
        text = _compiled(pattern).sub(_template(replacement), text)
    return text


def _few_plain(texts: pl.Series) -> list[str] | None:
    if len(texts) > FEW or texts.has_nulls():
        return None
    few = texts.to_list()
    whole = "".join(few)
    return few if whole.isascii() and whole.isprintable() and len(whole) <= _MOST_CHARACTERS else None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    def in_ascii(found: re.Match[str]) -> str:
        members = found[0] if found[0].startswith("[") else f"[{found[0]}]"
        for name, letters in _IN_ASCII.items():
            members = members.replace(name, letters)
        return members

    return re.compile(_SET_OR_PROPERTY.sub(in_ascii, pattern).replace("(?-u:", "(?:"), re.ASCII)


@cache
def _template(replacement: str) -> str:
    return _GROUP.sub(r"\\g<\1>", replacement)
