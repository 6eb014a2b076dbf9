"""The normal form of each string, and the shorter forms that may stand for it."""

import polars as pl

from sfvjax._util.columns import frame_of
from sfvjax.grouping.dates import dates
from sfvjax.grouping.names import abbreviated, shorter_names, without_article
from sfvjax.grouping.numerals import numerals
from sfvjax.grouping.patterns import change_matching, matching, rewritten
from sfvjax.grouping.symbols import HAS_SYMBOL, symbols
from sfvjax.grouping.text import folded, unpunctuated, unspaced

NO_LINKS = pl.DataFrame(schema={"text": pl.UInt32, "full": pl.String, "short": pl.String})
_BEFORE_SYMBOLS = "\n"  # No normal form has one.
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
    words = abbreviated(words) if names else words
    return texts.zip_with(pl.Series(is_date), words) if (is_date := matching(texts, _DATE)).any() else words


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
    pairs = [(words, short) for short in (shorter_names(words) if names else [])]
    if (is_dated := matching(words, f"{_DATE}|{_DAY_AND_TIME}")).any():
        days = words.str.head(len("YYYY-MM-DD")).set(pl.Series(~is_dated), None)
        pairs += [(days, rewritten(days, (rule,))) for rule in _SHORTER_DATES]
    links = [_links(full, short) for full, short in pairs if not full.equals(short)]
    return _with_symbols(texts, unspaced(words), pl.concat([NO_LINKS, *links]))


def _with_symbols(texts: pl.Series, keys: pl.Series, links: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """End each key with its text's symbols. The key without them is a shorter form, so `5 mw` can join `5 mW`."""
    if not (has_symbol := matching(texts, HAS_SYMBOL)).any():
        return keys, links
    text = pl.Series(has_symbol).arg_true()
    own = frame_of(text=text, full=keys[text], short=keys[text])
    endings = frame_of(text=text, ending=_BEFORE_SYMBOLS + symbols(texts[text]))
    every = pl.concat([own, links]).join(endings, on="text", how="left", maintain_order="left").fill_null("")
    full = every["full"] + every["ending"]
    to_plain = frame_of(text=every["text"], full=full, short=every["short"])
    to_cased = frame_of(text=every["text"], full=full, short=every["short"] + every["ending"])
    return keys.clone().scatter(text, full.head(len(text))), pl.concat([to_plain, to_cased.slice(len(text))])


def _links(full: pl.Series, short: pl.Series) -> pl.DataFrame:
    text = (full != short).arg_true()
    return frame_of(text=text, full=unspaced(full[text]), short=unspaced(short[text]))
