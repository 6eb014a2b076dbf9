"""The ways to write a date. Each is read as `YYYY-MM-DD`, with X for the parts that it leaves out.

A form is a pattern with the groups `y`, `m` and `d`. `dates` looks at any text, so it tries only the forms that cannot
be anything but one date. `declared_dates` reads texts that are known to be dates. It tries those forms and more, and
then Babel's names for the months in other languages. Babel is loaded only for a text that no form reads.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from sfvjax._util.locales import locale, official_languages
from sfvjax.grouping.text import folded, map_texts, rewritten

_MONTHS = ["january", "february", "march", "april", "may", "june", "july"]
_MONTHS += ["august", "september", "october", "november", "december"]
_MONTH_NUMBERS = {name[:n]: f"{k:02}" for k, name in enumerate(_MONTHS, 1) for n in (3, 9)} | {"sept": "09"}
MONTH_ABBREVIATIONS = {name[:3]: name for name in _MONTHS} | {"sept": "september"}
_SHORT_MONTH = "|".join(name[:3] for name in _MONTHS)
_MONTH = rf"(?<m>{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY = r"(?<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:[ ,/-]+(?:of )?(?<y>[0-9]{4}))"
_WEEKDAY = r"^(?:on |in )?(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?[.,]* )?(?:the )?"

_EVIDENT_FORMS = (
    r"^(?<y>[0-9]{4}|xxxx)-(?<m>[0-9]{1,2}|xx)-(?<d>[0-9]{1,2}|xx)$",
    r"^(?<y>[12][0-9]{3})/(?<m>[0-9]{1,2})/(?<d>[0-9]{1,2})$",
    r"^(?<y>[12][0-9]{3})-(?<m>[0-9]{2}|xx)(?<d>)$",
    rf"{_WEEKDAY}{_MONTH} (?:the )?{_DAY}{_YEAR}?$",
    rf"{_WEEKDAY}{_DAY}[ ./-]+(?:of )?{_MONTH}{_YEAR}?$",
    rf"{_WEEKDAY}{_MONTH}{_YEAR}(?<d>)$",
)
# In 3/4/2001 either number may be the day. These two forms hold only where one of them must be.
_FORMS_WITH_EVIDENT_DAY = (
    r"^(?<d>1[3-9]|2[0-9]|3[01])[./-](?<m>[0-9]{1,2})[./-](?<y>[0-9]{4})$",
    r"^(?<m>[0-9]{1,2})[./-](?<d>1[3-9]|2[0-9]|3[01])[./-](?<y>[0-9]{4})$",
)
# A cheap test that every text in one of the forms above passes.
_MONTH_START = rf"(?-u:\b)(?:{_SHORT_MONTH})"
MAYBE_DATE = (
    rf"^(?:[0-9]{{4}}|xxxx)[/-][0-9x]|^[0-9]+[./-][0-9]+[./-][0-9]{{4}}|{_MONTH_START}.*[0-9]|[0-9].*{_MONTH_START}"
)

# These are read only where a date is declared, since most could also be numbers, versions or codes.
_DECLARED_FORMS = (
    r"^(?<y>[0-9]{4})\.(?<m>[0-9]{1,2})\.(?<d>[0-9]{1,2})$",
    r"^(?<y>[0-9]{4})(?<m>[01][0-9])(?<d>[0-3][0-9])$",
    r"^(?<y>[0-9]{4}) ?[年년] ?(?<m>[0-9]{1,2}) ?[月월](?: ?(?<d>[0-9]{1,2}) ?[日일])?$",
    r"^(?<y>[0-9]{4})(?<m>)(?<d>)$",
    rf"^(?<d>[0-9]{{1,2}})-(?<m>{_SHORT_MONTH})- ?(?<y>[0-9]{{1,2}})$",  # As in a workbook.
)
# It takes the names of its groups from an order such as "dmy".
_FORM_IN_ORDER = r"^(?<%s>[0-9]{1,2})[./-](?<%s>[0-9]{1,2})[./-](?<%s>[0-9]{2}|[0-9]{4})$"
_TIDYING = (
    (r"(?:t|,? (?:at )?)[0-9]{1,2}:[0-9]{2}[0-9:.]*(?: ?[ap]m)?(?:z| utc| ?[+-][0-9:]+)?$", ""),  # The time of day.
    *[(r"([0-9][./-]) ([0-9])", "$1$2")] * 2,  # It comes twice because its matches overlap in 3. 2. 2024.
)
_FIRST_SHORT_YEAR = 1970  # A year of two digits is one of the hundred that start with this one.
_LEAP_YEAR = "2000"  # Every day of the year exists in it.

# In other languages the words may come in any order, around at most one day and one year.
_WORD = r"[\p{L}\p{M}]+"
_ORDINAL_ENDING = r"\b([0-9]{1,2})(?:er|[oe])\b"
_LONE_DAY = r"(?:^|[^0-9])([0-9]{1,2})(?:$|[^0-9])"
_LONE_YEAR = r"(?:^|[^0-9])([0-9]{4})(?:$|[^0-9])"
_FIELDS = re.compile(r"'([^']*)'|[A-Za-z]+")  # In Babel's pattern of a date, letters outside quotes are its fields.
_NO_MONTH = 0  # In place of a month's number, for a weekday or a word such as `de`.


def dates(texts: pl.Series) -> pl.Series:
    """The date in each folded text, or null if it is ambiguous or may be no date. A bare year is none.

    >>> dates(pl.Series(["3rd of may 2001", "may 2001", "3/4/2001", "2001"])).to_list()
    ['2001-05-03', '2001-05-XX', None, None]
    """
    return _read_forms(texts, _EVIDENT_FORMS + _FORMS_WITH_EVIDENT_DAY)


def declared_dates(texts: pl.Series, order: str | None, language: str | None) -> pl.Series:
    """The date in each folded text, or null if it is ambiguous or not in the calendar. A time of day is left out.

    Args:
        order, language: As for `sfvjax.types.Date`.
    """
    texts = rewritten(texts, _TIDYING)
    found = _read_forms(texts, _EVIDENT_FORMS + _DECLARED_FORMS).fill_null(_read_in_order(texts, order))
    if len(unread := found.is_null().arg_true()):
        found.scatter(unread, _read_local(texts[unread], language))
    example = found.str.replace("XXXX", _LEAP_YEAR).str.replace_all("XX", "01")
    is_impossible = example.str.to_date("%Y-%m-%d", strict=False).is_null()
    return found.set(is_impossible, None)


def _read_forms(texts: pl.Series, forms: Sequence[str]) -> pl.Series:
    """The date by the first form that each text has, or null."""
    matches = [texts.str.extract_groups(form).struct.unnest() for form in forms]
    parts = pl.select(pl.coalesce(match[part] for match in matches).alias(part) for part in "ymd")
    return _in_iso_form(parts).alias(texts.name)


def _read_in_order(texts: pl.Series, order: str | None) -> pl.Series:
    """The dates that are three numbers in an order. With none, those on which "mdy" and "dmy" do not disagree."""
    if order is not None:
        return _read_forms(texts, [_FORM_IN_ORDER % tuple(order)])
    month_first, day_first = _read_in_order(texts, "mdy"), _read_in_order(texts, "dmy")
    is_ambiguous = (month_first != day_first).fill_null(False)
    return month_first.fill_null(day_first).set(is_ambiguous, None)


def _in_iso_form(parts: pl.DataFrame) -> pl.Series:
    """`YYYY-MM-DD` from the texts `y`, `m` and `d`. It is null where `m` is null, or a part is out of range."""

    def two_digits(part: pl.Expr, most: int) -> pl.Expr:
        number = part.cast(pl.Int32, strict=False)
        return pl.when(number.is_null()).then(pl.lit("XX")).when(number.is_between(1, most)).then(part.str.zfill(2))

    given = pl.col("y").fill_null("xxxx").str.to_uppercase()
    with_century = _FIRST_SHORT_YEAR + (given.cast(pl.Int32, strict=False) - _FIRST_SHORT_YEAR) % 100
    year = pl.when(given.str.len_bytes() == len("YYYY")).then(given).otherwise(with_century.cast(pl.String))
    month, day = two_digits(pl.col("m").replace(_MONTH_NUMBERS), 12), two_digits(pl.col("d"), 31)
    joined = pl.concat_str(year, month, day, separator="-")
    return parts.select(pl.when(pl.col("m").is_not_null()).then(joined)).to_series()


class _MonthName(NamedTuple):
    month: int
    words: frozenset[str]
    other_words: frozenset[str]  # What else a date in its language may have.


def _read_local(texts: pl.Series, language: str | None) -> pl.Series:
    """The dates whose months are named in a language, or null.

    With no language, all the official ones are tried, and those in which the text is a date must agree on its month.
    """
    texts = texts.str.replace(_ORDINAL_ENDING, "$1")
    day, year = texts.str.extract(_LONE_DAY), texts.str.extract(_LONE_YEAR)
    numbers = day.is_not_null().cast(int) + year.is_not_null().cast(int)
    may_be_date = (numbers > 0) & (numbers == texts.str.count_matches("[0-9]+"))
    words = texts.str.extract_all(_WORD).list.join(" ").set(~may_be_date, "")
    distinct = words.unique()
    months = map_texts(distinct, lambda text: _named_month(text, language))
    month = words.replace(distinct, months).replace("", None)
    return _in_iso_form(pl.DataFrame({"y": year, "m": month, "d": day}))


def _named_month(text: str, language: str | None) -> str:
    """The number of the one month that some words name, or an empty string."""
    words = set(text.split())
    names = (name for word in words for name in _month_names(language).get(word, ()))
    months = {name.month for name in names if name.words <= words and words - name.words <= name.other_words}
    return str(months.pop()) if len(months) == 1 else ""


@cache
def _month_names(language: str | None) -> dict[str, list[_MonthName]]:
    """The names of the months, by one of their words."""
    languages = official_languages() if language is None else (language,)
    rows = [(each, month, text) for each in languages for month, text in _vocabulary(each)]
    vocabulary = pl.DataFrame(rows, ["language", "month", "text"], orient="row")
    vocabulary = vocabulary.filter(~pl.col("text").str.contains(r"\d"))
    vocabulary = vocabulary.with_columns(text=folded(vocabulary["text"]).str.extract_all(_WORD))
    names = defaultdict(list)
    for own in vocabulary.partition_by("language"):
        other_words = frozenset(word for words in own.filter(month=_NO_MONTH)["text"].to_list() for word in words)
        for _, month, words in own.filter(pl.col("month") != _NO_MONTH).rows():
            names[words[-1]].append(_MonthName(month, frozenset(words), other_words))
    return dict(names)


def _vocabulary(language: str) -> set[tuple[int, str]]:
    """Each month's number with its names, and the other words of dates."""
    if (data := locale(language)) is None:
        return set()
    styles = [(context, width) for context in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    months = {entry for context, width in styles for entry in data.months[context][width].items()}
    weekdays = {name for context, width in styles for name in data.days[context][width].values()}
    literals = {_FIELDS.sub(r" \1 ", form.pattern) for form in data.date_formats.values()}
    return months | {(_NO_MONTH, text) for text in weekdays | literals}
