"""Tell whether the mark in `2.400` or `2,400` is decimal, from the amount's currency."""

import polars as pl

from sfvjax.types.currencies import notation

DOUBTFUL = r"^[^0-9]*([1-9][0-9]{0,2}[.,][0-9]{3})[^0-9]*$"  # Digits that both conventions can read.
_GROUP = 3  # The digits between two separators of thousands.


def decimal_marks(amounts: pl.Series, currency: pl.Series, local: str | None, is_money: bool) -> pl.Series:
    """The decimal mark to assume of each amount, or null where neither is safe.

    Args:
        currency: The one that each amount was written with, or null.
        local, is_money: As for `split_currency`.
    """
    has_scale = amounts.str.contains(r"[\p{L}%]")  # Any currency has three decimals in `1.234 million`.
    digits = amounts.str.extract(DOUBTFUL).set(has_scale, None)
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


def _decimal_mark(code: str, mark: str, is_float: bool, is_money: bool) -> str | None:
    """That of an amount in which three digits follow `mark`. `is_float` is whether a program may have printed it.

    The digits are thousands unless the currency has three decimals. But one with cents may have a third in a price by
    the litre, so a point is in doubt where the currency's country or a program would write it as the decimal mark.
    """
    if not code:
        return "." if mark == "," or is_float or not is_money else None
    decimals, own_mark = notation(code)
    if mark == ",":
        return own_mark if decimals >= _GROUP else "."
    if decimals >= _GROUP:
        return "."
    if decimals == 0:
        return ","
    if own_mark == ".":
        return "." if is_float else None
    return None if is_float else ","
