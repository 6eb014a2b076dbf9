"""The ways to write a number.

`numerals` respells the number that starts any text, and changes only what cannot mean anything else. Its digits stay
text, so that long ones lose nothing to rounding. `read_numbers` reads texts that are declared to be numbers, so it also
takes fractions, exponents and either decimal mark. Both use the same words for numbers and the same groups of digits.
"""

import math
import re
from decimal import Decimal

import polars as pl

from sfvjax.grouping.text import change_matching, folded, map_texts, rewritten

_ONES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_ONES += ["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SMALL = {word: n for n, word in enumerate(_ONES)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_POWERS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES = {word: 10**power for word, power in _POWERS.items()}
NUMBER_WORDS = frozenset([*_SMALL, "hundred", *_SCALES])
SCALE_WORDS = {"%": -2, "percent": -2, "per cent": -2} | _POWERS  # The power of ten of each word after a number.
ANY_SCALE, ANY_NUMBER_WORD = "|".join(_SCALES), "|".join(sorted(NUMBER_WORDS))  # As patterns.

_FIRST_GROUP = "[1-9][0-9]{0,2}"  # The digits before the first separator of thousands.
_COMMA_GROUPS = "(?:,[0-9]{3})+"
# Digits whose one mark may be decimal or may separate thousands, as in 2.400 and 2,400.
AMBIGUOUS_DIGITS = rf"^[^0-9]*({_FIRST_GROUP}[.,][0-9]{{3}})[^0-9]*$"

# For `numerals`.
_SPELLED = rf"^(?:(?:{'|'.join(_SMALL)})\b|a (?:hundred|{ANY_SCALE})\b)(?:(?: and)? (?:{ANY_NUMBER_WORD})\b)*"
_SCALED = rf"^([$€£¥]?)((?:0|[1-9][0-9]{{0,5}})(?:\.[0-9]{{1,3}})?) ({ANY_SCALE})\b"
_GROUPED = rf"^[$€£¥-]{{0,2}}{_FIRST_GROUP}{_COMMA_GROUPS}(?:\.[0-9]+)?(?:$|%| \p{{L}}[^,]*$)"
_ZEROS = (
    # Three zeros after a short number may be thousands, and 1.10 may be a version, unless large, money or a share.
    (r"^(-?(?:0|[1-9][0-9]*))\.(?:00?|0{4,})($|%| \p{L})", "$1$2"),
    (r"^(-?0)\.000$", "$1"),
    (r"^([$€£¥-]{0,2}[1-9][0-9]{3,})(?:\.0+|(\.[0-9]*[1-9])0+)($|%| \p{L})", "$1$2$3"),
    (r"^(-?[$€£¥][0-9]+)(?:\.00?|(\.[1-9])0)$", "$1$2"),
    (r"^(-?[0-9]+\.[0-9]*[1-9])0+%$", "$1%"),
)
_AGE = r"^(?:aged? ([1-9][0-9]{0,2})|([1-9][0-9]{0,2}) (?:years?|yrs?) (?:old|of age))$"

# For `read_numbers`.
_EXACT_DIGITS = 15  # A float holds no more, so a longer whole number is compared by its digits.
_LARGEST = 1e100  # The square of a difference must not overflow.

_LATEX = (
    (r"^\$+([^$]+)\$+$|^\\[(\[](.+)\\[)\]]$", "$1$2"),
    (r"\\boxed\{(.*)\}", "$1"),
    (r"\\(?:text|mathrm)\{([^{}]*)\}", "$1"),
    (r"\{,\}", ","),
    (r"\\[,;! ]", ""),
    (r"\\([%$])", "$1"),
    (r"\\[dt]?frac *(?:\{([^{}]*)\}|([0-9])) *(?:\{([^{}]*)\}|([0-9]))", " $1$2/$3$4"),
    (r"\\times|\\cdot", "x"),
)
_TIDYING = (
    (r"^\( ?([^()+-]+?) ?\)$", "-$1"),  # As accountants write a negative amount.
    (r" ?[x*\u00d7] ?10 ?\^ ?\{?([+-]?[0-9]+)\}?", "e$1"),
    (r"^\+ ?|^(-) ", "$1"),
)
_FRACTION = r"^(?<sign>-?)(?:(?<whole>[0-9]+) )?(?<above>[0-9]+(?:\.[0-9]+)?) ?/ ?(?<below>-?[0-9]+(?:\.[0-9]+)?)$"
_DECIMAL = r"^(?<sign>-?)(?<digits>[0-9.,' ]*?[0-9]\.?)(?:e(?<power>[+-]?[0-9]{1,3}))? ?(?<scale>[%a-z ]*)$"
# Groups of three digits with one kind of separator, or India's groups of two before the last.
_SPACED = r"(?:'[0-9]{3})+|(?: [0-9]{3})+"
_INDIAN = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_WITH_POINT = rf"^(?:[0-9]*|{_FIRST_GROUP}(?:{_COMMA_GROUPS}|{_SPACED})|{_INDIAN})(?:\.[0-9]*)?$"
_WITH_COMMA = rf"^(?:[0-9]*|{_FIRST_GROUP}(?:(?:\.[0-9]{{3}})+|{_SPACED}))(?:,[0-9]+)?$"


def numerals(texts: pl.Series) -> pl.Series:
    """Unpunctuated texts, with a number at the start in plain digits. An age in years becomes its number."""
    texts = change_matching(
        texts, _SPELLED, lambda some: map_texts(some, lambda text: re.sub(_SPELLED, _spelled, text))
    )
    return change_matching(texts, r"^(?:[$€£¥.0-9-]|age)", _normal_digits)


def read_numbers(
    texts: pl.Series, decimal: str | pl.Series = ".", scale_words: dict[str, int] = SCALE_WORDS
) -> pl.DataFrame:
    """The `reading` and the `number` of each text.

    Args:
        decimal: The mark that `1,234` and `1.234` are taken to use, or one for each text. Where it is null they do
            not parse. Other texts show their own.
        scale_words: The power of ten for each word that may follow the digits.
    """
    plain = change_matching(texts, r"[^0-9.-]", _tidied)
    parts = plain.str.extract_groups(_DECIMAL).struct.unnest()
    digits = pl.col("sign") + _with_decimal_point(pl.col("digits"), pl.lit(decimal))
    scale = pl.col("scale").replace_strict({"": 0, **scale_words}, default=None)
    power = pl.col("power").cast(pl.Int64).fill_null(0) + scale
    parts = parts.select(digits=digits, power=power, fraction=_fractions(plain))

    # The power goes into the text, so that 12.5% is exactly what 0.125 is.
    written = pl.concat_str("digits", "power", separator="e").cast(pl.Float64, strict=False)
    number = pl.coalesce("fraction", written).replace(0.0, 0.0)  # That drops the sign of -0.
    is_long = pl.col("digits").str.contains(f"^-?[1-9][0-9]{{{_EXACT_DIGITS},}}$") & (pl.col("power") == 0)
    reading = pl.when(is_long).then("digits").when(number.is_finite()).then(number.cast(pl.String))
    return parts.select(reading=reading, number=pl.when(number.abs() < _LARGEST).then(number))


def without_latex(texts: pl.Series) -> pl.Series:
    """The texts without the LaTeX around and within a number, and with a fraction as `1/2`."""
    return rewritten(texts, _LATEX, containing=r"\\|\$$|\{")


def _normal_digits(texts: pl.Series) -> pl.Series:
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


def _tidied(texts: pl.Series) -> pl.Series:
    """Folded texts, with a plain sign and exponent, and with digits for a number in words."""
    texts = rewritten(folded(texts), _TIDYING)
    return change_matching(texts, r"^[a-z]", lambda words: numerals(words.str.replace_all("-", " ")))


def _with_decimal_point(digits: pl.Expr, decimal: pl.Expr) -> pl.Expr:
    """The digits with no separators but a decimal point, or null if they follow neither convention."""
    with_point = pl.when(digits.str.contains(_WITH_POINT)).then(digits.str.replace_all("[,' ]", ""))
    with_comma = pl.when(digits.str.contains(_WITH_COMMA)).then(
        digits.str.replace_all("[.' ]", "").str.replace(",", ".")
    )
    chosen = pl.when(decimal == ".").then(with_point).when(decimal == ",").then(with_comma)
    return pl.when(with_point != with_comma).then(chosen).otherwise(pl.coalesce(with_point, with_comma))


def _fractions(texts: pl.Series) -> pl.Series:
    whole, above, below = (pl.col(name).cast(pl.Float64) for name in ("whole", "above", "below"))
    size = (whole.fill_null(0) * below + above) / below
    parts = texts.str.extract_groups(_FRACTION).struct.unnest()
    return parts.select(pl.when(pl.col("sign") == "-").then(-size).otherwise(size)).to_series()
