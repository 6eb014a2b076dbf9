"""Take the currency off an amount."""

import polars as pl

_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₴": "UAH", "₪": "ILS"}
_SIGNS |= {"US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD"}
_SIGNS |= {"S$": "SGD", "MX$": "MXN", "R$": "BRL", "EURO": "EUR", "EUROS": "EUR", "YEN": "JPY", "RMB": "CNY"}
# Signs that several currencies use, with the usual one first.
_DOLLARS = ("USD", "AUD", "CAD", "HKD", "NZD", "SGD", "TWD", "ARS", "CLP", "COP", "MXN")
_SHARED = {"$": _DOLLARS, "DOLLAR": _DOLLARS, "DOLLARS": _DOLLARS, "¥": ("JPY", "CNY")}

_SIGN = r"(?:US|CA?|AU?|NZ|HK|S|MX|R)?\$|\p{Sc}"
# Any three capitals are a code. In lower case most would be words.
_CODE = r"[A-Z]{3}|(?i:usd|eur|gbp|jpy|cny|chf|cad|aud|inr|dollars?|euros?|yen)"
_CODE_AT_AN_END = rf"^([(-]?)({_CODE})(\PL)|(\PL)({_CODE})(\)?)$"


def split_currency(texts: pl.Series, local: str | None) -> tuple[pl.Series, pl.Series]:
    """The texts without their currency, and its ISO code or null.

    A shared sign such as `$` stands for the code beside it, or else for the `local` currency if that uses it. A text
    whose sign and code disagree is left whole, so that it does not parse.
    """
    text = pl.col("text")
    code = pl.coalesce(text.str.extract(_CODE_AT_AN_END, group) for group in (2, 5)).str.to_uppercase()
    sign = text.str.extract(_SIGN, 0)
    codes = _SIGNS | {name: local if local in users else users[0] for name, users in _SHARED.items()}
    found = pl.DataFrame({"text": texts}).with_columns(sign=sign, code=code.replace(codes))

    sign, code = pl.col("sign"), pl.col("code")
    is_shared = pl.any_horizontal((sign == name) & code.is_in(users) for name, users in _SHARED.items())
    disagree = (sign.replace(codes) != code) & ~is_shared
    bare = text.str.replace(_CODE_AT_AN_END, "$1$3$4$6").str.replace(_SIGN, "").str.strip_chars()
    found = found.select(pl.when(disagree).then(text).otherwise(bare), pl.coalesce(code, sign.replace(codes)))
    return found["text"], found["code"]
