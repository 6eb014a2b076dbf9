"""Case, spacing, Unicode and punctuation in a column of texts, and the steps that every rule for text is made of.

Patterns are regular expressions as Polars reads them.
"""

import html
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from sfvjax._util.columns import take

Rules = tuple[tuple[str, str], ...]  # Patterns, each with its replacement.

NOT_ASCII = r"[^\x00-\x7f]"
_ENTITY = r"&(?:amp;)*(?:[A-Za-z]{2,8}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
# Typographic quotes and dashes, invisible characters, and letters that Unicode does not decompose.
_SUBSTITUTES = dict.fromkeys("\u2018\u2019\u02bc", "'") | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
_SUBSTITUTES |= dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
_SUBSTITUTES |= dict.fromkeys("\u00ad\u200b\ufeff", "")
_SUBSTITUTES |= {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "ς": "\u03c3"}
_MARK = r"""[.,;:!?'"`()&-]"""
_PROSE = r"""^[\p{L}\p{M}0-9 .,;:!?'"`()&-]+$"""
_PUNCTUATION = (
    # Quotes or brackets around the whole text.
    (r"""^["'`]+ ?(.*?[^"'` ]) ?["'`]+[.,]?$""", "$1"),
    (r"^\(([^()0-9]+)\)\.?$", "$1"),
    # Punctuation at the end.
    (r"([\p{L}\p{M}]{2}) ?[!?;:]+$", "$1"),
    (r"([\p{L}\p{M}0-9)]) ?[.,;]$", "$1"),
    # Apostrophes, and marks that open or close a word.
    (r"(\p{L})'(\p{L}{2}|[st]\b)", "$1$2"),
    (r"""([\p{L}\p{M}]{2})['"`:;)]+( |$|[.,])""", "$1$2"),
    (r"""(^| )["'`(]+(\p{L}{2})""", "$1$2"),
    # Stops, commas, hyphens and ampersands between words.
    (r"([\p{L}\p{M}]) ?[.,]+ ", "$1 "),
    (r"([\p{L}\p{M}]),(\p{L})", "$1 $2"),
    # The next two come twice because their matches overlap, as in u.s.a and face-to-face.
    *[(r"\b(\p{L}|ph)\.(\p{L})", "$1 $2")] * 2,
    *[(r"([\p{L}\p{M}]{2})(?:-| -+ )([\p{L}0-9])", "$1 $2")] * 2,
    (r"([\p{L}0-9])-(\p{L}{2})", "$1 $2"),
    (r"(\p{L}) ?& ?(\p{L})", "$1 and $2"),
)


def folded(texts: pl.Series) -> pl.Series:
    """The texts in lower case with single spaces, and without XML entities or accents on Latin letters."""
    texts = change_matching(texts, _ENTITY, lambda some: map_texts(some, _unescaped))
    texts = change_matching(texts, NOT_ASCII, _in_compatibility_form).str.to_lowercase()
    return texts.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()


def unpunctuated(texts: pl.Series) -> pl.Series:
    """Folded texts without the punctuation of prose. One that has other symbols may be code, and keeps it all."""

    def without_marks(some: pl.Series) -> pl.Series:
        return rewritten(some, _PUNCTUATION).str.strip_chars()

    return change_matching(texts, _MARK, lambda some: change_matching(some, _PROSE, without_marks))


def unspaced(texts: pl.Series) -> pl.Series:
    """The texts without spaces between a letter and a letter or digit. `1 2` is still not `12`."""
    rules = ((r"([\p{L}\p{M}]) ([\p{L}0-9])", "$1$2"),) * 2 + ((r"([0-9]) (\p{L})", "$1$2"),)
    return rewritten(texts, rules, containing=" ")


def rewritten(texts: pl.Series, rules: Rules, containing: str = "") -> pl.Series:
    """The texts after each pattern in turn has given way to its replacement; or only those `containing` a pattern."""
    if containing:
        return change_matching(texts, containing, partial(rewritten, rules=rules))
    changed = pl.first()
    for pattern, replacement in rules:
        changed = changed.str.replace_all(pattern, replacement)
    return texts.to_frame().select_seq(changed).to_series()


def change_matching(texts: pl.Series, pattern: str, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """The texts, with a costly change made only to those that contain a pattern."""
    is_found = texts.str.contains(pattern)
    if not is_found.any():
        return texts
    found = np.flatnonzero(is_found.to_numpy())
    return texts.clone().scatter(found, change(take(texts, found)))


def map_texts(texts: pl.Series, change: Callable[[str], str]) -> pl.Series:
    """The texts, changed one at a time."""
    return pl.Series(texts.name, [change(text) for text in texts.to_list()], pl.String)


def _unescaped(text: str) -> str:
    return re.sub(_ENTITY, lambda found: html.unescape(re.sub("^&(amp;)+(?=.)", "&", found[0])), text)


def _in_compatibility_form(texts: pl.Series) -> pl.Series:
    """The texts in Unicode's compatibility forms, without accents on Latin letters."""
    # Left to itself, NFKC turns ten squared into 102, and one and a half into 11/2.
    guards = ((r"[²³¹\u2070\u2074-\u207b]+", "^$0"), (r"([0-9])([¼-¾\u2150-\u215e])", "$1 $2"), (r"(\w)[™®]", "$1"))
    texts = rewritten(texts, guards).str.normalize("NFKD").str.to_lowercase()
    texts = texts.str.replace_all(r"(\p{Latin})[\u0300-\u036f]+", "$1")
    return texts.str.replace_many(_SUBSTITUTES | {"\u2044": "/"}).str.normalize("NFC")
