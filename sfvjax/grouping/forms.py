"""The normal form of each text, and the shorter forms that may stand for it.

Beyond case and punctuation, the rules know dates, numbers, English names, and symbols whose case matters.
"""

from collections import Counter
from string import ascii_lowercase

import polars as pl

from sfvjax._util.columns import frame_of
from sfvjax.grouping.dates import MAYBE_DATE, dates
from sfvjax.grouping.markup import without_markup
from sfvjax.grouping.numerals import numerals
from sfvjax.grouping.text import NOT_ASCII, change_matching, folded, rewritten, unpunctuated, unspaced

NO_LINKS = pl.DataFrame(schema={"text": pl.UInt32, "full": pl.String, "short": pl.String})

# Dates.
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

# English names. "A" is a letter, or changes the meaning, in "a minor", "a and b", "a few" and "a hundred".
_NO_ARTICLE = (
    r"^an? (?:and|major|minor|sharp|flat|plus|minus|positive|negative|few|little|only|then|not"
    r"|hundred|thousand|[mb]illion|trillion)\b"
)
_ARTICLES = ("the", "a", "an")
_ARTICLE = r"^(?:the (\p{L}\S|\p{L}\.|[0-9]+\S* \p{L})|an? (\p{L}{3}))"
_LONG_SUFFIXES = {"company": "co", "corporation": "corp", "incorporated": "inc", "limited": "ltd"}
_LONG_SUFFIXES |= {"junior": "jr", "senior": "sr", "l l c": "llc", "l l p": "llp", "p l c": "plc"}
_LONG_TITLES = {"doctor": "dr", "professor": "prof", "reverend": "rev", "senator": "sen", "governor": "gov"}
_LONG_TITLES |= {"mister": "mr", "saint": "st", "mount": "mt"}
_SUFFIX_RULES = tuple((rf" {long}( inc| ltd| limited)?$", f" {short}$1") for long, short in _LONG_SUFFIXES.items())
_TITLE_RULES = tuple((f"^{long} ", f"{short} ") for long, short in _LONG_TITLES.items())
_COMPANY_SUFFIXES = ("co", "corp", "inc", "ltd", "llc", "llp", "plc", "gmbh")
_SUFFIX = rf"(\S{{2}})(?: and)?(?: (?:{'|'.join(_COMPANY_SUFFIXES)}))+$"
# Not "Mrs", since Mrs John Smith is not John Smith. Two words must remain, since Dr Pepper is not pepper.
_TITLES = ["mr", "ms", "dr", "prof", "rev", "sir", "dame", "sen", "rep", "gov", "gen", "col", "capt"]
_TITLES += ["lt", "sgt", "president"]
_TITLE = rf"^(?:{'|'.join(_TITLES)}) (\p{{L}}+ \p{{L}}{{2}}|\p{{L}}+ \p{{L}} )"
_INITIALS = r"^((?:\p{L}{2,} ){1,2})(?:\p{L} ){1,2}(\p{L}{2,}(?: jr| sr)?)$"
# A text with none of these words has no article, title, suffix or initial for the rules above to find.
NAME_WORDS = frozenset([*_ARTICLES, *_LONG_SUFFIXES, *_LONG_TITLES, *_COMPANY_SUFFIXES, *_TITLES, *ascii_lowercase])

# Symbols, whose case is part of their meaning, such as the mW that is not MW.
# Each unit has only the prefixes in use. With all those of the SI, `3 PM` and `5 MM` would name units of their own.
_SI = ("m", "g", "s", "A", "Ah", "V", "W", "Wh", "J", "N", "Pa", "Hz", "\u03a9", "\u2126", "eV", "Bq", "L")
_PREFIXED = {
    ("p", "n", "\u00b5", "\u03bc", "m"): (*_SI, "M", "S", "T"),
    ("M",): (*_SI, "t"),
    ("P",): ("W", "Wh", "J"),
    ("k", "K", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti"): ("b", "B", "bps", "Bps"),
    ("",): ("Pa", "Nm", "cal", "Cal", "bps", "Bps"),
}
_UNITS = [prefix + unit for prefixes, units in _PREFIXED.items() for prefix in prefixes for unit in units]
_NAMESAKES = Counter(unit.lower() for unit in _UNITS)
_UNIT = "|".join(unit for unit in _UNITS if _NAMESAKES[unit.lower()] > 1)
_AMOUNT = r"(?:^|[^$€£¥₹0-9.,A-Za-z])[0-9.,]*[0-9]"  # Not an amount of money, after which m and M are both a million.
_SYMBOLS = (
    rf"{_AMOUNT} ?({_UNIT}|[mM])(?:$|[^A-Za-z])",
    rf"{_AMOUNT} ([gGsStThHbBAÅ])(?:$|/)",  # Elsewhere these are letters, as in 221b and 12 S Main St.
    rf"^({_UNIT})(?:$|/)",
    r"(?:^| )(-[A-Za-z])(?:$| )",  # An option of a command.
    r"(\\[A-Za-z]+)",  # A command in LaTeX.
    # A chemical formula or an identifier: a word that mixes the cases after its first letter, and then has a digit.
    r"(?:^|[^A-Za-z0-9])([A-Za-z0-9]{0,30}(?:[A-Za-z0-9][A-Z][a-z]|[a-z][A-Z])[A-Za-z]{0,30}[0-9][A-Za-z0-9]*)",
)
HAS_SYMBOL = "|".join(_SYMBOLS)
_ONLY_SYMBOLS = (
    (f"(?s).*?(?:{HAS_SYMBOL})|.+", "".join(f"${group + 1}" for group in range(len(_SYMBOLS)))),
    ("K(b|B)", "k$1"),
)
_BEFORE_SYMBOLS = "\n"  # No normal form has one.


def normal_forms(texts: pl.Series, names: bool = True) -> tuple[pl.Series, pl.DataFrame]:
    """A key for each text, and links from the texts to the keys that say less than they do.

    A link has `text` (a position), `full` and `short`. `full` is the text's key, or for a date with a time, the
    key of its day: nothing joins such a text, but it can make a year or a month ambiguous.
    """
    texts = without_markup(texts)
    words = normal_words(texts, names)
    pairs = [(words, short) for short in (_shorter_names(words) if names else [])]
    if (is_dated := words.str.contains(f"{_DATE}|{_DAY_AND_TIME}")).any():
        days = words.str.head(len("YYYY-MM-DD")).set(~is_dated, None)
        pairs += [(days, rewritten(days, (rule,))) for rule in _SHORTER_DATES]
    links = [_links(full, short) for full, short in pairs if not full.equals(short)]
    return _with_symbols(texts, unspaced(words), pl.concat([NO_LINKS, *links]))


def normal_words(texts: pl.Series, names: bool = True) -> pl.Series:
    """Each text in its normal form, with the spaces between its words."""
    texts = change_matching(folded(texts), MAYBE_DATE, _with_iso_dates)
    words = numerals(unpunctuated(_without_article(texts) if names else texts))
    words = _abbreviated(words) if names else words
    return texts.zip_with(texts.str.contains(_DATE), words)


def symbols(texts: pl.Series) -> pl.Series:
    """Each text's symbols end to end, in their own case. A unit in a case that names none, as in `5 mw`, is no symbol.

    >>> symbols(pl.Series(["5 mW", "5 MW", "5 mw", "2 Mb/s", "CoCl2", "London"])).to_list()
    ['mW', 'MW', '', 'Mb', 'CoCl2', '']
    """
    return change_matching(rewritten(texts, _ONLY_SYMBOLS), NOT_ASCII, lambda some: some.str.normalize("NFKC"))


def _with_iso_dates(texts: pl.Series) -> pl.Series:
    """Dates and times in ISO form, with a year alone as its number. Other texts stay as they are."""
    found = dates(texts.str.strip_chars(".,;\"' ")).str.replace(r"^([0-9]{4})-XX-XX$", "$1")
    return found.fill_null(rewritten(texts, _DATE_TIME_RULES))


def _without_article(texts: pl.Series) -> pl.Series:
    """Folded texts without a leading article, if a word follows it."""

    def dropped(some: pl.Series) -> pl.Series:
        return some.zip_with(some.str.contains(_NO_ARTICLE), rewritten(some, ((_ARTICLE, "$1$2"),)))

    return change_matching(texts, f"^(?:{'|'.join(_ARTICLES)}) ", dropped)


def _abbreviated(texts: pl.Series) -> pl.Series:
    """Unpunctuated texts with the short form of each title and suffix."""
    texts = rewritten(texts, _SUFFIX_RULES, containing=f" (?:{'|'.join(_LONG_SUFFIXES)})")
    return rewritten(texts, _TITLE_RULES, containing=f"^(?:{'|'.join(_LONG_TITLES)}) ")


def _shorter_names(texts: pl.Series) -> list[pl.Series]:
    """What abbreviated texts become without a suffix, a title, middle initials, or both of the last two."""

    def without(some: pl.Series, pattern: str, kept: str) -> pl.Series:
        return rewritten(some, ((pattern, kept),), containing=pattern)

    untitled = without(texts, _TITLE, "$1")
    without_initials = [without(names, _INITIALS, "$1$2") for names in (texts, untitled)]
    return [without(texts, _SUFFIX, "$1"), untitled, *without_initials]


def _with_symbols(texts: pl.Series, keys: pl.Series, links: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """End each key with its text's symbols. The key without them is a shorter form, so `5 mw` can join `5 mW`."""
    if not (has_symbol := texts.str.contains(HAS_SYMBOL)).any():
        return keys, links
    text = has_symbol.arg_true()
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
