"""The normal form of each string, and the shorter forms that may stand for it."""

import polars as pl

from sfvjax.grouping.dates import dates
from sfvjax.grouping.names import abbreviated, shorter_names, without_article
from sfvjax.grouping.numerals import numerals
from sfvjax.grouping.text import change_matching, folded, rewritten, unpunctuated, unspaced

_MONTH = r"(?-u:\b)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MAYBE_DATE = rf"^(?:[0-9]{{4}}|xxxx)[/-][0-9x]|^[0-9]+[./-][0-9]+[./-][0-9]{{4}}|{_MONTH}.*[0-9]|[0-9].*{_MONTH}"
_DATE = r"^[0-9X]{4}-[0-9X]{2}-[0-9X]{2}$"
_DAY_AND_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[t ][0-9]"
_DATE_TIME = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]([0-9]{2}:[0-9]{2})(?::00(?:\.0+)?)?($|z$|[+-][0-9:]+$)"
_DATE_TIME_RULES = ((_DATE_TIME, "$1 $2$3"), (r"^([0-9-]{10})t([0-9]{2}:)", "$1 $2"))
# A date without its day, as its year alone, and without its year.
_SHORTER_DATES = (
    (r"^([0-9]{4}-[0-9]{2})-[0-9]{2}$", "$1-XX"),
    (r"^([0-9]{4})-.*", "$1"),
    (r"^[0-9]{4}(-[0-9]{2}-[0-9]{2})$", "XXXX$1"),
)


def normal_words(texts: pl.Series, names: bool = True) -> pl.Series:
    """Each text in its normal form, with the spaces between its words."""
    texts = change_matching(folded(texts), _MAYBE_DATE, _dated)
    words = numerals(unpunctuated(without_article(texts) if names else texts))
    return texts.zip_with(texts.str.contains(_DATE), abbreviated(words) if names else words)


def _dated(texts: pl.Series) -> pl.Series:
    """Dates and times in ISO form, with a year alone as its number. Other texts stay as they are."""
    found = dates(texts.str.strip_chars(".,;\"' ")).str.replace(r"^([0-9]{4})-XX-XX$", "$1")
    return found.fill_null(rewritten(texts, _DATE_TIME_RULES))


def normal_forms(texts: pl.Series, names: bool = True) -> tuple[pl.Series, pl.DataFrame]:
    """A key for each text, and links from the texts to the keys that say less than they do.

    A link has `text` (a position), `full` and `short`. `full` is the text's key, or for a date with a time, the
    key of its day: nothing joins such a text, but it can make a year or a month ambiguous.
    """
    words = normal_words(texts, names)
    rows = pl.DataFrame({"full": words}).with_row_index("text")
    full = pl.col("full")
    dated = rows.filter(full.str.contains(f"{_DATE}|{_DAY_AND_TIME}")).with_columns(full.str.head(len("YYYY-MM-DD")))
    found = [dated.with_columns(short=full.str.replace(*rule)) for rule in _SHORTER_DATES]
    found += [rows.with_columns(short=short) for short in (shorter_names(words) if names else [])]
    links = pl.concat(found).filter(full != pl.col("short")).unique()
    return unspaced(words), links.with_columns(unspaced(links["full"]), unspaced(links["short"]))
