"""Take the currency off an amount, and tell from it whether the mark in `2.400` or `2,400` is decimal.

The codes, signs, names and decimals are Babel's.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from sfvjax._util.locales import global_table, locale
from sfvjax.grouping.numerals import AMBIGUOUS_DIGITS, SCALE_WORDS
from sfvjax.grouping.text import map_texts

if TYPE_CHECKING:
    from babel import Locale

_PLACEHOLDERS = {"XTS", "XXX"}  # ISO's codes for a test and for no currency.
# What people write in English, and Unicode's data lacks or gives to a rarer currency.
_COLLOQUIAL = {"us$": "USD", "c$": "CAD", "au$": "AUD", "s$": "SGD", "rmb": "CNY", "yuan": "CNY", "yen": "JPY"}
_SAME_SIGNS = {"dollar": "$", "dollars": "$", "pound": "£", "pounds": "£"}
_UNITS_OF_WEIGHT = {"pound", "pounds"}

MONEY_SCALE_WORDS = SCALE_WORDS | {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}  # After other numbers these may be units.
_SCALE = rf"(?i:(?:{'|'.join(word for word in MONEY_SCALE_WORDS if word != '%')})\b|%)"
_SIGN = r"[\p{L}\p{Sc}][^\p{N}()+\u2212-]*?"
_AMOUNT = rf"[+\u2212-]?\(?[.,]?\p{{N}}(?:.*\p{{N}})?\.?(?:\s?{_SCALE})?\)?"
_IN_DIGITS = (
    rf"^(?<opening>[(+\u2212-]?)\s*(?<before>{_SIGN})?\s*(?<amount>{_AMOUNT})\s*(?<after>{_SIGN})?\s*(?<closing>\)?)$"
)
_IN_WORDS = r"^(?<amount>[\p{L} -]+) (?<after>[A-Z]{3}|(?i:dollars?|pounds?|euros?|yen))$"
# In Rs.500 the stop is no decimal point, and 500,- has no cents.
_TIDYING = ((r"^(\p{L}{2,})\.([0-9])", "$1 $2"), (r"([0-9])[.,][\u2013-]{1,2}(\s|\p{Sc}|$)", "$1$2"))
_BETWEEN_SIGNS = re.compile(r"\s+|(?<=[A-Z]{3})(?=\W)|(?<=\$)")
_AROUND_AMOUNT = "0"  # No sign has a digit.

_GROUP_SIZE = 3  # The digits between two separators of thousands.


def split_currency(texts: pl.Series, local: str | None, is_money: bool) -> tuple[pl.Series, pl.Series]:
    """The texts without their currency, and its ISO code or null.

    A shared sign such as `$` stands for the code beside it, or else for the `local` currency if that uses it. A text
    with anything else beside its amount, or whose sign and code disagree, is left whole, so that it does not parse.

    Args:
        is_money: Whether the texts are known to be money. If not, `5 ft` and `2 cup` are in no currency.
    """
    worded = texts.str.contains(r"[\p{L}\p{Sc}]").arg_true()
    tidy = texts[worded]
    for pattern, replacement in _TIDYING:
        tidy = tidy.str.replace(pattern, replacement)
    in_digits, in_words = (tidy.str.extract_groups(form).struct.unnest() for form in (_IN_DIGITS, _IN_WORDS))
    parts = in_digits.update(in_words).fill_null("")

    signs = parts["before"] + _AROUND_AMOUNT + parts["after"]
    distinct = signs.unique()
    found = map_texts(distinct, lambda pair: _currency_around(pair.split(_AROUND_AMOUNT), local, is_money) or "")
    code = signs.replace(distinct, found).replace("", None)
    bare = (parts["opening"] + parts["amount"] + parts["closing"]).zip_with(code.is_not_null(), texts[worded])
    return texts.clone().scatter(worded, bare), texts.clear(len(texts)).scatter(worded, code)


def decimal_marks(amounts: pl.Series, currency: pl.Series, local: str | None, is_money: bool) -> pl.Series:
    """The decimal mark to assume of each amount, or null where neither is safe.

    Args:
        currency: The one that each amount was written with, or null.
        local, is_money: As for `split_currency`.
    """
    has_scale = amounts.str.contains(r"[\p{L}%]")  # Any currency has three decimals in `1.234 million`.
    digits = amounts.str.extract(AMBIGUOUS_DIGITS).set(has_scale, None)
    cases = pl.DataFrame(
        {
            "code": currency.fill_null(local or ""),
            "mark": digits.str.extract("([.,])"),
            "is_float": currency.is_null() & ~digits.str.ends_with("0"),
        }
    )
    doubts = cases.drop_nulls().unique()
    marks = pl.Series("decimal", [_decimal_mark(**doubt, is_money=is_money) for doubt in doubts.to_dicts()], pl.String)
    found = cases.join(doubts.with_columns(marks), on=cases.columns, how="left", maintain_order="left")
    return found["decimal"].set(digits.is_null(), ".")


def is_currency(code: str) -> bool:
    """Whether it is an ISO code, of today or of the past."""
    return code in global_table("all_currencies") and code not in _PLACEHOLDERS


def _currency_around(sides: list[str], local: str | None, is_money: bool) -> str | None:
    """The one currency that what stands before and after an amount may mean."""
    signs = [side for side in sides if side]
    if len(signs) == 1:
        if code := _currency_of_sign(signs[0], local, is_money):
            return code
        signs = [sign for sign in _BETWEEN_SIGNS.split(signs[0]) if sign]
    if len(signs) != len(sides):
        return None
    for sign, other in (signs, signs[::-1]):
        code = _currency_of_sign(other, local, is_money)
        if code and _currency_of_sign(sign, code, is_money) == code:
            return code
    return None


def _currency_of_sign(sign: str, local: str | None, is_money: bool) -> str | None:
    """The currency of a code, a sign or an English name. The cheapest tables are tried first."""
    is_unit = sign.isalpha() and (len(sign) < len("USD") or sign.lower() in _UNITS_OF_WEIGHT)
    if is_unit and not is_money:
        return None
    key, code = _key(sign), sign.upper()
    if local is not None and key in _own_signs(local):
        return local
    if is_currency(code) and (is_money or sign.isupper() or code in _required_locale("root").currency_symbols):
        return code
    if key in _english_signs():
        return _english_signs()[key]
    has_symbol = any(unicodedata.category(character) == "Sc" for character in sign)
    return _local_signs().get(key) if has_symbol or (is_money and len(key) > 1) else None


def _key(sign: str) -> str:
    """A sign without case, stops or marks of direction."""
    words = unicodedata.normalize("NFKC", sign).replace(".", "").replace("\u200f", "").lower().split()
    key = " ".join(words)
    return _SAME_SIGNS.get(key, key)


@cache
def _english_signs() -> dict[str, str]:
    english = _required_locale("en")
    names = {name: code for code, name in english.currencies.items() if code in _countries()}
    plurals = {f"{name}s": code for name, code in names.items()}
    signs = {sign: code for code, sign in english.currency_symbols.items() if is_currency(code) and sign != code}
    return {_key(name): code for name, code in (names | plurals | signs).items()} | _COLLOQUIAL


@cache
def _local_signs() -> dict[str, str]:
    """What only one currency is called at home, such as `zł` but not `kr`. It loads every currency's locale."""
    users = defaultdict(list)
    for code in _countries():
        for sign in _own_signs(code):
            users[sign].append(code)
    return {sign: codes[0] for sign, codes in users.items() if len(codes) == 1}


@cache
def _own_signs(code: str) -> frozenset[str]:
    """The currency's sign at home, and the last word of its English name, such as `peso`."""
    word = _required_locale("en").currencies.get(code, code).split()[-1]
    return frozenset(map(_key, (_home_locale(code).currency_symbols.get(code, code), word, f"{word}s")))


def _home_locale(code: str) -> "Locale":
    """The main locale of the country that a code names, or else of the first that uses it; English if none does."""
    countries = sorted(_countries().get(code, ()), key=lambda country: not code.startswith(country))
    return next(filter(None, (locale(f"und_{country}") for country in countries)), _required_locale("en"))


def _required_locale(name: str) -> "Locale":
    found = locale(name)
    assert found is not None
    return found


@cache
def _countries() -> dict[str, list[str]]:
    """Where each currency is legal tender today."""
    countries = defaultdict(list)
    for country, currencies in sorted(global_table("territory_currencies").items()):
        for code, _, until, is_tender in currencies:
            if is_tender and until is None:
                countries[code].append(country)
    return dict(countries)


def _decimal_mark(code: str, mark: str, is_float: bool, is_money: bool) -> str | None:
    """The decimal mark of an amount with three digits after `mark`. If `is_float`, a program may have printed it.

    The digits are thousands unless the currency has three decimals. But one with cents may have a third in a price by
    the litre, so a point is in doubt where the currency's country or a program would write it as the decimal mark.
    """
    if not code:
        return "." if mark == "," or is_float or not is_money else None
    fractions = global_table("currency_fractions")
    decimals = fractions.get(code, fractions["DEFAULT"])[0]
    own_mark = _home_locale(code).number_symbols["latn"]["decimal"]
    if mark == ",":
        return own_mark if decimals >= _GROUP_SIZE else "."
    if decimals >= _GROUP_SIZE:
        return "."
    if decimals == 0:
        return ","
    if own_mark == ".":
        return "." if is_float else None
    return None if is_float else ","
