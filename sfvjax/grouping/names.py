"""English names: articles, company suffixes, titles and middle initials."""

import polars as pl

from sfvjax.grouping.patterns import change_matching, matching, rewritten

# "A" is a letter, or changes the meaning, in "a minor", "a and b", "a few" and "a hundred".
_NO_ARTICLE = (
    r"^an? (?:and|major|minor|sharp|flat|plus|minus|positive|negative|few|little|only|then|not"
    r"|hundred|thousand|[mb]illion|trillion)\b"
)
_ARTICLE = r"^(?:the (\p{L}\S|\p{L}\.|[0-9]+\S* \p{L})|an? (\p{L}{3}))"
_LONG_SUFFIXES = {"company": "co", "corporation": "corp", "incorporated": "inc", "limited": "ltd"}
_LONG_SUFFIXES |= {"junior": "jr", "senior": "sr", "l l c": "llc", "l l p": "llp", "p l c": "plc"}
_LONG_TITLES = {"doctor": "dr", "professor": "prof", "reverend": "rev", "senator": "sen", "governor": "gov"}
_LONG_TITLES |= {"mister": "mr", "saint": "st", "mount": "mt"}
_SUFFIX_RULES = tuple((rf" {long}( inc| ltd| limited)?$", f" {short}$1") for long, short in _LONG_SUFFIXES.items())
_TITLE_RULES = tuple((f"^{long} ", f"{short} ") for long, short in _LONG_TITLES.items())
_SUFFIX = r"(\S{2})(?: and)?(?: (?:co|corp|inc|ltd|llc|llp|plc|gmbh))+$"
# Not "Mrs", since Mrs John Smith is not John Smith. Two words must remain, since Dr Pepper is not pepper.
_TITLE = r"^(?:mr|ms|dr|prof|rev|sir|dame|sen|rep|gov|gen|col|capt|lt|sgt|president) (\p{L}+ \p{L}{2}|\p{L}+ \p{L} )"
_INITIALS = r"^((?:\p{L}{2,} ){1,2})(?:\p{L} ){1,2}(\p{L}{2,}(?: jr| sr)?)$"


def without_article(texts: pl.Series) -> pl.Series:
    """Folded texts without a leading article, if a word follows it."""

    def dropped(some: pl.Series) -> pl.Series:
        return some.zip_with(pl.Series(matching(some, _NO_ARTICLE)), rewritten(some, ((_ARTICLE, "$1$2"),)))

    return change_matching(texts, "^(?:the|an?) ", dropped)


def abbreviated(texts: pl.Series) -> pl.Series:
    """Unpunctuated texts with the short form of each title and suffix."""
    texts = rewritten(texts, _SUFFIX_RULES, containing=f" (?:{'|'.join(_LONG_SUFFIXES)})")
    return rewritten(texts, _TITLE_RULES, containing=f"^(?:{'|'.join(_LONG_TITLES)}) ")


def shorter_names(texts: pl.Series) -> list[pl.Series]:
    """What abbreviated texts become without a suffix, a title, middle initials, or both of the last two."""

    def without(some: pl.Series, pattern: str, kept: str) -> pl.Series:
        return rewritten(some, ((pattern, kept),), containing=pattern)

    if not matching(texts, " ").any():
        return []
    untitled = without(texts, _TITLE, "$1")
    return [without(texts, _SUFFIX, "$1"), untitled, *(without(t, _INITIALS, "$1$2") for t in (texts, untitled))]
