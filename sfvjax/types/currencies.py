"""Take the currency off an amount. The codes, signs, names and decimals are Babel's."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from sfvjax.grouping.patterns import map_texts
from sfvjax.types.locales import locale, world

if TYPE_CHECKING:
    from babel import Locale

_PLACEHOLDERS = {"XTS", "XXX"}  # ISO's codes for a test and for no currency.
# What people write in English, and Unicode's data lacks or gives to a rarer currency.
_COLLOQUIAL = {"us$": "USD", "c$": "CAD", "au$": "AUD", "s$": "SGD", "rmb": "CNY", "yuan": "CNY", "yen": "JPY"}
_SAME_SIGNS = {"dollar": "$", "dollars": "$", "pound": "£", "pounds": "£"}
_WEIGHTS = {"pound", "pounds"}

_SCALE = r"(?i:(?:[kmb]|mn|bn|thousand|[mb]illion|trillion|percent|per cent)\b|%)"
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


class Notation(NamedTuple):
    """How amounts of a currency are written in its own country."""

    decimals: int
    decimal_mark: str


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
    found = map_texts(distinct, lambda pair: _currency(pair.split(_AROUND_AMOUNT), local, is_money) or "")
    code = signs.replace(distinct, found).replace("", None)
    bare = (parts["opening"] + parts["amount"] + parts["closing"]).zip_with(code.is_not_null(), texts[worded])
    return texts.clone().scatter(worded, bare), texts.clear(len(texts)).scatter(worded, code)


def is_currency(code: str) -> bool:
    """Whether it is an ISO code, of today or of the past."""
    return code in world("all_currencies") and code not in _PLACEHOLDERS


def notation(code: str) -> Notation:
    fractions = world("currency_fractions")
    return Notation(fractions.get(code, fractions["DEFAULT"])[0], _home(code).number_symbols["latn"]["decimal"])


def _currency(sides: list[str], local: str | None, is_money: bool) -> str | None:
    """The one currency that what stands before and after an amount may mean."""
    signs = [side for side in sides if side]
    if len(signs) == 1:
        if code := _named(signs[0], local, is_money):
            return code
        signs = [sign for sign in _BETWEEN_SIGNS.split(signs[0]) if sign]
    if len(signs) != len(sides):
        return None
    for sign, other in (signs, signs[::-1]):
        code = _named(other, local, is_money)
        if code and _named(sign, code, is_money) == code:
            return code
    return None


def _named(sign: str, local: str | None, is_money: bool) -> str | None:
    """The currency of a code, a sign or an English name. The cheapest tables are tried first."""
    is_unit = sign.isalpha() and (len(sign) < len("USD") or sign.lower() in _WEIGHTS)
    if is_unit and not is_money:
        return None
    key, code = _key(sign), sign.upper()
    if local is not None and key in _own_signs(local):
        return local
    if is_currency(code) and (is_money or sign.isupper() or code in _known("root").currency_symbols):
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
    english = _known("en")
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
    word = _known("en").currencies.get(code, code).split()[-1]
    return frozenset(map(_key, (_home(code).currency_symbols.get(code, code), word, f"{word}s")))


def _home(code: str) -> "Locale":
    """The main locale of the country that a code names, or else of the first that uses it; English if none does."""
    countries = sorted(_countries().get(code, ()), key=lambda country: not code.startswith(country))
    return next(filter(None, (locale(f"und_{country}") for country in countries)), _known("en"))


def _known(name: str) -> "Locale":
    found = locale(name)
    assert found is not None
    return found


@cache
def _countries() -> dict[str, list[str]]:
    """Where each currency is legal tender today."""
    countries = defaultdict(list)
    for country, currencies in sorted(world("territory_currencies").items()):
        for code, _, until, is_tender in currencies:
            if is_tender and until is None:
                countries[code].append(country)
    return dict(countries)
