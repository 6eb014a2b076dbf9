"""Case, spacing, Unicode and punctuation."""

import html
import re

import polars as pl

from sfvjax.grouping.patterns import change_matching, lower_case, map_texts, rewritten, stripped

_ENTITY = r"&(?:amp;)*(?:[A-Za-z]{2,8}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
# Typographic quotes and dashes, invisible characters, and letters that Unicode does not decompose.
_PLAIN = dict.fromkeys("\u2018\u2019\u02bc", "'") | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
_PLAIN |= dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-") | dict.fromkeys("\u00ad\u200b\ufeff", "")
_PLAIN |= {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "ς": "\u03c3"}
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
    texts = lower_case(change_matching(texts, r"[^\x00-\x7f]", _plain))
    return stripped(rewritten(texts, ((r"\s{2,}|[^\S ]", " "),)))


def _unescaped(text: str) -> str:
    return re.sub(_ENTITY, lambda found: html.unescape(re.sub("^&(amp;)+(?=.)", "&", found[0])), text)


def _plain(texts: pl.Series) -> pl.Series:
    """The texts in Unicode's compatibility forms, without accents on Latin letters."""
    # Left to itself, NFKC turns ten squared into 102, and one and a half into 11/2.
    guards = ((r"[²³¹\u2070\u2074-\u207b]+", "^$0"), (r"([0-9])([¼-¾\u2150-\u215e])", "$1 $2"), (r"(\w)[™®]", "$1"))
    texts = rewritten(texts, guards).str.normalize("NFKD").str.to_lowercase()
    texts = texts.str.replace_all(r"(\p{Latin})[\u0300-\u036f]+", "$1")
    return texts.str.replace_many(_PLAIN | {"\u2044": "/"}).str.normalize("NFC")


def unpunctuated(texts: pl.Series) -> pl.Series:
    """Folded texts without the punctuation of prose. One that has other symbols may be code, and keeps it all."""

    def prose(some: pl.Series) -> pl.Series:
        return stripped(rewritten(some, _PUNCTUATION))

    return change_matching(texts, r"""[.,;:!?'"`()&-]""", lambda some: change_matching(some, _PROSE, prose))


def unspaced(texts: pl.Series) -> pl.Series:
    """The texts without spaces between a letter and a letter or digit. `1 2` is still not `12`."""
    rules = ((r"([\p{L}\p{M}]) ([\p{L}0-9])", "$1$2"),) * 2 + ((r"([0-9]) (\p{L})", "$1$2"),)
    return rewritten(texts, rules, containing=" ")
