"""The normal form of each string, and the shorter forms that may stand for it."""

import polars as pl

from sfvjax.values.dates import dates
from sfvjax.values.names import abbreviated, shorter_names, without_article
from sfvjax.values.numerals import numerals
from sfvjax.values.text import folded, rewritten, unpunctuated, unspaced, where

_MONTH = r"(?-u:\b)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MAYBE_DATE = rf"^(?:[0-9]{{4}}|xxxx)[/-][0-9x]|^[0-9]+[./-][0-9]+[./-][0-9]{{4}}|{_MONTH}.*[0-9]|[0-9].*{_MONTH}"
_DATE = r"^[0-9X]{4}-[0-9X]{2}-[0-9X]{2}$"
_DATE_TIME = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]([0-9]{2}:[0-9]{2})(?::00(?:\.0+)?)?($|z$|[+-][0-9:]+$)"
_DATE_TIME_RULES = ((_DATE_TIME, "$1 $2$3"), (r"^([0-9-]{10})t([0-9]{2}:)", "$1 $2"))
_SHORTER_DATES = (
    (r"^([0-9]{4}-[0-9]{2})-[0-9]{2}$", "$1-XX"),
    (r"^([0-9]{4})-.*", "$1"),
    (r"^[0-9]{4}(-[0-9]{2}-[0-9]{2})$", "XXXX$1"),
)


def normal_words(texts: pl.Series, names: bool = True) -> pl.Series:
    """Each text in its normal form, with the spaces between its words."""
    texts = folded(texts)
    texts = where(texts, _MAYBE_DATE, _dated)
    texts = numerals(unpunctuated(without_article(texts) if names else texts))
    return abbreviated(texts) if names else texts


def _dated(texts: pl.Series) -> pl.Series:
    found = dates(texts.str.strip_chars(".,;\"' ")).str.replace(r"^([0-9]{4})-XX-XX$", "$1")
    return found.fill_null(rewritten(texts, _DATE_TIME_RULES))


def normal_forms(texts: pl.Series, names: bool = True) -> tuple[pl.Series, pl.DataFrame]:
    """A key for each text, and a frame of `full, short`: keys, and the keys of what says less than they do."""
    words = normal_words(texts, names)
    dated = words.filter(words.str.contains(_DATE))
    pairs = [(dated, dated.str.replace(*rule)) for rule in _SHORTER_DATES]
    pairs += [(words, short) for short in (shorter_names(words) if names else [])]
    links = pl.concat([pl.DataFrame({"full": full, "short": short}).filter(full != short) for full, short in pairs])
    return unspaced(words), pl.DataFrame([unspaced(column) for column in links]).unique()
