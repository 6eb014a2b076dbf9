"""Differences between texts that are never meant, and those that may not be."""

import re
import unicodedata
from collections.abc import Mapping
from typing import TypeVar

import polars as pl

from sfvjax._util.wording import quoted

T = TypeVar("T")

# Spaces that do not break, of some width and of none.
_SPACES = dict.fromkeys("\u00a0\u2007\u202f", " ") | dict.fromkeys("\u2060\ufeff", "")
_BEYOND_LATIN = r"[\xa0\x{300}-\x{10ffff}]"  # Text with none of these is in its normal form already.
# Zeros that end a decimal. In 1.000 and 12.500 they may be thousands, so those stay.
_DECIMAL = r"^-?(?:0|[1-9][0-9]*)\.[0-9]*0$"
_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


def normal_name(name: object) -> str:
    """A name as the readers give it: trimmed, in Unicode's composed form, and with plain spaces.

    >>> normal_name("Jose\\u0301\\u00a0Paz ") == "Jos\\u00e9 Paz"
    True
    """
    text = str(name)
    return (text if text.isascii() else unicodedata.normalize("NFC", text.translate(str.maketrans(_SPACES)))).strip()


def natural_order(name: str) -> tuple[str, str]:
    """A key that sorts "doc2" before "doc10"."""
    return re.sub("[0-9]+", lambda digits: f"{len(digits[0]):04}{digits[0]}", name), name


def with_normal_keys(numbers: Mapping[str, T]) -> dict[str, T]:
    return {normal_name(name): number for name, number in numbers.items()}


def normal_texts(texts: pl.Series) -> pl.Series:
    """`normal_name` of each text, untrimmed. Only the distinct texts that might change pay for it."""
    doubtful = texts.filter(texts.str.contains(_BEYOND_LATIN)).unique()
    normal = doubtful.str.replace_many(_SPACES).str.normalize("NFC")
    changed = normal != doubtful
    return texts.replace(doubtful.filter(changed), normal.filter(changed)) if changed.any() else texts


def as_numbers(texts: pl.Expr) -> pl.Expr:
    """The texts with one spelling for each decimal number, so that `1.0` is `1` and `2.50` is `2.5`."""
    has_spare_zeros = texts.str.contains(_DECIMAL) & ~texts.str.contains(_THOUSANDS)
    return pl.when(has_spare_zeros).then(texts.str.strip_chars_end("0").str.strip_suffix(".")).otherwise(texts)


def is_among(texts: pl.Series, tokens: pl.Series) -> pl.Series:
    """Whether each text is one of the tokens, however either spells a number."""
    ours, theirs = (side.to_frame().select(as_numbers(pl.first())).to_series() for side in (texts, tokens))
    return ours.is_in(theirs.implode()).fill_null(False)


def likeness(names: pl.Expr) -> pl.Expr:
    """A key that is equal for names that differ only in case, or as `1` and `1.0` do."""
    return as_numbers(names.str.to_lowercase())


def look_alikes(names: pl.Series) -> str | None:
    """An example of two of these distinct names that have one `likeness`, for a message, or None."""
    keys = names.to_frame().select(likeness(pl.first())).to_series()
    if keys.equals(names) or keys.n_unique() == len(keys):
        return None
    alike = names.filter(keys == keys.filter(keys.is_duplicated()).min()).sort()
    return " and ".join(map(quoted, alike.head(2)))
