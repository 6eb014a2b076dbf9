"""One spelling for each number. Digits stay text, so that long ones lose nothing to rounding."""

import math
import re
from decimal import Decimal

import polars as pl

from sfvjax.grouping.patterns import change_matching, map_texts, rewritten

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
    # Three zeros after a short number may be thousands, and 1.10 may be a version, unless large, money or a share.
    (r"^(-?(?:0|[1-9][0-9]*))\.(?:00?|0{4,})($|%| \p{L})", "$1$2"),
    (r"^(-?0)\.000$", "$1"),
    (r"^([$€£¥-]{0,2}[1-9][0-9]{3,})(?:\.0+|(\.[0-9]*[1-9])0+)($|%| \p{L})", "$1$2$3"),
    (r"^(-?[$€£¥][0-9]+)(?:\.00?|(\.[1-9])0)$", "$1$2"),
    (r"^(-?[0-9]+\.[0-9]*[1-9])0+%$", "$1%"),
)
_AGE = r"^(?:aged? ([1-9][0-9]{0,2})|([1-9][0-9]{0,2}) (?:years?|yrs?) (?:old|of age))$"


def numerals(texts: pl.Series) -> pl.Series:
    """Unpunctuated texts, with a number at the start in plain digits. An age in years becomes its number."""
    texts = change_matching(
        texts, _SPELLED, lambda some: map_texts(some, lambda text: re.sub(_SPELLED, _spelled, text))
    )
    return change_matching(texts, r"^(?:[$€£¥.0-9-]|age)", _digits)


def _digits(texts: pl.Series) -> pl.Series:
    """One form for a leading decimal point, a percentage, thousands, a scale word, trailing zeros and an age."""
    texts = rewritten(texts, ((r"^(-?)\.([0-9]+%?)$", "${1}0.$2"), (r"([0-9]) ?(?:%|per ?cent)$", "$1%")))
    texts = rewritten(texts, ((",", ""),), containing=_GROUPED)
    texts = change_matching(texts, _SCALED, lambda some: map_texts(some, lambda text: re.sub(_SCALED, _scaled, text)))
    texts = rewritten(texts, _ZEROS, containing=r"\.[0-9]*0")
    return rewritten(texts, ((_AGE, "$1$2"),))


def _scaled(found: re.Match[str]) -> str:
    """The digits for a number with a scale word, as in `$2.5 million`."""
    return f"{found[1]}{int(Decimal(found[2]) * _SCALES[found[3]])}"


def _spelled(found: re.Match[str]) -> str:
    """The digits for a run of number words, or the words if they are not one number, as in `nineteen eighty`."""
    words = ["one" if word == "a" else word for word in found[0].split()]
    total, part = 0, 0  # `part` is the number before the next scale word.
    room, last_scale = 100, math.inf  # The next small number must be below `room`, and the next scale below the last.
    for before, word in zip(["", *words], words, strict=False):
        if word == "and" and before not in _SMALL:
            continue
        if word in _SMALL and _SMALL[word] < room and (word != "zero" or len(words) == 1):
            part += _SMALL[word]
            room = 10 if word in _TENS else 0
        elif word == "hundred" and 0 < part < 100:
            part, room = part * 100, 100
        elif word in _SCALES and part and _SCALES[word] < last_scale:
            last_scale = _SCALES[word]
            total += part * last_scale
            part, room = 0, 100
        else:
            return found[0]
    return str(total + part)
