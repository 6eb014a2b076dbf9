"""Dates whose months are named in other languages. The names are Babel's."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import polars as pl

from sfvjax.grouping.patterns import map_texts
from sfvjax.grouping.text import folded
from sfvjax.types.locales import locale, official_languages

_WORD = r"[\p{L}\p{M}]+"
_ORDINAL_ENDING = r"\b([0-9]{1,2})(?:er|[oe])\b"
_DAY = r"(?:^|[^0-9])([0-9]{1,2})(?:$|[^0-9])"
_YEAR = r"(?:^|[^0-9])([0-9]{4})(?:$|[^0-9])"
_FIELDS = re.compile(r"'([^']*)'|[A-Za-z]+")  # In a pattern of a date, letters outside quotes stand for its fields.
_BESIDE = 0  # In place of a month, for a weekday or a word such as `de`.


class _Name(NamedTuple):
    month: int
    words: frozenset[str]
    beside: frozenset[str]  # the other words that a date in its language may have


def local_dates(texts: pl.Series, language: str | None) -> pl.Series:
    """Each folded text as `YYYY-MM-DD`, with X for what it leaves out, or null.

    With no language, all the official ones are tried, and those in which the text is a date must agree on its month.
    """
    texts = texts.str.replace(_ORDINAL_ENDING, "$1")
    day, year = texts.str.extract(_DAY), texts.str.extract(_YEAR)
    numbers = day.is_not_null().cast(int) + year.is_not_null().cast(int)
    may_be_date = (numbers > 0) & (numbers == texts.str.count_matches("[0-9]+")) & (day != "0").fill_null(True)
    words = texts.str.extract_all(_WORD).list.join(" ").set(~may_be_date, "")
    distinct = words.unique()
    month = words.replace(distinct, map_texts(distinct, lambda text: _month(text, language))).replace("", None)
    return year.fill_null("XXXX") + "-" + month + "-" + day.str.zfill(2).fill_null("XX")


def _month(text: str, language: str | None) -> str:
    """The two digits of the one month that some words name, or an empty string."""
    words = set(text.split())
    names = (name for word in words for name in _names(language).get(word, ()))
    months = {name.month for name in names if name.words <= words and words - name.words <= name.beside}
    return f"{months.pop():02}" if len(months) == 1 else ""


@cache
def _names(language: str | None) -> dict[str, list[_Name]]:
    """The names of the months, by one of their words."""
    languages = official_languages() if language is None else (language,)
    rows = [(each, month, text) for each in languages for month, text in _vocabulary(each)]
    vocabulary = pl.DataFrame(rows, ["language", "month", "text"], orient="row")
    vocabulary = vocabulary.filter(~pl.col("text").str.contains(r"\d"))
    vocabulary = vocabulary.with_columns(text=folded(vocabulary["text"]).str.extract_all(_WORD))
    names = defaultdict(list)
    for own in vocabulary.partition_by("language"):
        beside = frozenset(word for words in own.filter(month=_BESIDE)["text"].to_list() for word in words)
        for _, month, words in own.filter(pl.col("month") != _BESIDE).rows():
            names[words[-1]].append(_Name(month, frozenset(words), beside))
    return dict(names)


def _vocabulary(language: str) -> set[tuple[int, str]]:
    """Each month with its names, and the other words of dates."""
    if (data := locale(language)) is None:
        return set()
    forms = [(context, width) for context in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    months = {entry for context, width in forms for entry in data.months[context][width].items()}
    weekdays = {name for context, width in forms for name in data.days[context][width].values()}
    literals = {_FIELDS.sub(r" \1 ", form.pattern) for form in data.date_formats.values()}
    return months | {(_BESIDE, text) for text in weekdays | literals}
