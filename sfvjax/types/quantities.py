"""The types of numbers, amounts of money and dates, which hold the settings for the grammars in `grouping`."""

import re
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from sfvjax._util.checks import check_choice, check_number
from sfvjax._util.locales import locale
from sfvjax.errors import SettingError
from sfvjax.grouping.dates import declared_dates
from sfvjax.grouping.numerals import read_numbers, without_latex
from sfvjax.grouping.text import folded
from sfvjax.types.currencies import MONEY_SCALE_WORDS, decimal_marks, split_currency

_TOLERANCE = re.compile(r"([0-9]*\.?[0-9]+(?:e-?[0-9]+)?) ?(%?)")


@dataclass(frozen=True)
class Number:
    """A number, with any separators, as a percentage or a fraction, in words or in LaTeX.

    Attributes:
        tolerance: Numbers of a slot that lie this close are one value. It is an amount, or a share such as "1%".
            Default: estimate it from the claims. It is then 0 where the sources copy exact figures, and for money.
        decimal: "." or ",": the decimal mark in `1,234` and `1.234`, which do not show it. Default: a point, unless
            a currency tells otherwise, as for `Money`.

    >>> Number()(pl.Series(["1,234.5", "1.234,5", "50%", r"\\frac{1}{2}", "many"]))["number"].to_list()
    [1234.5, 1234.5, 0.5, 0.5, None]
    """

    tolerance: float | str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        _check_settings(self.tolerance, self.decimal)

    def __call__(self, texts: pl.Series) -> pl.DataFrame:
        amounts, currency = split_currency(without_latex(texts), local=None, is_money=False)
        decimal = self.decimal or decimal_marks(amounts, currency, local=None, is_money=False)
        return read_numbers(amounts, decimal).with_columns(unit=currency)


@dataclass(frozen=True)
class Money:
    """An amount of money. It is read as a `Number`, and may also end in `k`, `m` or `bn`.

    Attributes:
        currency: The ISO code for amounts that name none, and for `$` or `¥` if it uses that sign. Default: such an
            amount takes the currency of its slot, `$` is USD and `¥` is JPY. A code that ISO lacks, such as BTC,
            is read only if it is given here.
        tolerance: As for `Number`. Default: 0.
        decimal: As for `Number`. Default: the currency tells, so `2.400 €` is thousands and `2.400 KWD` is not.
            `$2.400` may be either, and does not parse.

    >>> Money()(pl.Series(["$1.2m", "1 200 000 USD", "(5,50 €)"])).select("number", "unit").rows()
    [(1200000.0, 'USD'), (1200000.0, 'USD'), (-5.5, 'EUR')]
    """

    currency: str | None = None
    tolerance: float | str | None = None
    decimal: str | None = None
    is_exact: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _check_settings(self.tolerance, self.decimal)
        if self.currency is not None and not re.fullmatch("[A-Z]{3}", str(self.currency)):
            raise SettingError(f"A currency is a code such as USD, not {self.currency!r}.")

    def __call__(self, texts: pl.Series) -> pl.DataFrame:
        amounts, currency = split_currency(without_latex(texts), self.currency, is_money=True)
        unit = currency if self.currency is None else currency.fill_null(self.currency)
        decimal = self.decimal or decimal_marks(amounts, currency, self.currency, is_money=True)
        return read_numbers(amounts, decimal, MONEY_SCALE_WORDS).with_columns(unit=unit)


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
        return declared_dates(folded(texts), self.order, self.language).to_frame("reading")


def read_tolerance(tolerance: float | str) -> tuple[float, bool]:
    """The size of a tolerance, and whether that is a share of the number."""
    if not isinstance(tolerance, str):
        check_number("tolerance", tolerance)
        return float(tolerance), False
    if not (found := _TOLERANCE.fullmatch(tolerance)):
        raise SettingError(f"A tolerance is an amount such as 0.5, or a share such as '1%', not {tolerance!r}.")
    return (float(found[1]) / 100, True) if found[2] else (float(found[1]), False)


def _check_settings(tolerance: float | str | None, decimal: str | None) -> None:
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if tolerance is not None:
        read_tolerance(tolerance)
