"""Dates in their many spellings."""

import polars as pl

_MONTHS = ["january", "february", "march", "april", "may", "june", "july"]
_MONTHS += ["august", "september", "october", "november", "december"]
_NUMBERS = {name[:n]: f"{k:02}" for k, name in enumerate(_MONTHS, 1) for n in (3, 9)} | {"sept": "09"}
_NAME = rf"(?<m>{'|'.join(_NUMBERS)})\.?"
_DAY = r"(?<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:[ ,/-]+(?:of )?(?<y>[0-9]{4}))"
_WEEKDAY = r"^(?:on |in )?(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?[.,]* )?(?:the )?"
_FORMS = (
    r"^(?<y>[0-9]{4}|xxxx)-(?<m>[0-9]{1,2}|xx)-(?<d>[0-9]{1,2}|xx)$",
    r"^(?<y>[12][0-9]{3})/(?<m>[0-9]{1,2})/(?<d>[0-9]{1,2})$",
    r"^(?<y>[12][0-9]{3})-(?<m>[0-9]{2}|xx)(?<d>)$",
    rf"{_WEEKDAY}{_NAME} (?:the )?{_DAY}{_YEAR}?$",
    rf"{_WEEKDAY}{_DAY}[ ./-]+(?:of )?{_NAME}{_YEAR}?$",
    rf"{_WEEKDAY}{_NAME}{_YEAR}(?<d>)$",
    # In 3/4/2001 either number may be the day. These two forms hold only where one of them must be.
    r"^(?<d>1[3-9]|2[0-9]|3[01])[./-](?<m>[0-9]{1,2})[./-](?<y>[0-9]{4})$",
    r"^(?<m>[0-9]{1,2})[./-](?<d>1[3-9]|2[0-9]|3[01])[./-](?<y>[0-9]{4})$",
)


def dates(texts: pl.Series) -> pl.Series:
    """Each text as `YYYY-MM-DD`, with X for what it leaves out, or null if it is no date. A bare year is none."""
    text = texts.str.to_lowercase().str.replace_all(r"\s+", " ")
    found = [text.str.extract_groups(form).struct.unnest().select(_joined()).to_series() for form in _FORMS]
    return pl.select(pl.coalesce(found)).to_series().alias(texts.name)


def _joined() -> pl.Expr:
    """`YYYY-MM-DD` from the groups `y`, `m` and `d` of a form. Null if it did not match, or a part is out of range."""

    def known(part: pl.Expr, most: int) -> pl.Expr:
        number = part.cast(pl.Int32, strict=False)
        return pl.when(number.is_null()).then(pl.lit("XX")).when(number.is_between(1, most)).then(part.str.zfill(2))

    year = pl.col("y").fill_null("xxxx").str.to_uppercase()
    joined = pl.concat_str(year, known(pl.col("m").replace(_NUMBERS), 12), known(pl.col("d"), 31), separator="-")
    return pl.when(pl.col("m").is_not_null()).then(joined)
