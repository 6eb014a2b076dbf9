"""Dates, with a declared order of day and month."""

from dataclasses import dataclass

import polars as pl

from sfvjax._util.checks import check_choice
from sfvjax.errors import SettingError
from sfvjax.grouping.dates import dates
from sfvjax.grouping.patterns import rewritten
from sfvjax.grouping.text import folded
from sfvjax.types.locales import locale
from sfvjax.types.months import local_dates

_IN_DIGITS = r"^[0-9]{1,2}[./-] ?[0-9]{1,2}[./-] ?(?:[0-9]{2}|[0-9]{4})$"
_TIDYING = (
    (r"(?:t|,? (?:at )?)[0-9]{1,2}:[0-9]{2}[0-9:.]*(?: ?[ap]m)?(?:z| utc| ?[+-][0-9:]+)?$", ""),  # The time of day.
    (r"([0-9][./-]) ([0-9])", "$1$2"),
    (r"([0-9][./-]) ([0-9])", "$1$2"),  # The matches overlap in 3. 2. 2024.
    (r"^([0-9]{4})\.([0-9]{1,2})\.([0-9]{1,2})$", "$1-$2-$3"),
    (r"^([0-9]{4})([01][0-9])([0-3][0-9])$", "$1-$2-$3"),
    (r"^([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日일]$", "$1-$2-$3"),
    (r"^([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월]$", "$1-$2-xx"),
    (r"^([0-9]{4})$", "$1-xx-xx"),
)
_LEAP_YEAR = "2000"  # Every day of the year exists in it.


@dataclass(frozen=True)
class Date:
    """A day, or a month or a year alone. A time of day is left out.

    Attributes:
        order: "mdy", "dmy" or "ymd", for dates in digits that do not begin with a four-digit year. With no order,
            one that could be two days does not parse.
        language: That of the months' names besides English, such as "pl". Default: any country's. A name that is
            two different months in two languages then does not parse.

    >>> Date("mdy")(pl.Series(["02/03/2024", "3. Februar 2024", "2024-02-30"]))["reading"].to_list()
    ['2024-02-03', '2024-02-03', None]
    """

    order: str | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        if self.order is not None:
            check_choice("order", self.order, ("mdy", "dmy", "ymd"))
        if self.language is not None and locale(str(self.language)) is None:
            raise SettingError(f"A language is a code such as de or pt_BR, not {self.language!r}.")

    def __call__(self, texts: pl.Series) -> pl.DataFrame:
        texts = rewritten(folded(texts), _TIDYING)
        in_digits = texts.str.contains(_IN_DIGITS)
        slashed = texts.str.replace_all("[.-]", "/")
        if self.order is None:
            month_first, day_first = _in_order(slashed, "mdy"), _in_order(slashed, "dmy")
            ordered = month_first.fill_null(day_first).set((month_first != day_first).fill_null(False), None)
        else:
            ordered = _in_order(slashed, self.order)
        as_in_a_workbook = texts.str.to_date("%d-%b-%y", strict=False).cast(pl.String)
        reading = ordered.zip_with(in_digits, dates(texts).fill_null(as_in_a_workbook))
        if len(unread := reading.is_null().arg_true()):
            reading.scatter(unread, local_dates(texts[unread], self.language))
        example = reading.str.replace("XXXX", _LEAP_YEAR).str.replace_all("XX", "01")
        is_impossible = example.str.to_date("%Y-%m-%d", strict=False).is_null()
        return reading.set(is_impossible, None).to_frame("reading")


def _in_order(texts: pl.Series, order: str) -> pl.Series:
    """`YYYY-MM-DD`, or null. A year of two digits is one from 1970 to 2069."""
    short = "/".join(f"%{part}" for part in order)
    with_short_year, with_long_year = (
        texts.str.to_date(form, strict=False) for form in (short, short.replace("y", "Y"))
    )
    has_long_year = texts.str.contains("[0-9]{4}")
    return with_long_year.zip_with(has_long_year, with_short_year).cast(pl.String)
