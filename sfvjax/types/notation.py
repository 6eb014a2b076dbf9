"""The many ways to write a number."""

import polars as pl

from sfvjax.grouping.numerals import numerals
from sfvjax.grouping.patterns import change_matching, rewritten
from sfvjax.grouping.text import folded

SCALE_WORDS = {"%": -2, "percent": -2, "per cent": -2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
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
_WITH_POINT = rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,[0-9]{{3}})+|{_SPACED})|{_INDIAN})(?:\.[0-9]*)?$"
_WITH_COMMA = rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:\.[0-9]{{3}})+|{_SPACED}))(?:,[0-9]+)?$"


def without_latex(texts: pl.Series) -> pl.Series:
    return rewritten(texts, _LATEX, containing=r"\\|\$$|\{")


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
