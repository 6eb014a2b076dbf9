"""One spelling for each number. Digits stay text, so that long ones lose nothing to rounding."""

import re
from decimal import Decimal

import polars as pl

from sfvjax.grouping.text import each, rewritten, where

_ONES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_ONES += ["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SMALL = {word: n for n, word in enumerate(_ONES)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE = "|".join(_SCALES)
_WORD = "|".join([*_SMALL, "hundred", *_SCALES])
_SPELLED = rf"^(?:(?:{'|'.join(_SMALL)})\b|a (?:hundred|{_SCALE})\b)(?:(?: and)? (?:{_WORD})\b)*"
_SCALED = rf"^([$€£¥]?)((?:0|[1-9][0-9]{{0,5}})(?:\.[0-9]{{1,3}})?) ({_SCALE})\b"
_GROUPED = r"^[$€£¥-]{0,2}[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?(?:$|%| \p{L}[^,]*$)"
_ZEROS = (
    # Three zeros after a short number may be thousands, and 1.10 may be a version, unless it is money or a share.
    (r"^(-?(?:0|[1-9][0-9]*))\.(?:00?|0{4,})($|%| \p{L})", "$1$2"),
    (r"^(-?(?:0|[1-9][0-9]{3,}))\.000$", "$1"),
    (r"^([$€£¥][0-9]+)(?:\.00?|(\.[1-9])0)$", "$1$2"),
    (r"^(-?[0-9]+\.[0-9]*[1-9])0+%$", "$1%"),
)
_AGE = r"^(?:aged? ([1-9][0-9]{0,2})|([1-9][0-9]{0,2}) (?:years?|yrs?) (?:old|of age))$"


def numerals(texts: pl.Series) -> pl.Series:
    """Unpunctuated texts, with a number at the start in plain digits. An age in years becomes its number."""
    texts = where(texts, _SPELLED, lambda some: each(some, lambda text: re.sub(_SPELLED, _spelled, text)))
    return where(texts, r"^(?:[$€£¥.0-9-]|age)", _digits)


def _digits(texts: pl.Series) -> pl.Series:
    texts = rewritten(texts, ((r"^(-?)\.([0-9]+%?)$", "${1}0.$2"), (r"([0-9]) ?(?:%|per ?cent)$", "$1%")))
    texts = where(texts, _GROUPED, _ungrouped)
    texts = where(texts, _SCALED, lambda some: each(some, lambda text: re.sub(_SCALED, _scaled, text)))
    return where(texts, r"\.[0-9]*0", lambda some: rewritten(some, _ZEROS)).str.replace(_AGE, "$1$2")


def _ungrouped(texts: pl.Series) -> pl.Series:
    return rewritten(texts, ((",", ""), (r"^([^. ]+)(?:\.0+|(\.[0-9]*[1-9])0+)$", "$1$2")))


def _scaled(found: re.Match[str]) -> str:
    return f"{found[1]}{int(Decimal(found[2]) * _SCALES[found[3]])}"


def _spelled(found: re.Match[str]) -> str:
    """The digits for a run of number words, or the words if they are not one number, as in `nineteen eighty`."""
    words = ["one" if word == "a" else word for word in found[0].split()]
    total, part, room, last_scale = 0, 0, 100, 10**15
    for before, word in zip(["", *words], words, strict=False):
        if word == "and" and before not in _SMALL:
            continue
        if word in _SMALL and _SMALL[word] < room and (word != "zero" or len(words) == 1):
            part, room = part + _SMALL[word], 10 if word in _TENS else 0
        elif word == "hundred" and 0 < part < 100:
            part, room = part * 100, 100
        elif word in _SCALES and part and _SCALES[word] < last_scale:
            total, part, room, last_scale = total + part * _SCALES[word], 0, 100, _SCALES[word]
        else:
            return found[0]
    return str(total + part)
