"""Keep a spreadsheet from running text in our CSV files as a formula, in a way that can be undone."""

import polars as pl

# Spreadsheets for East Asian languages take the full-width signs for the plain ones.
_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# A spreadsheet may drop spaces and quotes before the sign. Apostrophes count too, or `'=1` could not be told from a
# guarded `=1`.
_PADDING = r"""['" ]*"""
_AT_START = rf"({_PADDING}[{_SIGNS}\t\r])"
# One that splits at semicolons or tabs does not see our quotes, so a cell can also begin within our text.
_SEPARATOR, _AFTER_SEPARATOR = r"([;\t\r\n])", rf"({_PADDING}[{_SIGNS}])"
_NUMBER_OR_SIGN = r"^[+-]([.,]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?%?)?$"
_TEXT = pl.col(pl.String)


def guard_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe wherever a cell could begin with `= + - @`, unless the whole text is a number or a sign.

    >>> guard_formulas(pl.DataFrame({"value": ["-5", "-5+A1", "x;=A1"]}))["value"].to_list()
    ['-5', "'-5+A1", "x;'=A1"]
    """
    guarded = _TEXT.str.replace_all(_SEPARATOR + _AFTER_SEPARATOR, "${1}'${2}").str.replace(f"^{_AT_START}", "'${1}")
    return frame.with_columns(pl.when(_TEXT.str.contains(_NUMBER_OR_SIGN)).then(_TEXT).otherwise(guarded))


def unguard_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """The inverse of `guard_formulas`."""
    text = _TEXT.str.replace(f"^'{_AT_START}", "${1}")
    return frame.with_columns(text.str.replace_all(f"{_SEPARATOR}'{_AFTER_SEPARATOR}", "${1}${2}"))
